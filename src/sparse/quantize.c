#include "sparse/quantize.h"

#include <math.h>

#include "base/cpu.h"

void mlc_quantize_portable(MlcQuantizing *job)
{
    MlcLanes peaks, inverses, thresholds;
    for (int lane = 0; lane < MLC_LANES; lane++)
        peaks.of[lane] = MLC_SMALLEST_PEAK;
    for (size_t i = 0; i < job->count; i++) {
        MlcWeightSource from = job->sources[i];
        for (int lane = 0; lane < MLC_LANES; lane++) {
            float magnitude = fabsf(job->lanes[from.source].of[lane] * from.factor);
            peaks.of[lane] = MLC_MAX(peaks.of[lane], magnitude);
        }
    }
    for (int lane = 0; lane < MLC_LANES; lane++) {
        job->scales.of[lane] = peaks.of[lane] / INT8_MAX;
        thresholds.of[lane] = MLC_MIN(job->threshold, peaks.of[lane] * MLC_KEPT_FRACTION);
        inverses.of[lane] = INT8_MAX / peaks.of[lane];
    }
    for (size_t i = 0; i < job->count; i++) {
        MlcWeightSource from = job->sources[i];
        unsigned nonzero = 0;
        for (int lane = 0; lane < MLC_LANES; lane++) {
            float weight = job->lanes[from.source].of[lane] * from.factor;
            long units =
                fabsf(weight) >= thresholds.of[lane] ? lrintf(weight * inverses.of[lane]) : 0;
            job->weights[i][lane] = (int8_t)units;
            nonzero |= (unsigned)(units != 0) << lane;
        }
        job->nonzero[i] = (uint16_t)nonzero;
    }
}

#if MLC_HAVE_AVX2
#include <immintrin.h>

MLC_AVX2 MLC_INLINE __m256 weights_of(const MlcLanes *lanes, MlcWeightSource from, int first_lane)
{
    return _mm256_load_ps(lanes[from.source].of + first_lane) * from.factor;
}

MLC_AVX2 MLC_INLINE __m256 magnitude(__m256 values)
{
    return _mm256_andnot_ps(_mm256_set1_ps(-0.0F), values);
}

MLC_AVX2 MLC_INLINE __m128i to_int16(__m256 weights, __m256 threshold, __m256 inverses)
{
    __m256 is_kept = _mm256_cmp_ps(magnitude(weights), threshold, _CMP_GE_OQ);
    __m256i units = _mm256_cvtps_epi32(_mm256_and_ps(weights * inverses, is_kept));
    return _mm_packs_epi32(_mm256_castsi256_si128(units), _mm256_extracti128_si256(units, 1));
}

MLC_AVX2 void mlc_quantize_avx2(MlcQuantizing *job)
{
    const MlcQuantizing in = *job;
    __m256 low = _mm256_set1_ps(MLC_SMALLEST_PEAK), high = low;
    for (size_t i = 0; i < in.count; i++) {
        low = _mm256_max_ps(low, magnitude(weights_of(in.lanes, in.sources[i], 0)));
        high = _mm256_max_ps(high, magnitude(weights_of(in.lanes, in.sources[i], 8)));
    }
    __m256 most = _mm256_set1_ps(INT8_MAX), threshold = _mm256_set1_ps(in.threshold);
    _mm256_store_ps(job->scales.of, low / most);
    _mm256_store_ps(job->scales.of + 8, high / most);
    __m256 low_threshold = _mm256_min_ps(threshold, low * MLC_KEPT_FRACTION);
    __m256 high_threshold = _mm256_min_ps(threshold, high * MLC_KEPT_FRACTION);
    low = most / low;
    high = most / high;
    for (size_t i = 0; i < in.count; i++) {
        __m128i units =
            _mm_packs_epi16(to_int16(weights_of(in.lanes, in.sources[i], 0), low_threshold, low),
                            to_int16(weights_of(in.lanes, in.sources[i], 8), high_threshold, high));
        _mm_storeu_si128((__m128i *)in.weights[i], units);
        in.nonzero[i] = (uint16_t)~_mm_movemask_epi8(_mm_cmpeq_epi8(units, _mm_setzero_si128()));
    }
}
#endif
