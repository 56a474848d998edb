#include "methods/sgm/teaching.h"

#include "nn/ops/losses.h"

static bool encode_portion(MlcGraph *graph, const MlcSgmLessons *lessons, const MlcPortion *portion,
                           MlcSgmState *state)
{
    MlcPackedLists words = mlc_pack_lists(graph, &lessons->words, portion->rows, portion->count);
    if (!words.ids)
        return false;
    MlcDropout dropout = mlc_draw_dropout(graph, lessons->word_dropout);
    for (uint32_t at = 0; at < words.sequences.starts[portion->count]; at++) {
        if (mlc_dropout_factor(dropout, at) == 0)
            words.ids[at] = MLC_SGM_UNKNOWN_WORD;
    }
    return mlc_sgm_encode(graph, lessons->sgm, words.ids, words.sequences, state);
}

/* Each row has a hypothesis until its end has been predicted. */
static bool add_steps(MlcGraph *graph, const MlcSgmLessons *lessons, const MlcPortion *portion,
                      MlcSgmState state)
{
    for (uint32_t length = 0, live = portion->count;; length++) {
        MlcSgmStep step;
        uint32_t *targets = MLC_TAKE(graph, uint32_t, live);
        float *scales = MLC_TAKE(graph, float, live);
        if (!targets || !scales || !mlc_sgm_plan_step(graph, live, length, &step))
            return false;
        step.count = 0;
        for (uint32_t i = 0; i < live; i++) {
            uint32_t row = portion->rows[state.owners[i]];
            MlcList labels = mlc_list(&lessons->targets, row);
            if (labels.count < length)
                continue;
            for (uint32_t j = 0; j < length; j++)
                step.labels[(size_t)step.count * length + j] = labels.ids[j];
            targets[step.count] =
                length < labels.count ? labels.ids[length] : lessons->sgm->shape.node_count;
            scales[step.count] = portion->scale * lessons->weights[row];
            step.from[step.count++] = i;
        }
        live = step.count;
        if (live == 0)
            return true;
        if (!mlc_sgm_decode(graph, lessons->sgm, &step, &state) ||
            !mlc_add_cross_entropy(graph, state.logits, targets, scales))
            return false;
    }
}

static uint32_t likeliest_class(const MlcTensor *logits, size_t row)
{
    const float *values = mlc_row_of(logits, row);
    uint32_t best = 0;
    for (uint32_t i = 1; i < logits->columns; i++)
        best = values[i] > values[best] ? i : best;
    return best;
}

/* Decodes greedily, and counts the distinct labels that come out. */
static bool mark_guesses(MlcGraph *graph, const MlcSgmLessons *lessons, const MlcPortion *portion,
                         MlcSgmState state)
{
    const MlcSgmShape *shape = &lessons->sgm->shape;
    MlcSgmStep step, next;
    if (!mlc_sgm_plan_step(graph, portion->count, 0, &step))
        return false;
    for (uint32_t i = 0; i < portion->count; i++) {
        step.from[i] = i;
        MlcList truth = mlc_list(&lessons->targets, portion->rows[i]);
        for (uint32_t j = 0; j < truth.count; j++)
            portion->marks->truths += truth.ids[j] < lessons->label_count;
    }
    for (; step.count > 0 && step.length < shape->max_labels; step = next) {
        if (!mlc_sgm_decode(graph, lessons->sgm, &step, &state) ||
            !mlc_sgm_plan_step(graph, step.count, step.length + 1, &next))
            return false;
        next.count = 0;
        for (uint32_t i = 0; i < step.count; i++) {
            uint32_t guess = likeliest_class(state.logits, i);
            MlcList earlier = {step.labels + (size_t)i * step.length, step.length};
            if (guess == shape->node_count)
                continue;
            if (guess < lessons->label_count && !mlc_list_has(earlier, guess)) {
                uint32_t row = portion->rows[state.owners[i]];
                portion->marks->guesses++;
                portion->marks->hits += mlc_list_has(mlc_list(&lessons->targets, row), guess);
            }
            uint32_t *labels = next.labels + (size_t)next.count * next.length;
            memcpy(labels, earlier.ids, earlier.count * sizeof(uint32_t));
            labels[earlier.count] = guess;
            next.from[next.count++] = i;
        }
    }
    return true;
}

bool mlc_add_sgm_loss(void *context, MlcGraph *graph, const MlcPortion *portion)
{
    const MlcSgmLessons *lessons = context;
    MlcSgmState state;
    if (!encode_portion(graph, lessons, portion, &state))
        return false;
    MlcMark encoded = graph->next;
    if (!add_steps(graph, lessons, portion, state))
        return false;
    if (!portion->marks)
        return true;
    mlc_rewind(graph, encoded);
    return mark_guesses(graph, lessons, portion, state);
}
