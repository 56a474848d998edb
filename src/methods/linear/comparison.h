/* Compares two rankers on held-out rows, by the reciprocal rank of each row's first true label. */
#ifndef MLC_METHODS_LINEAR_COMPARISON_H
#define MLC_METHODS_LINEAR_COMPARISON_H

#include "sparse/ranker_fit.h"
#include "sparse/search.h"

/* A true label that comes later counts as missed. */
#define MLC_RANKED_LABELS 10

/* The tree and the options of a ranker that is only fitted to be compared, and so is quick. */
bool mlc_build_trial_tree(MlcArena *arena, const MlcExamples *examples, const uint32_t *support,
                          uint64_t seed, MlcSpan span, MlcTree *tree);
MlcRankerOptions mlc_trial_ranker_options(uint64_t seed, float min_weight);

/* Start it with the ranker and the searcher's arena. */
typedef struct MlcRankJudge {
    const MlcRanker *ranker;
    MlcSearcher searcher;
    MlcCandidates ranked;
} MlcRankJudge;

/* dense is NULL for a ranker without that part. */
bool mlc_reciprocal_rank(MlcRankJudge *judge, MlcSparseRow row, const float *dense, MlcList truth,
                         float *rank);

typedef struct MlcGain {
    double mean, standard_error;
} MlcGain;

MlcGain mlc_mean_gain(const float *before, const float *after, uint32_t count);

#endif
