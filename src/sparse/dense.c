#include "sparse/dense.h"

#include <math.h>

#include "base/cpu.h"
#include "sparse/quantize.h"

/* Running totals, so that the loop vectorises and no addition waits for the one before. */
#define TOTALS 16

float mlc_dense_dot(const float *a, const float *b, size_t width)
{
    float totals[TOTALS] = {0}, total = 0;
    size_t at = 0;
    for (; at + TOTALS <= width; at += TOTALS) {
        for (int i = 0; i < TOTALS; i++)
            totals[i] += a[at + i] * b[at + i];
    }
    for (; at < width; at++)
        total += a[at] * b[at];
    for (int i = 0; at >= TOTALS && i < TOTALS; i++)
        total += totals[i];
    return total;
}

void mlc_dense_add(float *sums, const float *values, float factor, size_t width)
{
    for (size_t i = 0; i < width; i++)
        sums[i] += factor * values[i];
}

void mlc_scale_dense_to(float *values, size_t width, float length)
{
    float squares = mlc_dense_dot(values, values, width);
    bool has_direction = isnormal(squares);
    float scale = has_direction ? length / sqrtf(squares) : 0;
    for (size_t i = 0; i < width; i++)
        values[i] = has_direction ? values[i] * scale : 0;
}

void mlc_direction_from(const float *centre, const float *embedding, uint32_t width,
                        float *direction)
{
    for (uint32_t i = 0; i < width; i++)
        direction[i] = embedding[i] - centre[i];
    mlc_scale_dense_to(direction, width, 1);
}

static float scale_for(const float *direction, size_t width, float length)
{
    float own = sqrtf(mlc_dense_dot(direction, direction, width));
    return own > 1e-6F ? length / own : 0;
}

void mlc_round_direction(const float *direction, size_t width, int8_t *rounded)
{
    float scale = scale_for(direction, width, INT8_MAX);
    for (size_t i = 0; i < width; i++)
        rounded[i] = (int8_t)(direction[i] * scale + copysignf(0.5F, direction[i]));
}

void mlc_direction_as_query(const float *direction, size_t width, int16_t *query)
{
    float scale = scale_for(direction, width, MLC_DIRECTION_QUERY_ONE);
    for (size_t i = 0; i < width; i++)
        query[i] = (int16_t)(direction[i] * scale);
}

void mlc_widen_direction(const int8_t *restrict rounded, size_t width, int16_t *restrict query)
{
    for (size_t i = 0; i < width; i++)
        query[i] = (int16_t)rounded[i];
}

void mlc_join_parts(MlcSparseRow row, float *dense, size_t width, float weight)
{
    float scale = 1 / sqrtf(1 + weight * weight);
    for (uint32_t i = 0; i < row.count; i++)
        row.entries[i].value *= scale;
    for (size_t i = 0; i < width; i++)
        dense[i] *= weight * scale;
}

float mlc_quantize_dense(const MlcLanes *weights, size_t width, int lane, int8_t *quantized)
{
    float peak = MLC_SMALLEST_PEAK;
    for (size_t i = 0; i < width; i++)
        peak = MLC_MAX(peak, fabsf(weights[i].of[lane]));
    for (size_t i = 0; i < width; i++)
        quantized[i] = (int8_t)lrintf(weights[i].of[lane] * (INT8_MAX / peak));
    return peak / INT8_MAX;
}

MLC_INLINE void sum_dense(const int8_t *weights, const int16_t *query, size_t width, uint32_t count,
                          int32_t *sums)
{
    for (uint32_t output = 0; output < count; output++, weights += width) {
        int32_t sum = 0;
        for (size_t i = 0; i < width; i++)
            sum += (int16_t)weights[i] * query[i];
        sums[output] = sum;
    }
}

void mlc_sum_dense_portable(const int8_t *weights, const int16_t *query, size_t width,
                            uint32_t count, int32_t *sums)
{
    sum_dense(weights, query, width, count, sums);
}

#if MLC_HAVE_AVX2
#include <immintrin.h>

MLC_AVX2 void mlc_sum_dense_avx2(const int8_t *weights, const int16_t *query, size_t width,
                                 uint32_t count, int32_t *sums)
{
    size_t whole = width / 16 * 16;
    uint32_t output = 0;
    /* Four outputs at a time, so that each load of the query serves them all. */
    for (; output + 4 <= count; output += 4, weights += 4 * width) {
        __m256i totals[4] = {0};
        for (size_t at = 0; at < whole; at += 16) {
            __m256i values = _mm256_loadu_si256((const __m256i *)(query + at));
            for (size_t i = 0; i < 4; i++) {
                __m128i bytes = _mm_loadu_si128((const __m128i *)(weights + i * width + at));
                totals[i] = _mm256_add_epi32(
                    totals[i], _mm256_madd_epi16(_mm256_cvtepi8_epi16(bytes), values));
            }
        }
        __m256i halves = _mm256_hadd_epi32(_mm256_hadd_epi32(totals[0], totals[1]),
                                           _mm256_hadd_epi32(totals[2], totals[3]));
        _mm_storeu_si128(
            (__m128i *)(sums + output),
            _mm_add_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
        for (size_t at = whole; at < width; at++) {
            for (size_t i = 0; i < 4; i++)
                sums[output + i] += weights[i * width + at] * query[at];
        }
    }
    sum_dense(weights, query, width, count - output, sums + output);
}
#endif
