/* Texts and labels as the tokenizer's ids, and back. */
#ifndef MLC_METHODS_HIA_T5_TOKENIZE_H
#define MLC_METHODS_HIA_T5_TOKENIZE_H

#include "methods/hia_t5/parts.h"
#include "methods/method.h"

/* Sets hia->grammar, given its tokenizer and its network's shape. */
bool mlc_build_hia_grammar(MlcArena *arena, const MlcDataset *data, const MlcHiaOptions *options,
                           MlcHia *hia);

/* Whether the tokenizer knows any of a text's own tokens, other than ASCII punctuation. */
bool mlc_has_known_word(const MlcSubwords *subwords, const MlcTokens *tokens);

/* Appends a sequence of tokens as text, with spaces round its separators, and without its end. */
bool mlc_detokenize_hia(MlcArena *arena, const MlcHia *hia, MlcList tokens, MlcBytes *text);

#endif
