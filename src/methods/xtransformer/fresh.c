#include "methods/xtransformer/fresh.h"

#include "text/subword/wordpiece_trainer.h"

#define WIDTH_STEP 32

bool mlc_make_fresh_matcher(MlcArena *arena, const MlcDataset *data, const MlcXtOptions *options,
                            MlcImageReader *tokenizer, MlcXtMatcher *matcher)
{
    MlcWordpieceCorpus vocabulary = {.texts = data->texts,
                                     .text_count = data->row_count,
                                     .max_tokens = (size_t)options->max_tokens,
                                     .most_words = (size_t)options->vocabulary_size};
    if (!mlc_train_wordpiece(arena, &vocabulary, tokenizer, &matcher->subwords))
        return false;
    MlcEncoderShape shape = mlc_fresh_shape(
        matcher->subwords.size, (uint32_t)options->max_tokens,
        (uint32_t)mlc_round_up((size_t)options->width, WIDTH_STEP), (uint32_t)options->layers);
    return mlc_declare_encoder(arena, shape, &matcher->encoder);
}
