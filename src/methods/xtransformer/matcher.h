/*
 * The matcher: a tokenizer, an encoder whose states are pooled into one embedding, and a linear
 * head that gives each cluster of labels a margin.
 */
#ifndef MLC_METHODS_XTRANSFORMER_MATCHER_H
#define MLC_METHODS_XTRANSFORMER_MATCHER_H

#include "base/top.h"
#include "nn/embed/text_encoder.h"

/* It must not move once it is made. Threads may share it. */
typedef struct MlcXtMatcher {
    MlcTextEncoder text;
    MlcWeights head_weights;
    MlcLinear head; /* [clusters, width] */
} MlcXtMatcher;

/* Opens matcher->text, which a pretrained model has too. A T5 will not do. */
bool mlc_open_xt_encoder(MlcArena *arena, const MlcImageReader *reader, MlcXtMatcher *matcher);

/* The head holds nothing until it is read, fitted or initialised. */
bool mlc_declare_xt_head(MlcArena *arena, uint32_t clusters, MlcXtMatcher *matcher);

/* The whole matcher. The head is small, so it stays f32 whatever the precision. */
bool mlc_open_xt_matcher(MlcArena *arena, const MlcImageReader *reader, uint32_t clusters,
                         MlcXtMatcher *matcher);
bool mlc_write_xt_weights(MlcImageWriter *writer, const MlcXtMatcher *matcher,
                          MlcPrecision precision);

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
