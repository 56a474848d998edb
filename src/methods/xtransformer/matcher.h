/*
 * The matcher: a tokenizer, an encoder whose states are pooled into one embedding, and a linear
 * head that gives each cluster of labels a margin.
 */
#ifndef MLC_METHODS_XTRANSFORMER_MATCHER_H
#define MLC_METHODS_XTRANSFORMER_MATCHER_H

#include "base/lists.h"
#include "base/top.h"
#include "nn/models/encoder.h"
#include "text/subword/subwords.h"

/* These numbers are part of the format. */
typedef enum MlcPooling {
    MLC_POOL_MEAN,
    MLC_POOL_SUMMARY,
} MlcPooling;

/* Texts are encoded together up to this many tokens, whose states then stay in cache. */
#define MLC_GROUP_TOKENS 384

/* It must not move once it is made. Threads may share it. */
typedef struct MlcXtMatcher {
    MlcSubwords subwords;
    MlcEncoder encoder;
    MlcWeights head_weights;
    MlcLinear head; /* [clusters, width] */
} MlcXtMatcher;

/* Opens the tokenizer and the encoder, as a checkpoint has them too. */
bool mlc_open_xt_encoder(MlcArena *arena, const MlcImageReader *reader, MlcXtMatcher *matcher);

/* The head holds nothing until it is read, fitted or initialised. */
bool mlc_declare_xt_head(MlcArena *arena, uint32_t clusters, MlcXtMatcher *matcher);

/* The whole matcher. The head is small, so it stays f32 whatever the precision. */
bool mlc_open_xt_matcher(MlcArena *arena, const MlcImageReader *reader, uint32_t clusters,
                         MlcXtMatcher *matcher);
bool mlc_write_xt_weights(MlcImageWriter *writer, const MlcXtMatcher *matcher,
                          MlcPrecision precision);

/* Adds a list of the tokens' ids. */
bool mlc_list_token_ids(MlcArena *arena, const MlcTokens *tokens, MlcListBuilder *texts);

/* Where a group of texts that starts at from ends. It has at least one. */
uint32_t mlc_end_of_group(const MlcLists *texts, uint32_t from, uint32_t limit);

/* Some texts' ids, one after another in a graph's memory. ids is NULL on failure. */
typedef struct MlcPackedTexts {
    const uint32_t *ids;
    MlcSequences sequences;
} MlcPackedTexts;

/* The texts first + picks[i], or with no picks first + i. */
MlcPackedTexts mlc_pack_texts(MlcGraph *graph, const MlcLists *texts, uint32_t first,
                              const uint32_t *picks, uint32_t count);

/* Runs the layers from this one on, and gives the embeddings: [sequences, width]. */
MlcTensor *mlc_pool(MlcGraph *graph, const MlcEncoder *encoder, MlcPooling pooling,
                    MlcTensor *states, MlcSequences sequences, uint32_t from);

/* Sets direction to embedding - centre, at length 1. All are [width]. */
void mlc_direction_from(const float *centre, const float *embedding, uint32_t width,
                        float *direction);

/* Working memory for one thread. Start it as (MlcClusterPicker){.graph = mlc_graph_in(...)}. */
typedef struct MlcClusterPicker {
    MlcGraph graph;
    MlcTop top;
    MlcCandidates best;
} MlcClusterPicker;

/* Leaves the k best clusters for an embedding in picker->best. k is from 1 to their number. */
bool mlc_pick_clusters(MlcClusterPicker *picker, const MlcLinear *head, const float *embedding,
                       size_t k);

#endif
