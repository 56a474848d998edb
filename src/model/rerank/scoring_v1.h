/* How models of release 1.0.0 score a shortlist. Training no longer writes these sections. */
#ifndef MLC_MODEL_RERANK_SCORING_V1_H
#define MLC_MODEL_RERANK_SCORING_V1_H

#include "model/rerank/calibration.h"

/* The section "rescoring". */
typedef struct MlcRescoringV1 {
    uint32_t has_reranker;
    uint32_t reranker_scores_unseen; /* otherwise a label without rows is scored by its name */
} MlcRescoringV1;

/* The section "calibration". */
typedef struct MlcCalibrationV1 {
    float odds_slope, margin_slope, offset;
    MlcCutOffs cut_offs;
} MlcCalibrationV1;

/* Either section may be absent. */
typedef struct MlcScoringV1 {
    const MlcRescoringV1 *rescoring;
    const MlcCalibrationV1 *calibration;
    const uint64_t *filler; /* ascending: the hashes of common words that tell of no label */
    size_t filler_count;
} MlcScoringV1;

bool mlc_read_scoring_v1(const MlcImageReader *reader, MlcScoringV1 *scoring);

/* As mlc_score_shortlist, given the reranker's odds. labels has room for the shortlist. */
void mlc_score_shortlist_v1(const MlcScoringV1 *scoring, const MlcShortlist *shortlist,
                            const float *odds, const MlcTokens *words, MlcCandidates *labels);

#endif
