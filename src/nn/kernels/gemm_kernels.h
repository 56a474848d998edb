/*
 * The f32 kernels behind mlc_gemm and mlc_project. A panel is 16 columns of a right operand,
 * laid out as [depth][16], so that each step of a product reads one cache line of it.
 *
 * Every sum runs from zero in order of depth, whatever the shape of the tile that holds it. That
 * is why a row of a result does not depend on the rows beside it.
 */
#ifndef MLC_NN_KERNELS_GEMM_KERNELS_H
#define MLC_NN_KERNELS_GEMM_KERNELS_H

#include "base/cpu.h"
#include "nn/kernels/gemm_args.h"

#define MLC_PANEL_WIDTH ((size_t)16)
#define MLC_TILE_ROWS ((size_t)6)
#define MLC_TILE_PANELS ((size_t)4) /* with AVX-512 */

/*
 * Copies right [depth, columns], of 1 to 16 columns, to a panel. No result depends on its other
 * columns. The portable kernel, which packs what is stored, makes them zero.
 */
void mlc_pack_panel_portable(MlcOperand right, size_t depth, size_t columns, float *panel);
void mlc_pack_panel_avx2(MlcOperand right, size_t depth, size_t columns, float *panel);

/*
 * A product whose right operand is in whole panels: its row_stride leads to a panel's next line,
 * and panel_stride to the next panel. It has at least one row. bias is [columns], or NULL.
 */
void mlc_gemm_kernel_portable(const MlcGemm *gemm, size_t panel_stride, const float *bias);
void mlc_gemm_kernel_avx2(const MlcGemm *gemm, size_t panel_stride, const float *bias);
void mlc_gemm_kernel_avx512(const MlcGemm *gemm, size_t panel_stride, const float *bias);

static inline void mlc_gemm_kernel(const MlcContext *ctx, const MlcGemm *gemm, size_t panel_stride,
                                   const float *bias)
{
    MLC_PICK_WIDEST(ctx, mlc_gemm_kernel_avx512, mlc_gemm_kernel_avx2, mlc_gemm_kernel_portable)
    (gemm, panel_stride, bias);
}

/* The part of an f32 product whose sums a fast kernel keeps in registers. */
typedef struct MlcTile {
    const MlcGemm *gemm;
    const float *bias;
    size_t row, column;
    const float *panel;
    size_t panel_stride;
    uintptr_t ahead; /* what to prefetch; not a pointer, as it may pass the operand's end */
    size_t ahead_stride;
    size_t stream_gap; /* between the panels that AVX2 prefetches in turn */
} MlcTile;

/* Two middling tiles are faster than a full one and a thin one. */
static inline size_t mlc_next_tile_rows(size_t remaining)
{
    return remaining <= MLC_TILE_ROWS      ? remaining
           : remaining < MLC_TILE_ROWS + 4 ? remaining / 2
                                           : MLC_TILE_ROWS;
}

/* Puts one row of a panel's sums into the result, from this element up to its last column. */
void mlc_store_sums(const MlcGemm *gemm, const float *bias, size_t row, size_t column,
                    const float *sums);

#endif
