#include "model/train/import.h"

#include "methods/pretrained/pretrained.h"
#include "model/predict/open_model.h"
#include "model/train/members.h"

const uint8_t *mlc_pretrained_image(MlcArena *arena, const MlcFolder *folder, size_t *bytes)
{
    static const MlcModelHeader header = {.max_chars = MLC_USUAL_MAX_CHARS,
                                          .candidates = MLC_MIN_CANDIDATES};
    MLC_SCRATCH(scratch, arena->ctx);
    MlcImageWriter writer = {.arena = &scratch};
    if (!mlc_add_section(&writer, "model", 0, &header, sizeof(header)))
        return NULL;
    writer.member = 1;
    if (!mlc_write_method(&writer, &mlc_pretrained_method) || !mlc_import_folder(folder, &writer))
        return NULL;
    const uint8_t *image = mlc_finish_image(&writer, arena, bytes);
    mlc_arena_release(&scratch);
    return image && mlc_model_verify(arena->ctx, image, *bytes) ? image : NULL;
}

bool mlc_open_as_pretrained(const MlcImageReader *reader, MlcModel *model)
{
    MlcImageReader member_reader = *reader;
    member_reader.member = model->ensemble.member_count = 1;
    model->ensemble.members[0] = (MlcMember){
        .method = &mlc_pretrained_method,
        .view = mlc_pretrained_method.open(model->arena, &member_reader, 0),
        .abilities = mlc_pretrained_method.abilities,
        .tokens.arena = model->arena,
    };
    return model->ensemble.members[0].view != NULL;
}

bool mlc_model_check_labels(const MlcModel *model, MlcContext *ctx)
{
    return !mlc_is_pretrained(model) ||
           MLC_FAIL(ctx, MLC_UNSUPPORTED,
                    "It serves mlc_tokens and mlc_embed. To get labels, train a model that names "
                    "it in the option \"pretrained\".",
                    "the model is a pretrained checkpoint, which has no labels");
}
