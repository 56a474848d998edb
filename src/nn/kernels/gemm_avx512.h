/*
 * What the AVX-512 kernels for f32 and for int8 share. A line of a panel fills one register, and a
 * tile is up to six rows of four panels, which takes 24 of the 32.
 */
#ifndef MLC_NN_KERNELS_GEMM_AVX512_H
#define MLC_NN_KERNELS_GEMM_AVX512_H

#include "nn/kernels/gemm_kernels.h"

#if MLC_HAVE_AVX2
#include <immintrin.h>

/* The lanes of the values from first on, of count in all. */
MLC_AVX512 MLC_INLINE __mmask16 mlc_lanes_from(size_t first, size_t count)
{
    size_t left = count - MLC_MIN(first, count);
    return left < MLC_PANEL_WIDTH ? (__mmask16)((1U << left) - 1) : (__mmask16)0xFFFF;
}

/* Those values. Lanes past the last are zero. */
MLC_AVX512 MLC_INLINE __m512 mlc_load_from(const float *values, size_t first, size_t count)
{
    if (first + MLC_PANEL_WIDTH <= count)
        return _mm512_loadu_ps(values + first);
    return _mm512_maskz_loadu_ps(mlc_lanes_from(first, count), values + MLC_MIN(first, count));
}

/*
 * As mlc_store_sums, for a tile whose rows and panels are constants. The product is a copy, or the
 * compiler would read its members again after each store.
 */
MLC_AVX512 MLC_INLINE void mlc_store_tile_avx512(MlcGemm gemm, const float *bias, size_t row,
                                                 size_t column, size_t rows, size_t panels,
                                                 __m512 sums[][MLC_TILE_PANELS])
{
    float *result = gemm.result + row * gemm.result_stride + column;
#pragma GCC unroll 4
    for (size_t j = 0; j < panels; j++) {
        size_t at = j * MLC_PANEL_WIDTH;
        __mmask16 lanes = mlc_lanes_from(column + at, gemm.columns);
        if (lanes == 0)
            return;
        __m512 offsets =
            bias ? _mm512_maskz_loadu_ps(lanes, bias + column + at) : _mm512_set1_ps(-0.0F);
#pragma GCC unroll 6
        for (size_t i = 0; i < rows; i++) {
            if (row + i >= gemm.rows)
                break;
            float *line = result + i * gemm.result_stride + at;
            __m512 values = sums[i][j] + offsets;
            if (gemm.adds)
                values += _mm512_maskz_loadu_ps(lanes, line);
            _mm512_mask_storeu_ps(line, lanes, values);
        }
    }
}

#endif
#endif
