/* Cuts one word into subwords, by WordPiece, byte-pair merges or Unigram's best path. */
#ifndef MLC_TEXT_SUBWORD_SUBWORD_MODELS_H
#define MLC_TEXT_SUBWORD_SUBWORD_MODELS_H

#include "base/candidate.h"
#include "text/subword/stored_subwords.h"

/* One of a word's bytes, or the token that starts there once merges have joined it to more. */
typedef struct MlcSymbol {
    uint32_t id;
    uint32_t start, end; /* bytes of the text */
    uint32_t previous, next;
    const MlcPair *merge; /* with the next, if they have one */
} MlcSymbol;

/* The best way to spell a word up to some character. */
typedef struct MlcPathEnd {
    double score;
    uint32_t id, length; /* of its last token */
} MlcPathEnd;

/* Start it zeroed, and always give it tokens of the same arena. */
typedef struct MlcModelBuffers {
    MLC_VECTOR(MlcSymbol) symbols;
    MlcCandidates queue;
    MLC_VECTOR(MlcPathEnd) ends;
} MlcModelBuffers;

/* Appends a token, with no spelling yet, that covers chars, of which there are some. */
static inline bool mlc_push_subword(MlcTokens *tokens, uint32_t id, MlcChars chars)
{
    MlcToken token = {
        .id = id, .start = chars.items[0].start, .end = chars.items[chars.count - 1].end};
    return MLC_PUSH(tokens->arena, &tokens->list, token);
}

/* Appends the tokens of word, which is not empty. */
bool mlc_cut_word(const MlcSubwords *subwords, MlcChars word, MlcModelBuffers *buffers,
                  MlcTokens *tokens);

#endif
