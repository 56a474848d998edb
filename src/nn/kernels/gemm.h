/* Dense matrix products. Each runs on the calling thread alone, and takes 64 kB of its stack. */
#ifndef MLC_NN_KERNELS_GEMM_H
#define MLC_NN_KERNELS_GEMM_H

#include "nn/kernels/gemm_args.h"

typedef struct MlcBlas MlcBlas;

/*
 * blas may be NULL, and then a row of the result does not depend on the other rows, to the bit.
 * A large product polls the run, and leaves the result unfinished once that has failed.
 */
void mlc_multiply(MlcContext *ctx, const MlcBlas *blas, const MlcProduct *product);

#endif
