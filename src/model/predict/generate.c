#include "model/predict/generate.h"

#include <math.h>

#include "model/predict/abilities.h"
#include "model/predict/open_model.h"

#define LABEL_SEPARATOR ", "

bool mlc_model_generate(MlcModel *model, MlcText body, uint64_t n, const MlcCallOptions *options,
                        size_t *count)
{
    MlcMember *member = mlc_member_for(model, MLC_CAN_GENERATE);
    if (!member)
        return false;
    MlcScoreRequest request = {.tokens = &member->tokens,
                               .k = n,
                               .beam = (uint32_t)options->beam,
                               .eligible = options->eligible_trained,
                               .passable = options->passable_trained,
                               .eligible_hash = options->eligible_hash};
    const MlcSequence *found = NULL;
    size_t found_count = 0;
    if (n > 0 &&
        (!member->method->read(member->view, mlc_readable_part(model, body), &member->tokens) ||
         !member->method->generate(member->view, &request, &found, &found_count)))
        return false;
    if (!MLC_RESERVE(model->arena, &model->sequences, found_count))
        return false;
    *count = 0;
    for (size_t i = 0; i < found_count && *count < n; i++) {
        if (exp(found[i].log_prob) >= options->min_score)
            model->sequences.items[(*count)++] = found[i];
    }
    return true;
}

/* Leaves in model->ids the first of each label that is eligible. */
static bool keep_eligible_once(MlcModel *model, const bool *eligible)
{
    MlcIds *ids = &model->ids, *places = &model->answerer.places;
    if (!MLC_RESERVE(model->arena, places, model->dictionary.count))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < ids->count; i++) {
        uint32_t label = ids->items[i];
        if ((!eligible || eligible[label]) && places->items[label]++ == 0)
            ids->items[kept++] = label;
    }
    ids->count = kept;
    for (size_t i = 0; i < kept; i++)
        places->items[ids->items[i]] = 0;
    return true;
}

/* Leaves in the lineage all that lies above the labels in model->ids. */
static bool find_ancestors(MlcModel *model)
{
    MlcLineage *lineage = &model->answerer.lineage;
    lineage->arena = model->arena;
    bool found = mlc_lineage_start(lineage, &model->hierarchy);
    for (size_t i = 0; found && i < model->ids.count; i++)
        found = mlc_lineage_add(lineage, mlc_parents(&model->hierarchy, model->ids.items[i]));
    return found;
}

static bool append_ancestors(MlcModel *model)
{
    const MlcIds *ancestors = &model->answerer.lineage.members;
    bool added = find_ancestors(model);
    for (size_t i = 0; added && i < ancestors->count; i++)
        added = MLC_PUSH(model->arena, &model->ids, ancestors->items[i]);
    return added;
}

static bool drop_ancestors(MlcModel *model)
{
    MlcIds *ids = &model->ids;
    if (!find_ancestors(model))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < ids->count; i++) {
        if (!mlc_lineage_has(&model->answerer.lineage, ids->items[i]))
            ids->items[kept++] = ids->items[i];
    }
    ids->count = kept;
    return true;
}

/* MLC_NO_ID for a retired one. */
static uint32_t label_of_node(const MlcModel *model, uint32_t node)
{
    return mlc_current_label(model, mlc_label_of_node(&model->ensemble, node));
}

/* Into model->ids. */
static bool list_labels(MlcModel *model, const MlcSequence *sequence, const MlcCallOptions *options)
{
    bool is_exact = options->ancestors == MLC_ANCESTORS_AUTO && sequence->labels.ids &&
                    !model->header->rows_carry_ancestors;
    MlcList nodes = is_exact ? sequence->labels : sequence->nodes;
    if (!MLC_RESERVE(model->arena, &model->ids, nodes.count))
        return false;
    model->ids.count = 0;
    for (uint32_t i = 0; i < nodes.count; i++) {
        uint32_t label = label_of_node(model, nodes.ids[i]);
        if (label != MLC_NO_ID)
            model->ids.items[model->ids.count++] = label;
    }
    bool drops = options->ancestors == MLC_ANCESTORS_NONE ||
                 (options->ancestors == MLC_ANCESTORS_AUTO && !model->header->rows_carry_ancestors);
    return (options->ancestors != MLC_ANCESTORS_ADD || append_ancestors(model)) &&
           keep_eligible_once(model, options->eligible) &&
           (!drops || is_exact || drop_ancestors(model));
}

static bool spell_nodes(MlcModel *model, MlcList nodes, MlcText *text)
{
    MlcBytes *bytes = &model->spelling_bytes;
    bytes->count = 0;
    bool spelt = MLC_RESERVE(model->arena, bytes, 1);
    for (uint32_t i = 0; spelt && i < nodes.count; i++) {
        uint32_t label = label_of_node(model, nodes.ids[i]);
        if (label != MLC_NO_ID)
            spelt = (bytes->count == 0 ||
                     mlc_append_text(model->arena, bytes, mlc_text(LABEL_SEPARATOR))) &&
                    mlc_append_text(model->arena, bytes, mlc_model_label(model, label));
    }
    *text = (MlcText){(const char *)bytes->items, bytes->count};
    return spelt;
}

bool mlc_model_generated(MlcModel *model, size_t rank, const MlcCallOptions *options,
                         MlcGenerated *generated)
{
    const MlcSequence *sequence = &model->sequences.items[rank];
    if (!list_labels(model, sequence, options))
        return false;
    *generated = (MlcGenerated){
        {model->ids.items, (uint32_t)model->ids.count}, sequence->text, sequence->log_prob};
    return sequence->text.length > 0 || spell_nodes(model, sequence->nodes, &generated->text);
}

bool mlc_generate_tags(MlcModel *model, MlcText body, const MlcCallOptions *options,
                       MlcRanking *tags)
{
    size_t count;
    *tags = (MlcRanking){0};
    if (!mlc_model_generate(model, body, 1, options, &count))
        return false;
    if (count == 0)
        return true;
    const MlcSequence *best = &model->sequences.items[0];
    if (!list_labels(model, best, options) ||
        !MLC_RESERVE(model->arena, &model->labels, model->ids.count))
        return false;
    for (size_t i = 0; i < model->ids.count; i++)
        model->labels.items[i] = (MlcCandidate){model->ids.items[i], (float)best->log_prob};
    *tags = (MlcRanking){model->labels.items, model->ids.count};
    return true;
}
