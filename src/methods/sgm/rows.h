/* SGM's vocabulary. Word 0 is the unknown word, and the rest are numbered commonest first. */
#ifndef MLC_METHODS_SGM_WORDS_H
#define MLC_METHODS_SGM_WORDS_H

#include "methods/method.h"
#include "text/vocabulary.h"

/* Reads the first max_tokens words. */
bool mlc_read_sgm_words(MlcTokens *tokens, MlcText text, uint32_t max_tokens);

/* Keeps up to most_words, and sets *word_count, which counts the unknown word too. */
bool mlc_choose_sgm_words(MlcArena *arena, const MlcDataset *data, uint32_t max_tokens,
                          uint32_t most_words, MlcVocabulary *vocabulary, uint32_t *word_count);

/* Appends the tokens' numbers to words, which grows in arena, and counts the known ones. */
bool mlc_number_sgm_words(MlcArena *arena, const MlcVocabulary *vocabulary, const MlcTokens *tokens,
                          MlcIds *words, size_t *known_count);

#endif
