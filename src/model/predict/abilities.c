#include "model/predict/abilities.h"

#include <stdio.h>

#include "model/predict/open_model.h"
#include "model/registry.h"

static void refuse(const MlcModel *model, MlcAbility ability)
{
    const char *lack = ability == MLC_CAN_RANK_CLUSTERS ? "has no label clusters"
                       : ability == MLC_CAN_GENERATE    ? "generates no label sequences"
                                                        : "has no embeddings";
    char able[256] = "", hint[sizeof(able) + 64];
    for (const MlcMethod *const *method = mlc_methods; *method; method++) {
        size_t used = strlen(able);
        if ((*method)->abilities & ability)
            (void)snprintf(able + used, sizeof(able) - used, "%s%s", used ? " or " : "",
                           (*method)->name);
    }
    (void)snprintf(hint, sizeof(hint), "Use %sa model of the method %s.",
                   ability == MLC_CAN_EMBED ? "a pretrained model, or " : "", able);
    mlc_record_error(model->arena->ctx, MLC_UNSUPPORTED, hint, "the method %s %s",
                     mlc_model_method(model), lack);
}

static bool is_able(const MlcModel *model, MlcAbility ability)
{
    MlcAbilities all = 0;
    for (uint32_t i = 0; i < model->ensemble.member_count; i++)
        all |= model->ensemble.members[i].abilities;
    return all & ability;
}

MlcMember *mlc_member_for(MlcModel *model, MlcAbility ability)
{
    for (uint32_t i = 0; i < model->ensemble.member_count; i++) {
        if (model->ensemble.members[i].abilities & ability)
            return &model->ensemble.members[i];
    }
    refuse(model, ability);
    return NULL;
}

bool mlc_model_embed(MlcModel *model, MlcText body, const float **values, size_t *width)
{
    MlcMember *member = mlc_member_for(model, MLC_CAN_EMBED);
    return member &&
           member->method->read(member->view, mlc_readable_part(model, body), &member->tokens) &&
           member->method->embed(member->view, &member->tokens, values, width);
}

bool mlc_model_is_neural(const MlcModel *model)
{
    return is_able(model, MLC_IS_NEURAL);
}

bool mlc_model_has_transformer(const MlcModel *model)
{
    return is_able(model, MLC_RUNS_TRANSFORMER);
}

bool mlc_model_encode_batch(MlcModel *model, const MlcText *bodies, size_t count)
{
    if (count == 0)
        return true;
    MlcText texts[MLC_BATCH_TEXTS];
    count = MLC_MIN(count, MLC_BATCH_TEXTS);
    for (size_t i = 0; i < count; i++)
        texts[i] = mlc_readable_part(model, bodies[i]);
    for (uint32_t i = 0; i < model->ensemble.member_count; i++) {
        const MlcMember *member = &model->ensemble.members[i];
        if (member->method->encode_batch &&
            !member->method->encode_batch(member->view, texts, count))
            return false;
    }
    return true;
}
