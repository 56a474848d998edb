/* The AVX2 variant of mlc_sweep_portable. */
#include "base/cpu.h"
#include "sparse/solver.h"

#if MLC_HAVE_AVX2
#include <immintrin.h>

#define KERNEL MLC_AVX2 MLC_INLINE

/* 16 lanes in two registers. */
typedef struct Lanes {
    __m256 low, high;
} Lanes;

KERNEL Lanes load(const MlcLanes *from)
{
    return (Lanes){_mm256_load_ps(from->of), _mm256_load_ps(from->of + 8)};
}

KERNEL void store(MlcLanes *to, Lanes lanes)
{
    _mm256_store_ps(to->of, lanes.low);
    _mm256_store_ps(to->of + 8, lanes.high);
}

KERNEL Lanes add_scaled(Lanes sum, float factor, Lanes lanes)
{
    __m256 factors = _mm256_set1_ps(factor);
    return (Lanes){_mm256_fmadd_ps(factors, lanes.low, sum.low),
                   _mm256_fmadd_ps(factors, lanes.high, sum.high)};
}

KERNEL Lanes add(Lanes a, Lanes b)
{
    return (Lanes){a.low + b.low, a.high + b.high};
}

/* 1 in each of 8 lanes whose bit is set, else 0. */
KERNEL __m256 spread_bits(unsigned bits)
{
    __m256i shifted =
        _mm256_srlv_epi32(_mm256_set1_epi32((int)bits), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    return _mm256_cvtepi32_ps(_mm256_and_si256(shifted, _mm256_set1_epi32(1)));
}

KERNEL float largest_magnitude(Lanes lanes)
{
    __m256 sign = _mm256_set1_ps(-0.0F);
    __m256 eight =
        _mm256_max_ps(_mm256_andnot_ps(sign, lanes.low), _mm256_andnot_ps(sign, lanes.high));
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps(eight, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
}

typedef struct Hinge {
    float curvature, rate, slack;
} Hinge;

KERNEL __m256 half_step(Hinge hinge, unsigned positive, unsigned trained, __m256 margins,
                        __m256 duals, unsigned *unsettled)
{
    __m256 is_trained = spread_bits(trained);
    __m256 y = (spread_bits(positive) * 2 - 1) * is_trained;
    __m256 dual = y * duals;
    __m256 gradient = _mm256_fmadd_ps(
        y, margins, _mm256_fmsub_ps(_mm256_set1_ps(hinge.curvature), dual, is_trained));
    __m256 needed = _mm256_or_ps(_mm256_cmp_ps(dual, _mm256_setzero_ps(), _CMP_GT_OQ),
                                 _mm256_cmp_ps(gradient, _mm256_set1_ps(hinge.slack), _CMP_LE_OQ));
    *unsettled |= (unsigned)_mm256_movemask_ps(needed) & trained;
    return y * _mm256_max_ps(-dual, gradient * -hinge.rate);
}

/* Makes unsettled other than 0 if a lane still needs the row. */
KERNEL Lanes hinge_step(MlcTargets targets, Lanes margins, Lanes duals, float curvature, float rate,
                        float slack, unsigned *unsettled)
{
    Hinge hinge = {curvature, rate, slack};
    Lanes step;
    step.low =
        half_step(hinge, targets.positive, targets.trained, margins.low, duals.low, unsettled);
    step.high = half_step(hinge, targets.positive >> 8, targets.trained >> 8, margins.high,
                          duals.high, unsettled);
    return step;
}

#include "sparse/solver_sweep.h"

MLC_AVX2 MlcSweep mlc_sweep_avx2(MlcBlockProblem *problem, const uint32_t *order, uint32_t count,
                                 float slack, uint32_t *kept)
{
    return sweep_any_rows(problem, order, count, slack, kept);
}
#endif
