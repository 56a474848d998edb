/* What the AVX2 kernels for f32 and for int8 share. */
#ifndef MLC_NN_KERNELS_GEMM_AVX2_H
#define MLC_NN_KERNELS_GEMM_AVX2_H

#include "nn/kernels/gemm_kernels.h"

#if MLC_HAVE_AVX2
#include <immintrin.h>

/* As mlc_store_sums, for one row of a panel. */
MLC_AVX2_UNFUSED MLC_INLINE void mlc_store_line_avx2(const MlcGemm *gemm, const float *bias,
                                                     size_t row, size_t column, __m256 low,
                                                     __m256 high)
{
    if (__builtin_expect(gemm->columns - column < MLC_PANEL_WIDTH, false)) {
        float sums[MLC_PANEL_WIDTH];
        _mm256_storeu_ps(sums, low);
        _mm256_storeu_ps(sums + 8, high);
        mlc_store_sums(gemm, bias, row, column, sums);
        return;
    }
    float *result = gemm->result + row * gemm->result_stride + column;
    if (bias) {
        low += _mm256_loadu_ps(bias + column);
        high += _mm256_loadu_ps(bias + column + 8);
    }
    if (gemm->adds) {
        low += _mm256_loadu_ps(result);
        high += _mm256_loadu_ps(result + 8);
    }
    _mm256_storeu_ps(result, low);
    _mm256_storeu_ps(result + 8, high);
}

#endif
#endif
