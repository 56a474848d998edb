#include "model/train/plan.h"

#include <stdio.h>

#include "base/bits.h"
#include "base/cpu.h"
#include "base/parallel.h"
#include "model/header.h"
#include "model/registry.h"

static const MlcMethod *choose_method(MlcContext *ctx, const char *name, const MlcMethod *otherwise)
{
    const MlcMethod *chosen = name ? mlc_find_method(name) : otherwise;
    if (chosen || !name)
        return chosen;
    if (strcmp(name, MLC_PRETRAINED_METHOD) == 0) {
        mlc_record_error(ctx, MLC_BAD_OPTION,
                         "Import a model with mlc_import_pretrained, and name it in the "
                         "option \"pretrained\".",
                         "the method \"%s\" cannot be trained", name);
        return NULL;
    }
    MlcNearest nearest = {.given = mlc_text(name)};
    for (const MlcMethod *const *method = mlc_methods; *method; method++)
        mlc_consider_name(&nearest, (*method)->name);
    char hint[128];
    (void)snprintf(hint, sizeof(hint),
                   "Did you mean \"%s\"? A pretrained model goes in the option \"pretrained\".",
                   nearest.name);
    mlc_record_error(ctx, MLC_BAD_OPTION, hint, "unknown method \"%.*s\"",
                     MLC_QUOTE(nearest.given));
    return NULL;
}

/* An unknown option may be that of other methods. */
static void name_methods(const char *key, char *hint, size_t size)
{
    char names[64] = "";
    for (const MlcMethod *const *method = mlc_methods; *method; method++) {
        size_t at = strlen(names);
        for (const MlcOption *option = (*method)->options; option && option->name; option++) {
            if (strcmp(option->name, key) == 0)
                (void)snprintf(names + at, sizeof(names) - at, "%s'%s'", at ? " or " : "",
                               (*method)->name);
        }
    }
    if (names[0])
        (void)snprintf(hint, size, "It needs method => %s.", names);
}

static bool apply_layers(MlcArena *arena, const char *const *layers, size_t count,
                         const MlcOptionGroup groups[2])
{
    for (size_t i = 0; i < count; i++) {
        if (!mlc_peek_options(arena, layers[i], groups[0]) ||
            !mlc_peek_options(arena, layers[i], groups[1]))
            return false;
    }
    return true;
}

/*
 * Lays the layers of JSON over the defaults, twice: first to choose the preset, and then to
 * override it. The last layer must hold only known keys. shared takes those not of the method.
 */
static void *read_options(MlcArena *arena, const MlcMethod *method, const MlcPlan *plan,
                          MlcOptionGroup shared, const char *inherited, const char *own)
{
    MlcOptionGroup groups[] = {shared,
                               {method->options, mlc_alloc(arena, 1, method->options_bytes)}};
    if (!groups[1].values)
        return NULL;
    mlc_default_options(groups[1]);
    if (!mlc_peek_options(arena, inherited, groups[1]) ||
        !mlc_parse_options_advised(arena, own, groups, 2, name_methods))
        return NULL;
    MlcDataSize size = plan->size;
    size.has_fields &= !mlc_follows_paper(plan);
    MlcPresets presets = method->preset ? method->preset(groups[1].values, size) : (MlcPresets){0};
    const char *paper[] = {method->paper, "{\"rescore\": false}"};
    if (!apply_layers(arena, presets.layers, MLC_COUNT_OF(presets.layers), groups) ||
        (mlc_follows_paper(plan) && !apply_layers(arena, paper, MLC_COUNT_OF(paper), groups)))
        return NULL;
    bool read =
        mlc_peek_options(arena, inherited, groups[1]) && mlc_parse_options(arena, own, groups, 2);
    return read ? groups[1].values : NULL;
}

/* A member of the model's own method inherits the model's options. */
static bool plan_member(MlcArena *arena, const char *model_json, uint32_t index, MlcPlan *plan)
{
    const char *json = plan->options.members.items[index].bytes;
    MlcMemberOptions own = {.seed = plan->options.seed + index};
    MlcOptionGroup group = {mlc_member_options, &own};
    MlcMemberPlan *member = &plan->members[index];
    if (!mlc_peek_options(arena, json, group))
        return false;
    member->seed = (uint64_t)own.seed;
    member->method = choose_method(arena->ctx, own.method, plan->method);
    member->options = member->method
                          ? read_options(arena, member->method, plan, group,
                                         member->method == plan->method ? model_json : NULL, json)
                          : NULL;
    return member->options != NULL;
}

static bool plan_members(MlcArena *arena, const char *model_json, MlcPlan *plan)
{
    size_t count = plan->options.members.count;
    if (count < 1 || count > MLC_MAX_MEMBERS)
        return MLC_FAIL(arena->ctx, MLC_BAD_OPTION,
                        "Use a list such as [{\"leaf_size\": 32}, {\"leaf_size\": 128}].",
                        "option \"members\" lists %zu members, but it takes 1 to %d", count,
                        MLC_MAX_MEMBERS);
    plan->member_count = (uint32_t)count;
    for (uint32_t i = 0; i < count; i++) {
        if (!plan_member(arena, model_json, i, plan))
            return false;
    }
    return true;
}

static bool choose_threads(MlcContext *ctx, int wanted)
{
    int limit = ctx->host.thread_limit > 0 ? MLC_MIN(ctx->host.thread_limit, MLC_MAX_THREADS)
                                           : MLC_MAX_THREADS;
    if (wanted > limit)
        return MLC_FAIL(ctx, MLC_OVER_THREAD_LIMIT, "Ask for fewer, or raise the limit.",
                        "option \"threads\" asks for %d, but the limit is %d", wanted, limit);
    int cores = mlc_cpu_count();
    ctx->threads = wanted ? wanted : MLC_MIN(cores, limit);
    return true;
}

bool mlc_make_plan(MlcArena *arena, const char *method, const char *options_json, MlcDataSize size,
                   MlcPlan *plan)
{
    plan->size = size;
    plan->method = choose_method(arena->ctx, method, mlc_methods[0]);
    MlcOptionGroup shared = {mlc_train_options, &plan->options};
    mlc_default_options(shared);
    void *options =
        plan->method ? read_options(arena, plan->method, plan, shared, NULL, options_json) : NULL;
    plan->members[0] = (MlcMemberPlan){plan->method, options, (uint64_t)plan->options.seed};
    plan->member_count = 1;
    if (!options || (plan->options.members.items && !plan_members(arena, options_json, plan)))
        return false;
    if (mlc_follows_paper(plan) && plan->options.rescore)
        return MLC_FAIL(arena->ctx, MLC_BAD_OPTION, "Leave out one of the two.",
                        "option \"rescore\" adds a stage that the preset \"paper\" does not have");
    plan->is_neural = plan->generates = plan->embeds_once = plan->needs_every_label = false;
    for (uint32_t i = 0; i < plan->member_count; i++) {
        const MlcMethod *own = plan->members[i].method;
        plan->is_neural |= own->trains_once;
        plan->embeds_once |= !own->trains_once && mlc_pretrained_name(&plan->members[i]);
        plan->generates |= (own->abilities & MLC_CAN_GENERATE) != 0;
        plan->needs_every_label |= own->trains_once && !own->learns_labels_late;
    }
    return choose_threads(arena->ctx, (int)plan->options.threads);
}
