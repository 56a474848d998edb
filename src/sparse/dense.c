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

void mlc_join_parts(MlcSparseRow row, float *dense, size_t width, float weight)
{
    float squares = 0, scale = 1 / sqrtf(1 + weight * weight);
    for (uint32_t i = 0; i < row.count; i++)
        squares += row.entries[i].value * row.entries[i].value;
    float factor = squares > 0 ? scale / sqrtf(squares) : 0;
    for (uint32_t i = 0; i < row.count; i++)
        row.entries[i].value *= factor;
    mlc_scale_dense_to(dense, width, weight * scale);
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
MLC_AVX2 void mlc_sum_dense_avx2(const int8_t *weights, const int16_t *query, size_t width,
                                 uint32_t count, int32_t *sums)
{
    sum_dense(weights, query, width, count, sums);
}
#endif
