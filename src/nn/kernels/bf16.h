/*
 * The products of mixed-precision training: both operands are rounded to bfloat16 as they are
 * packed, and the sums, the weights and their gradients stay in f32. bfloat16 has f32's range, so
 * the loss needs no scaling.
 */
#ifndef MLC_NN_KERNELS_BF16_H
#define MLC_NN_KERNELS_BF16_H

#include "nn/kernels/gemm_args.h"

#define MLC_BF16_SCRATCH_BYTES ((size_t)512 << 10)

/* Whether this CPU multiplies bfloat16, and faster than f32. */
bool mlc_has_fast_bf16(const MlcContext *ctx);

/* Whether the product is large enough to repay its packing. */
bool mlc_suits_bf16(const MlcGemm *gemm);

/*
 * As mlc_gemm, for a depth of at least 1, on such a CPU. bias is [columns], or NULL. scratch is
 * 64-aligned.
 */
void mlc_bf16_gemm(MlcContext *ctx, const MlcGemm *gemm, const float *bias, void *scratch);

#endif
