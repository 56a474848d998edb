/*
 * Beam search by summed log probability. The caller drives it:
 *
 *     start; while there are live hypotheses: offer each one's next tokens, then advance.
 *
 * A hypothesis that ends takes no place in the beam. One that cannot reach the wanted best is
 * dropped, so with a beam that holds all the others the search is exact.
 */
#ifndef MLC_NN_BEAM_H
#define MLC_NN_BEAM_H

#include "base/lists.h"

#define MLC_NO_TOKEN UINT32_MAX

typedef struct MlcHypothesis {
    float log_prob;
    uint32_t length;
    uint32_t token;  /* its last, or MLC_NO_TOKEN for the empty one */
    uint32_t from;   /* the place, among the live ones of the step before, of the one it extends */
    uint32_t prefix; /* the place of that one in MlcBeam.past */
} MlcHypothesis;

typedef MLC_VECTOR(MlcHypothesis) MlcHypotheses;

/* Start it as (MlcBeam){.arena = ...}, and reuse it. */
typedef struct MlcBeam {
    MlcArena *arena;
    uint32_t width, wanted;
    float margin;
    MlcHypotheses live, ended; /* best first; of equals, the first offered */
    MlcHypotheses next, past;  /* the best offers so far, and all that were ever live */
    MlcIds tokens;
} MlcBeam;

/*
 * width and wanted are at least 1. A hypothesis whose log probability is more than margin below
 * that of the best that has ended is dropped too; INFINITY turns that off.
 */
bool mlc_start_beam(MlcBeam *beam, uint32_t width, uint32_t wanted, float margin);

/* Extends live[from] by a token with this log probability. A NaN is passed over. */
void mlc_offer(MlcBeam *beam, uint32_t from, uint32_t token, float log_prob, bool ends);

/* Makes the best offers the live hypotheses. */
bool mlc_advance_beam(MlcBeam *beam);

/* A live or ended hypothesis's tokens, from the first. They are valid until the next such call. */
bool mlc_hypothesis_tokens(MlcBeam *beam, const MlcHypothesis *hypothesis, MlcList *tokens);

#endif
