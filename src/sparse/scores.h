/*
 * Turns one node's integer sums into log scores, and scans them. The AVX2 kernels round as their
 * twins do. Every array can be read and written up to the next multiple of MLC_SCORE_STEP.
 */
#ifndef MLC_SPARSE_SCORES_H
#define MLC_SPARSE_SCORES_H

#include "sparse/hits.h"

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
