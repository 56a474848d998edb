/* Gives the labels of the rows their tidy spellings and current names, which merges some. */
#ifndef MLC_MODEL_DATA_RESPELLING_H
#define MLC_MODEL_DATA_RESPELLING_H

#include "labels/relabel.h"
#include "model/data/label_space.h"
#include "model/data/row_store.h"

/*
 * Adds the tidy spellings to the label set, and puts them in the rows. Paths take the style that
 * most rows use. Returns the new number of each former label: MLC_NO_ID for one that came out
 * blank.
 */
const uint32_t *mlc_respell_labels(MlcArena *arena, MlcRowStore *store, MlcText path_separator);

/*
 * The same for current names, in the space's dictionary and hierarchy too. A row that has only
 * retired labels is skipped, since it belongs under some other label that nobody has named.
 */
const uint32_t *mlc_relabel_rows(MlcArena *arena, MlcRowStore *store, MlcRelabellings relabellings,
                                 MlcLabelSpace *space);

#endif
