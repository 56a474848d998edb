/*
 * Rows as numbers: a text's words, and its labels in the order that SGM learns to emit them. Word 0
 * is the unknown word, and the rest are numbered commonest first.
 */
#ifndef MLC_METHODS_SGM_ROWS_H
#define MLC_METHODS_SGM_ROWS_H

#include "methods/method.h"
#include "methods/sgm/options.h"
#include "text/vocabulary.h"

/* Reads the first max_tokens words. */
bool mlc_read_sgm_words(MlcTokens *tokens, MlcText text, uint32_t max_tokens);

/* Keeps up to most_words, and sets *word_count, which counts the unknown word too. */
bool mlc_choose_sgm_words(MlcArena *arena, const MlcDataset *data, uint32_t max_tokens,
                          uint32_t most_words, MlcVocabulary *vocabulary, uint32_t *word_count);

/* Appends the tokens' numbers to words, which grows in arena, and counts the known ones. */
bool mlc_number_sgm_words(MlcArena *arena, const MlcVocabulary *vocabulary, const MlcTokens *tokens,
                          MlcIds *words, size_t *known_count);

/*
 * A list for each training row, and then for each held-out row. Where nodes has edges, a list holds
 * its labels' ancestors too, each before its children.
 */
bool mlc_order_sgm_targets(MlcArena *arena, const MlcFitRequest *request, const MlcHierarchy *nodes,
                           MlcLists *targets);

#endif
