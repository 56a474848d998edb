/*
 * The arithmetic under the neural models: dense matrix products (GEMM), in f32 and in int8, and
 * loops that vectorise (maths.h, cpu_variants.h). Each runs on the calling thread alone. The
 * context picks the kernels for AVX-512, AVX2 or the baseline CPU. The first two agree to the bit.
 *
 * Stored weights are already packed for their kernel (gemm_kernels.h, int8.h), so prediction goes
 * straight to that, with wider tiles for the one to three rows of a beam. Weights in training
 * change at every step, and come through mlc_gemm. It hands a large product to OpenBLAS (blas.h),
 * unless the graph has given it to the kernel for mixed precision (bf16.h). OpenBLAS packs both
 * operands in every call, which does not pay at the few rows of a recurrent step or the small size
 * of an attention head. So we do the rest, packing as we go in 64 kB of the stack.
 *
 * Our own kernels add up each sum in one order, whatever the number of rows. A prediction therefore
 * does not depend on the other rows of its batch, to the bit.
 */
#ifndef MLC_NN_KERNELS_GEMM_H
#define MLC_NN_KERNELS_GEMM_H

#include "nn/kernels/gemm_args.h"

typedef struct MlcBlas MlcBlas;

/*
 * blas may be NULL, and then a row of the result does not depend on the other rows, to the bit.
 * A large product polls the context, and leaves the result unfinished once that has failed.
 */
void mlc_gemm(MlcContext *ctx, const MlcBlas *blas, const MlcGemm *gemm);

#endif
