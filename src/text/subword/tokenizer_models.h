/* Reads the "model" of tokenizer.json: the vocabulary, and the way that words are cut. */
#ifndef MLC_TEXT_SUBWORD_TOKENIZER_MODELS_H
#define MLC_TEXT_SUBWORD_TOKENIZER_MODELS_H

#include "text/subword/subword_builder.h"

/* What BERT's WordPiece has, where no file says otherwise. */
#define MLC_WORDPIECE_PREFIX "##"
#define MLC_WORDPIECE_WORD_CHARS 100

bool mlc_read_tokenizer_model(MlcSubwordBuilder *builder, const json_t *model);

#endif
