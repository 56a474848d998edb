/* The AVX-512 variant of mlc_sweep_portable. */
#include "base/cpu.h"
#include "sparse/solver.h"

#if MLC_HAVE_AVX2
#include <immintrin.h>

#define KERNEL MLC_AVX512 MLC_INLINE

typedef __m512 Lanes;

KERNEL Lanes load(const MlcLanes *from)
{
    return _mm512_load_ps(from->of);
}

KERNEL void store(MlcLanes *to, Lanes lanes)
{
    _mm512_store_ps(to->of, lanes);
}

KERNEL Lanes add_scaled(Lanes sum, float factor, Lanes lanes)
{
    return _mm512_fmadd_ps(_mm512_set1_ps(factor), lanes, sum);
}

KERNEL Lanes add(Lanes a, Lanes b)
{
    return a + b;
}

KERNEL float largest_magnitude(Lanes lanes)
{
    return _mm512_reduce_max_ps(_mm512_abs_ps(lanes));
}

/* Makes unsettled other than 0 if a lane still needs the row. */
KERNEL Lanes hinge_step(MlcTargets targets, Lanes margins, Lanes duals, float curvature, float rate,
                        float slack, unsigned *unsettled)
{
    Lanes one = _mm512_set1_ps(1), is_trained = _mm512_maskz_mov_ps(targets.trained, one);
    Lanes y = _mm512_mask_mov_ps(-is_trained, targets.positive, is_trained);
    Lanes dual = y * duals;
    Lanes gradient =
        _mm512_fmadd_ps(y, margins, _mm512_fmsub_ps(_mm512_set1_ps(curvature), dual, is_trained));
    unsigned needed = _mm512_cmp_ps_mask(dual, _mm512_setzero_ps(), _CMP_GT_OQ) |
                      _mm512_cmp_ps_mask(gradient, _mm512_set1_ps(slack), _CMP_LE_OQ);
    *unsettled |= needed & targets.trained;
    return y * _mm512_max_ps(-dual, gradient * -rate);
}

#include "sparse/solver_sweep.h"

MLC_AVX512 MlcSweep mlc_sweep_avx512(MlcBlockProblem *problem, const uint32_t *order,
                                     uint32_t count, float slack, uint32_t *kept)
{
    return sweep_any_rows(problem, order, count, slack, kept);
}
#endif
