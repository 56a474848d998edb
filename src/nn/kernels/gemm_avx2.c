/*
 * The AVX2 kernels. A tile keeps its sums in registers: six rows of one panel, or fewer rows of
 * several. With under eight vectors of sums, each FMA would wait for the one before it.
 */
#include "nn/kernels/gemm_avx2.h"

#if MLC_HAVE_AVX2

#define MOST_SUMS 12 /* vectors, of 16 registers */

/* All ones in the first count lanes. The count may lie outside 0 to 8. */
MLC_AVX2 MLC_INLINE __m256i first_lanes(int count)
{
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

/* Four values from each of eight columns become four half lines of a panel. */
MLC_AVX2 MLC_INLINE void transpose(const float *const *columns, size_t k, float *lines)
{
    __m256 pairs[4];
    for (size_t j = 0; j < 4; j++)
        pairs[j] = _mm256_loadu2_m128(columns[j + 4] + k, columns[j] + k);
    __m256 low = _mm256_unpacklo_ps(pairs[0], pairs[1]);
    __m256 next_low = _mm256_unpacklo_ps(pairs[2], pairs[3]);
    __m256 high = _mm256_unpackhi_ps(pairs[0], pairs[1]);
    __m256 next_high = _mm256_unpackhi_ps(pairs[2], pairs[3]);
    _mm256_storeu_ps(lines, _mm256_shuffle_ps(low, next_low, 0x44));
    _mm256_storeu_ps(lines + MLC_PANEL_WIDTH, _mm256_shuffle_ps(low, next_low, 0xEE));
    _mm256_storeu_ps(lines + 2 * MLC_PANEL_WIDTH, _mm256_shuffle_ps(high, next_high, 0x44));
    _mm256_storeu_ps(lines + 3 * MLC_PANEL_WIDTH, _mm256_shuffle_ps(high, next_high, 0xEE));
}

MLC_AVX2 static void pack_transposed(MlcOperand right, size_t depth, size_t columns, float *panel)
{
    for (size_t half = 0; half < MLC_PANEL_WIDTH; half += 8) {
        const float *sources[8];
        for (size_t j = 0; j < 8; j++)
            sources[j] = mlc_operand_from(right, 0, MLC_MIN(half + j, columns - 1)).values;
        size_t k = 0;
        for (; k + 4 <= depth; k += 4)
            transpose(sources, k, panel + k * MLC_PANEL_WIDTH + half);
        for (; k < depth; k++) {
            for (size_t j = 0; j < 8; j++)
                panel[k * MLC_PANEL_WIDTH + half + j] = sources[j][k];
        }
    }
}

MLC_AVX2 void mlc_pack_panel_avx2(MlcOperand right, size_t depth, size_t columns, float *panel)
{
    if (right.column_stride != 1) {
        pack_transposed(right, depth, columns, panel);
        return;
    }
    __m256i low = first_lanes((int)columns), high = first_lanes((int)columns - 8);
    size_t high_at = columns > 8 ? 8 : 0;
    for (size_t k = 0; k < depth; k++) {
        const float *line = right.values + k * right.row_stride;
        _mm256_storeu_ps(panel + k * MLC_PANEL_WIDTH, _mm256_maskload_ps(line, low));
        _mm256_storeu_ps(panel + k * MLC_PANEL_WIDTH + 8, _mm256_maskload_ps(line + high_at, high));
    }
}

/*
 * Each tile prefetches its share of the next panel, so that memory is never idle. With few rows it
 * takes this many panels in turn, because memory delivers several streams faster than one.
 */
#define STREAMS 4

/*
 * rows and panels are constants, so the sums stay in registers. The loops over them have fixed
 * bounds because Clang unrolls before it inlines.
 */
MLC_AVX2 MLC_INLINE void multiply_tile(const MlcTile *tile, size_t rows, size_t panels)
{
    const MlcGemm *gemm = tile->gemm;
    MlcOperand left = mlc_operand_from(gemm->left, tile->row, 0);
    size_t vectors = 2 * panels;
    __m256 sums[MOST_SUMS] = {0}; /* [rows][vectors] */
#pragma GCC unroll 2
    for (size_t k = 0; k < gemm->depth; k++) {
        const float *line = tile->panel + k * gemm->right.row_stride;
        size_t stream = rows < MLC_TILE_ROWS ? k % STREAMS : 0;
        if (panels == 1)
            __builtin_prefetch(
                (const void *)(tile->ahead + k * tile->ahead_stride + stream * tile->stream_gap));
            /* The shorter side of the tile is inside, where it stays in registers. */
#pragma GCC unroll 12
        for (size_t n = 0; n < MOST_SUMS; n++) {
            if (n >= rows * vectors)
                continue;
            size_t i = rows < vectors ? n % rows : n / vectors;
            size_t j = rows < vectors ? n / rows : n % vectors;
            sums[i * vectors + j] =
                _mm256_fmadd_ps(_mm256_set1_ps(*mlc_operand_from(left, i, k).values),
                                _mm256_loadu_ps(line + j / 2 * tile->panel_stride + j % 2 * 8),
                                sums[i * vectors + j]);
        }
    }
#pragma GCC unroll 6
    for (size_t n = 0; n < MOST_SUMS / 2; n++) {
        if (n < rows * panels)
            mlc_store_line_avx2(gemm, tile->bias, tile->row + n / panels,
                                tile->column + n % panels * MLC_PANEL_WIDTH, sums[2 * n],
                                sums[2 * n + 1]);
    }
}

#define TILE_KERNEL(rows, panels)                                                                  \
    MLC_AVX2 static void multiply_##rows##_by_##panels(const MlcTile *tile)                        \
    {                                                                                              \
        multiply_tile(tile, rows, panels);                                                         \
    }

TILE_KERNEL(1, 1)
TILE_KERNEL(2, 1)
TILE_KERNEL(3, 1)
TILE_KERNEL(4, 1)
TILE_KERNEL(5, 1)
TILE_KERNEL(6, 1)
TILE_KERNEL(1, 4)
TILE_KERNEL(2, 2)
TILE_KERNEL(3, 2)

typedef void (*TileKernel)(const MlcTile *tile);

/* Both by the number of rows, less one. */
static const TileKernel narrow_kernels[MLC_TILE_ROWS] = {
    multiply_1_by_1, multiply_2_by_1, multiply_3_by_1,
    multiply_4_by_1, multiply_5_by_1, multiply_6_by_1,
};
static const struct {
    TileKernel kernel;
    size_t panels;
} wide_kernels[] = {{multiply_1_by_4, 4}, {multiply_2_by_2, 2}, {multiply_3_by_2, 2}};

static void multiply_panel(MlcTile *tile)
{
    const MlcGemm *gemm = tile->gemm;
    for (tile->row = 0; tile->row < gemm->rows;) {
        size_t rows = mlc_next_tile_rows(gemm->rows - tile->row);
        narrow_kernels[rows - 1](tile);
        tile->row += rows;
        tile->ahead += tile->ahead_stride * gemm->depth;
    }
}

void mlc_gemm_kernel_avx2(const MlcGemm *gemm, size_t panel_stride, const float *bias)
{
    MlcTile tile = {.gemm = gemm, .bias = bias, .panel_stride = panel_stride};
    size_t panel = 0, panels = mlc_divide_up(gemm->columns, MLC_PANEL_WIDTH);
    if (gemm->rows <= MLC_COUNT_OF(wide_kernels)) {
        size_t width = wide_kernels[gemm->rows - 1].panels;
        for (; panel + width <= panels; panel += width) {
            tile.column = panel * MLC_PANEL_WIDTH;
            tile.panel = gemm->right.values + panel * panel_stride;
            wide_kernels[gemm->rows - 1].kernel(&tile);
        }
    }
    size_t streams = gemm->rows < MLC_TILE_ROWS ? STREAMS : 1;
    tile.stream_gap = streams > 1 ? panel_stride * sizeof(float) : 0;
    tile.ahead_stride = mlc_divide_up(gemm->right.row_stride * sizeof(float),
                                      streams * mlc_divide_up(gemm->rows, MLC_TILE_ROWS));
    /* A lone panel is on the stack. Each prefetch of the unused pages after it misses the TLB. */
    if (panels == 1)
        streams = tile.stream_gap = tile.ahead_stride = 0;
    for (; panel < panels; panel++) {
        tile.column = panel * MLC_PANEL_WIDTH;
        tile.panel = gemm->right.values + panel * panel_stride;
        if (panel % STREAMS == 0)
            tile.ahead = (uintptr_t)tile.panel + streams * panel_stride * sizeof(float);
        multiply_panel(&tile);
    }
}

#endif
