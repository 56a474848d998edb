/*
 * Beam search over a ranker. An output's log score is its node's plus a term that is never above
 * zero, so scores only fall on the way down. Nodes are therefore opened best first, at most beam
 * on each level, and the search ends once no waiting node can reach the top k. That gives what a
 * level-by-level beam search gives, from far fewer nodes.
 */
#ifndef MLC_SPARSE_SEARCH_H
#define MLC_SPARSE_SEARCH_H

#include <math.h>

#include "base/top.h"
#include "sparse/search_kernels.h"

typedef struct MlcSearchRequest {
    uint64_t k;
    uint32_t beam; /* doubles until it yields k results, for a large k or a filter */
    /* Rank the nodes of this level. At tree.level_count, the results are labels. */
    uint32_t level;
    const bool *eligible; /* [labels], or NULL for all */
    const float *dense;   /* the query's dense part, where the ranker has weights for one */

    /*
     * To rule out a node takes a scan of its labels. The cache, which is [nodes], zeroed at first
     * and kept for one ranker, saves that for later searches with the same hash, unless that is 0.
     */
    uint64_t eligible_hash;
    uint64_t *eligibility_cache;
} MlcSearchRequest;

/* An inner node whose children have been scored. */
typedef struct MlcOpenNode {
    uint32_t node, level, next_child;
    size_t first_hit, hit_count;
    float child_scores[MLC_MAX_BRANCHING]; /* -infinity once a child is taken */
} MlcOpenNode;

/* Working memory for one thread. Start it as (MlcSearcher){.arena = ...}. */
typedef struct MlcSearcher {
    MlcArena *arena;
    MLC_VECTOR(MlcHit) hits;
    MLC_VECTOR(int16_t) dense; /* in fixed point, like a hit's value */
    MLC_VECTOR(MlcOpenNode) open;
    MlcCandidates frontier; /* a heap of open nodes, each scored by its best waiting child */
    MlcCandidates parked;   /* those whose children's level has used up its beam */
    MlcTop top;
    int32_t sums[MLC_MAX_LEAF_SIZE];
    float offsets[MLC_MAX_LEAF_SIZE];
} MlcSearcher;

/* Both parts of the query together have length 1. results come best first, and grow in the
 * searcher's arena. */
bool mlc_search(MlcSearcher *searcher, const MlcRanker *ranker, MlcSparseRow query,
                const MlcSearchRequest *request, MlcCandidates *results);

/*
 * The same for labels, where the caller's matcher stands in for the levels above the leaves.
 * clusters are leaves, numbered from 0, in the order to open them. Their log scores, which must
 * not rise, are what the labels' start from. The request's level is not used.
 */
bool mlc_search_clusters(MlcSearcher *searcher, const MlcRanker *ranker, MlcSparseRow query,
                         MlcRanking clusters, const MlcSearchRequest *request,
                         MlcCandidates *labels);

/* About the log odds that one unit of a hinge's margin is worth. */
#define MLC_ODDS_PER_MARGIN 4.0F

/* The margin that would give a label this score in a tree of one node, on the hinge's scale. */
static inline float mlc_margin_of(const MlcRanker *ranker, MlcCandidate label)
{
    if (ranker->loss == MLC_LOSS_SQUARED_HINGE)
        return 1 + cbrtf(label.log_score);
    float log_score = fminf(label.log_score, -1e-6F);
    return (log_score - logf(-expm1f(log_score))) / MLC_ODDS_PER_MARGIN;
}

static inline float mlc_log_score_at_margin(const MlcRanker *ranker, float margin)
{
    return ranker->loss == MLC_LOSS_SQUARED_HINGE
               ? mlc_hinge_log_score(margin)
               : -log1pf(expf(fminf(-MLC_ODDS_PER_MARGIN * margin, 80)));
}

#endif
