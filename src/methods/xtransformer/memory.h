/* A guess at the peak memory of training, made before the encoder has run. */
#ifndef MLC_METHODS_XTRANSFORMER_MEMORY_H
#define MLC_METHODS_XTRANSFORMER_MEMORY_H

#include "methods/xtransformer/matcher.h"

/* Bytes beyond those in use. The cache of states is left out: it takes only what is spare. */
typedef struct MlcXtMemory {
    size_t for_matcher, for_rankers;
} MlcXtMemory;

/* The matcher's weights, and those listed as tuned, need only be declared. */
MlcXtMemory mlc_estimate_xt_memory(const MlcFitRequest *request, const MlcXtMatcher *matcher,
                                   const MlcXtCorpus *corpus, const MlcWeights *tuned,
                                   uint32_t tuned_layers, int threads);

#endif
