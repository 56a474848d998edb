#include "model/predict/abilities.h"

#include <stdio.h>

#include "model/predict/open_model.h"

static bool is_able(const MlcMethod *method, MlcAbility ability)
{
    switch (ability) {
    case MLC_CAN_RANK_CLUSTERS:
        return method->rank_clusters != NULL;
    case MLC_CAN_GENERATE:
        return method->generate != NULL;
    case MLC_CAN_EMBED:
        return method->embed != NULL;
    }
    return false;
}

static void refuse(const MlcModel *model, MlcAbility ability)
{
    static const char *const lacks[] = {[MLC_CAN_RANK_CLUSTERS] = "has no label clusters",
                                        [MLC_CAN_GENERATE] = "generates no label sequences",
                                        [MLC_CAN_EMBED] = "has no embeddings"};
    char able[256] = "", hint[sizeof(able) + 64];
    for (const MlcMethod *const *method = mlc_methods; *method; method++) {
        size_t used = strlen(able);
        if (is_able(*method, ability))
            (void)snprintf(able + used, sizeof(able) - used, "%s%s", used ? " or " : "",
                           (*method)->name);
    }
    (void)snprintf(hint, sizeof(hint), "Use %sa model of the method %s.",
                   ability == MLC_CAN_EMBED ? "a checkpoint, or " : "", able);
    mlc_record_error(model->arena->ctx, MLC_UNSUPPORTED, hint, "the method %s %s",
                     mlc_model_method(model), lacks[ability]);
}

MlcMember *mlc_member_for(MlcModel *model, MlcAbility ability)
{
    for (uint32_t i = 0; i < model->ensemble.member_count; i++) {
        if (is_able(model->ensemble.members[i].method, ability))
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
    bool found = false;
    for (uint32_t i = 0; i < model->ensemble.member_count; i++)
        found |= model->ensemble.members[i].method->is_neural;
    return found;
}

bool mlc_model_has_transformer(const MlcModel *model)
{
    bool found = false;
    for (uint32_t i = 0; i < model->ensemble.member_count; i++)
        found |= model->ensemble.members[i].method->pretrained != NULL;
    return found;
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
