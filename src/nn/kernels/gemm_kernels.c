/* The portable kernels, on vectors of four floats, which both SSE2 and NEON have. */
#include "nn/kernels/gemm_kernels.h"

#define QUADS (MLC_PANEL_WIDTH / 4)
#define TILE_ROWS 3 /* 12 vectors of sums, of SSE2's 16 registers */

typedef float Quad __attribute__((vector_size(16), aligned(4), may_alias));

MLC_INLINE Quad load(const float *values)
{
    return *(const Quad *)values;
}

/* Four values from each of four columns become four lines of a panel. */
MLC_INLINE void transpose(const float *values, size_t step, float *lines)
{
    Quad a = load(values), b = load(values + step);
    Quad c = load(values + 2 * step), d = load(values + 3 * step);
    for (size_t i = 0; i < 4; i++)
        *(Quad *)(lines + i * MLC_PANEL_WIDTH) = (Quad){a[i], b[i], c[i], d[i]};
}

void mlc_pack_panel_portable(MlcOperand right, size_t depth, size_t columns, float *panel)
{
    size_t k = 0;
    if (columns == MLC_PANEL_WIDTH && right.column_stride == 1) {
        for (; k < depth; k++)
            memcpy(panel + k * MLC_PANEL_WIDTH, right.values + k * right.row_stride,
                   MLC_PANEL_WIDTH * sizeof(float));
    } else if (columns == MLC_PANEL_WIDTH) {
        for (; k + 4 <= depth; k += 4) {
            for (size_t j = 0; j < MLC_PANEL_WIDTH; j += 4)
                transpose(right.values + j * right.column_stride + k, right.column_stride,
                          panel + k * MLC_PANEL_WIDTH + j);
        }
    }
    for (; k < depth; k++) {
        float *line = memset(panel + k * MLC_PANEL_WIDTH, 0, MLC_PANEL_WIDTH * sizeof(float));
        for (size_t j = 0; j < columns; j++)
            line[j] = *mlc_operand_from(right, k, j).values;
    }
}

void mlc_store_sums(const MlcGemm *gemm, const float *bias, size_t row, size_t column,
                    const float *sums)
{
    float *restrict result = gemm->result + row * gemm->result_stride + column;
    size_t count = MLC_MIN(MLC_PANEL_WIDTH, gemm->columns - column);
    for (size_t i = 0; i < count; i++) {
        float sum = bias ? sums[i] + bias[column + i] : sums[i];
        result[i] = gemm->adds ? sum + result[i] : sum;
    }
}

MLC_INLINE void multiply_tile(const MlcGemm *gemm, const float *panel, const float *bias,
                              size_t row, size_t column, size_t rows)
{
    MlcOperand left = mlc_operand_from(gemm->left, row, 0);
    Quad sums[TILE_ROWS][QUADS] = {0};
    for (size_t k = 0; k < gemm->depth; k++) {
        const float *line = panel + k * gemm->right.row_stride;
        for (size_t i = 0; i < rows; i++) {
            float factor = *mlc_operand_from(left, i, k).values;
            for (size_t j = 0; j < QUADS; j++)
                sums[i][j] += factor * load(line + 4 * j);
        }
    }
    for (size_t i = 0; i < rows; i++) {
        float line[MLC_PANEL_WIDTH];
        for (size_t j = 0; j < QUADS; j++)
            *(Quad *)(line + 4 * j) = sums[i][j];
        mlc_store_sums(gemm, bias, row + i, column, line);
    }
}

void mlc_gemm_kernel_portable(const MlcGemm *gemm, size_t panel_stride, const float *bias)
{
    for (size_t column = 0; column < gemm->columns; column += MLC_PANEL_WIDTH) {
        const float *panel = gemm->right.values + column / MLC_PANEL_WIDTH * panel_stride;
        size_t row = 0;
        for (; row + TILE_ROWS <= gemm->rows; row += TILE_ROWS)
            multiply_tile(gemm, panel, bias, row, column, TILE_ROWS);
        for (; row < gemm->rows; row++)
            multiply_tile(gemm, panel, bias, row, column, 1);
    }
}
