/*
 * OpenBLAS, which does the large dense products of training. It is required, but is not linked:
 * it starts a pool of threads as it loads, which would then be in the postmaster and in every
 * backend. So a training loads it, told to start none, and unloads it at the end. Prediction never
 * uses it, since its rounding would make a row's result depend on the other rows of its batch.
 */
#ifndef MLC_NN_KERNELS_BLAS_H
#define MLC_NN_KERNELS_BLAS_H

#include <cblas.h>
#include <semaphore.h>

#include "base/arena.h"
#include "nn/kernels/gemm_args.h"

/* LAPACK is Fortran: its matrices are column-major, and a string's length comes last. */
typedef void MlcSpotrf(const char *triangle, const int *order, float *matrix, const int *stride,
                       int *info, size_t triangle_length);
typedef void MlcSpotrs(const char *triangle, const int *order, const int *columns,
                       const float *factor, const int *stride, float *right,
                       const int *right_stride, int *info, size_t triangle_length);

typedef struct MlcBlas {
    /* For a solver on one thread. A call cannot be cancelled. For products, use mlc_gemm. */
    __typeof__(cblas_ssyrk) *ssyrk;
    MlcSpotrf *spotrf; /* Cholesky's factorisation */
    MlcSpotrs *spotrs; /* and the solve with it */

    void *library;
    __typeof__(cblas_sgemm) *sgemm;
    __typeof__(openblas_set_num_threads) *set_threads;
    int former_threads;
    size_t least_size;
    sem_t *callers;
} MlcBlas;

/* Call it while no other thread runs. NULL, with an error, where the library cannot be used. */
MlcBlas *mlc_open_blas(MlcArena *arena);

/* Puts back what another user of the library had set. */
void mlc_close_blas(MlcBlas *blas);

/* Whether the library can do this product, and should. NULL is fine. */
bool mlc_suits_blas(const MlcBlas *blas, const MlcGemm *gemm);

/* For mlc_gemm, which callers use instead. */
void mlc_blas_gemm(MlcContext *ctx, const MlcBlas *blas, const MlcGemm *gemm);

#endif
