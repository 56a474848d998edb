/*
 * The reranker: one hidden layer of rectified units, from a candidate's features to the log
 * odds that it is right. Its halves are fitted apart, each on half the held-out rows, so that
 * every row can be scored by a half that never saw it. A prediction takes their mean.
 */
#ifndef MLC_MODEL_RERANK_RERANKER_H
#define MLC_MODEL_RERANK_RERANKER_H

#include "model/rerank/features.h"

#define MLC_HIDDEN_UNITS 32
#define MLC_RERANKER_HALVES 2

typedef struct MlcRerankerHalf {
    float weights[MLC_RERANK_FEATURES][MLC_HIDDEN_UNITS];
    float biases[MLC_HIDDEN_UNITS];
    float outputs[MLC_HIDDEN_UNITS];
    /* These two go straight to the output, so that weight decay pulls towards the first stage. */
    float output_bias, margin_weight;
    float padding[14]; /* zeros, so that the next half starts on a cache line */
} MlcRerankerHalf;

/* The section "network". */
typedef struct MlcReranker {
    MlcRerankerHalf halves[MLC_RERANKER_HALVES];
} MlcReranker;

bool mlc_reranker_is_valid(const MlcReranker *reranker);

/* Adds weight times each candidate's log odds to odds. Both kernels round alike. */
void mlc_add_odds_portable(const MlcRerankerHalf *half, const MlcFeatureRow *features, size_t count,
                           float weight, float *odds);
void mlc_add_odds_avx2(const MlcRerankerHalf *half, const MlcFeatureRow *features, size_t count,
                       float weight, float *odds);

/* One held-out candidate. */
typedef struct MlcRerankerRow {
    const MlcFeatureRow *features;
    bool is_right;
} MlcRerankerRow;

/* It can run on any thread, and advances the phase by 1,000. */
bool mlc_fit_reranker_half(MlcContext *ctx, const MlcRerankerRow *examples, size_t count,
                           uint32_t passes, uint64_t seed, MlcRerankerHalf *half);

#endif
