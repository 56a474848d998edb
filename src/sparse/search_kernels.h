/*
 * The search's kernels. A hit is one feature of the query at one node: the place of its record, and
 * its value in fixed point. Hits are summed as integers, and the AVX2 kernels round the log scores
 * as the portable ones do, so every CPU gives the same result.
 */
#ifndef MLC_SPARSE_SEARCH_KERNELS_H
#define MLC_SPARSE_SEARCH_KERNELS_H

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

/* Arrays of sums and scores can be read and written up to the next multiple of this. */
#define MLC_SCORE_STEP 8

typedef struct MlcNodeSums {
    const int32_t *sums;
    const float *scales, *intercepts;
    uint32_t width;
    MlcLoss loss;
    float node_score;
} MlcNodeSums;

/* The log score of one hinge margin: below 0, and rising with it. */
float mlc_hinge_log_score(float margin);

/* Scores past the width become -infinity. */
void mlc_score_outputs_portable(const MlcNodeSums *node, float *scores);
void mlc_score_outputs_avx2(const MlcNodeSums *node, float *scores);

/* A bit for each of up to 64 scores that is at least floor. */
uint64_t mlc_scores_reaching_portable(const float *scores, uint32_t count, float floor);
uint64_t mlc_scores_reaching_avx2(const float *scores, uint32_t count, float floor);

/* The first of the highest of up to 64 scores. */
uint32_t mlc_best_score_portable(const float *scores, uint32_t count);
uint32_t mlc_best_score_avx2(const float *scores, uint32_t count);

#endif
