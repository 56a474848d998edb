/*
 * The dense part that a pretrained model adds to a linear model's rows. There are two kinds:
 *
 * - A static embedding (word_vectors.h) knows synonyms, and takes microseconds.
 * - The encoder's embedding also knows what the words mean together, and takes milliseconds.
 *
 * Either is centred on the training rows' mean, scaled to length 1, and joined to the TF-IDF row.
 * A model has a set of rankers for each kind that it uses. With both, they form a cascade.
 *
 * A fold model has no tokenizer or encoder. It holds the finished vectors of its held-out texts
 * instead, so that a training encodes each text once and copies the weights once.
 */
#ifndef MLC_METHODS_LINEAR_DENSE_PART_H
#define MLC_METHODS_LINEAR_DENSE_PART_H

#include "methods/linear/word_vectors.h"
#include "methods/method.h"
#include "nn/embed/text_encoder.h"

#define MLC_LINEAR_MAX_TOKENS 512
#define MLC_MAX_EMBEDDING_WEIGHT 100

typedef struct MlcEmbeddingHeader {
    uint32_t width; /* 0 where the model does not use this kind */
    float weight;   /* against the TF-IDF row's 1 */
} MlcEmbeddingHeader;

/* The section "linear.dense". */
typedef struct MlcDenseHeader {
    MlcEmbeddingHeader kinds[MLC_EMBEDDING_KINDS];
    uint32_t max_tokens;
    float cascade_margin;
    uint64_t encoder; /* as in MlcEmbeddingSpace */
} MlcDenseHeader;

typedef struct MlcDensePart {
    const MlcDenseHeader *header; /* NULL for a model without one */
    const float *centres[MLC_EMBEDDING_KINDS];

    const uint64_t *held_out; /* a fold model's: ascending hashes of texts */
    size_t held_out_count;
    const float *held_out_directions[MLC_EMBEDDING_KINDS];

    MlcWordVectors vectors;
    MlcVectorReader vector_reader;
    MlcEmbeddingCache cache; /* without an encoder, only its tokenizer is set */
    MlcTokens tokens;
} MlcDensePart;

/* A model without the sections leaves part zeroed. */
bool mlc_open_dense_part(MlcArena *arena, const MlcImageReader *reader, MlcDensePart *part);

static inline uint32_t mlc_dense_width(const MlcDensePart *part, MlcEmbeddingKind kind)
{
    return part->header ? part->header->kinds[kind].width : 0;
}

/* Sets embedding [width] to the text's, at length 1. Not for a fold model. */
bool mlc_find_embedding(MlcDensePart *part, MlcEmbeddingKind kind, MlcText text, float *embedding);

/* Sets direction [width] to the text's centred embedding. */
bool mlc_find_direction(MlcDensePart *part, MlcEmbeddingKind kind, MlcText text, float *direction);

#endif
