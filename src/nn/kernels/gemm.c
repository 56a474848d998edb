/*
 * Cuts a product into blocks that stay in cache. One tile's worth of the right operand's panels is
 * packed on the stack at a time, and every row of the block passes over them.
 */
#include "nn/kernels/gemm.h"

#include "nn/kernels/blas.h"
#include "nn/kernels/gemm_kernels.h"

/* A block's left operand stays in the second-level cache, and its panel in the first. */
#define BLOCK_ROWS 120
#define BLOCK_DEPTH 256

/* A block of a transposed left operand is copied to the stack, so it is smaller: 48 kB. */
#define COPIED_ROWS 96
#define COPIED_DEPTH 128

/* Lines that lie further apart than this many values compete for a few sets of the cache. */
#define NEAR_STRIDE 64

#define COLUMNS_PER_POLL 4096

static void multiply_block(const MlcContext *ctx, const MlcGemm *block)
{
    size_t column = 0;
    if (block->right.column_stride == 1 &&
        (block->rows <= MLC_TILE_ROWS || block->right.row_stride <= NEAR_STRIDE)) {
        column = block->columns - block->columns % MLC_PANEL_WIDTH;
        MlcGemm in_place = mlc_gemm_columns(*block, 0, column);
        mlc_gemm_kernel(ctx, &in_place, MLC_PANEL_WIDTH, NULL);
    }
    _Alignas(MLC_CACHE_LINE) float panels[MLC_TILE_PANELS * BLOCK_DEPTH * MLC_PANEL_WIDTH];
    size_t panel_stride = block->depth * MLC_PANEL_WIDTH;
    size_t width = MLC_PICK_WIDEST(ctx, MLC_TILE_PANELS, 1, 1) * MLC_PANEL_WIDTH;
    for (; column < block->columns; column += width) {
        MlcGemm strip = mlc_gemm_columns(*block, column, width);
        for (size_t i = 0; i * MLC_PANEL_WIDTH < strip.columns; i++) {
            MlcGemm part = mlc_gemm_columns(strip, i * MLC_PANEL_WIDTH, MLC_PANEL_WIDTH);
            MLC_PICK_KERNEL(ctx, mlc_pack_panel_avx2, mlc_pack_panel_portable)
            (part.right, part.depth, part.columns, panels + i * panel_stride);
        }
        strip.right = mlc_row_major(panels, MLC_PANEL_WIDTH);
        mlc_gemm_kernel(ctx, &strip, panel_stride, NULL);
    }
}

/* Not inlined, so that other products do without its stack. */
static __attribute__((noinline)) void multiply_copied_block(const MlcContext *ctx, MlcGemm block)
{
    _Alignas(MLC_CACHE_LINE) float copy[COPIED_DEPTH * COPIED_ROWS];
    for (size_t k = 0; k < block.depth; k++)
        memcpy(copy + k * COPIED_ROWS, mlc_operand_from(block.left, 0, k).values,
               block.rows * sizeof(float));
    block.left = mlc_transposed(copy, COPIED_ROWS);
    multiply_block(ctx, &block);
}

static void multiply_blocks(MlcContext *ctx, const MlcGemm *gemm)
{
    bool copies = gemm->left.column_stride > NEAR_STRIDE;
    size_t rows = copies ? COPIED_ROWS : BLOCK_ROWS, depth = copies ? COPIED_DEPTH : BLOCK_DEPTH;
    for (size_t k = 0; k < gemm->depth; k += depth) {
        MlcGemm layer = mlc_gemm_depth(*gemm, k, depth);
        for (size_t row = 0; row < gemm->rows; row += rows) {
            if ((k > 0 || row > 0) && !mlc_poll(ctx))
                return;
            MlcGemm block = mlc_gemm_rows(layer, row, rows);
            if (copies)
                multiply_copied_block(ctx, block);
            else
                multiply_block(ctx, &block);
        }
    }
}

void mlc_gemm(MlcContext *ctx, const MlcBlas *blas, const MlcGemm *gemm)
{
    if (gemm->rows == 0 || gemm->columns == 0)
        return;
    if (gemm->depth == 0) {
        for (size_t row = 0; !gemm->adds && row < gemm->rows; row++)
            memset(gemm->result + row * gemm->result_stride, 0, gemm->columns * sizeof(float));
    } else if (mlc_suits_blas(blas, gemm)) {
        mlc_blas_gemm(ctx, blas, gemm);
    } else {
        for (size_t column = 0; column < gemm->columns; column += COLUMNS_PER_POLL) {
            if (column > 0 && !mlc_poll(ctx))
                return;
            MlcGemm band = mlc_gemm_columns(*gemm, column, COLUMNS_PER_POLL);
            multiply_blocks(ctx, &band);
        }
    }
}
