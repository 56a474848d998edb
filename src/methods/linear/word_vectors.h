/*
 * Static embeddings: the sum of a pretrained model's input vectors for a text's tokens, each
 * weighted by the root of its idf. The tokenizer is most of their cost, so each run of characters
 * between spaces is tokenized on its own, and its tokens are cached.
 */
#ifndef MLC_METHODS_LINEAR_WORD_VECTORS_H
#define MLC_METHODS_LINEAR_WORD_VECTORS_H

#include "nn/autograd/weights.h"
#include "text/subword/subwords.h"

/* Working memory for one thread. Start it with the first two members, and tokens.arena. */
typedef struct MlcVectorReader {
    const MlcSubwords *subwords;
    uint32_t max_tokens;
    MlcTokens tokens;
    MlcIds ids; /* of the last text */
    struct MlcCachedWord *cache;
} MlcVectorReader;

/* The sections "linear.vectors" and "linear.vector_scales". */
typedef struct MlcWordVectors {
    const int8_t *values; /* [tokens, width] */
    const float *scales;  /* [tokens]: what one unit is worth, times the token's weight */
    uint32_t width;
} MlcWordVectors;

/* From an encoder's table, and the idf of these texts. The result lives in arena. */
bool mlc_fit_word_vectors(MlcArena *arena, MlcVectorReader *reader, const MlcWeight *table,
                          const MlcText *texts, uint32_t count, MlcWordVectors *vectors);

bool mlc_write_word_vectors(MlcImageWriter *writer, const MlcWordVectors *vectors, uint32_t tokens);

/* The caller sets the width first. */
bool mlc_read_word_vectors(const MlcImageReader *reader, uint32_t tokens, MlcWordVectors *vectors);

/* Sets sum [width] to the text's static embedding. */
bool mlc_sum_word_vectors(MlcVectorReader *reader, const MlcWordVectors *vectors, MlcText text,
                          float *sum);

#endif
