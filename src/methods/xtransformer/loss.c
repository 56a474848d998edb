#include "methods/xtransformer/loss.h"

#include "nn/ops/losses.h"
#include "nn/ops/operations.h"

/* Turns cosines into logits. Sentence encoders are trained with about this. */
#define COSINE_SCALE 20.0F
#define EPSILON 1e-6F

/* The matcher's guesses are its best clusters, as many as the row has. */
static void count_matches(const float *margins, uint32_t count, MlcList actual, MlcF1Sums *f1)
{
    for (uint32_t i = 0; i < actual.count; i++) {
        uint32_t rank = 0;
        for (uint32_t cluster = 0; cluster < count; cluster++)
            rank += margins[cluster] >= margins[actual.ids[i]];
        f1->true_positives += rank <= actual.count;
    }
    f1->predicted += actual.count;
    f1->actual += actual.count;
}

static const MlcWeight *fixed_row(MlcGraph *graph, const float *values, float factor, float offset,
                                  uint32_t width)
{
    MlcWeight *weight = MLC_TAKE(graph, MlcWeight, 1);
    float *row = MLC_TAKE(graph, float, width);
    if (!weight || !row)
        return NULL;
    for (uint32_t i = 0; i < width; i++)
        row[i] = values[i] * factor + offset;
    *weight = (MlcWeight){.role = MLC_ROLE_PLAIN, .rows = 1, .columns = width, .bytes = row};
    return weight;
}

/* Each embedding less the centre, at the length COSINE_SCALE. */
static MlcTensor *scaled_directions(MlcGraph *graph, const float *centre, MlcTensor *embeddings)
{
    uint32_t width = embeddings->columns;
    const MlcWeight *shift = fixed_row(graph, centre, -1, 0, width);
    const MlcWeight *gain = fixed_row(graph, centre, 0, COSINE_SCALE / sqrtf((float)width), width);
    MlcNorm *norm = MLC_TAKE(graph, MlcNorm, 1);
    if (!shift || !gain || !norm)
        return NULL;
    *norm = (MlcNorm){.gain = *gain, .epsilon = EPSILON};
    return mlc_rms_norm(graph, norm, mlc_add_bias(graph, shift, embeddings));
}

/* The labels of a sampled softmax. It turns each target from a label into its place. */
static MlcTensor *sample_labels(MlcGraph *graph, MlcDense labels, uint32_t label_count,
                                uint32_t *targets, uint32_t count)
{
    if (label_count <= MLC_XT_SOFTMAX_LABELS)
        return mlc_constant(graph, labels.values, label_count, labels.width);
    MlcTensor *sampled = mlc_new_tensor(graph, MLC_XT_SOFTMAX_LABELS + count, labels.width);
    if (!sampled)
        return NULL;
    sampled->is_tracked = false;
    size_t row_bytes = labels.width * sizeof(float);
    uint32_t first = mlc_random_below(&graph->random, label_count);
    for (sampled->rows = 0; sampled->rows < MLC_XT_SOFTMAX_LABELS; sampled->rows++)
        memcpy(mlc_row_of(sampled, sampled->rows),
               mlc_dense_row(labels, ((size_t)first + sampled->rows) % label_count), row_bytes);
    for (uint32_t i = 0; i < count; i++) {
        size_t place = ((size_t)targets[i] + label_count - first) % label_count;
        if (place >= MLC_XT_SOFTMAX_LABELS) {
            place = sampled->rows++;
            memcpy(mlc_row_of(sampled, place), mlc_dense_row(labels, targets[i]), row_bytes);
        }
        targets[i] = (uint32_t)place;
    }
    return sampled;
}

static bool add_label_text_loss(const MlcXtLossData *loss_data, MlcGraph *graph,
                                const MlcMicroBatch *micro, MlcTensor *embeddings,
                                const float *row_scales)
{
    uint32_t *targets = MLC_TAKE(graph, uint32_t, micro->count);
    float *scales = MLC_TAKE(graph, float, micro->count);
    if (!targets || !scales)
        return false;
    for (uint32_t i = 0; i < micro->count; i++) {
        MlcList labels = mlc_xt_row(loss_data->request, micro->rows[i]).labels;
        targets[i] = labels.count ? labels.ids[mlc_random_below(&graph->random, labels.count)] : 0;
        scales[i] = labels.count ? row_scales[i] * loss_data->label_text_weight : 0;
    }
    MlcTensor *sampled =
        sample_labels(graph, loss_data->label_directions, loss_data->request->data->label_count,
                      targets, micro->count);
    MlcTensor *directions = scaled_directions(graph, loss_data->centre, embeddings);
    return mlc_add_cross_entropy(graph, mlc_matmul(graph, directions, sampled, true), targets,
                                 scales);
}

bool mlc_add_xt_loss(void *context, MlcGraph *graph, const MlcMicroBatch *micro)
{
    const MlcXtLossData *loss_data = context;
    const MlcXtMatcher *matcher = loss_data->matcher;
    MlcTensor *embeddings = mlc_encode_picked(graph, &matcher->text, &loss_data->corpus->tokens,
                                              micro->rows, micro->count);
    MlcTensor *margins = mlc_linear(graph, &matcher->head,
                                    mlc_dropout(graph, embeddings, matcher->text.encoder->dropout));
    MlcList *positives = MLC_TAKE(graph, MlcList, micro->count);
    float *scales = MLC_TAKE(graph, float, micro->count);
    if (!margins || !positives || !scales)
        return false;
    for (uint32_t i = 0; i < micro->count; i++) {
        uint32_t row = micro->rows[i];
        positives[i] = mlc_list(&loss_data->clusters, row);
        scales[i] =
            micro->scale * mlc_xt_row(loss_data->request, row).weight / (float)margins->columns;
        if (micro->f1)
            count_matches(mlc_row_of(margins, i), margins->columns, positives[i], micro->f1);
    }
    return mlc_add_squared_hinge(graph, margins, positives, scales) &&
           (micro->f1 || loss_data->label_text_weight == 0 ||
            add_label_text_loss(loss_data, graph, micro, embeddings, scales));
}
