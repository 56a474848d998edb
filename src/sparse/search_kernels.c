#include "sparse/search_kernels.h"

#include <math.h>

#include "base/cpu.h"

MLC_INLINE uint32_t form_of(MlcHit hit)
{
    return mlc_hit_place(hit) & MLC_FORM_MASK;
}

MLC_INLINE const uint8_t *row_of(const uint8_t *records, MlcHit hit)
{
    return records + (mlc_hit_place(hit) >> MLC_FORM_BITS);
}

/* Wraps around on overflow, as the vector instructions do. */
MLC_INLINE void add_product(int32_t *sum, int16_t value, uint8_t weight)
{
    *sum = (int32_t)((uint32_t)*sum + (uint32_t)(value * (int8_t)weight));
}

void mlc_prefetch_hits(const MlcHits *hits, bool is_leaf)
{
    /* A dense row's feature tends to have links to most children, and a thin row's to few. */
    size_t dense_bytes = is_leaf ? hits->width : hits->width * (1 + sizeof(uint32_t));
    size_t thin_bytes = is_leaf ? 2 * MLC_MAX_THIN_WEIGHTS : 4 * MLC_MAX_THIN_WEIGHTS;
    uintptr_t extra = dense_bytes - thin_bytes;
    for (size_t i = 0; i < hits->count; i++) {
        uintptr_t row = (uintptr_t)row_of(hits->records, hits->items[i]);
        uintptr_t reach =
            thin_bytes - 1 + (extra & (0 - (uintptr_t)(form_of(hits->items[i]) == MLC_DENSE_FORM)));
        __builtin_prefetch((const void *)row);
        __builtin_prefetch((const void *)(row + reach));
        if (dense_bytes > MLC_CACHE_LINE)
            __builtin_prefetch((const void *)(row + reach / 2));
    }
}

/* Where the child has no record, the link read is some other bytes, and the hit is overwritten. */
MLC_INLINE size_t descend(const MlcHits *hits, uint32_t child, MlcHit *child_hits)
{
    uint8_t row_bytes[MLC_FORM_MASK + 1];
    for (uint32_t form = 0; form <= MLC_FORM_MASK; form++)
        row_bytes[form] = (uint8_t)mlc_row_bytes(form, hits->width);
    const uint8_t *records = hits->records;
    size_t mask_bytes = mlc_mask_bytes(hits->width), count = 0;
    uint64_t earlier_children = ((uint64_t)1 << child) - 1;

    for (const MlcHit *hit = hits->items, *end = hit + hits->count; hit < end; hit++) {
        const uint8_t *mask = row_of(records, *hit) + row_bytes[form_of(*hit)];
        uint64_t children = mlc_load64(mask);
        size_t rank = (size_t)__builtin_popcountll(children & earlier_children);
        uint32_t link = mlc_load32(mask + mask_bytes + rank * sizeof(link));
        child_hits[count] =
            mlc_make_hit(mlc_follow_link(mlc_hit_place(*hit), link), mlc_hit_value(*hit));
        count += children >> child & 1;
    }
    return count;
}

size_t mlc_descend_portable(const MlcHits *hits, uint32_t child, MlcHit *child_hits)
{
    return descend(hits, child, child_hits);
}

void mlc_sum_hits_portable(const MlcHits *hits, int32_t sums[MLC_MAX_LEAF_SIZE])
{
    uint32_t width = hits->width;
    memset(sums, 0, width * sizeof(*sums));
    for (size_t i = 0; i < hits->count; i++) {
        const uint8_t *restrict row = row_of(hits->records, hits->items[i]);
        uint32_t form = form_of(hits->items[i]);
        int16_t value = mlc_hit_value(hits->items[i]);
        if (form == MLC_DENSE_FORM) {
            for (uint32_t output = 0; output < width; output++)
                add_product(&sums[output], value, row[output]);
        } else {
            for (size_t pair = 0; pair < form; pair++)
                add_product(&sums[row[2 * pair]], value, row[2 * pair + 1]);
        }
    }
}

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

#define BATCH_HITS 256

MLC_AVX2 size_t mlc_descend_avx2(const MlcHits *hits, uint32_t child, MlcHit *child_hits)
{
    return descend(hits, child, child_hits);
}

/* Two rows at a time: their weights interleaved, times their two values, summed in pairs. */
MLC_AVX2 MLC_INLINE void add_dense_rows(const uint8_t *const *rows, const int16_t *values,
                                        size_t count, uint32_t width, int32_t *sums)
{
    for (uint32_t output = 0; output < width; output += 16) {
        __m256i *target = (__m256i *)(sums + output);
        __m256i low = _mm256_loadu_si256(target), high = _mm256_loadu_si256(target + 1);
        for (size_t i = 0; i < count; i += 2) {
            __m128i first = _mm_loadu_si128((const __m128i *)(rows[i] + output));
            __m128i second = _mm_loadu_si128((const __m128i *)(rows[i + 1] + output));
            __m256i pair = _mm256_set1_epi32((int)mlc_load32(values + i));
            low = _mm256_add_epi32(
                low,
                _mm256_madd_epi16(_mm256_cvtepi8_epi16(_mm_unpacklo_epi8(first, second)), pair));
            high = _mm256_add_epi32(
                high,
                _mm256_madd_epi16(_mm256_cvtepi8_epi16(_mm_unpackhi_epi8(first, second)), pair));
        }
        _mm256_storeu_si256(target, low);
        _mm256_storeu_si256(target + 1, high);
    }
}

/* Copies the rows end to end first, so that no loop's length depends on a single row. */
MLC_AVX2 MLC_INLINE void add_thin_rows(const uint8_t *records, const MlcHit *thin, size_t count,
                                       int32_t *sums)
{
    uint8_t pairs[BATCH_HITS * MLC_MAX_THIN_WEIGHTS][2];
    int16_t values[BATCH_HITS * MLC_MAX_THIN_WEIGHTS];
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        _mm_storeu_si128((__m128i *)pairs[total],
                         _mm_loadu_si128((const __m128i *)row_of(records, thin[i])));
        _mm_storeu_si128((__m128i *)&values[total], _mm_set1_epi16(mlc_hit_value(thin[i])));
        total += form_of(thin[i]);
    }
    for (size_t i = 0; i < total; i++)
        add_product(&sums[pairs[i][0]], values[i], pairs[i][1]);
}

MLC_AVX2 void mlc_sum_hits_avx2(const MlcHits *hits, int32_t sums[MLC_MAX_LEAF_SIZE])
{
    const uint8_t *records = hits->records;
    uint32_t width = hits->width;
    memset(sums, 0, mlc_round_up(width, 16) * sizeof(*sums));
    for (size_t from = 0; from < hits->count; from += BATCH_HITS) {
        const uint8_t *dense_rows[BATCH_HITS + 1];
        int16_t dense_values[BATCH_HITS + 1];
        MlcHit thin[BATCH_HITS];
        size_t dense_count = 0, thin_count = 0;
        for (size_t i = from, end = MLC_MIN(hits->count, from + BATCH_HITS); i < end; i++) {
            MlcHit hit = hits->items[i];
            const uint8_t *row = row_of(records, hit);
            dense_rows[dense_count] = row;
            dense_values[dense_count] = mlc_hit_value(hit);
            thin[thin_count] = hit;
            dense_count += form_of(hit) == MLC_DENSE_FORM;
            thin_count += form_of(hit) != MLC_DENSE_FORM;
        }
        /* A partner of value 0 for an odd row. */
        dense_rows[dense_count] = dense_rows[0];
        dense_values[dense_count] = 0;
        add_dense_rows(dense_rows, dense_values, dense_count, width, sums);
        add_thin_rows(records, thin, thin_count, sums);
    }
}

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
