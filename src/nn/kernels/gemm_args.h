/* The arguments of a GEMM, and the ways to cut it into smaller ones. */
#ifndef MLC_NN_KERNELS_GEMM_ARGS_H
#define MLC_NN_KERNELS_GEMM_ARGS_H

#include "base/bits.h"
#include "base/context.h"

/* Element (i, j) is values[i * row_stride + j * column_stride]. One of the steps is 1. */
typedef struct MlcOperand {
    const float *values;
    size_t row_stride, column_stride;
} MlcOperand;

/* A matrix whose rows start stride values apart, as it is or transposed. */
static inline MlcOperand mlc_row_major(const float *values, size_t stride)
{
    return (MlcOperand){values, stride, 1};
}

static inline MlcOperand mlc_transposed(const float *values, size_t stride)
{
    return (MlcOperand){values, 1, stride};
}

/* The part of a matrix that starts at this element. */
static inline MlcOperand mlc_operand_from(MlcOperand matrix, size_t row, size_t column)
{
    matrix.values += row * matrix.row_stride + column * matrix.column_stride;
    return matrix;
}

/* result [rows, columns] = left [rows, depth] * right [depth, columns]. Any size may be 0. */
typedef struct MlcGemm {
    size_t rows, columns, depth;
    MlcOperand left, right;
    float *result;
    size_t result_stride;
    bool adds; /* to what the result holds */
} MlcGemm;

/* The part of a product that gives these rows. */
static inline MlcGemm mlc_gemm_rows(MlcGemm gemm, size_t first, size_t most)
{
    gemm.rows = MLC_MIN(most, gemm.rows - first);
    gemm.left = mlc_operand_from(gemm.left, first, 0);
    gemm.result += first * gemm.result_stride;
    return gemm;
}

/* The same for columns. */
static inline MlcGemm mlc_gemm_columns(MlcGemm gemm, size_t first, size_t most)
{
    gemm.columns = MLC_MIN(most, gemm.columns - first);
    gemm.right = mlc_operand_from(gemm.right, 0, first);
    gemm.result += first;
    return gemm;
}

/* The same for a stretch of the depth. Each after the first adds to those before. */
static inline MlcGemm mlc_gemm_depth(MlcGemm gemm, size_t first, size_t most)
{
    gemm.depth = MLC_MIN(most, gemm.depth - first);
    gemm.left = mlc_operand_from(gemm.left, 0, first);
    gemm.right = mlc_operand_from(gemm.right, first, 0);
    gemm.adds |= first > 0;
    return gemm;
}

#endif
