#include "methods/sgm/loss.h"

#include "nn/ops/losses.h"

static bool encode_micro_batch(MlcGraph *graph, const MlcSgmLossData *loss_data,
                               const MlcMicroBatch *micro, MlcSgmState *state)
{
    MlcPackedLists words = mlc_pack_lists(graph, &loss_data->words, micro->rows, micro->count);
    if (!words.ids)
        return false;
    MlcDropout dropout = mlc_draw_dropout(graph, loss_data->word_dropout);
    for (uint32_t at = 0; at < words.sequences.starts[micro->count]; at++) {
        if (mlc_dropout_factor(dropout, at) == 0)
            words.ids[at] = MLC_SGM_UNKNOWN_WORD;
    }
    return mlc_sgm_encode(graph, loss_data->sgm, words.ids, words.sequences, state);
}

/* Each row has a hypothesis until its end has been predicted. */
static bool add_steps(MlcGraph *graph, const MlcSgmLossData *loss_data, const MlcMicroBatch *micro,
                      MlcSgmState state)
{
    for (uint32_t length = 0, live = micro->count;; length++) {
        MlcSgmStep step;
        uint32_t *targets = MLC_TAKE(graph, uint32_t, live);
        float *scales = MLC_TAKE(graph, float, live);
        if (!targets || !scales || !mlc_sgm_plan_step(graph, live, length, &step))
            return false;
        step.count = 0;
        for (uint32_t i = 0; i < live; i++) {
            uint32_t row = micro->rows[state.owners[i]];
            MlcList labels = mlc_list(&loss_data->targets, row);
            if (labels.count < length)
                continue;
            for (uint32_t j = 0; j < length; j++)
                step.labels[(size_t)step.count * length + j] = labels.ids[j];
            targets[step.count] =
                length < labels.count ? labels.ids[length] : loss_data->sgm->shape.node_count;
            scales[step.count] = micro->scale * loss_data->weights[row];
            step.from[step.count++] = i;
        }
        live = step.count;
        if (live == 0)
            return true;
        if (!mlc_sgm_decode(graph, loss_data->sgm, &step, &state) ||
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
static bool count_greedy_matches(MlcGraph *graph, const MlcSgmLossData *loss_data,
                                 const MlcMicroBatch *micro, MlcSgmState state)
{
    const MlcSgmShape *shape = &loss_data->sgm->shape;
    MlcSgmStep step, next;
    if (!mlc_sgm_plan_step(graph, micro->count, 0, &step))
        return false;
    for (uint32_t i = 0; i < micro->count; i++) {
        step.from[i] = i;
        MlcList truth = mlc_list(&loss_data->targets, micro->rows[i]);
        for (uint32_t j = 0; j < truth.count; j++)
            micro->f1->actual += truth.ids[j] < loss_data->label_count;
    }
    for (; step.count > 0 && step.length < shape->max_labels; step = next) {
        if (!mlc_sgm_decode(graph, loss_data->sgm, &step, &state) ||
            !mlc_sgm_plan_step(graph, step.count, step.length + 1, &next))
            return false;
        next.count = 0;
        for (uint32_t i = 0; i < step.count; i++) {
            uint32_t guess = likeliest_class(state.logits, i);
            MlcList earlier = {step.labels + (size_t)i * step.length, step.length};
            if (guess == shape->node_count)
                continue;
            if (guess < loss_data->label_count && !mlc_list_has(earlier, guess)) {
                uint32_t row = micro->rows[state.owners[i]];
                micro->f1->predicted++;
                micro->f1->true_positives +=
                    mlc_list_has(mlc_list(&loss_data->targets, row), guess);
            }
            uint32_t *labels = next.labels + (size_t)next.count * next.length;
            memcpy(labels, earlier.ids, earlier.count * sizeof(uint32_t));
            labels[earlier.count] = guess;
            next.from[next.count++] = i;
        }
    }
    return true;
}

bool mlc_add_sgm_loss(void *context, MlcGraph *graph, const MlcMicroBatch *micro)
{
    const MlcSgmLossData *loss_data = context;
    MlcSgmState state;
    if (!encode_micro_batch(graph, loss_data, micro, &state))
        return false;
    MlcMark encoded = graph->next;
    if (!add_steps(graph, loss_data, micro, state))
        return false;
    if (!micro->f1)
        return true;
    mlc_rewind(graph, encoded);
    return count_greedy_matches(graph, loss_data, micro, state);
}
