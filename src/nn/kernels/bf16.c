/*
 * One instruction multiplies pairs of bfloat16 that are neighbours in depth. So a pair is packed
 * as one 32-bit value, and the tiles are those of the f32 kernel at half the depth.
 */
#include "nn/kernels/bf16.h"

#include "base/arena.h"
#include "nn/kernels/gemm_avx512.h"

#define LEAST_SIZE 24
#define LEAST_PRODUCTS ((size_t)1 << 18)

bool mlc_suits_bf16(const MlcGemm *gemm)
{
    return gemm->rows >= LEAST_SIZE && gemm->depth >= LEAST_SIZE &&
           gemm->columns >= MLC_TILE_PANELS * MLC_PANEL_WIDTH &&
           gemm->rows * gemm->columns >= LEAST_PRODUCTS / gemm->depth;
}

#if MLC_HAVE_AVX2 && (defined(__clang__) || __GNUC__ >= 10)

#define BF16 __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,avx512bf16,fma")))

#define LANES MLC_PANEL_WIDTH
#define STRIP_COLUMNS (MLC_TILE_PANELS * LANES)

/* A block of the left operand stays in the second-level cache. */
#define BLOCK_ROWS ((size_t)384)
#define BLOCK_PAIRS ((size_t)256)

/* With a line to spare, so that the rows fall in different sets of the cache. */
#define PAIRS_STRIDE (BLOCK_PAIRS + LANES)
#define ROWS_STRIDE (BLOCK_ROWS + LANES)

typedef struct Scratch {
    uint32_t right[BLOCK_PAIRS][STRIP_COLUMNS];
    /* [rows][PAIRS_STRIDE], or [pairs][ROWS_STRIDE] where the operand is transposed */
    uint32_t left[ROWS_STRIDE * PAIRS_STRIDE];
} Scratch;

_Static_assert(sizeof(Scratch) <= MLC_BF16_SCRATCH_BYTES, "the scratch holds a block");
_Static_assert(BLOCK_ROWS % MLC_TILE_ROWS == 0, "a block's last tile stays within it");

/* Intel's instruction has half the throughput of its f32 one. */
bool mlc_has_fast_bf16(const MlcContext *ctx)
{
    return ctx->use_avx2 && ctx->use_avx512 && __builtin_cpu_supports("avx512bf16") &&
           __builtin_cpu_is("amd");
}

/* Sixteen pairs of neighbours. */
BF16 MLC_INLINE __m512i pairs_along(const float *values, size_t first, size_t count)
{
    return (__m512i)_mm512_cvtne2ps_pbh(mlc_load_from(values, first + LANES, count),
                                        mlc_load_from(values, first, count));
}

/* target [pairs][stride] gets the rows of matrix [depth, width] two by two. */
BF16 static void pack_across(MlcOperand matrix, size_t depth, size_t width, uint32_t *target,
                             size_t stride)
{
    const __m512i interleave =
        _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8, 23, 7, 22, 6,
                         21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
    for (size_t k = 0; k < depth; k += 2, target += stride) {
        const float *even = mlc_operand_from(matrix, k, 0).values;
        for (size_t j = 0; j < width; j += LANES) {
            __m512 odd = k + 1 < depth ? mlc_load_from(even + matrix.row_stride, j, width)
                                       : _mm512_setzero_ps();
            __m512i halves = (__m512i)_mm512_cvtne2ps_pbh(odd, mlc_load_from(even, j, width));
            _mm512_store_si512(target + j, _mm512_permutexvar_epi16(interleave, halves));
        }
    }
}

/* Four perfect shuffles of 16 lines are their transpose. */
BF16 MLC_INLINE void transpose(__m512i *lines)
{
    const __m512i low = _mm512_set_epi32(23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
    const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(LANES / 2));
#pragma GCC unroll 4
    for (int turn = 0; turn < 4; turn++) {
        __m512i mixed[LANES];
#pragma GCC unroll 16
        for (size_t i = 0; i < LANES; i++)
            mixed[i] =
                _mm512_permutex2var_epi32(lines[i / 2], i % 2 ? high : low, lines[(i + LANES) / 2]);
#pragma GCC unroll 16
        for (size_t i = 0; i < LANES; i++)
            lines[i] = mixed[i];
    }
}

BF16 static void pack_right(const MlcGemm *strip, Scratch *scratch)
{
    if (strip->right.column_stride == 1) {
        pack_across(strip->right, strip->depth, strip->columns, scratch->right[0], STRIP_COLUMNS);
        return;
    }
    for (size_t column = 0; column < strip->columns; column += LANES) {
        for (size_t k = 0; k < strip->depth; k += 2 * LANES) {
            __m512i lines[LANES];
#pragma GCC unroll 16
            for (size_t j = 0; j < LANES; j++) {
                size_t source = MLC_MIN(column + j, strip->columns - 1);
                lines[j] =
                    pairs_along(mlc_operand_from(strip->right, 0, source).values, k, strip->depth);
            }
            transpose(lines);
#pragma GCC unroll 16
            for (size_t i = 0; i < LANES; i++)
                _mm512_store_si512(&scratch->right[k / 2 + i][column], lines[i]);
        }
    }
}

BF16 static void pack_left(const MlcGemm *block, Scratch *scratch)
{
    MlcOperand left = block->left;
    if (left.column_stride != 1) {
        pack_across(mlc_row_major(left.values, left.column_stride), block->depth, block->rows,
                    scratch->left, ROWS_STRIDE);
        return;
    }
    for (size_t row = 0; row < block->rows; row++) {
        for (size_t k = 0; k < block->depth; k += 2 * LANES)
            _mm512_store_si512(scratch->left + row * PAIRS_STRIDE + k / 2,
                               pairs_along(mlc_operand_from(left, row, 0).values, k, block->depth));
    }
}

/* The next strip of the right operand, which the tiles prefetch between them. */
typedef struct Ahead {
    uintptr_t start; /* not a pointer, as it may pass the operand's end */
    size_t stride, run_bytes, runs, runs_per_tile;
} Ahead;

static Ahead plan_ahead(const MlcGemm *strip)
{
    MlcOperand right = strip->right;
    bool is_across = right.column_stride == 1;
    size_t runs = is_across ? strip->depth : STRIP_COLUMNS;
    return (Ahead){(uintptr_t)right.values + STRIP_COLUMNS * right.column_stride * sizeof(float),
                   (is_across ? right.row_stride : right.column_stride) * sizeof(float),
                   (is_across ? STRIP_COLUMNS : strip->depth) * sizeof(float), runs,
                   mlc_divide_up(runs, MLC_MAX(strip->rows / MLC_TILE_ROWS, 1))};
}

/* The strides are constants. Sums past the strip's edges are of stale values, and are dropped. */
BF16 MLC_INLINE void multiply_tile(const MlcGemm *strip, const float *bias, const Scratch *scratch,
                                   size_t row, size_t row_stride, size_t pair_stride, Ahead *ahead)
{
    const uint32_t *left = scratch->left + row * row_stride;
    size_t runs = MLC_MIN(ahead->runs, ahead->runs_per_tile), offset = 0;
    ahead->runs -= runs;
    for (size_t n = 0; n < MLC_TILE_ROWS * MLC_TILE_PANELS; n++)
        __builtin_prefetch(
            (const void *)((uintptr_t)strip->result +
                           (row + n / MLC_TILE_PANELS) * strip->result_stride * sizeof(float) +
                           n % MLC_TILE_PANELS * MLC_CACHE_LINE));
    __m512 sums[MLC_TILE_ROWS][MLC_TILE_PANELS] = {0};
    for (size_t pair = 0; 2 * pair < strip->depth; pair++) {
        if (runs > 0) {
            __builtin_prefetch((const void *)(ahead->start + offset), 0, 2);
            offset += MLC_CACHE_LINE;
            if (offset >= ahead->run_bytes) {
                offset = 0;
                ahead->start += ahead->stride;
                runs--;
            }
        }
        __m512bh lines[MLC_TILE_PANELS];
#pragma GCC unroll 4
        for (size_t j = 0; j < MLC_TILE_PANELS; j++)
            lines[j] = (__m512bh)_mm512_load_si512(&scratch->right[pair][j * LANES]);
#pragma GCC unroll 6
        for (size_t i = 0; i < MLC_TILE_ROWS; i++) {
            __m512bh factor =
                (__m512bh)_mm512_set1_epi32((int)left[i * row_stride + pair * pair_stride]);
#pragma GCC unroll 4
            for (size_t j = 0; j < MLC_TILE_PANELS; j++)
                sums[i][j] = _mm512_dpbf16_ps(sums[i][j], factor, lines[j]);
        }
    }
    mlc_store_tile_avx512(*strip, bias, row, 0, MLC_TILE_ROWS, MLC_TILE_PANELS, sums);
}

BF16 static void multiply_strip(MlcGemm strip, const float *bias, const Scratch *scratch)
{
    Ahead ahead = plan_ahead(&strip);
    for (size_t row = 0; row < strip.rows; row += MLC_TILE_ROWS) {
        if (strip.left.column_stride == 1)
            multiply_tile(&strip, bias, scratch, row, PAIRS_STRIDE, 1, &ahead);
        else
            multiply_tile(&strip, bias, scratch, row, 1, ROWS_STRIDE, &ahead);
    }
}

/* The size of even blocks, so that no thin one is left over. */
static size_t even_block(size_t size, size_t most, size_t multiple)
{
    size_t blocks = mlc_divide_up(size, most);
    return blocks > 1 ? mlc_round_up(mlc_divide_up(size, blocks), multiple) : most;
}

void mlc_bf16_gemm(MlcContext *ctx, const MlcGemm *gemm, const float *bias, void *scratch)
{
    size_t rows = even_block(gemm->rows, BLOCK_ROWS, MLC_TILE_ROWS);
    size_t depth = even_block(gemm->depth, 2 * BLOCK_PAIRS, 2 * LANES);
    for (size_t row = 0; row < gemm->rows; row += rows) {
        for (size_t k = 0; k < gemm->depth; k += depth) {
            MlcGemm block = mlc_gemm_depth(mlc_gemm_rows(*gemm, row, rows), k, depth);
            pack_left(&block, scratch);
            for (size_t column = 0; column < block.columns; column += STRIP_COLUMNS) {
                if (!mlc_poll(ctx))
                    return;
                MlcGemm strip = mlc_gemm_columns(block, column, STRIP_COLUMNS);
                pack_right(&strip, scratch);
                multiply_strip(strip, bias && k == 0 ? bias + column : NULL, scratch);
            }
        }
    }
}

#else

bool mlc_has_fast_bf16(const MlcContext *ctx)
{
    (void)ctx;
    return false;
}

void mlc_bf16_gemm(MlcContext *ctx, const MlcGemm *gemm, const float *bias, void *scratch)
{
    (void)ctx, (void)gemm, (void)bias, (void)scratch;
    __builtin_trap();
}

#endif
