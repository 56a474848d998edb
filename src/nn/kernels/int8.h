/*
 * Products in 8-bit integers. A matrix has a scale for each output. Each row of inputs gets a scale
 * and a zero of its own as it arrives, so rows do not affect each other.
 *
 * AVX2 multiplies unsigned bytes by signed ones into 16-bit sums, which two full-sized products
 * would overflow. Inputs have outliers and need all eight bits, so the weights give way: an
 * output's scale is the finest at which, among the weights that share a 16-bit sum, neither the
 * positive nor the negative ones total more than 128. Large weights are seldom neighbours, so this
 * leaves room for several products in each sum, and makes the slow step of widening it rarer.
 */
#ifndef MLC_NN_KERNELS_INT8_H
#define MLC_NN_KERNELS_INT8_H

#include "nn/kernels/gemm_kernels.h"

/*
 * A line holds four inputs' weights for each of a panel's outputs. Through a group of lines, the
 * first two of the four share one 16-bit sum, and the last two another.
 */
#define MLC_LINE_DEPTH ((size_t)4)
#define MLC_GROUP_LINES ((size_t)4)
#define MLC_GROUP_DEPTH (MLC_GROUP_LINES * MLC_LINE_DEPTH)

/* Up to this depth, no bytes can overflow a 32-bit sum. */
#define MLC_INT8_MOST_DEPTH 65536

/* Zeros fill the outputs that a matrix lacks, and the last group. */
typedef struct MlcInt8Panel {
    float scales[MLC_PANEL_WIDTH];
    float totals[MLC_PANEL_WIDTH]; /* of each output's bytes */
    int8_t lines[][MLC_PANEL_WIDTH][MLC_LINE_DEPTH];
} MlcInt8Panel;

static inline size_t mlc_int8_panel_bytes(size_t depth)
{
    return sizeof(MlcInt8Panel) + mlc_round_up(depth, MLC_GROUP_DEPTH) * MLC_PANEL_WIDTH;
}

static inline const MlcInt8Panel *mlc_int8_panel(const void *panels, size_t depth, size_t output)
{
    return (const void *)((const uint8_t *)panels +
                          output / MLC_PANEL_WIDTH * mlc_int8_panel_bytes(depth));
}

/* right is [depth, columns], with up to 16 columns of finite values. */
void mlc_pack_int8_panel(MlcOperand right, size_t depth, size_t columns, MlcInt8Panel *panel);

/* Rounds a table's row of finite values to bytes, and returns their scale. */
float mlc_quantise_table_row(const float *values, size_t count, int8_t *bytes);

/* An input is scale * (byte - zero). A row that is not finite has a NaN for its scale. */
typedef struct MlcInt8Row {
    float scale, zero;
    uint8_t bytes[];
} MlcInt8Row;

static inline size_t mlc_int8_row_bytes(size_t depth)
{
    return MLC_GROUP_DEPTH + mlc_round_up(depth, MLC_GROUP_DEPTH);
}

static inline const MlcInt8Row *mlc_int8_row(const void *rows, size_t depth, size_t row)
{
    return (const void *)((const uint8_t *)rows + row * mlc_int8_row_bytes(depth));
}

/* Rounds the product's left operand, which is not transposed. */
void mlc_quantise_inputs(const MlcContext *ctx, const MlcGemm *gemm, void *rows);

/*
 * For the kernels that do so. It sets a row's scale and zero, and returns 1 / scale, or 0 if the
 * row is not finite. The range of its values and 0 is given as bits: comparing those as integers
 * vectorises, and keeps a NaN.
 */
float mlc_start_int8_row(uint32_t lowest, int32_t highest, size_t depth, MlcInt8Row *row);
void mlc_quantise_inputs_avx512(const MlcGemm *gemm, void *rows);

/* A product with these in place of its operands. On x86 the CPU variants agree to the bit. */
void mlc_int8_kernel_portable(const MlcGemm *gemm, const void *rows, const void *panels,
                              const float *bias);
void mlc_int8_kernel_avx2(const MlcGemm *gemm, const void *rows, const void *panels,
                          const float *bias);
void mlc_int8_kernel_avx512(const MlcGemm *gemm, const void *rows, const void *panels,
                            const float *bias);

#endif
