/* The arguments of a GEMM, and the ways to cut it into smaller ones. */
#ifndef MLC_NN_KERNELS_GEMM_ARGS_H
#define MLC_NN_KERNELS_GEMM_ARGS_H

#include "base/bits.h"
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

/* The part of a product that gives these rows. */
static inline MlcProduct mlc_product_rows(MlcProduct product, size_t first, size_t most)
{
    product.rows = MLC_MIN(most, product.rows - first);
    product.left = mlc_operand_from(product.left, first, 0);
    product.result += first * product.result_step;
    return product;
}

/* The same for columns. */
static inline MlcProduct mlc_product_columns(MlcProduct product, size_t first, size_t most)
{
    product.columns = MLC_MIN(most, product.columns - first);
    product.right = mlc_operand_from(product.right, 0, first);
    product.result += first;
    return product;
}

/* The same for a stretch of the depth. Each after the first adds to those before. */
static inline MlcProduct mlc_product_depth(MlcProduct product, size_t first, size_t most)
{
    product.depth = MLC_MIN(most, product.depth - first);
    product.left = mlc_operand_from(product.left, 0, first);
    product.right = mlc_operand_from(product.right, first, 0);
    product.adds |= first > 0;
    return product;
}

#endif
