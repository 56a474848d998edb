/* The AVX2 product in 8-bit integers. A tile is up to three rows of one panel. */
#include "nn/kernels/int8.h"

#if MLC_HAVE_AVX2
#include "base/arena.h"
#include "nn/kernels/gemm_avx2.h"

/* Six vectors of 16-bit sums and six of 32-bit sums leave four registers for the operands. */
#define TILE_ROWS ((size_t)3)
#define GROUP_BYTES (MLC_GROUP_DEPTH * MLC_PANEL_WIDTH)

/* Keeps the compiler from regrouping integer sums, which would spill them to memory. */
#define PIN(vector) __asm__ volatile("" : "+x"(vector))

typedef int32_t Ints __attribute__((vector_size(32)));

typedef struct Tile {
    const MlcGemm *gemm;
    const float *bias;
    size_t row, column;
    const void *rows;
    const MlcInt8Panel *panel;
    uintptr_t ahead; /* what to prefetch; not a pointer, as it may pass the matrix's end */
    size_t ahead_stride;
} Tile;

MLC_AVX2_UNFUSED MLC_INLINE void add_group(const MlcInt8Row *const *inputs, size_t rows,
                                           const MlcInt8Panel *panel, size_t k, Ints sums[][2])
{
    const __m256i *lines = (const void *)((const int8_t *)panel->lines + k * MLC_PANEL_WIDTH);
    __m256i shared[TILE_ROWS][2];
#pragma GCC unroll 4
    for (size_t line = 0; line < MLC_GROUP_LINES; line++) {
        __m256i weights[2] = {lines[2 * line], lines[2 * line + 1]};
#pragma GCC unroll 3
        for (size_t i = 0; i < rows; i++) {
            __m256i four =
                _mm256_set1_epi32((int)mlc_load32(inputs[i]->bytes + k + line * MLC_LINE_DEPTH));
#pragma GCC unroll 2
            for (size_t j = 0; j < 2; j++) {
                __m256i pairs = _mm256_maddubs_epi16(four, weights[j]);
                pairs = line == 0 ? pairs : _mm256_add_epi16(shared[i][j], pairs);
                PIN(pairs);
                shared[i][j] = pairs;
            }
        }
    }
#pragma GCC unroll 3
    for (size_t i = 0; i < rows; i++) {
#pragma GCC unroll 2
        for (size_t j = 0; j < 2; j++) {
            sums[i][j] += (Ints)_mm256_madd_epi16(shared[i][j], _mm256_set1_epi16(1));
        }
    }
}

MLC_AVX2_UNFUSED MLC_INLINE __m256 to_floats(Ints sums, const MlcInt8Row *inputs,
                                             const MlcInt8Panel *panel, size_t lane)
{
    return (_mm256_cvtepi32_ps((__m256i)sums) -
            inputs->zero * _mm256_load_ps(panel->totals + lane)) *
           (inputs->scale * _mm256_load_ps(panel->scales + lane));
}

/* rows is a constant, so that the loops over it unroll. */
MLC_AVX2_UNFUSED MLC_INLINE void multiply_tile(Tile *tile, size_t rows)
{
    const MlcGemm *gemm = tile->gemm;
    const MlcInt8Row *inputs[TILE_ROWS];
    Ints sums[TILE_ROWS][2];
    for (size_t i = 0; i < rows; i++) {
        inputs[i] = mlc_int8_row(tile->rows, gemm->depth, tile->row + i);
        sums[i][0] = sums[i][1] = (Ints){0};
    }
    for (size_t k = 0; k < gemm->depth; k += MLC_GROUP_DEPTH) {
        /* Between them, the tiles of a panel prefetch the next one. */
        __builtin_prefetch((const void *)tile->ahead);
        for (size_t line = 1; tile->ahead_stride > MLC_CACHE_LINE && line < MLC_GROUP_LINES; line++)
            __builtin_prefetch((const void *)(tile->ahead + line * MLC_CACHE_LINE));
        tile->ahead += tile->ahead_stride;
        add_group(inputs, rows, tile->panel, k, sums);
    }
#pragma GCC unroll 3
    for (size_t i = 0; i < rows; i++)
        mlc_store_line_avx2(gemm, tile->bias, tile->row + i, tile->column,
                            to_floats(sums[i][0], inputs[i], tile->panel, 0),
                            to_floats(sums[i][1], inputs[i], tile->panel, 8));
    tile->row += rows;
}

MLC_AVX2_UNFUSED void mlc_int8_kernel_avx2(const MlcGemm *gemm, const void *rows,
                                           const void *panels, const float *bias)
{
    const MlcGemm copy = *gemm; /* which no store to the result can change */
    Tile tile = {
        .gemm = &copy,
        .bias = bias,
        .rows = rows,
        .ahead_stride = mlc_divide_up(GROUP_BYTES, mlc_divide_up(copy.rows, TILE_ROWS)),
    };
    for (; tile.column < copy.columns; tile.column += MLC_PANEL_WIDTH) {
        tile.panel = mlc_int8_panel(panels, copy.depth, tile.column);
        tile.ahead = (uintptr_t)tile.panel + mlc_int8_panel_bytes(copy.depth);
        for (tile.row = 0; tile.row + TILE_ROWS <= copy.rows;)
            multiply_tile(&tile, TILE_ROWS);
        if (copy.rows - tile.row == 2)
            multiply_tile(&tile, 2);
        else if (copy.rows - tile.row == 1)
            multiply_tile(&tile, 1);
    }
}

#endif
