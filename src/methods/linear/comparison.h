/* Compares two rankers on held-out rows, by the reciprocal rank of each row's first true label. */
#ifndef MLC_METHODS_LINEAR_COMPARISON_H
#define MLC_METHODS_LINEAR_COMPARISON_H

#include "sparse/search.h"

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
