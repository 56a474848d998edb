#include "methods/hia_t5/teaching.h"

#include "nn/ops/losses.h"
#include "nn/ops/operations.h"

/* A portion's rows, packed. The arrays but text_ids are by the decoder's slot. */
typedef struct Packed {
    MlcSequences texts, targets;
    uint32_t *text_ids;
    uint32_t *ids, *previous, *outputs;
    float *scales;
} Packed;

static bool pack(MlcGraph *graph, const MlcHiaLessons *lessons, const MlcPortion *portion,
                 Packed *packed)
{
    const MlcHia *hia = lessons->hia;
    MlcPackedLists texts = mlc_pack_lists(graph, &lessons->texts, portion->rows, portion->count);
    MlcPackedLists letters =
        mlc_pack_lists(graph, &lessons->letters, portion->rows, portion->count);
    if (!texts.ids || !letters.ids)
        return false;
    const uint32_t *starts = letters.sequences.starts, slots = starts[portion->count];
    *packed = (Packed){texts.sequences,
                       letters.sequences,
                       texts.ids,
                       MLC_TAKE(graph, uint32_t, slots),
                       MLC_TAKE(graph, uint32_t, slots),
                       MLC_TAKE(graph, uint32_t, slots),
                       MLC_TAKE(graph, float, slots)};
    if (!packed->ids || !packed->previous || !packed->outputs || !packed->scales)
        return false;
    for (uint32_t i = 0; i < portion->count; i++) {
        for (uint32_t slot = starts[i]; slot < starts[i + 1]; slot++) {
            bool is_first = slot == starts[i];
            packed->ids[slot] =
                is_first ? hia->t5.shape.start_id : hia->outline.tokens[letters.ids[slot - 1]];
            packed->previous[slot] = is_first ? MLC_NO_ID : slot - 1;
            packed->outputs[slot] = mlc_output_of_letter(hia, letters.ids[slot]);
            packed->scales[slot] = portion->scale * lessons->weights[portion->rows[i]];
        }
    }
    return true;
}

static MlcPathLoss *plan_path_loss(MlcGraph *graph, const MlcHiaLessons *lessons,
                                   const MlcPortion *portion, const Packed *packed)
{
    uint32_t slots = packed->targets.starts[portion->count];
    MlcPathLoss *loss = MLC_TAKE(graph, MlcPathLoss, 1);
    const bool **on_path = MLC_TAKE(graph, const bool *, slots);
    float *scales = MLC_TAKE(graph, float, slots);
    if (!loss || !on_path || !scales)
        return NULL;
    for (uint32_t i = 0, slot = 0; i < portion->count; i++) {
        uint32_t length = mlc_sequence_length(packed->targets, i);
        bool *mask = MLC_TAKE(graph, bool, (size_t)length *length);
        if (!mask)
            return NULL;
        mlc_mark_paths(&lessons->hia->outline, mlc_list(&lessons->terms, portion->rows[i]), length,
                       mask);
        for (size_t input = 0; input < length; input++, slot++) {
            on_path[slot] = mask + input * length;
            scales[slot] = lessons->path_weight * packed->scales[slot];
        }
    }
    *loss = (MlcPathLoss){on_path, scales, 0};
    return loss;
}

/* Bars at each slot the letters that cannot come next, as a search does. */
static MlcTensor *constrain(MlcGraph *graph, const MlcHiaLessons *lessons,
                            const MlcPortion *portion, MlcTensor *logits)
{
    const MlcHia *hia = lessons->hia;
    MlcTensor *offsets = logits ? mlc_new_tensor(graph, logits->rows, logits->columns) : NULL;
    if (!offsets)
        return NULL;
    offsets->is_tracked = false;
    for (size_t i = 0; i < mlc_value_count(offsets); i++)
        offsets->values[i] = MLC_BARRED;
    for (uint32_t i = 0, slot = 0; i < portion->count; i++) {
        MLC_SCRATCH(scratch, graph->ctx);
        MlcPrefixTree tree = {.arena = &scratch, .outline = &hia->outline};
        MlcList letters = mlc_list(&lessons->letters, portion->rows[i]);
        MlcPrefix *prefix = &tree.root;
        if (!mlc_plant_prefixes(&tree))
            return NULL;
        for (uint32_t j = 0; j < letters.count; j++, slot++) {
            if (!mlc_expand_prefix(&tree, prefix))
                return NULL;
            for (uint32_t k = 0; k < prefix->choice_count; k++)
                mlc_row_of(offsets, slot)[mlc_output_of_letter(hia, prefix->choices[k].letter)] =
                    mlc_logit_offset(hia, &prefix->choices[k]);
            prefix = mlc_choice_of(prefix, letters.ids[j]);
        }
    }
    return mlc_add(graph, logits, offsets);
}

static bool is_likeliest(const MlcTensor *logits, uint32_t row, uint32_t output)
{
    const float *values = mlc_row_of(logits, row);
    return mlc_all_within(values, logits->columns, -INFINITY, values[output]);
}

static void mark(const MlcHiaLessons *lessons, const MlcPortion *portion, const Packed *packed,
                 const MlcTensor *logits)
{
    bool is_right = true;
    for (uint32_t i = 0, slot = 0; i < portion->count; i++) {
        MlcList letters = mlc_list(&lessons->letters, portion->rows[i]);
        for (uint32_t j = 0; j < letters.count; j++, slot++) {
            is_right = is_right && is_likeliest(logits, slot, packed->outputs[slot]);
            if (letters.ids[j] >= MLC_SEPARATOR_COUNT)
                continue;
            portion->marks->hits += is_right;
            portion->marks->guesses++;
            portion->marks->truths++;
            is_right = true;
        }
    }
}

bool mlc_add_hia_loss(void *context, MlcGraph *graph, const MlcPortion *portion)
{
    const MlcHiaLessons *lessons = context;
    const MlcT5 *t5 = &lessons->hia->t5;
    Packed packed;
    if (!pack(graph, lessons, portion, &packed))
        return false;
    MlcT5Tokens tokens = {.ids = packed.ids,
                          .previous = packed.previous,
                          .count = packed.targets.starts[portion->count],
                          .by_text = packed.targets};
    if (lessons->path_weight > 0 || lessons->off_path) {
        tokens.path_loss = plan_path_loss(graph, lessons, portion, &packed);
        if (!tokens.path_loss)
            return false;
    }
    MlcT5Memory memory;
    if (!mlc_t5_remember(graph, t5, mlc_t5_encode(graph, t5, packed.text_ids, packed.texts),
                         packed.texts, &memory))
        return false;
    MlcTensor *logits = mlc_t5_logits(graph, t5, mlc_t5_decode(graph, t5, &memory, &tokens));
    if (lessons->hia->header.constrained)
        logits = constrain(graph, lessons, portion, logits);
    if (!mlc_add_cross_entropy(graph, logits, packed.outputs, packed.scales))
        return false;
    if (lessons->off_path)
        *lessons->off_path += tokens.path_loss->off_path;
    if (portion->marks)
        mark(lessons, portion, &packed, logits);
    return true;
}
