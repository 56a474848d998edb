/* Dense matrix products. Each runs on the calling thread alone, and takes 64 kB of its stack. */
#ifndef MLC_NN_KERNELS_GEMM_H
#define MLC_NN_KERNELS_GEMM_H

#include "base/context.h"

/* Element (i, j) is values[i * row_step + j * column_step]. One of the steps is 1. */
typedef struct MlcOperand {
    const float *values;
    size_t row_step, column_step;
} MlcOperand;

/* A matrix whose rows start step values apart, as it is or transposed. */
static inline MlcOperand mlc_as_is(const float *values, size_t step)
{
    return (MlcOperand){values, step, 1};
}

static inline MlcOperand mlc_transposed(const float *values, size_t step)
{
    return (MlcOperand){values, 1, step};
}

/* The part of a matrix that starts at this element. */
static inline MlcOperand mlc_operand_from(MlcOperand matrix, size_t row, size_t column)
{
    matrix.values += row * matrix.row_step + column * matrix.column_step;
    return matrix;
}

/* result [rows, columns] = left [rows, depth] * right [depth, columns]. Any size may be 0. */
typedef struct MlcProduct {
    size_t rows, columns, depth;
    MlcOperand left, right;
    float *result;
    size_t result_step;
    bool adds; /* to what the result holds */
} MlcProduct;

typedef struct MlcBlas MlcBlas;

/*
 * blas may be NULL, and then a row of the result does not depend on the other rows, to the bit.
 * A large product polls the run, and leaves the result unfinished once that has failed.
 */
void mlc_multiply(MlcContext *ctx, const MlcBlas *blas, const MlcProduct *product);

#endif
