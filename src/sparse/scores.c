#include "sparse/scores.h"

#include <math.h>

#include "base/cpu.h"

/*
 * PECOS scores a margin by its cubed hinge loss, which is flat above 1. This much of a term that
 * keeps shrinking is added, so that sure labels are still ranked by their margins.
 */
#define TAIL 0.02F

static inline float margin_at(const MlcNodeSums *node, uint32_t output)
{
    return (float)node->sums[output] * (1.0F / MLC_HIT_ONE) * node->scales[output] +
           node->intercepts[output];
}

static inline float hinge_penalty(float margin)
{
    float shortfall = MLC_MAX(1 - margin, 0);
    return shortfall * shortfall * shortfall + TAIL / (1 + MLC_MAX(margin, 0));
}

float mlc_hinge_log_score(float margin)
{
    return -hinge_penalty(margin);
}

static inline float logistic_penalty(float margin)
{
    return log1pf(expf(-fabsf(margin))) - MLC_MIN(margin, 0);
}

void mlc_score_outputs_portable(const MlcNodeSums *node, float *scores)
{
    for (uint32_t i = 0; i < node->width; i++) {
        float margin = margin_at(node, i);
        scores[i] = node->node_score - (node->loss == MLC_LOSS_LOGISTIC ? logistic_penalty(margin)
                                                                        : hinge_penalty(margin));
    }
    for (uint32_t i = node->width; i % MLC_SCORE_STEP != 0; i++)
        scores[i] = -INFINITY;
}

uint64_t mlc_scores_reaching_portable(const float *scores, uint32_t count, float floor)
{
    uint64_t reaching = 0;
    for (uint32_t i = 0; i < count; i++)
        reaching |= (uint64_t)(scores[i] >= floor) << i;
    return reaching;
}

uint32_t mlc_best_score_portable(const float *scores, uint32_t count)
{
    uint32_t best = 0;
    for (uint32_t i = 1; i < count; i++)
        best = scores[i] > scores[best] ? i : best;
    return best;
}

#if MLC_HAVE_AVX2
#include <immintrin.h>

MLC_AVX2_UNFUSED void mlc_score_outputs_avx2(const MlcNodeSums *node, float *scores)
{
    const MlcNodeSums in = *node;
    if (in.loss == MLC_LOSS_LOGISTIC) {
        mlc_score_outputs_portable(node, scores);
        return;
    }
    __m256 zero = _mm256_setzero_ps();
    __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    for (uint32_t i = 0; i < in.width; i += MLC_SCORE_STEP) {
        __m256i is_output = _mm256_cmpgt_epi32(_mm256_set1_epi32((int)(in.width - i)), lanes);
        __m256 sums = _mm256_cvtepi32_ps(_mm256_loadu_si256((const __m256i *)(in.sums + i)));
        __m256 margins = sums * (1.0F / MLC_HIT_ONE) * _mm256_loadu_ps(in.scales + i) +
                         _mm256_loadu_ps(in.intercepts + i);
        __m256 shortfalls = _mm256_max_ps(1 - margins, zero);
        __m256 penalties =
            shortfalls * shortfalls * shortfalls + TAIL / (1 + _mm256_max_ps(margins, zero));
        _mm256_storeu_ps(scores + i,
                         _mm256_blendv_ps(_mm256_set1_ps(-INFINITY), in.node_score - penalties,
                                          _mm256_castsi256_ps(is_output)));
    }
}

MLC_AVX2 uint64_t mlc_scores_reaching_avx2(const float *scores, uint32_t count, float floor)
{
    uint64_t reaching = 0;
    for (uint32_t i = 0; i < count; i += MLC_SCORE_STEP) {
        __m256 reaches =
            _mm256_cmp_ps(_mm256_loadu_ps(scores + i), _mm256_set1_ps(floor), _CMP_GE_OQ);
        reaching |= (uint64_t)_mm256_movemask_ps(reaches) << i;
    }
    return _bzhi_u64(reaching, count);
}

MLC_AVX2 uint32_t mlc_best_score_avx2(const float *scores, uint32_t count)
{
    __m256 eight = _mm256_loadu_ps(scores);
    for (uint32_t i = MLC_SCORE_STEP; i < count; i += MLC_SCORE_STEP)
        eight = _mm256_max_ps(eight, _mm256_loadu_ps(scores + i));
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps(eight, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    float highest = _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
    return (uint32_t)_tzcnt_u64(mlc_scores_reaching_avx2(scores, count, highest));
}
#endif
