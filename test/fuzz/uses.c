#include "uses.h"

#include "../unit/tiny_tokenizers.h"
#include "base/unicode.h"
#include "methods/pretrained/pretrained.h"

static const char sample[] =
    "The  reader's ``Café'' <mask> in<eat> \uFB01 1000 中q\u0301\u0323\xFF";

void require_sound_tokens(const MlcSubwords *subwords, MlcText text, const MlcTokens *tokens)
{
    for (size_t i = 0; i < tokens->list.count; i++) {
        const MlcToken *token = &tokens->list.items[i];
        REQUIRE(token->id < subwords->size);
        REQUIRE(token->start <= token->end && token->end <= text.length);
        REQUIRE(mlc_is_valid_text(mlc_spelling(tokens, token)));
    }
}

bool use_tokenizer(MlcArena *arena, MlcText image)
{
    MlcSubwords subwords;
    MlcTokens tokens = {.arena = arena};
    if (!open_tokenizer(arena->ctx, image, &subwords) ||
        !mlc_read_subwords(&subwords, mlc_text(sample), 64, &tokens))
        return false;
    require_sound_tokens(&subwords, mlc_text(sample), &tokens);
    MlcBytes decoded = {0};
    for (size_t i = 0; i < tokens.list.count; i++) {
        uint32_t id = (uint32_t)tokens.list.items[i].id;
        uint32_t found = mlc_find_subword(&subwords, mlc_subword_spelling(&subwords, id));
        REQUIRE(found < subwords.size || found == MLC_NO_ID);
        (void)mlc_is_special_subword(&subwords, id);
        if (!mlc_decode_subwords(&subwords, &id, 1, arena, &decoded))
            return false;
    }
    REQUIRE(mlc_is_valid_text((MlcText){(const char *)decoded.items, decoded.count}));
    return true;
}

bool use_checkpoint(MlcArena *arena, const MlcFolder *folder)
{
    MlcImageWriter writer = {.arena = arena};
    if (!mlc_import_folder(folder, &writer))
        return false;
    size_t length, width;
    const uint8_t *image = mlc_finish_image(&writer, arena, &length);
    MlcImageReader reader;
    if (!image || !mlc_open_image(arena->ctx, image, length, true, &reader))
        return false;
    const MlcMethod *method = &mlc_pretrained_method;
    MlcView *view = method->open(arena, &reader, 0);
    MlcTokens tokens = {.arena = arena};
    const float *values;
    return view && method->read(view, mlc_text("a 中"), &tokens) &&
           method->embed(view, &tokens, &values, &width);
}

MlcModel *train_soundly(MlcArena *arena, const Topics *topics, const char *options)
{
    MlcTrained trained;
    if (!try_training(arena, topics, options, &trained))
        return NULL;
    bool verified = mlc_model_verify(arena->ctx, trained.image, trained.image_bytes);
    REQUIRE(arena->ctx->error.status != MLC_BAD_IMAGE);
    return verified ? mlc_model_open(arena, trained.image, trained.image_bytes) : NULL;
}
