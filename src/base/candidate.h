/* A label or a cluster with its score, and the one order in which they are ranked. */
#ifndef MLC_BASE_CANDIDATE_H
#define MLC_BASE_CANDIDATE_H

#include "base/arena.h"

/* The log score of a label that nothing speaks for. */
#define MLC_LOWEST_LOG_SCORE (-60.0F)

typedef struct MlcCandidate {
    uint32_t id;
    float log_score;
} MlcCandidate;

typedef MLC_VECTOR(MlcCandidate) MlcCandidates;

typedef struct MlcRanking {
    const MlcCandidate *items; /* best first */
    size_t count;
} MlcRanking;

/* A candidate's score, from 0 to 1. */
double mlc_score(MlcCandidate candidate);

/* Ties go to the lower id. Label ids follow the labels' byte order. */
static inline bool mlc_outranks(MlcCandidate a, MlcCandidate b)
{
    return a.log_score > b.log_score || (a.log_score == b.log_score && a.id < b.id);
}

/* Best first. */
void mlc_sort_candidates(MlcCandidate *candidates, size_t count);

#endif
