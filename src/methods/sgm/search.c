#include "methods/sgm/search.h"

#include "nn/kernels/cpu_variants.h"
#include "nn/ops/losses.h"

MLC_CPU_VARIANTS(find_probs, (float *probs, const float *logits, size_t count, float *log_total),
                 (probs, logits, count, log_total))
{
    memcpy(probs, logits, count * sizeof(float));
    *log_total = mlc_softmax_of(probs, count);
}

static bool plan_step(MlcGraph *graph, MlcBeam *beam, MlcSgmStep *step)
{
    if (!mlc_sgm_plan_step(graph, (uint32_t)beam->live.count, beam->live.items[0].length, step))
        return false;
    for (size_t i = 0; i < step->count; i++) {
        MlcList labels;
        if (!mlc_hypothesis_tokens(beam, &beam->live.items[i], &labels))
            return false;
        memcpy(step->labels + i * step->length, labels.ids, labels.count * sizeof(uint32_t));
        step->from[i] = beam->live.items[i].from;
    }
    return true;
}

static void offer_classes(const MlcSgm *sgm, const MlcSgmSearch *search, uint32_t from,
                          const float *logits, float log_total, MlcBeam *beam)
{
    uint32_t end = sgm->shape.node_count;
    mlc_offer(beam, from, end, logits[end] - log_total, true);
    if (beam->live.items[from].length >= sgm->shape.max_labels)
        return;
    for (uint32_t node = 0; node < end; node++) {
        if (logits[node] > MLC_MASKED &&
            (!search->eligible || node >= search->label_count || search->eligible[node]))
            mlc_offer(beam, from, node, logits[node] - log_total, false);
    }
}

/*
 * Frees the steps so far but for their state, so that memory does not grow with the length.
 * Its tensors move down in the order in which they were made, so none lands on a later one.
 */
static bool keep_only_state(MlcGraph *graph, MlcMark mark, const MlcSgm *sgm, MlcSgmState *state)
{
    MlcTensor **kept[2 * MLC_SGM_MAX_LAYERS + 2];
    size_t count = 0;
    for (uint32_t i = 0; i < sgm->shape.decoder_layers; i++) {
        kept[count++] = &state->layers[i].hidden;
        kept[count++] = &state->layers[i].cell;
    }
    kept[count++] = &state->context;
    kept[count++] = &state->logits;
    mlc_rewind(graph, mark);
    for (size_t i = 0; i < count; i++) {
        *kept[i] = mlc_keep_only(graph, graph->next, *kept[i]);
        if (!*kept[i])
            return false;
    }
    return true;
}

bool mlc_search_sgm(MlcGraph *graph, const MlcSgm *sgm, const MlcSgmSearch *search, MlcBeam *beam)
{
    mlc_clear_graph(graph);
    size_t classes = (size_t)sgm->shape.node_count + 1;
    const uint32_t starts[] = {0, search->words.count};
    float *probs = MLC_TAKE(graph, float, classes), log_total;
    uint32_t *owners = MLC_TAKE(graph, uint32_t, beam->width);
    MlcSgmState state;
    if (!probs || !owners ||
        !mlc_sgm_encode(graph, sgm, search->words.ids, (MlcSequences){starts, 1}, &state))
        return false;
    memset(owners, 0, beam->width * sizeof(*owners));
    MlcMark encoded = graph->next;
    while (beam->live.count > 0) {
        MlcSgmStep step;
        state.owners = owners;
        if (!plan_step(graph, beam, &step) || !mlc_sgm_decode(graph, sgm, &step, &state))
            return false;
        for (uint32_t i = 0; i < step.count && mlc_poll(graph->ctx); i++) {
            const float *logits = mlc_row_of(state.logits, i);
            find_probs(graph->ctx, probs, logits, classes, &log_total);
            /* Only the end can follow the longest sequence. */
            size_t first = step.length < sgm->shape.max_labels ? 0 : classes - 1;
            if (search->label_probs)
                mlc_add_scaled(search->label_probs + first, probs + first,
                               expf(beam->live.items[i].log_prob), classes - first);
            offer_classes(sgm, search, i, logits, log_total, beam);
        }
        if (!mlc_advance_beam(beam) || !keep_only_state(graph, encoded, sgm, &state))
            return false;
    }
    return true;
}
