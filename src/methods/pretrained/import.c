/* Turns a Hugging Face folder into one member's sections. */
#include "methods/pretrained/pretrained.h"

#include "nn/models/encoder.h"
#include "nn/models/t5.h"
#include "text/subword/subwords.h"

typedef enum ModelType {
    BERT,
    DISTILBERT,
    ROBERTA,
    XLM_ROBERTA,
    XLNET,
    T5,
    TYPE_COUNT
} ModelType;

static const char *const model_types[TYPE_COUNT + 1] = {
    [BERT] = "bert",       [DISTILBERT] = "distilbert",
    [ROBERTA] = "roberta", [XLM_ROBERTA] = "xlm-roberta",
    [XLNET] = "xlnet",     [T5] = "t5",
};

static const MlcFamily families[TYPE_COUNT] = {
    [BERT] = MLC_BERT,           [DISTILBERT] = MLC_DISTILBERT, [ROBERTA] = MLC_ROBERTA,
    [XLM_ROBERTA] = MLC_ROBERTA, [XLNET] = MLC_XLNET,
};

/*
 * It goes through a small image of its own, so that it can be opened at once. What that leaves in
 * scratch stands, in the estimate of memory, for the tokenizer's part of the final image.
 */
static bool import_tokenizer(MlcArena *scratch, const MlcFolder *folder, MlcImageWriter *writer,
                             MlcSubwords *subwords)
{
    MlcImageWriter own = {.arena = scratch};
    MlcImageReader reader;
    return mlc_compile_subwords(&own, folder) && mlc_reopen_image(&own, writer->arena, &reader) &&
           mlc_open_subwords(&reader, subwords) && mlc_copy_subwords(&reader, writer);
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

static bool import(MlcArena *scratch, const MlcFolder *folder, MlcHfFolder *hf,
                   MlcImageWriter *writer)
{
    uint32_t type = TYPE_COUNT;
    MlcSubwords subwords;
    if (!mlc_config_choice(hf, "model_type", model_types, &type) ||
        !import_tokenizer(scratch, folder, writer, &subwords))
        return false;
    if (type == T5) {
        MlcT5 t5;
        return mlc_load_t5(scratch, hf, &t5) &&
               check_tokenizer(scratch->ctx, folder, &subwords, t5.shape.vocabulary) &&
               mlc_write_t5(writer, &t5, MLC_PRECISION_F32);
    }
    MlcEncoder encoder;
    return mlc_load_encoder(scratch, hf, families[type], &encoder) &&
           check_tokenizer(scratch->ctx, folder, &subwords, encoder.shape.vocabulary) &&
           mlc_write_encoder(writer, &encoder, MLC_PRECISION_F32);
}

bool mlc_import_folder(const MlcFolder *folder, MlcImageWriter *writer)
{
    MLC_SCRATCH(scratch, writer->arena->ctx);
    MlcHfFolder *hf = mlc_open_hf_folder(&scratch, folder);
    if (!hf)
        return false;
    bool is_imported = import(&scratch, folder, hf, writer);
    mlc_close_hf_folder(hf);
    return is_imported;
}
