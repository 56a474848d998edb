/* Gives every label of the rows and the taxonomy its tidy spelling, which merges some of them. */
#ifndef MLC_MODEL_DATA_RESPELLING_H
#define MLC_MODEL_DATA_RESPELLING_H

#include "model/data/row_store.h"

/*
 * Adds the tidy spellings to the label set, and puts them in the rows. Paths take the style that
 * most rows use. Returns the new number of each former label: MLC_NO_ID for one that came out
 * blank.
 */
const uint32_t *mlc_respell_labels(MlcArena *arena, MlcRowStore *store, MlcText path_separator);

#endif
