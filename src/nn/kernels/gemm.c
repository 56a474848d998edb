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
#define NEAR_STEP 64

#define COLUMNS_PER_POLL 4096

static void multiply_block(const MlcContext *ctx, const MlcProduct *block)
{
    size_t column = 0;
    if (block->right.column_step == 1 &&
        (block->rows <= MLC_TILE_ROWS || block->right.row_step <= NEAR_STEP)) {
        column = block->columns - block->columns % MLC_PANEL_WIDTH;
        MlcProduct in_place = mlc_product_columns(*block, 0, column);
        mlc_multiply_panels(ctx, &in_place, MLC_PANEL_WIDTH, NULL);
    }
    _Alignas(MLC_CACHE_LINE) float panels[MLC_TILE_PANELS * BLOCK_DEPTH * MLC_PANEL_WIDTH];
    size_t panel_step = block->depth * MLC_PANEL_WIDTH;
    size_t width = MLC_PICK_WIDEST(ctx, MLC_TILE_PANELS, 1, 1) * MLC_PANEL_WIDTH;
    for (; column < block->columns; column += width) {
        MlcProduct strip = mlc_product_columns(*block, column, width);
        for (size_t i = 0; i * MLC_PANEL_WIDTH < strip.columns; i++) {
            MlcProduct part = mlc_product_columns(strip, i * MLC_PANEL_WIDTH, MLC_PANEL_WIDTH);
            MLC_PICK_KERNEL(ctx, mlc_pack_panel_avx2, mlc_pack_panel_portable)
            (part.right, part.depth, part.columns, panels + i * panel_step);
        }
        strip.right = mlc_as_is(panels, MLC_PANEL_WIDTH);
        mlc_multiply_panels(ctx, &strip, panel_step, NULL);
    }
}

/* Not inlined, so that other products do without its stack. */
static __attribute__((noinline)) void multiply_copied_block(const MlcContext *ctx, MlcProduct block)
{
    _Alignas(MLC_CACHE_LINE) float copy[COPIED_DEPTH * COPIED_ROWS];
    for (size_t k = 0; k < block.depth; k++)
        memcpy(copy + k * COPIED_ROWS, mlc_operand_from(block.left, 0, k).values,
               block.rows * sizeof(float));
    block.left = mlc_transposed(copy, COPIED_ROWS);
    multiply_block(ctx, &block);
}

static void multiply_blocks(MlcContext *ctx, const MlcProduct *product)
{
    bool copies = product->left.column_step > NEAR_STEP;
    size_t rows = copies ? COPIED_ROWS : BLOCK_ROWS, depth = copies ? COPIED_DEPTH : BLOCK_DEPTH;
    for (size_t k = 0; k < product->depth; k += depth) {
        MlcProduct layer = mlc_product_depth(*product, k, depth);
        for (size_t row = 0; row < product->rows; row += rows) {
            if ((k > 0 || row > 0) && !mlc_poll(ctx))
                return;
            MlcProduct block = mlc_product_rows(layer, row, rows);
            if (copies)
                multiply_copied_block(ctx, block);
            else
                multiply_block(ctx, &block);
        }
    }
}

void mlc_multiply(MlcContext *ctx, const MlcBlas *blas, const MlcProduct *product)
{
    if (product->rows == 0 || product->columns == 0)
        return;
    if (product->depth == 0) {
        for (size_t row = 0; !product->adds && row < product->rows; row++)
            memset(product->result + row * product->result_step, 0,
                   product->columns * sizeof(float));
    } else if (mlc_suits_blas(blas, product)) {
        mlc_blas_multiply(ctx, blas, product);
    } else {
        for (size_t column = 0; column < product->columns; column += COLUMNS_PER_POLL) {
            if (column > 0 && !mlc_poll(ctx))
                return;
            MlcProduct band = mlc_product_columns(*product, column, COLUMNS_PER_POLL);
            multiply_blocks(ctx, &band);
        }
    }
}
