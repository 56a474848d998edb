/* SplitMix64. Each task derives a stream of its own, so results never depend on thread timing. */
#ifndef MLC_BASE_RANDOM_H
#define MLC_BASE_RANDOM_H

#include "base/bits.h"

#define MLC_RANDOM_STEP 0x9E3779B97F4A7C15U

typedef struct MlcRandom {
    uint64_t state;
} MlcRandom;

static inline uint64_t mlc_derive_seed(uint64_t seed, uint64_t stream)
{
    return mlc_mix(mlc_mix(seed + MLC_RANDOM_STEP) + stream);
}

static inline uint32_t mlc_random_below(MlcRandom *random, uint32_t bound)
{
    random->state += MLC_RANDOM_STEP;
    return mlc_scale32((uint32_t)(mlc_mix(random->state) >> 32), bound);
}

static inline void mlc_shuffle(MlcRandom *random, uint32_t *items, uint32_t count)
{
    for (uint32_t left = count; left > 1; left--) {
        uint32_t pick = mlc_random_below(random, left);
        uint32_t picked = items[pick];
        items[pick] = items[left - 1];
        items[left - 1] = picked;
    }
}

#endif
