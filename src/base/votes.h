/* Averages several rankings of the same ids. A ranking that leaves an id out gives it 0. */
#ifndef MLC_BASE_VOTES_H
#define MLC_BASE_VOTES_H

#include "base/candidate.h"

/* Each voter ranks at least this many, so that a small k does not change the average. */
#define MLC_FEWEST_VOTES 20

/* Start it as (MlcTally){.arena = ...}, and reuse it. */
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
