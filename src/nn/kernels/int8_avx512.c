/* The product in 8-bit integers with AVX-512's VNNI, which adds straight into 32-bit sums. */
#include "nn/kernels/int8.h"

#if MLC_HAVE_AVX2
#include "nn/kernels/gemm_avx512.h"

/* Keeps the compiler from fusing a product with a sum, which the other variants do not. */
#define ROUND(vector) __asm__("" : "+v"(vector))

/* gcc keeps sums of this type in registers, but spills those of __m512i. */
typedef int32_t Ints __attribute__((vector_size(64)));

typedef struct Tile {
    const MlcGemm *gemm;
    const float *bias;
    size_t row, column;
    const void *rows;
    const MlcInt8Panel *panels[MLC_TILE_PANELS]; /* the last is repeated if there are too few */
    size_t ahead, ahead_stride;                  /* what to prefetch, in bytes from each panel */
} Tile;

MLC_AVX512 MLC_INLINE __m512 to_floats(Ints sums, const MlcInt8Row *inputs,
                                       const MlcInt8Panel *panel)
{
    __m512 excess = inputs->zero * _mm512_loadu_ps(panel->totals);
    ROUND(excess);
    __m512 values = (_mm512_cvtepi32_ps((__m512i)sums) - excess) *
                    (inputs->scale * _mm512_loadu_ps(panel->scales));
    ROUND(values);
    return values;
}

/* rows is a constant, so the sums stay in registers. */
MLC_AVX512 MLC_INLINE void multiply_tile(const Tile *tile, size_t rows)
{
    const MlcGemm *gemm = tile->gemm;
    const MlcInt8Row *inputs[MLC_TILE_ROWS];
    for (size_t i = 0; i < rows; i++)
        inputs[i] = mlc_int8_row(tile->rows, gemm->depth, tile->row + i);
    Ints sums[MLC_TILE_ROWS][MLC_TILE_PANELS] = {0};
    for (size_t line = 0; line * MLC_LINE_DEPTH < gemm->depth; line++) {
        __m512i weights[MLC_TILE_PANELS];
#pragma GCC unroll 4
        for (size_t j = 0; j < MLC_TILE_PANELS; j++) {
            weights[j] = _mm512_loadu_si512(tile->panels[j]->lines[line]);
            __builtin_prefetch((const void *)((uintptr_t)tile->panels[j] + tile->ahead +
                                              line * tile->ahead_stride));
        }
#pragma GCC unroll 6
        for (size_t i = 0; i < rows; i++) {
            __m512i four =
                _mm512_set1_epi32((int)mlc_load32(inputs[i]->bytes + line * MLC_LINE_DEPTH));
#pragma GCC unroll 4
            for (size_t j = 0; j < MLC_TILE_PANELS; j++)
                sums[i][j] = (Ints)_mm512_dpbusd_epi32((__m512i)sums[i][j], four, weights[j]);
        }
    }
    __m512 values[MLC_TILE_ROWS][MLC_TILE_PANELS];
#pragma GCC unroll 24
    for (size_t n = 0; n < rows * MLC_TILE_PANELS; n++) {
        size_t i = n % rows, j = n / rows;
        values[i][j] = to_floats(sums[i][j], inputs[i], tile->panels[j]);
    }
    mlc_store_tile_avx512(*gemm, tile->bias, tile->row, tile->column, rows, MLC_TILE_PANELS,
                          values);
}

#define TILE_KERNEL(rows)                                                                          \
    MLC_AVX512 static void multiply_##rows(const Tile *tile)                                       \
    {                                                                                              \
        multiply_tile(tile, rows);                                                                 \
    }

TILE_KERNEL(1)
TILE_KERNEL(2)
TILE_KERNEL(3)
TILE_KERNEL(4)
TILE_KERNEL(5)
TILE_KERNEL(6)

/* By the number of rows, less one. */
static void (*const kernels[MLC_TILE_ROWS])(const Tile *tile) = {
    multiply_1, multiply_2, multiply_3, multiply_4, multiply_5, multiply_6,
};

MLC_AVX512 MLC_INLINE float start_row(const float *values, size_t depth, MlcInt8Row *row)
{
    __m512i lowest = _mm512_set1_epi32(INT32_MIN), highest = _mm512_setzero_si512();
    for (size_t k = 0; k < depth; k += MLC_GROUP_DEPTH) {
        __m512i bits = _mm512_castps_si512(mlc_load_from(values, k, depth));
        lowest = _mm512_max_epu32(lowest, bits);
        highest = _mm512_max_epi32(highest, bits);
    }
    return mlc_start_int8_row(_mm512_reduce_max_epu32(lowest), _mm512_reduce_max_epi32(highest),
                              depth, row);
}

/* The next row is started first, so that the CPU need not wait for its reductions and divisions. */
MLC_AVX512 void mlc_quantise_inputs_avx512(const MlcGemm *gemm, void *rows)
{
    size_t depth = gemm->depth;
    float next = gemm->rows > 0 ? start_row(gemm->left.values, depth, rows) : 0;
    for (size_t i = 0; i < gemm->rows; i++) {
        const float *values = mlc_operand_from(gemm->left, i, 0).values;
        MlcInt8Row *row = (MlcInt8Row *)mlc_int8_row(rows, depth, i);
        float inverse = next, offset = row->zero + 0.5F;
        if (i + 1 < gemm->rows)
            next = start_row(values + gemm->left.row_stride, depth,
                             (MlcInt8Row *)mlc_int8_row(rows, depth, i + 1));
        for (size_t k = 0; inverse > 0 && k < depth; k += MLC_GROUP_DEPTH) {
            __m512 scaled = mlc_load_from(values, k, depth) * inverse;
            ROUND(scaled);
            __m128i bytes = _mm512_cvtepi32_epi8(_mm512_cvttps_epi32(scaled + offset));
            _mm_storeu_si128((__m128i *)(row->bytes + k), bytes);
        }
        for (size_t k = depth; k % MLC_GROUP_DEPTH != 0; k++)
            row->bytes[k] = 0;
    }
}

void mlc_int8_kernel_avx512(const MlcGemm *gemm, const void *rows, const void *panels,
                            const float *bias)
{
    size_t depth = gemm->depth;
    Tile tile = {
        .gemm = gemm,
        .bias = bias,
        .rows = rows,
        .ahead_stride = mlc_divide_up(MLC_LINE_DEPTH * MLC_PANEL_WIDTH,
                                      mlc_divide_up(gemm->rows, MLC_TILE_ROWS)),
    };
    for (; tile.column < gemm->columns; tile.column += MLC_TILE_PANELS * MLC_PANEL_WIDTH) {
        for (size_t j = 0; j < MLC_TILE_PANELS; j++)
            tile.panels[j] = mlc_int8_panel(
                panels, depth, MLC_MIN(tile.column + j * MLC_PANEL_WIDTH, gemm->columns - 1));
        /* Between them, the tiles of these panels prefetch the next ones. */
        tile.ahead = MLC_TILE_PANELS * mlc_int8_panel_bytes(depth);
        for (tile.row = 0; tile.row < gemm->rows;) {
            size_t count = mlc_next_tile_rows(gemm->rows - tile.row);
            kernels[count - 1](&tile);
            tile.row += count;
            tile.ahead += tile.ahead_stride * (depth / MLC_LINE_DEPTH);
        }
    }
}

#endif
