/* Finds added tokens in a text, and the words in what lies between them. */
#ifndef MLC_TEXT_SUBWORD_PRE_TOKENIZER_H
#define MLC_TEXT_SUBWORD_PRE_TOKENIZER_H

#include "text/subword/stored_subwords.h"

typedef struct MlcCharRange {
    size_t start, end;
} MlcCharRange;

typedef struct MlcAddedMatch {
    uint32_t id;
    MlcCharRange token;
    MlcCharRange taken; /* with the white space that it strips */
} MlcAddedMatch;

/* The first token under root that starts within starts, and the longest there. */
bool mlc_find_added_token(MlcContext *ctx, const MlcSubwords *subwords, MlcTrieRoot root,
                          MlcChars chars, MlcCharRange starts, MlcAddedMatch *match);

/* The first word at or after from. It is empty when there are no more. */
MlcCharRange mlc_next_word(const MlcSubwordRules *rules, MlcChars chars, size_t from);

#endif
