/*
 * Texts to embeddings, for any method. A text encoder joins a tokenizer, a transformer and a way to
 * pool its token states. It is read-only, so threads may share it.
 *
 *     text -> token ids -> packed batch -> token states -> pooled -> head -> embedding
 *
 * Training tokenizes all its texts once, into an MlcEncoderRows. mlc_encode_corpus then embeds them
 * in batches on all threads, and a loss that fine-tunes the encoder calls mlc_encode_picked on its
 * own graph. Prediction goes through an MlcEmbeddingCache, which encodes the texts of a batch
 * together, and lets the several calls of one prediction share a forward pass.
 *
 * A batch reads the weights from memory once for all its texts. An embedding does not depend on
 * the other texts of its batch, to the bit, so neither batching nor caching changes a result.
 */
#ifndef MLC_NN_EMBED_TEXT_ENCODER_H
#define MLC_NN_EMBED_TEXT_ENCODER_H

#include "nn/embed/head.h"
#include "nn/embed/state_cache.h"
#include "nn/models/t5.h"
#include "text/subword/wordpiece_trainer.h"

/* These numbers are part of the format. */
typedef enum MlcPooling {
    MLC_POOL_MEAN,
    MLC_POOL_SUMMARY, /* the summary token's state, through the pooler */
    MLC_POOL_FIRST,
    MLC_POOL_LAST,
    MLC_POOL_MAX,
    MLC_POOLING_COUNT,
} MlcPooling;

/* A copy shares the weights, and may have another max_tokens or pooling. */
typedef struct MlcTextEncoder {
    MlcSubwords subwords;
    MlcEncoder *encoder;          /* NULL where it is a T5's */
    MlcT5 *t5;                    /* which has no summary token and no state cache */
    const MlcEmbeddingHead *head; /* or NULL */
    uint32_t width;               /* of an embedding */
    uint32_t max_tokens;
    MlcPooling pooling;
} MlcTextEncoder;

/* The limit of a model that states none and has no table of positions. */
#define MLC_USUAL_MAX_TOKENS 512U

/* The greatest max_tokens that its transformer allows. */
uint32_t mlc_most_encoder_tokens(const MlcTextEncoder *text);

/*
 * From the sections of a pretrained model, or of a member that has stored the same. Without the
 * section "embedding", it takes the mean of as many tokens as an encoder has positions for.
 */
bool mlc_open_text_encoder(MlcArena *arena, const MlcImageReader *reader, MlcTextEncoder *text);

/*
 * Adds all the sections that opening needs, with text's max_tokens and pooling as they now are. The
 * tokenizer's bytes are borrowed from source.
 */
bool mlc_write_text_encoder(MlcImageWriter *writer, const MlcImageReader *source,
                            const MlcTextEncoder *text, MlcPrecision precision);

/* Replaces tokens with those that the encoder reads of body. */
bool mlc_read_encoder_tokens(const MlcTextEncoder *text, MlcText body, MlcTokens *tokens);

/* To train from scratch. The weights are only declared. tokenizer is set to its image. */
bool mlc_declare_text_encoder(MlcArena *arena, const MlcWordpieceCorpus *vocabulary, uint32_t width,
                              uint32_t layers, MlcImageReader *tokenizer, MlcTextEncoder *text);

/* Appends the tokens' ids to ids, which grows in arena. */
bool mlc_append_token_ids(MlcArena *arena, const MlcTokens *tokens, MlcIds *ids);

/* Adds a list of ids for each text to lists, which are started and grow in arena. */
bool mlc_tokenize_texts(MlcArena *arena, const MlcSubwords *subwords, uint32_t max_tokens,
                        const MlcText *texts, size_t count, MlcListBuilder *lists);

typedef struct MlcEncoderRows {
    MlcLists texts;       /* token ids; none is empty */
    MlcStateCache states; /* may stay zeroed */
} MlcEncoderRows;

/* Some texts' embeddings: [count, width]. Threads may call it at once, for different texts. */
MlcTensor *mlc_encode_picked(MlcGraph *graph, const MlcTextEncoder *text,
                             const MlcEncoderRows *corpus, const uint32_t *picks, uint32_t count);

/* Sets embeddings [count, width] to those of the first texts, on all threads and with progress. */
bool mlc_encode_corpus(MlcContext *ctx, const MlcTextEncoder *text, const MlcEncoderRows *corpus,
                       uint32_t count, MlcSpan span, float *embeddings);

/* The embeddings of the last batch, and of the last other text. Start it with two members. */
typedef struct MlcEmbeddingCache {
    MlcTextEncoder text;
    MlcGraph graph;

    MlcListBuilder ids;
    MLC_VECTOR(float) embeddings; /* [encoded, width] */
    uint32_t batched, encoded;    /* how many of the first texts are */
} MlcEmbeddingCache;

/* For MlcMethod.encode_batch. It replaces all that the cache holds. */
bool mlc_cache_batch(MlcEmbeddingCache *cache, const MlcText *texts, size_t count);

/* [width], finite, and valid until the next call. It encodes on a miss. NULL on failure. */
const float *mlc_cached_embedding(MlcEmbeddingCache *cache, const MlcTokens *tokens);

#endif
