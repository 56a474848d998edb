/*
 * A label's number of rows, as the reranker may see it.
 *
 * Holding a row out lowers its labels' counts. Where each label has ten rows, a count of nine would
 * give the answer away. So counts are pooled into levels, by isotonic regression, until a higher
 * level always has more held-out rows for each label. Counts that say nothing end up as one level.
 */
#ifndef MLC_MODEL_RERANK_COUNT_LEVELS_H
#define MLC_MODEL_RERANK_COUNT_LEVELS_H

#include "model/data/row_store.h"

typedef struct MlcCountLevel {
    uint32_t from; /* its lowest count */
    double labels, rows, held_out;
} MlcCountLevel;

/* Ascending. With none, a count stands for itself. */
typedef MLC_VECTOR(MlcCountLevel) MlcCountLevels;

bool mlc_find_count_levels(MlcArena *arena, const MlcRowStore *store, uint8_t fold_count,
                           MlcCountLevels *levels);

/* The mean count of the level. A count below them all stands for itself. */
uint32_t mlc_pooled_count(const MlcCountLevels *levels, uint32_t count);

#endif
