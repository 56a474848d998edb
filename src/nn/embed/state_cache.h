/*
 * Keeps the states with which texts leave an encoder's frozen layers, at 2 bytes a value, so that
 * fine-tuning runs those layers once and not in every epoch.
 */
#ifndef MLC_NN_EMBED_STATE_CACHE_H
#define MLC_NN_EMBED_STATE_CACHE_H

#include "nn/models/encoder.h"

/* Start it zeroed, which keeps nothing. */
typedef struct MlcStateCache {
    uint32_t layer;      /* whose input it holds */
    uint32_t text_count; /* it has room for this many of the first texts */
    bool *is_kept;       /* [text_count] */
    int16_t *units;      /* [their tokens, width] */
    float *scales;       /* [their tokens] */
} MlcStateCache;

/* Makes room for as many of the first texts as most_bytes hold. Their number changes no result. */
bool mlc_start_state_cache(MlcArena *arena, const MlcLists *texts, uint32_t layer, uint32_t width,
                           size_t most_bytes, MlcStateCache *cache);

/* The input of cache->layer for the picked texts, packed as sequences: [tokens, width]. */
MlcTensor *mlc_cached_states(MlcGraph *graph, const MlcStateCache *cache, const MlcEncoder *encoder,
                             const MlcLists *texts, const uint32_t *picks, MlcSequences sequences);

#endif
