/* Sparse rows. A matrix only points at its rows, so threads can fill them apart. */
#ifndef MLC_SPARSE_MATRIX_H
#define MLC_SPARSE_MATRIX_H

#include <stddef.h>
#include <stdint.h>

typedef struct MlcEntry {
    uint32_t column;
    float value;
} MlcEntry;

/* Columns are distinct, in any order. */
typedef struct MlcSparseRow {
    MlcEntry *entries;
    uint32_t count;
} MlcSparseRow;

typedef struct MlcMatrix {
    MlcSparseRow *rows;
    uint32_t row_count, column_count;
} MlcMatrix;

#endif
