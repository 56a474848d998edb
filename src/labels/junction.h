/*
 * A join with a junction table gives a row for each text and label. Such rows must become one, or
 * each would teach that the text lacks its other labels. But a text also repeats when several
 * people answered for it, and its labels are then a frequency.
 *
 * A join never gives a document the same label twice, while people mostly agree. So the rows are
 * taken for a join if texts that repeat with all-different labels clearly outnumber those that
 * repeat a label.
 */
#ifndef MLC_LABELS_JUNCTION_H
#define MLC_LABELS_JUNCTION_H

#include "base/lists.h"

#define MLC_MAX_JUNCTION_ROWS ((uint32_t)1 << 30)

/* Rows in different splits are never joined. */
uint64_t mlc_junction_key(MlcText title, MlcText body, uint32_t split);

/* Rows with one label each, or none. */
typedef struct MlcJunctionRows {
    const uint64_t *keys; /* by row */
    const float *weights; /* by row; unequal ones make a text's labels a frequency */
    uint32_t label_count;
} MlcJunctionRows;

/*
 * Moves each document's labels to its first row, and drops the other rows' lists. *is_kept then has
 * a flag for each former row. It is NULL if the rows stay as they are. A notice says how they were
 * read, unless that is plain.
 */
bool mlc_join_rows(MlcArena *arena, MlcJunctionRows rows, MlcListBuilder *labels,
                   const bool **is_kept);

#endif
