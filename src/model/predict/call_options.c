#include "model/predict/call_options.h"

#include "base/hash.h"
#include "labels/finder.h"
#include "model/predict/open_model.h"

/*
 * A label of allow or deny that the model lacks is passed over: the next version may have it, or
 * the last had. One of under is refused, because a slip there would empty every answer.
 */
static bool mark_labels(const MlcModel *model, MlcContext *ctx, MlcStringList labels,
                        bool must_exist, bool value, bool *marks)
{
    return mlc_mark_labels(ctx, &model->dictionary, labels, must_exist, value, marks);
}

static bool find_eligible(const MlcModel *model, MlcContext *ctx, const MlcGivenCallOptions *given,
                          bool *eligible)
{
    MLC_SCRATCH(scratch, ctx);
    uint32_t count = model->dictionary.count;
    bool *is_under = MLC_NEW(&scratch, bool, count);
    if (!is_under || !mark_labels(model, ctx, given->under, true, true, is_under) ||
        (given->under.items && !mlc_mark_descendants(ctx, &model->hierarchy, is_under)) ||
        !mark_labels(model, ctx, given->allow, false, true, eligible))
        return false;
    for (uint32_t label = 0; label < count; label++)
        eligible[label] =
            (eligible[label] || !given->allow.items) && (is_under[label] || !given->under.items);
    return mark_labels(model, ctx, given->deny, false, false, eligible);
}

static bool find_passable(const MlcModel *model, MlcArena *arena, MlcCallOptions *options)
{
    options->passable_trained = options->eligible_trained;
    if (model->stored.hierarchy.edge_count == 0)
        return true;
    MLC_SCRATCH(scratch, arena->ctx);
    const MlcEnsemble *ensemble = &model->ensemble;
    MlcLineage lineage = {.arena = &scratch};
    bool *passable = MLC_NEW(arena, bool, ensemble->trained_count);
    if (!passable || !mlc_lineage_start(&lineage, &model->stored.hierarchy))
        return false;
    for (uint32_t i = 0; i < ensemble->trained_count; i++) {
        if (options->eligible_trained[i] &&
            !mlc_lineage_add(&lineage, (MlcList){&ensemble->trained[i], 1}))
            return false;
    }
    for (uint32_t i = 0; i < ensemble->trained_count; i++)
        passable[i] = mlc_lineage_has(&lineage, ensemble->trained[i]);
    options->passable_trained = passable;
    return true;
}

bool mlc_set_eligible(const MlcModel *model, MlcArena *arena, const bool *eligible,
                      MlcCallOptions *options)
{
    const MlcEnsemble *ensemble = &model->ensemble;
    bool *trained = MLC_NEW(arena, bool, ensemble->trained_count);
    if (!trained)
        return false;
    options->eligible = eligible;
    options->eligible_trained = trained;
    options->eligible_count = options->eligible_trained_count = 0;
    for (uint32_t label = 0; label < model->dictionary.count; label++)
        options->eligible_count += eligible[label];
    for (uint32_t i = 0; i < ensemble->trained_count; i++) {
        uint32_t label = mlc_current_label(model, ensemble->trained[i]);
        trained[i] = label != MLC_NO_ID && eligible[label];
        options->eligible_trained_count += trained[i];
    }
    options->eligible_hash = mlc_hash_bytes(trained, ensemble->trained_count);
    return true;
}

bool mlc_model_bind_options(const MlcModel *model, MlcArena *arena,
                            const MlcGivenCallOptions *given, MlcCallOptions *options)
{
    *options = (MlcCallOptions){
        .beam = given->beam,
        .k = given->k,
        .tags_only = given->tags_only,
        .min_score = given->min_score,
        .min_precision = given->min_precision,
        .ancestors = given->ancestors,
        .fills_up = given->under.items || given->allow.items,
    };
    if (!options->fills_up && !given->deny.items)
        return true;
    if (!mlc_model_check_labels(model, arena->ctx))
        return false;
    bool *eligible = MLC_NEW(arena, bool, model->dictionary.count);
    return eligible && find_eligible(model, arena->ctx, given, eligible) &&
           mlc_set_eligible(model, arena, eligible, options) &&
           find_passable(model, arena, options);
}

bool mlc_model_parse_options(const MlcModel *model, MlcArena *arena, const char *options_json,
                             MlcCallOptions *options)
{
    MlcGivenCallOptions given;
    MlcOptionGroup group = {mlc_call_options, &given};
    mlc_default_options(group);
    return mlc_parse_options(arena, options_json, &group, 1) &&
           mlc_model_bind_options(model, arena, &given, options);
}
