#include "nn/ops/relative_bias.h"

#include <stdlib.h>

/* A distance exactly on a bucket's lower edge stays there, however the logarithm rounds. */
#define EDGE_MARGIN 1e-9

uint32_t mlc_distance_bucket(const MlcRelativeBias *bias, int32_t offset)
{
    uint32_t count = bias->looks_ahead ? bias->buckets.rows / 2 : bias->buckets.rows;
    uint32_t distance = (uint32_t)(bias->looks_ahead ? abs(offset) : MLC_MAX(-offset, 0));
    uint32_t first = bias->looks_ahead && offset > 0 ? count : 0, exact = count / 2;
    if (distance < exact)
        return first + distance;
    if (distance >= bias->farthest)
        return first + count - 1;
    double way = log((double)distance / exact) / log((double)bias->farthest / exact);
    return first + MLC_MIN(exact + (uint32_t)(way * (count - exact) + EDGE_MARGIN), count - 1);
}

typedef struct BiasRecord {
    const MlcRelativeBias *bias;
    MlcTensor *by_offset;
} BiasRecord;

/* Where the weight has the first head's bias for a column of the tensor. */
static size_t bucket_start(const BiasRecord *record, uint32_t column)
{
    int32_t offset = (int32_t)column - (int32_t)(record->by_offset->columns / 2);
    return (size_t)mlc_distance_bucket(record->bias, offset) * record->by_offset->rows;
}

static void bias_backward(MlcGraph *graph, const void *context)
{
    const BiasRecord *record = context;
    const MlcTensor *by_offset = record->by_offset;
    float *sums = mlc_weight_gradients(graph->gradients, &record->bias->buckets);
    for (uint32_t column = 0; column < by_offset->columns; column++) {
        float *bucket = sums + bucket_start(record, column);
        for (size_t head = 0; head < by_offset->rows; head++)
            bucket[head] += by_offset->gradients[head * by_offset->columns + column];
    }
}

MlcTensor *mlc_bias_by_offset(MlcGraph *graph, const MlcRelativeBias *bias, uint32_t longest)
{
    BiasRecord record = {bias,
                         mlc_new_tensor(graph, bias->buckets.columns, 2 * (size_t)longest - 1)};
    MlcTensor *by_offset = record.by_offset;
    if (!by_offset)
        return NULL;
    for (uint32_t column = 0; column < by_offset->columns; column++) {
        const float *bucket = mlc_plain_values(&bias->buckets) + bucket_start(&record, column);
        for (uint32_t head = 0; head < by_offset->rows; head++)
            mlc_row_of(by_offset, head)[column] = bucket[head];
    }
    by_offset->is_tracked = graph->records && bias->buckets.trained;
    return mlc_record(graph, by_offset, bias_backward, &record, sizeof(record));
}

static void add_bias(MlcGraph *graph, const void *context, const MlcHead *head, float *scores)
{
    const MlcTensor *by_offset = context;
    for (uint32_t i = 0; i < head->query_count; i++)
        mlc_accumulate(graph->ctx, scores + (size_t)i * head->stride,
                       by_offset->values + mlc_first_bias(by_offset, head->index, i),
                       head->key_count);
}

static void adding_backward(MlcGraph *graph, const void *context, const MlcHead *head,
                            const float *score_gradients)
{
    float *gradients = mlc_gradients_of(graph, (MlcTensor *)context);
    for (uint32_t i = 0; gradients && i < head->query_count; i++)
        mlc_accumulate(graph->ctx, gradients + mlc_first_bias(context, head->index, i),
                       score_gradients + (size_t)i * head->stride, head->key_count);
}

MlcScoreTerm mlc_bias_term(MlcTensor *by_offset)
{
    return (MlcScoreTerm){add_bias, adding_backward, by_offset};
}
