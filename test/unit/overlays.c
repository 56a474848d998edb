#include "overlays.h"

#include <stdio.h>

#include "base/bits.h"
#include "model/overlay_bytes.h"

bool learn(MlcArena *arena, MlcModel *model, int64_t number, const char *body, const char *labels)
{
    MlcText list[8];
    MlcRow row = {.input.body = mlc_text(body), .labels = list};
    for (const char *at = labels; *at; at += *at == ',') {
        list[row.label_count++] = (MlcText){at, strcspn(at, ",")};
        at += strcspn(at, ",");
    }
    MlcPreparedExample prepared;
    if (!mlc_model_prepare_example(model, arena, &row, NULL, &prepared))
        return false;
    prepared.example.number = number;
    return mlc_model_add_example(model, &prepared.example) && mlc_model_settle(model);
}

bool forget(MlcModel *model, int64_t number)
{
    return mlc_model_remove_example(model, number) && mlc_model_settle(model);
}

static bool relabel_text(MlcArena *arena, MlcModel *model, MlcText label, const char *new_label)
{
    MlcText target = mlc_text(new_label ? new_label : "");
    MlcRelabelPlan plan;
    return mlc_model_plan_relabel(model, arena, label, new_label ? &target : NULL, &plan) &&
           mlc_model_set_relabellings(model, (MlcRelabellings){plan.all.items, plan.all.count}) &&
           mlc_model_settle(model);
}

bool relabel(MlcArena *arena, MlcModel *model, const char *label, const char *new_label)
{
    return relabel_text(arena, model, mlc_text(label), new_label);
}

/* The model's relabellings, and an example, go through an export. */
static bool transfer(MlcArena *arena, MlcModel *model)
{
    MlcRelabellings own = mlc_model_relabellings(model), imported, joined;
    MlcText label = mlc_text("zebra"), packed;
    MlcPackedExample example = {.body = label};
    MlcBytes bytes = {0};
    if (!mlc_pack_relabellings(arena, own, &packed) ||
        !mlc_pack_labels(arena, &label, 1, &example.labels) ||
        !mlc_export_relabellings(arena, &bytes, packed) ||
        !mlc_export_example(arena, &bytes, &example))
        return false;
    MlcText export = {(const char *)bytes.items, bytes.count};
    return mlc_import_relabellings(arena, &export, &imported) &&
           mlc_import_example(arena->ctx, &export, &example) &&
           mlc_join_relabellings(arena, imported, own, &joined);
}

bool change_model(MlcArena *arena, MlcModel *model, const char *body)
{
    const char *const targets[] = {"renamed", "renamed", NULL};
    char near[256];
    for (uint32_t i = 0; i < MLC_COUNT_OF(targets); i++) {
        uint32_t count = mlc_model_label_count(model);
        (void)snprintf(near, sizeof(near), "%s w%u", body, i);
        if (!learn(arena, model, i, near, i == 0 ? "zebra" : "zebra,t0001") ||
            (count > 3 && !relabel_text(arena, model, mlc_model_label(model, i), targets[i])))
            return false;
    }
    return learn(arena, model, 9, near, "t0003") && forget(model, 1) && transfer(arena, model);
}
