#include "methods/xtransformer/teaching.h"

#include "nn/ops/losses.h"
#include "nn/ops/operations.h"

/* Turns cosines into logits. Sentence encoders are trained with about this. */
#define COSINE_SCALE 20.0F
#define EPSILON 1e-6F

/* The matcher's guesses are its best clusters, as many as the row has. */
static void mark_row(const float *margins, uint32_t count, MlcList truths, MlcMarks *marks)
{
    for (uint32_t i = 0; i < truths.count; i++) {
        uint32_t rank = 0;
        for (uint32_t cluster = 0; cluster < count; cluster++)
            rank += margins[cluster] >= margins[truths.ids[i]];
        marks->hits += rank <= truths.count;
    }
    marks->guesses += truths.count;
    marks->truths += truths.count;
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

/* The directions in this portion's softmax. It turns each target from a label into its place. */
static MlcTensor *choose_rivals(MlcGraph *graph, MlcDense labels, uint32_t label_count,
                                uint32_t *targets, uint32_t count)
{
    if (label_count <= MLC_XT_NAMED_LABELS)
        return mlc_constant(graph, labels.values, label_count, labels.width);
    MlcTensor *rivals = mlc_new_tensor(graph, MLC_XT_NAMED_LABELS + count, labels.width);
    if (!rivals)
        return NULL;
    rivals->is_tracked = false;
    size_t row_bytes = labels.width * sizeof(float);
    uint32_t first = mlc_random_below(&graph->random, label_count);
    for (rivals->rows = 0; rivals->rows < MLC_XT_NAMED_LABELS; rivals->rows++)
        memcpy(mlc_row_of(rivals, rivals->rows),
               mlc_dense_row(labels, ((size_t)first + rivals->rows) % label_count), row_bytes);
    for (uint32_t i = 0; i < count; i++) {
        size_t place = ((size_t)targets[i] + label_count - first) % label_count;
        if (place >= MLC_XT_NAMED_LABELS) {
            place = rivals->rows++;
            memcpy(mlc_row_of(rivals, place), mlc_dense_row(labels, targets[i]), row_bytes);
        }
        targets[i] = (uint32_t)place;
    }
    return rivals;
}

static bool add_naming_loss(const MlcXtLessons *lessons, MlcGraph *graph, const MlcPortion *portion,
                            MlcTensor *embeddings, const float *row_scales)
{
    uint32_t *targets = MLC_TAKE(graph, uint32_t, portion->count);
    float *scales = MLC_TAKE(graph, float, portion->count);
    if (!targets || !scales)
        return false;
    for (uint32_t i = 0; i < portion->count; i++) {
        MlcList labels = mlc_xt_row(lessons->request, portion->rows[i]).labels;
        targets[i] = labels.count ? labels.ids[mlc_random_below(&graph->random, labels.count)] : 0;
        scales[i] = labels.count ? row_scales[i] * lessons->label_text_weight : 0;
    }
    MlcTensor *rivals = choose_rivals(graph, lessons->label_directions,
                                      lessons->request->data->label_count, targets, portion->count);
    MlcTensor *directions = scaled_directions(graph, lessons->centre, embeddings);
    return mlc_add_cross_entropy(graph, mlc_product(graph, directions, rivals, true), targets,
                                 scales);
}

bool mlc_add_xt_loss(void *context, MlcGraph *graph, const MlcPortion *portion)
{
    const MlcXtLessons *lessons = context;
    const MlcXtMatcher *matcher = lessons->matcher;
    MlcTensor *embeddings = mlc_encode_picked(graph, &matcher->text, &lessons->corpus->tokens,
                                              portion->rows, portion->count);
    MlcTensor *margins = mlc_linear(graph, &matcher->head,
                                    mlc_dropout(graph, embeddings, matcher->text.encoder->dropout));
    MlcList *positives = MLC_TAKE(graph, MlcList, portion->count);
    float *scales = MLC_TAKE(graph, float, portion->count);
    if (!margins || !positives || !scales)
        return false;
    for (uint32_t i = 0; i < portion->count; i++) {
        uint32_t row = portion->rows[i];
        positives[i] = mlc_list(&lessons->clusters, row);
        scales[i] =
            portion->scale * mlc_xt_row(lessons->request, row).weight / (float)margins->columns;
        if (portion->marks)
            mark_row(mlc_row_of(margins, i), margins->columns, positives[i], portion->marks);
    }
    return mlc_add_squared_hinge(graph, margins, positives, scales) &&
           (portion->marks || lessons->label_text_weight == 0 ||
            add_naming_loss(lessons, graph, portion, embeddings, scales));
}
