#include "nn/ops/operations.h"

#include "nn/kernels/cpu_variants.h"

/* Most operations need no more than this to run backwards. */
typedef struct Record {
    MlcTensor *result, *a, *b;
} Record;

static MlcTensor *shaped_like(MlcGraph *graph, const MlcTensor *model, const MlcTensor *other)
{
    return model && other ? mlc_new_tensor(graph, model->rows, model->columns) : NULL;
}

MLC_CPU_VARIANTS(add, (float *restrict sums, const float *a, const float *b, size_t count),
                 (sums, a, b, count))
{
    for (size_t i = 0; i < count; i++)
        sums[i] = a[i] + b[i];
}

static void add_backward(MlcGraph *graph, const void *record)
{
    const Record *sum = record;
    size_t count = mlc_value_count(sum->result);
    bool adds;
    float *to_b = mlc_raw_gradients_of(graph, sum->b, &adds);
    if (adds)
        mlc_accumulate(graph->ctx, to_b, sum->result->gradients, count);
    else if (to_b)
        memcpy(to_b, sum->result->gradients, count * sizeof(float));
    mlc_hand_over_gradients(graph, sum->a, sum->result->gradients);
}

MlcTensor *mlc_add(MlcGraph *graph, MlcTensor *a, MlcTensor *b)
{
    MlcTensor *sum = shaped_like(graph, a, b);
    if (sum)
        add(graph->ctx, sum->values, a->values, b->values, mlc_value_count(a));
    return MLC_RECORD(graph, sum, add_backward, Record, sum, a, b);
}

MLC_CPU_VARIANTS(times,
                 (float *restrict result, const float *a, const float *b, size_t count, bool adds),
                 (result, a, b, count, adds))
{
    for (size_t i = 0; i < count; i++)
        result[i] = adds ? result[i] + a[i] * b[i] : a[i] * b[i];
}

static void factor_backward(MlcGraph *graph, const MlcTensor *product, MlcTensor *factor,
                            const MlcTensor *other)
{
    bool adds;
    float *gradients = mlc_raw_gradients_of(graph, factor, &adds);
    if (gradients)
        times(graph->ctx, gradients, product->gradients, other->values, mlc_value_count(product),
              adds);
}

static void mul_backward(MlcGraph *graph, const void *record)
{
    const Record *product = record;
    factor_backward(graph, product->result, product->a, product->b);
    factor_backward(graph, product->result, product->b, product->a);
}

MlcTensor *mlc_mul(MlcGraph *graph, MlcTensor *a, MlcTensor *b)
{
    MlcTensor *product = shaped_like(graph, a, b);
    if (product)
        times(graph->ctx, product->values, a->values, b->values, mlc_value_count(a), false);
    return MLC_RECORD(graph, product, mul_backward, Record, product, a, b);
}

typedef struct MaskRecord {
    MlcTensor *result, *x;
    MlcDropout mask;
} MaskRecord;

MLC_CPU_VARIANTS(apply_mask, (float *result, const float *x, size_t count, MlcDropout mask),
                 (result, x, count, mask))
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        result[i] = x[i] * mlc_dropout_factor(mask, (uint32_t)i);
}

static void mask_backward(MlcGraph *graph, const void *record)
{
    const MaskRecord *masked = record;
    float *gradients = masked->result->gradients;
    apply_mask(graph->ctx, gradients, gradients, mlc_value_count(masked->x), masked->mask);
    mlc_hand_over_gradients(graph, masked->x, gradients);
}

static MlcTensor *mask_tensor(MlcGraph *graph, MlcTensor *x, MlcDropout mask)
{
    MlcTensor *result = shaped_like(graph, x, x);
    if (!result)
        return NULL;
    result->is_tracked &= x->is_tracked;
    apply_mask(graph->ctx, result->values, x->values, mlc_value_count(x), mask);
    return MLC_RECORD(graph, result, mask_backward, MaskRecord, result, x, mask);
}

MlcTensor *mlc_scale(MlcGraph *graph, MlcTensor *x, float factor)
{
    return mask_tensor(graph, x, (MlcDropout){.scale = factor});
}

MlcTensor *mlc_dropout(MlcGraph *graph, MlcTensor *x, float rate)
{
    MlcDropout mask = mlc_draw_dropout(graph, rate);
    return mask.threshold > 0 ? mask_tensor(graph, x, mask) : x;
}

MLC_CPU_VARIANTS(softmax_rows, (float *values, size_t rows, size_t columns),
                 (values, rows, columns))
{
    for (size_t row = 0; row < rows; row++)
        mlc_softmax_of(values + row * columns, columns);
}

MLC_CPU_VARIANTS(softmax_rows_backward,
                 (float *gradients, const float *probs, size_t rows, size_t columns),
                 (gradients, probs, rows, columns))
{
    for (size_t row = 0; row < rows; row++)
        mlc_softmax_backward(gradients + row * columns, probs + row * columns, columns);
}

static void softmax_backward(MlcGraph *graph, const void *record)
{
    const Record *softmax = record;
    MlcTensor *probs = softmax->result;
    softmax_rows_backward(graph->ctx, probs->gradients, probs->values, probs->rows, probs->columns);
    mlc_hand_over_gradients(graph, softmax->a, probs->gradients);
}

MlcTensor *mlc_softmax(MlcGraph *graph, MlcTensor *x)
{
    MlcTensor *probs = shaped_like(graph, x, x);
    if (!probs)
        return NULL;
    memcpy(probs->values, x->values, mlc_value_count(x) * sizeof(float));
    softmax_rows(graph->ctx, probs->values, x->rows, x->columns);
    return MLC_RECORD(graph, probs, softmax_backward, Record, probs, x, NULL);
}

typedef struct MatmulRecord {
    MlcTensor *result, *a, *b;
    bool transposes;
} MatmulRecord;

static MlcOperand operand(const float *values, const MlcTensor *shape, bool transposes)
{
    return transposes ? mlc_transposed(values, shape->columns)
                      : mlc_row_major(values, shape->columns);
}

static void add_product(MlcGraph *graph, MlcTensor *target, size_t depth, MlcOperand left,
                        MlcOperand right)
{
    bool adds;
    float *gradients = mlc_raw_gradients_of(graph, target, &adds);
    if (gradients)
        mlc_graph_gemm(graph, (MlcGemm){target->rows, target->columns, depth, left, right,
                                        gradients, target->columns, adds});
}

static void matmul_backward(MlcGraph *graph, const void *record)
{
    const MatmulRecord *product = record;
    MlcTensor *result = product->result, *a = product->a, *b = product->b;
    MlcOperand gradients = operand(result->gradients, result, false);
    add_product(graph, a, result->columns, gradients, operand(b->values, b, !product->transposes));
    if (product->transposes)
        add_product(graph, b, a->rows, operand(result->gradients, result, true),
                    operand(a->values, a, false));
    else
        add_product(graph, b, a->rows, operand(a->values, a, true), gradients);
}

MlcTensor *mlc_matmul(MlcGraph *graph, MlcTensor *a, MlcTensor *b, bool transposes)
{
    MlcTensor *result =
        a && b ? mlc_new_tensor(graph, a->rows, transposes ? b->rows : b->columns) : NULL;
    if (result)
        mlc_graph_gemm(graph,
                       (MlcGemm){a->rows, result->columns, a->columns, operand(a->values, a, false),
                                 operand(b->values, b, transposes), result->values, result->columns,
                                 false});
    return MLC_RECORD(graph, result, matmul_backward, MatmulRecord, result, a, b, transposes);
}

typedef struct PartRecord {
    MlcTensor *whole, *part;
    size_t first_column;
} PartRecord;

static void part_backward(MlcGraph *graph, const void *record)
{
    const PartRecord *joined = record;
    size_t columns = joined->part->columns;
    float *gradients = mlc_gradients_of(graph, joined->part);
    const float *source = joined->whole->gradients + joined->first_column;
    for (size_t row = 0; gradients && row < joined->part->rows; row++)
        mlc_accumulate(graph->ctx, gradients + row * columns, source + row * joined->whole->columns,
                       columns);
}

MlcTensor *mlc_concat(MlcGraph *graph, MlcTensor *const *parts, uint32_t count)
{
    size_t columns = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!parts[i])
            return NULL;
        columns += parts[i]->columns;
    }
    MlcTensor *whole = mlc_new_tensor(graph, parts[0]->rows, columns);
    for (size_t i = 0, first = 0; whole && i < count; first += parts[i++]->columns) {
        for (size_t row = 0; row < whole->rows; row++)
            memcpy(mlc_row_of(whole, row) + first, mlc_row_of(parts[i], row),
                   parts[i]->columns * sizeof(float));
        whole = MLC_RECORD(graph, whole, part_backward, PartRecord, whole, parts[i], first);
    }
    return whole;
}

typedef struct PickRecord {
    MlcTensor *picked, *x;
    const uint32_t *rows;
} PickRecord;

static void pick_backward(MlcGraph *graph, const void *record)
{
    const PickRecord *pick = record;
    size_t columns = pick->x->columns;
    float *gradients = mlc_gradients_of(graph, pick->x);
    for (size_t i = 0; gradients && i < pick->picked->rows; i++)
        mlc_accumulate(graph->ctx, gradients + pick->rows[i] * columns,
                       pick->picked->gradients + i * columns, columns);
}

MlcTensor *mlc_gather_rows(MlcGraph *graph, MlcTensor *x, const uint32_t *rows, uint32_t count)
{
    MlcTensor *picked = x && rows ? mlc_new_tensor(graph, count, x->columns) : NULL;
    for (uint32_t i = 0; picked && i < count; i++)
        memcpy(mlc_row_of(picked, i), mlc_row_of(x, rows[i]), x->columns * sizeof(float));
    return MLC_RECORD(graph, picked, pick_backward, PickRecord, picked, x, rows);
}

typedef struct MeanRecord {
    MlcTensor *means, *x;
    MlcSequences sequences;
} MeanRecord;

/* Adds each sequence's rows to its mean, or the other way round, over the sequence's length. */
MLC_CPU_VARIANTS(add_means,
                 (float *means, float *rows, size_t columns, MlcSequences sequences, bool up),
                 (means, rows, columns, sequences, up))
{
    for (uint32_t i = 0; i < sequences.count; i++, means += columns) {
        for (size_t row = sequences.starts[i]; row < sequences.starts[i + 1]; row++) {
            float *own = rows + row * columns;
            mlc_add_scaled(up ? means : own, up ? own : means,
                           1 / (float)mlc_sequence_length(sequences, i), columns);
        }
    }
}

static void mean_backward(MlcGraph *graph, const void *record)
{
    const MeanRecord *mean = record;
    float *gradients = mlc_gradients_of(graph, mean->x);
    if (gradients)
        add_means(graph->ctx, mean->means->gradients, gradients, mean->x->columns, mean->sequences,
                  false);
}

MlcTensor *mlc_mean_rows(MlcGraph *graph, MlcTensor *x, MlcSequences sequences)
{
    MlcTensor *means = x ? mlc_zeros(graph, sequences.count, x->columns) : NULL;
    if (means)
        add_means(graph->ctx, means->values, x->values, x->columns, sequences, true);
    return MLC_RECORD(graph, means, mean_backward, MeanRecord, means, x, sequences);
}
