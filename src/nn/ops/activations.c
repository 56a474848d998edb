/* The operations of nn/ops/operations.h that are not linear. */
#include "nn/ops/operations.h"

#include "nn/kernels/cpu_variants.h"

#define NORMAL_PEAK 0.398942280F /* 1 / sqrt(2 pi) */

/* 0.5 * (1 + tanh(u)) is sigmoid(2 u), and 2 u is x * (GELU_LINEAR + GELU_CUBIC * x * x). */
#define GELU_LINEAR 1.595769122F
#define GELU_CUBIC 0.071354816F

MLC_INLINE float rough_normal_cdf(float x)
{
    return mlc_sigmoid(x * (GELU_LINEAR + GELU_CUBIC * x * x));
}

MLC_INLINE float value_at(MlcActivation activation, float x)
{
    if (activation == MLC_TANH)
        return mlc_tanh(x);
    if (activation == MLC_RELU)
        return 0 > x ? 0 : x;
    return x * (activation == MLC_GELU ? mlc_normal_cdf(x) : rough_normal_cdf(x));
}

MLC_INLINE float slope_at(MlcActivation activation, float x)
{
    if (activation == MLC_TANH)
        return 1 - mlc_tanh(x) * mlc_tanh(x);
    if (activation == MLC_RELU)
        return x > 0 ? 1 : 0;
    if (activation == MLC_GELU)
        return mlc_normal_cdf(x) + x * NORMAL_PEAK * mlc_exp(-0.5F * x * x);
    float prob = rough_normal_cdf(x);
    return prob + x * prob * (1 - prob) * (GELU_LINEAR + 3 * GELU_CUBIC * x * x);
}

/* Sets result to the values at x, or multiplies it by the slopes. It may be x itself. */
MLC_INLINE void sweep(MlcActivation activation, bool undoes, float *result, const float *x,
                      size_t count)
{
    if (undoes) {
#pragma omp simd
        for (size_t i = 0; i < count; i++)
            result[i] *= slope_at(activation, x[i]);
        return;
    }
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        result[i] = value_at(activation, x[i]);
}

/* With the activation a constant, each loop is compiled without its branches. */
MLC_CPU_VARIANTS(activate,
                 (MlcActivation activation, bool undoes, float *result, const float *x,
                  size_t count),
                 (activation, undoes, result, x, count))
{
    if (activation == MLC_TANH)
        sweep(MLC_TANH, undoes, result, x, count);
    else if (activation == MLC_RELU)
        sweep(MLC_RELU, undoes, result, x, count);
    else if (activation == MLC_GELU)
        sweep(MLC_GELU, undoes, result, x, count);
    else
        sweep(MLC_GELU_TANH, undoes, result, x, count);
}

typedef struct ActivationRecord {
    MlcActivation activation;
    MlcTensor *result, *x;
} ActivationRecord;

static void activation_backward(MlcGraph *graph, const void *record)
{
    const ActivationRecord *bent = record;
    activate(graph->ctx, bent->activation, true, bent->result->gradients, bent->x->values,
             mlc_value_count(bent->x));
    mlc_hand_over_gradients(graph, bent->x, bent->result->gradients);
}

MlcTensor *mlc_activate(MlcGraph *graph, MlcActivation activation, MlcTensor *x)
{
    MlcTensor *result = x && graph->records ? mlc_new_tensor(graph, x->rows, x->columns) : x;
    if (result)
        activate(graph->ctx, activation, false, result->values, x->values, mlc_value_count(x));
    return MLC_RECORD(graph, result, activation_backward, ActivationRecord, activation, result, x);
}

typedef struct BlendRecord {
    MlcTensor *result, *gate, *a, *b;
} BlendRecord;

MLC_CPU_VARIANTS(blend, (const BlendRecord *mix), (mix))
{
    const float *gate = mix->gate->values, *a = mix->a->values, *b = mix->b->values;
    float *result = mix->result->values;
    size_t count = mlc_value_count(mix->result);
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        result[i] = a[i] + mlc_sigmoid(gate[i]) * (b[i] - a[i]);
}

/* to_a starts as the result's gradients. */
MLC_CPU_VARIANTS(split_blend, (const BlendRecord *mix, float *to_gate, float *to_a, float *to_b),
                 (mix, to_gate, to_a, to_b))
{
    const float *gate = mix->gate->values, *a = mix->a->values, *b = mix->b->values;
    size_t count = mlc_value_count(mix->result);
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        float prob = mlc_sigmoid(gate[i]);
        to_b[i] = to_a[i] * prob;
        to_gate[i] = to_b[i] * (1 - prob) * (b[i] - a[i]);
        to_a[i] -= to_b[i];
    }
}

static void blend_backward(MlcGraph *graph, const void *record)
{
    const BlendRecord *mix = record;
    float *to_gate = MLC_TAKE(graph, float, mlc_value_count(mix->result));
    float *to_b = MLC_TAKE(graph, float, mlc_value_count(mix->result));
    if (!to_gate || !to_b)
        return;
    split_blend(graph->ctx, mix, to_gate, mix->result->gradients, to_b);
    mlc_hand_over_gradients(graph, mix->gate, to_gate);
    mlc_hand_over_gradients(graph, mix->a, mix->result->gradients);
    mlc_hand_over_gradients(graph, mix->b, to_b);
}

MlcTensor *mlc_blend(MlcGraph *graph, MlcTensor *gate, MlcTensor *a, MlcTensor *b)
{
    BlendRecord mix = {gate && a && b ? mlc_new_tensor(graph, a->rows, a->columns) : NULL, gate, a,
                       b};
    if (mix.result)
        blend(graph->ctx, &mix);
    return mlc_record(graph, mix.result, blend_backward, &mix, sizeof(mix));
}
