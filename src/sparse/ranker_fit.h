/* Trains a ranker for a given label tree. */
#ifndef MLC_SPARSE_RANKER_FIT_H
#define MLC_SPARSE_RANKER_FIT_H

#include "sparse/embedding.h"
#include "sparse/ranker.h"

/* Which rows are a node's negatives. Its positives always count. The root sees every row. */
typedef enum MlcNegatives {
    MLC_NEGATIVES_TEACHER, /* teacher forcing: rows with a true label under the node */
    MLC_NEGATIVES_MATCHER, /* matcher-aware: rows that the levels above send to the node */
    MLC_NEGATIVES_BOTH,
} MlcNegatives;

typedef struct MlcRankerOptions {
    MlcSolverOptions solver;
    float cost;
    float threshold; /* smaller weights are dropped */
    MlcNegatives negatives;
    uint32_t matcher_beam; /* to how many nodes of a level the levels above send a row */
    uint64_t seed;
} MlcRankerOptions;

/* The caller sets ranker->tree. The rest lives in arena, and is the same at any thread count. */
bool mlc_fit_ranker(MlcArena *arena, const MlcExamples *examples, const MlcRankerOptions *options,
                    MlcSpan span, MlcRanker *ranker);

/*
 * The same for the leaves alone, under a matcher of the caller's, which sends each row to some
 * clusters: leaves, numbered from 0. The result serves mlc_search_clusters, and not mlc_search.
 */
bool mlc_fit_cluster_rankers(MlcArena *arena, const MlcExamples *examples, const MlcLists *matches,
                             const MlcRankerOptions *options, MlcSpan span, MlcRanker *ranker);

#endif
