/* A weighted sum of a few sparse rows, without an array over all their columns. */
#ifndef MLC_SPARSE_ROW_SUM_H
#define MLC_SPARSE_ROW_SUM_H

#include "sparse/matrix.h"

/* Start it zeroed, and always give it the same arena. */
typedef struct MlcRowSum {
    MLC_VECTOR(MlcEntry) entries;
    MlcIds slots; /* a hash table of places in entries, from 1 */
} MlcRowSum;

static inline void mlc_start_row_sum(MlcRowSum *sum)
{
    sum->entries.count = 0;
}

bool mlc_add_to_row_sum(MlcArena *arena, MlcRowSum *sum, MlcSparseRow row, float weight);

/* The row is valid until it starts again. */
bool mlc_finish_row_sum(MlcArena *arena, MlcRowSum *sum, MlcSparseRow *row);

float mlc_row_length(MlcSparseRow row);

/* A row of zeros stays as it is. */
void mlc_scale_row_to(MlcSparseRow row, float length);

#endif
