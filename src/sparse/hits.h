/*
 * The search's kernels. A hit is one feature of the query at one node: the place of its record,
 * and its value in fixed point. The sums are integers, so every kernel gives the same result.
 */
#ifndef MLC_SPARSE_HITS_H
#define MLC_SPARSE_HITS_H

#include "sparse/ranker.h"

/* The value 1. A row of length 1 cannot overflow a sum until it has a million features. */
#define MLC_HIT_ONE 16384

typedef uint64_t MlcHit;

static inline MlcHit mlc_make_hit(uint64_t place, int16_t value)
{
    return place << 16 | (uint16_t)value;
}

static inline uint64_t mlc_hit_place(MlcHit hit)
{
    return hit >> 16;
}

static inline int16_t mlc_hit_value(MlcHit hit)
{
    return (int16_t)(hit & 0xFFFF);
}

typedef struct MlcHits {
    const uint8_t *records;
    const MlcHit *items;
    size_t count;
    uint32_t width; /* of their node */
} MlcHits;

/* Starts loading the records of the hits. */
void mlc_prefetch_hits(const MlcHits *hits, bool is_leaf);

/* Writes the hits of one child, for which child_hits has room for all. Returns how many. */
size_t mlc_descend_portable(const MlcHits *hits, uint32_t child, MlcHit *child_hits);
size_t mlc_descend_avx2(const MlcHits *hits, uint32_t child, MlcHit *child_hits);

/* Sets the first width sums to value times weight, over all hits. Later sums may change too. */
void mlc_sum_hits_portable(const MlcHits *hits, int32_t sums[MLC_MAX_LEAF_SIZE]);
void mlc_sum_hits_avx2(const MlcHits *hits, int32_t sums[MLC_MAX_LEAF_SIZE]);

#endif
