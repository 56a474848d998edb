/*
 * Sparse rows, which may go on with a dense part. A matrix only points at its sparse rows, so
 * threads can fill them apart.
 */
#ifndef MLC_SPARSE_MATRIX_H
#define MLC_SPARSE_MATRIX_H

#include "base/lists.h"

typedef struct MlcEntry {
    uint32_t column;
    float value;
} MlcEntry;

/* Columns are distinct, in any order. */
typedef struct MlcSparseRow {
    MlcEntry *entries;
    uint32_t count;
} MlcSparseRow;

typedef struct MlcDense {
    float *values; /* [rows, width] */
    uint32_t width;
} MlcDense;

typedef struct MlcMatrix {
    MlcSparseRow *rows;
    uint32_t row_count, column_count; /* the columns of the sparse part */
    MlcDense dense;                   /* zeroed where there is none */
} MlcMatrix;

static inline float *mlc_dense_row(MlcDense dense, size_t row)
{
    return dense.values + row * dense.width;
}

/* For a loop that is at rows[0], of left. It starts loading the rows that come a little later. */
static inline void mlc_prefetch_rows(const MlcMatrix *matrix, const uint32_t *rows, size_t left)
{
    if (left <= 6)
        return;
    __builtin_prefetch(&matrix->rows[rows[6]]);
    MlcSparseRow row = matrix->rows[rows[3]];
    uintptr_t end = (uintptr_t)row.entries + row.count * sizeof(MlcEntry);
    for (uintptr_t line = (uintptr_t)row.entries / 64 * 64; line < end; line += 64)
        __builtin_prefetch((const void *)line);
}

/* How many entries ahead a loop starts loading what their columns lead to. */
#define MLC_LOOK_AHEAD 32

/* Copies the entries of some rows end to end, and then MLC_LOOK_AHEAD of column 0. */
bool mlc_copy_rows(MlcContext *ctx, const MlcMatrix *matrix, MlcList rows, MlcEntry *entries);

#endif
