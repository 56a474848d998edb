#include "nn/ops/norm.h"

#include "nn/kernels/cpu_variants.h"

typedef struct Normed {
    const MlcNorm *norm;
    MlcTensor *residual, *x, *result; /* residual may be NULL */
    bool centres;                     /* false for an RMS norm */
    MlcDropout dropout;
    float *standard; /* [rows, width], before the gain and the bias; without a tape, the result */
    float *scales;   /* [rows]: 1 / the deviation */
} Normed;

bool mlc_declare_rms_norm(MlcWeights *weights, MlcNorm *norm, uint32_t width, float epsilon)
{
    *norm = (MlcNorm){.epsilon = epsilon};
    MlcWeight ones = {.role = MLC_ROLE_PLAIN, .rows = 1, .columns = width, .mean = 1};
    return mlc_declare_weight(weights, &norm->gain, ones);
}

bool mlc_declare_layer_norm(MlcWeights *weights, MlcNorm *norm, uint32_t width, float epsilon)
{
    MlcWeight zeros = {.role = MLC_ROLE_PLAIN, .rows = 1, .columns = width};
    return mlc_declare_rms_norm(weights, norm, width, epsilon) &&
           mlc_declare_weight(weights, &norm->bias, zeros);
}

MLC_INLINE float sum_of(const float *values, size_t count)
{
    float lanes[MLC_SIMD_LANES] = {0};
    size_t i = 0;
    for (; i + MLC_SIMD_LANES <= count; i += MLC_SIMD_LANES) {
        MLC_EACH_LANE (j, MLC_SIMD_LANES)
            lanes[j] += values[i + j];
    }
    float sum = mlc_sum_lanes(lanes);
    for (; i < count; i++)
        sum += values[i];
    return sum;
}

/* Sets sums to residual + dropout(x), less its mean. With a residual, sums may be x. */
MLC_INLINE void centre_row(const Normed *normed, size_t row, float *sums)
{
    uint32_t width = normed->x->columns, first = (uint32_t)row * width;
    const float *x = mlc_row_of(normed->x, row);
    const float *residual = normed->residual ? mlc_row_of(normed->residual, row) : NULL;
    MlcDropout dropout = normed->dropout;
    if (!residual) {
        memcpy(sums, x, width * sizeof(float));
    } else if (dropout.threshold) {
#pragma omp simd
        for (uint32_t i = 0; i < width; i++)
            sums[i] = residual[i] + x[i] * mlc_dropout_factor(dropout, first + i);
    } else {
#pragma omp simd
        for (uint32_t i = 0; i < width; i++)
            sums[i] = residual[i] + x[i];
    }
    float mean = sum_of(sums, width) / (float)width;
    for (uint32_t i = 0; i < width; i++)
        sums[i] -= mean;
}

MLC_CPU_VARIANTS(normalise, (const Normed *normed), (normed))
{
    size_t width = normed->x->columns;
    const float *gain = mlc_plain_values(&normed->norm->gain);
    const float *bias = mlc_plain_values(&normed->norm->bias);
    for (size_t row = 0; row < normed->x->rows; row++) {
        float *standard = normed->standard + row * width, *result = mlc_row_of(normed->result, row);
        const float *centred = normed->centres ? standard : mlc_row_of(normed->x, row);
        if (normed->centres)
            centre_row(normed, row, standard);
        float variance = mlc_dot(centred, centred, width) / (float)width;
        float scale = normed->scales[row] = 1 / sqrtf(variance + normed->norm->epsilon);
#pragma omp simd
        for (size_t i = 0; i < width; i++) {
            float value = standard[i] = centred[i] * scale;
            result[i] = bias ? value * gain[i] + bias[i] : value * gain[i];
        }
    }
}

/* Turns the result's gradients into those of the row that was normalised, in place. */
MLC_CPU_VARIANTS(rows_backward, (const Normed *normed, float *gain_sums, float *bias_sums),
                 (normed, gain_sums, bias_sums))
{
    size_t width = normed->x->columns;
    const float *gain = mlc_plain_values(&normed->norm->gain);
    for (size_t row = 0; row < normed->x->rows; row++) {
        float *gradients = normed->result->gradients + row * width;
        const float *standard = normed->standard + row * width;
        if (bias_sums)
            mlc_add_scaled(bias_sums, gradients, 1, width);
        for (size_t i = 0; gain_sums && i < width; i++)
            gain_sums[i] += gradients[i] * standard[i];
        for (size_t i = 0; i < width; i++)
            gradients[i] *= gain[i];
        float mean = normed->centres ? sum_of(gradients, width) / (float)width : 0;
        float along = mlc_dot(gradients, standard, width) / (float)width;
        float scale = normed->scales[row];
        for (size_t i = 0; i < width; i++)
            gradients[i] = scale * (gradients[i] - mean - along * standard[i]);
    }
}

MLC_CPU_VARIANTS(dropout_backward, (const Normed *normed, float *sums, bool adds),
                 (normed, sums, adds))
{
    const float *gradients = normed->result->gradients;
    MlcDropout dropout = normed->dropout;
    size_t count = mlc_value_count(normed->x);
    for (size_t i = 0; i < count; i++) {
        float factor = dropout.threshold ? mlc_dropout_factor(dropout, (uint32_t)i) : 1;
        sums[i] = (adds ? sums[i] : 0) + gradients[i] * factor;
    }
}

static void norm_backward(MlcGraph *graph, const void *record)
{
    const Normed *normed = record;
    rows_backward(graph->ctx, normed, mlc_weight_gradients(graph->gradients, &normed->norm->gain),
                  mlc_weight_gradients(graph->gradients, &normed->norm->bias));
    if (normed->residual) {
        bool adds;
        float *sums = mlc_raw_gradients_of(graph, normed->x, &adds);
        if (sums)
            dropout_backward(graph->ctx, normed, sums, adds);
    }
    mlc_hand_over_gradients(graph, normed->residual ? normed->residual : normed->x,
                            normed->result->gradients);
}

static MlcTensor *run_norm(MlcGraph *graph, Normed normed)
{
    if (!normed.result)
        return NULL;
    normed.scales = MLC_TAKE(graph, float, normed.x->rows);
    normed.standard =
        graph->records ? MLC_TAKE(graph, float, mlc_value_count(normed.x)) : normed.result->values;
    if (!normed.scales || !normed.standard)
        return NULL;
    normalise(graph->ctx, &normed);
    return mlc_record(graph, normed.result, norm_backward, &normed, sizeof(normed));
}

MlcTensor *mlc_add_and_norm(MlcGraph *graph, const MlcNorm *norm, MlcTensor *residual, MlcTensor *x,
                            float dropout)
{
    if (!residual || !x)
        return NULL;
    MlcTensor *result = graph->records ? mlc_new_tensor(graph, x->rows, x->columns) : x;
    return run_norm(graph, (Normed){.norm = norm,
                                    .residual = residual,
                                    .centres = true,
                                    .x = x,
                                    .result = result,
                                    .dropout = mlc_draw_dropout(graph, dropout)});
}

MlcTensor *mlc_layer_norm(MlcGraph *graph, const MlcNorm *norm, MlcTensor *x)
{
    MlcTensor *result = x ? mlc_new_tensor(graph, x->rows, x->columns) : NULL;
    return run_norm(graph, (Normed){.norm = norm, .x = x, .result = result, .centres = true});
}

MlcTensor *mlc_rms_norm(MlcGraph *graph, const MlcNorm *norm, MlcTensor *x)
{
    MlcTensor *result = x ? mlc_new_tensor(graph, x->rows, x->columns) : NULL;
    return run_norm(graph, (Normed){.norm = norm, .x = x, .result = result});
}
