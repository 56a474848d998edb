/*
 * What the AVX-512 kernels for f32 and for int8 share. A line of a panel fills one register, and a
 * tile is up to six rows of four panels, which takes 24 of the 32.
 */
#ifndef MLC_NN_KERNELS_GEMM_AVX512_H
#define MLC_NN_KERNELS_GEMM_AVX512_H

#include "nn/kernels/gemm_kernels.h"

#if MLC_HAVE_AVX2
#include <immintrin.h>

/* As mlc_store_sums. */
MLC_AVX512 MLC_INLINE void mlc_store_line_avx512(const MlcGemm *gemm, const float *bias, size_t row,
                                                 size_t column, __m512 sums)
{
    size_t count = MLC_MIN(MLC_PANEL_WIDTH, gemm->columns - column);
    __mmask16 lanes = (__mmask16)((1U << count) - 1);
    float *result = gemm->result + row * gemm->result_stride + column;
    if (bias)
        sums += _mm512_maskz_loadu_ps(lanes, bias + column);
    if (gemm->adds)
        sums += _mm512_maskz_loadu_ps(lanes, result);
    _mm512_mask_storeu_ps(result, lanes, sums);
}

#endif
#endif
