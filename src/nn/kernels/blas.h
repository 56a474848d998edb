/* OpenBLAS, loaded for the length of a training run and kept from starting threads. */
#ifndef MLC_NN_KERNELS_BLAS_H
#define MLC_NN_KERNELS_BLAS_H

#include "base/arena.h"
#include "nn/kernels/gemm_args.h"

typedef struct MlcBlas MlcBlas;

/*
 * Call it before any thread starts. It sets *blas to NULL where the library is missing, or cannot
 * serve run->threads callers at once. That is no failure: mlc_multiply works without it.
 */
bool mlc_open_blas(MlcArena *arena, MlcBlas **blas);

/* Puts back what another user of the library had set. NULL is fine. */
void mlc_close_blas(MlcBlas *blas);

/* Whether the library can do this product, and should. NULL is fine. */
bool mlc_suits_blas(const MlcBlas *blas, const MlcProduct *product);

/* For mlc_multiply, which callers use instead. */
void mlc_blas_multiply(MlcContext *ctx, const MlcBlas *blas, const MlcProduct *product);

#endif
