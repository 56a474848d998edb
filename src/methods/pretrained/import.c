/* Turns a Hugging Face folder into one member's sections. */
#include "methods/pretrained/pretrained.h"

#include "methods/pretrained/modules.h"
#include "text/subword/subwords.h"

typedef enum ModelType {
    BERT,
    DISTILBERT,
    ROBERTA,
    XLM_ROBERTA,
    XLNET,
    MPNET,
    MODERNBERT,
    T5,
    TYPE_COUNT
} ModelType;

static const char *const model_types[TYPE_COUNT + 1] = {
    [BERT] = "bert",
    [DISTILBERT] = "distilbert",
    [ROBERTA] = "roberta",
    [XLM_ROBERTA] = "xlm-roberta",
    [XLNET] = "xlnet",
    [MPNET] = "mpnet",
    [MODERNBERT] = "modernbert",
    [T5] = "t5",
};

static const MlcFamily families[TYPE_COUNT] = {
    [BERT] = MLC_BERT,
    [DISTILBERT] = MLC_DISTILBERT,
    [ROBERTA] = MLC_ROBERTA,
    [XLM_ROBERTA] = MLC_ROBERTA,
    [XLNET] = MLC_XLNET,
    [MPNET] = MLC_MPNET,
    [MODERNBERT] = MLC_MODERNBERT,
};

/*
 * It goes through a small image of its own, so that it can be opened at once. What that leaves in
 * scratch stands, in the estimate of memory, for the tokenizer's part of the final image.
 */
static bool import_tokenizer(MlcArena *scratch, MlcArena *arena, const MlcFolder *folder,
                             MlcTextPreparation preparation, MlcImageReader *reader)
{
    MlcImageWriter own = {.arena = scratch};
    return mlc_compile_prepared_subwords(&own, folder, preparation) &&
           mlc_reopen_image(&own, arena, reader);
}

static bool check_tokenizer(MlcContext *ctx, const MlcFolder *folder, const MlcSubwords *subwords,
                            uint32_t vocabulary)
{
    const char *hint = "Check that the tokenizer and the weights come from the same model.";
    if (subwords->size > vocabulary)
        return MLC_FAIL(ctx, MLC_BAD_DATA, hint,
                        "the tokenizer in \"%.300s\" has %u tokens, but the model embeds only %u",
                        folder->path, subwords->size, vocabulary);
    if (subwords->template_tokens == 0)
        return MLC_FAIL(ctx, MLC_BAD_DATA, hint,
                        "the tokenizer in \"%.300s\" adds no special token to a text",
                        folder->path);
    return true;
}

static bool load_transformer(MlcHfFolder *hf, ModelType type, MlcTextEncoder *text,
                             uint32_t *vocabulary)
{
    void *network = mlc_alloc(hf->arena, 1, MLC_MAX(sizeof(MlcT5), sizeof(MlcEncoder)));
    if (!network)
        return false;
    if (type == T5) {
        text->t5 = network;
        if (!mlc_load_t5(hf->arena, hf, text->t5))
            return false;
        text->width = text->t5->shape.width;
        *vocabulary = text->t5->shape.vocabulary;
        return true;
    }
    text->encoder = network;
    if (!mlc_load_encoder(hf->arena, hf, families[type], text->encoder))
        return false;
    text->width = text->encoder->shape.width;
    *vocabulary = text->encoder->shape.vocabulary;
    return true;
}

static bool import(const MlcFolder *folder, MlcHfFolder *hf, MlcImageWriter *writer)
{
    MlcArena *arena = writer->arena;
    MLC_SCRATCH(scratch, arena->ctx);
    uint32_t type = TYPE_COUNT, vocabulary;
    MlcTextPreparation preparation;
    MlcImageReader tokenizer;
    MlcTextEncoder text = {0};
    if (!mlc_config_choice(&hf->config, "model_type", model_types, &type) ||
        !mlc_read_text_preparation(&scratch, folder, &preparation))
        return false;
    if (!import_tokenizer(&scratch, arena, folder, preparation, &tokenizer) ||
        !mlc_open_subwords(&tokenizer, &text.subwords))
        return false;
    if (!load_transformer(hf, type, &text, &vocabulary) ||
        !check_tokenizer(arena->ctx, folder, &text.subwords, vocabulary))
        return false;
    return mlc_read_token_limit(&scratch, folder, &text) &&
           mlc_load_modules(arena, folder, &text) &&
           mlc_write_text_encoder(writer, &tokenizer, &text, MLC_PRECISION_F32);
}

bool mlc_import_folder(const MlcFolder *folder, MlcImageWriter *writer)
{
    MlcHfFolder *hf = mlc_open_hf_folder(writer->arena, folder);
    if (!hf)
        return false;
    bool is_imported = import(folder, hf, writer);
    mlc_close_hf_folder(hf);
    return is_imported;
}
