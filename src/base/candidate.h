/* Labels or clusters with scores: the one order that ranks them, and the mean of rankings. */
#ifndef MLC_BASE_CANDIDATE_H
#define MLC_BASE_CANDIDATE_H

#include "base/arena.h"

/* The log score of a label for which there is no evidence. */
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

/* Each voter ranks at least this many, so that a small k does not change the average. */
#define MLC_FEWEST_VOTES 20

/*
 * Averages rankings of the same ids, where one that leaves an id out gives it 0. Start it as
 * (MlcTally){.arena = ...}, and reuse it.
 */
typedef struct MlcTally {
    MlcArena *arena;
    MlcCandidates sums;
    MlcIds places; /* by id: 1 + its place in sums, or 0 */
    uint32_t voters;
} MlcTally;

bool mlc_tally_start(MlcTally *tally, uint32_t id_count);
bool mlc_tally_add(MlcTally *tally, const MlcCandidates *votes);

/* The k best means, best first. They grow in the tally's arena. */
bool mlc_tally_finish(MlcTally *tally, uint64_t k, MlcCandidates *means);

#endif
