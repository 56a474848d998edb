#include "methods/hia_t5/loss.h"

#include "nn/ops/losses.h"
#include "nn/ops/operations.h"

/* A micro-batch's rows, packed. The arrays but text_ids are by the decoder's slot. */
typedef struct Packed {
    MlcSequences texts, targets;
    uint32_t *text_ids;
    uint32_t *ids, *previous, *outputs;
    float *scales;
} Packed;

static bool pack(MlcGraph *graph, const MlcHiaLossData *loss_data, const MlcMicroBatch *micro,
                 Packed *packed)
{
    const MlcHia *hia = loss_data->hia;
    MlcPackedLists texts = mlc_pack_lists(graph, &loss_data->texts, micro->rows, micro->count);
    MlcPackedLists symbols = mlc_pack_lists(graph, &loss_data->symbols, micro->rows, micro->count);
    if (!texts.ids || !symbols.ids)
        return false;
    const uint32_t *starts = symbols.sequences.starts, slots = starts[micro->count];
    *packed = (Packed){texts.sequences,
                       symbols.sequences,
                       texts.ids,
                       MLC_TAKE(graph, uint32_t, slots),
                       MLC_TAKE(graph, uint32_t, slots),
                       MLC_TAKE(graph, uint32_t, slots),
                       MLC_TAKE(graph, float, slots)};
    if (!packed->ids || !packed->previous || !packed->outputs || !packed->scales)
        return false;
    for (uint32_t i = 0; i < micro->count; i++) {
        for (uint32_t slot = starts[i]; slot < starts[i + 1]; slot++) {
            bool is_first = slot == starts[i];
            packed->ids[slot] =
                is_first ? hia->t5.shape.start_id : hia->grammar.tokens[symbols.ids[slot - 1]];
            packed->previous[slot] = is_first ? MLC_NO_ID : slot - 1;
            packed->outputs[slot] = mlc_output_of_symbol(hia, symbols.ids[slot]);
            packed->scales[slot] = micro->scale * loss_data->weights[micro->rows[i]];
        }
    }
    return true;
}

static MlcPathLoss *plan_path_loss(MlcGraph *graph, const MlcHiaLossData *loss_data,
                                   const MlcMicroBatch *micro, const Packed *packed)
{
    uint32_t slots = packed->targets.starts[micro->count];
    MlcPathLoss *loss = MLC_TAKE(graph, MlcPathLoss, 1);
    const bool **on_path = MLC_TAKE(graph, const bool *, slots);
    float *scales = MLC_TAKE(graph, float, slots);
    if (!loss || !on_path || !scales)
        return NULL;
    for (uint32_t i = 0, slot = 0; i < micro->count; i++) {
        uint32_t length = mlc_sequence_length(packed->targets, i);
        bool *mask = MLC_TAKE(graph, bool, (size_t)length *length);
        if (!mask)
            return NULL;
        mlc_mark_paths(&loss_data->hia->grammar, mlc_list(&loss_data->nodes, micro->rows[i]),
                       length, mask);
        for (size_t input = 0; input < length; input++, slot++) {
            on_path[slot] = mask + input * length;
            scales[slot] = loss_data->path_weight * packed->scales[slot];
        }
    }
    *loss = (MlcPathLoss){on_path, scales, 0};
    return loss;
}

/* Masks at each slot the symbols that cannot come next, as a search does. */
static MlcTensor *constrain(MlcGraph *graph, const MlcHiaLossData *loss_data,
                            const MlcMicroBatch *micro, MlcTensor *logits)
{
    const MlcHia *hia = loss_data->hia;
    MlcTensor *offsets = logits ? mlc_new_tensor(graph, logits->rows, logits->columns) : NULL;
    if (!offsets)
        return NULL;
    offsets->is_tracked = false;
    for (size_t i = 0; i < mlc_value_count(offsets); i++)
        offsets->values[i] = MLC_MASKED;
    for (uint32_t i = 0, slot = 0; i < micro->count; i++) {
        MLC_SCRATCH(scratch, graph->ctx);
        MlcPrefixTree tree = {.arena = &scratch, .grammar = &hia->grammar};
        MlcList symbols = mlc_list(&loss_data->symbols, micro->rows[i]);
        MlcPrefix *prefix = &tree.root;
        if (!mlc_start_prefix_tree(&tree))
            return NULL;
        for (uint32_t j = 0; j < symbols.count; j++, slot++) {
            if (!mlc_expand_prefix(&tree, prefix))
                return NULL;
            for (uint32_t k = 0; k < prefix->choice_count; k++)
                mlc_row_of(offsets, slot)[mlc_output_of_symbol(hia, prefix->choices[k].symbol)] =
                    mlc_logit_offset(hia, &prefix->choices[k]);
            prefix = mlc_choice_of(prefix, symbols.ids[j]);
        }
    }
    return mlc_add(graph, logits, offsets);
}

static bool is_likeliest(const MlcTensor *logits, uint32_t row, uint32_t output)
{
    const float *values = mlc_row_of(logits, row);
    return mlc_all_within(values, logits->columns, -INFINITY, values[output]);
}

static void count_matches(const MlcHiaLossData *loss_data, const MlcMicroBatch *micro,
                          const Packed *packed, const MlcTensor *logits)
{
    bool is_right = true;
    for (uint32_t i = 0, slot = 0; i < micro->count; i++) {
        MlcList symbols = mlc_list(&loss_data->symbols, micro->rows[i]);
        for (uint32_t j = 0; j < symbols.count; j++, slot++) {
            is_right = is_right && is_likeliest(logits, slot, packed->outputs[slot]);
            if (symbols.ids[j] >= MLC_SEPARATOR_COUNT)
                continue;
            micro->f1->true_positives += is_right;
            micro->f1->predicted++;
            micro->f1->actual++;
            is_right = true;
        }
    }
}

bool mlc_add_hia_loss(void *context, MlcGraph *graph, const MlcMicroBatch *micro)
{
    const MlcHiaLossData *loss_data = context;
    const MlcT5 *t5 = &loss_data->hia->t5;
    Packed packed;
    if (!pack(graph, loss_data, micro, &packed))
        return false;
    MlcT5Tokens tokens = {.ids = packed.ids,
                          .previous = packed.previous,
                          .count = packed.targets.starts[micro->count],
                          .by_text = packed.targets};
    if (loss_data->path_weight > 0 || loss_data->off_path) {
        tokens.path_loss = plan_path_loss(graph, loss_data, micro, &packed);
        if (!tokens.path_loss)
            return false;
    }
    MlcT5Memory memory;
    if (!mlc_t5_project_memory(graph, t5, mlc_t5_encode(graph, t5, packed.text_ids, packed.texts),
                               packed.texts, &memory))
        return false;
    MlcTensor *logits = mlc_t5_logits(graph, t5, mlc_t5_decode(graph, t5, &memory, &tokens));
    if (loss_data->hia->header.constrained)
        logits = constrain(graph, loss_data, micro, logits);
    if (!mlc_add_cross_entropy(graph, logits, packed.outputs, packed.scales))
        return false;
    if (loss_data->off_path)
        *loss_data->off_path += tokens.path_loss->off_path;
    if (micro->f1)
        count_matches(loss_data, micro, &packed, logits);
    return true;
}
