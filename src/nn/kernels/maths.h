/* Functions without branches or calls, so that loops over them vectorise. A NaN stays a NaN. */
#ifndef MLC_NN_KERNELS_MATHS_H
#define MLC_NN_KERNELS_MATHS_H

#include <math.h>

#include "base/bits.h"
#include "base/cpu.h"

MLC_INLINE float mlc_clamp(float x, float low, float high)
{
    x = low > x ? low : x;
    return high < x ? high : x;
}

/* Within 3e-7 of its value from -87 to 87, and meaningless outside. */
MLC_INLINE float mlc_unclamped_exp(float x)
{
    /* Adding it rounds to an integer, which is left in the low bits. */
    const float rounder = 0x1.8p23F;
    float shifted = x * 1.44269504F + rounder, power = shifted - rounder;
    /* ln 2 in two parts, of which the first multiplies exactly. */
    float r = x - power * 0.693359375F + power * 2.12194440e-4F;
    float series =
        1 + r * (1 + r * (1 / 2.0F +
                          r * (1 / 6.0F + r * (1 / 24.0F + r * (1 / 120.0F + r * (1 / 720.0F))))));
    uint32_t bits = (mlc_load32(&shifted) + 127) << 23;
    float scale;
    memcpy(&scale, &bits, sizeof(scale));
    return series * scale;
}

MLC_INLINE float mlc_exp(float x)
{
    return mlc_unclamped_exp(mlc_clamp(x, -87, 87));
}

MLC_INLINE float mlc_sigmoid(float x)
{
    return 1 / (1 + mlc_exp(-x));
}

MLC_INLINE float mlc_tanh(float x)
{
    return 1 - 2 / (1 + mlc_exp(2 * x));
}

/* The probability that a standard normal variable is below x (Abramowitz and Stegun, 26.2.19). */
MLC_INLINE float mlc_normal_cdf(float x)
{
    float z = mlc_clamp(fabsf(x), 0, 10);
    float power =
        1 + z * (0.0498673470F +
                 z * (0.0211410061F +
                      z * (0.0032776263F +
                           z * (0.0000380036F + z * (0.0000488906F + z * 0.0000053830F)))));
    for (int i = 0; i < 4; i++)
        power *= power;
    float tail = 0.5F / power;
    return x < 0 ? tail : 1 - tail;
}

/*
 * A reduction runs in this many lanes, and then folds them in halves. gcc's own adds its lanes up
 * one by one, which takes longer than a short loop does.
 */
#define MLC_SIMD_LANES 16

// NOLINTNEXTLINE(bugprone-macro-parentheses): lane is a name to declare
#define MLC_EACH_LANE(lane, count) _Pragma("omp simd") for (size_t lane = 0; lane < (count); lane++)

MLC_INLINE float mlc_sum_lanes(float *lanes)
{
    MLC_EACH_LANE (j, 8)
        lanes[j] += lanes[j + 8];
    MLC_EACH_LANE (j, 4)
        lanes[j] += lanes[j + 4];
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]);
}

MLC_INLINE float mlc_largest_lane(float *lanes)
{
    MLC_EACH_LANE (j, 8)
        lanes[j] = MLC_MAX(lanes[j], lanes[j + 8]);
    MLC_EACH_LANE (j, 4)
        lanes[j] = MLC_MAX(lanes[j], lanes[j + 4]);
    return MLC_MAX(MLC_MAX(lanes[0], lanes[2]), MLC_MAX(lanes[1], lanes[3]));
}

/* The sum of a[i] * b[i]. */
MLC_INLINE float mlc_dot(const float *a, const float *b, size_t count)
{
    float lanes[MLC_SIMD_LANES] = {0};
    size_t i = 0;
    for (; i + MLC_SIMD_LANES <= count; i += MLC_SIMD_LANES) {
        MLC_EACH_LANE (j, MLC_SIMD_LANES)
            lanes[j] += a[i + j] * b[i + j];
    }
    float sum = mlc_sum_lanes(lanes);
    for (; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* sums[i] += scale * values[i] */
MLC_INLINE void mlc_add_scaled(float *restrict sums, const float *restrict values, float scale,
                               size_t count)
{
    for (size_t i = 0; i < count; i++)
        sums[i] += scale * values[i];
}

/* In place, over at least one value. Returns the log of the sum of the exponentials. */
MLC_INLINE float mlc_softmax_of(float *values, size_t count)
{
    float largest = values[0], sum = 0;
#pragma omp simd reduction(max : largest)
    for (size_t i = 0; i < count; i++)
        largest = largest > values[i] ? largest : values[i];
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < count; i++) {
        values[i] = mlc_exp(values[i] - largest);
        sum += values[i];
    }
    float scale = 1 / sum;
    for (size_t i = 0; i < count; i++)
        values[i] *= scale;
    return largest + logf(sum);
}

/* Turns the gradients of a softmax's probabilities into those of its inputs, in place. */
MLC_INLINE void mlc_softmax_backward(float *restrict gradients, const float *restrict probs,
                                     size_t count)
{
    float mean = mlc_dot(gradients, probs, count);
    for (size_t i = 0; i < count; i++)
        gradients[i] = probs[i] * (gradients[i] - mean);
}

/* Dropout's factor for one element. It is a hash, so the backward pass needs no stored mask. */
typedef struct MlcDropout {
    uint32_t seed, threshold; /* a threshold of 0 drops nothing */
    float scale;
} MlcDropout;

MLC_INLINE float mlc_dropout_factor(MlcDropout dropout, uint32_t element)
{
    uint32_t bits = element * 0x9E3779B1U + dropout.seed;
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6BU;
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35U;
    return (int32_t)(bits >> 8) < (int32_t)dropout.threshold ? 0 : dropout.scale;
}

#endif
