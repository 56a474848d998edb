/* The AVX-512 product in f32. It agrees with the AVX2 kernel to the bit. */
#include "nn/kernels/gemm_avx512.h"

#if MLC_HAVE_AVX2

/* With fewer rows a product waits for memory, and the AVX2 kernel is as fast. */
#define LEAST_ROWS 3

/* rows and panels are constants, so the sums stay in registers. */
MLC_AVX512 MLC_INLINE void multiply_tile(const MlcTile *tile, size_t rows, size_t panels)
{
    const MlcGemm *gemm = tile->gemm;
    MlcOperand left = mlc_operand_from(gemm->left, tile->row, 0);
    __m512 sums[MLC_TILE_ROWS][MLC_TILE_PANELS] = {0};
    for (size_t k = 0; k < gemm->depth; k++) {
        __m512 lines[MLC_TILE_PANELS];
#pragma GCC unroll 4
        for (size_t j = 0; j < panels; j++) {
            size_t offset = j * tile->panel_stride;
            lines[j] = _mm512_loadu_ps(tile->panel + k * gemm->right.row_stride + offset);
            __builtin_prefetch(
                (const void *)(tile->ahead + k * tile->ahead_stride + offset * sizeof(float)));
        }
#pragma GCC unroll 6
        for (size_t i = 0; i < rows; i++) {
            __m512 factor = _mm512_set1_ps(*mlc_operand_from(left, i, k).values);
#pragma GCC unroll 4
            for (size_t j = 0; j < panels; j++)
                sums[i][j] = _mm512_fmadd_ps(factor, lines[j], sums[i][j]);
        }
    }
    mlc_store_tile_avx512(*gemm, tile->bias, tile->row, tile->column, rows, panels, sums);
}

#define TILE_KERNEL(rows, panels)                                                                  \
    MLC_AVX512 static void multiply_##rows##_by_##panels(const MlcTile *tile)                      \
    {                                                                                              \
        multiply_tile(tile, rows, panels);                                                         \
    }
#define TILE_KERNELS(rows) TILE_KERNEL(rows, 1) TILE_KERNEL(rows, 2) TILE_KERNEL(rows, 4)

TILE_KERNELS(3)
TILE_KERNELS(4)
TILE_KERNELS(5)
TILE_KERNELS(6)

/* By the rows above LEAST_ROWS, and by half the panels. */
static void (*const kernels[][3])(const MlcTile *tile) = {
    {multiply_3_by_1, multiply_3_by_2, multiply_3_by_4},
    {multiply_4_by_1, multiply_4_by_2, multiply_4_by_4},
    {multiply_5_by_1, multiply_5_by_2, multiply_5_by_4},
    {multiply_6_by_1, multiply_6_by_2, multiply_6_by_4},
};

void mlc_gemm_kernel_avx512(const MlcGemm *gemm, size_t panel_stride, const float *bias)
{
    if (gemm->rows < LEAST_ROWS) {
        mlc_gemm_kernel_avx2(gemm, panel_stride, bias);
        return;
    }
    /* Between them, the tiles of some panels prefetch the next ones. */
    MlcTile tile = {
        .gemm = gemm,
        .bias = bias,
        .panel_stride = panel_stride,
        .ahead_stride = mlc_divide_up(gemm->right.row_stride * sizeof(float),
                                      mlc_divide_up(gemm->rows, MLC_TILE_ROWS)),
    };
    size_t panels = mlc_divide_up(gemm->columns, MLC_PANEL_WIDTH), width = MLC_TILE_PANELS;
    for (size_t panel = 0; panel < panels; panel += width) {
        while (panel + width > panels)
            width /= 2;
        tile.column = panel * MLC_PANEL_WIDTH;
        tile.panel = gemm->right.values + panel * panel_stride;
        tile.ahead = (uintptr_t)tile.panel + width * panel_stride * sizeof(float);
        for (tile.row = 0; tile.row < gemm->rows;) {
            size_t rows = mlc_next_tile_rows(gemm->rows - tile.row);
            kernels[rows - LEAST_ROWS][width / 2](&tile);
            tile.row += rows;
            tile.ahead += tile.ahead_stride * gemm->depth;
        }
    }
}

#endif
