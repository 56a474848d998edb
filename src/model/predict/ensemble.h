/* The first stage: one or more members, each of some method, that rank the labels with rows. */
#ifndef MLC_MODEL_PREDICT_ENSEMBLE_H
#define MLC_MODEL_PREDICT_ENSEMBLE_H

#include "base/candidate.h"
#include "methods/method.h"
#include "model/options.h"

/* The section "ensemble". */
typedef struct MlcEnsembleHeader {
    uint32_t member_count;
    uint32_t combine;
} MlcEnsembleHeader;

typedef struct MlcMember {
    const MlcMethod *method;
    MlcView *view;
    MlcAbilities abilities;
    MlcTokens tokens;
} MlcMember;

typedef struct MlcEnsemble {
    MlcMember members[MLC_MAX_MEMBERS];
    uint32_t member_count;
    MlcCombine combine;
    const uint32_t *trained; /* the model's number for each label that the members know */
    uint32_t trained_count, label_count;
    const uint32_t *headings; /* the same for the nodes that follow those */
    size_t heading_count;

    MlcCandidates votes, best;
    MlcTally tally;
} MlcEnsemble;

static inline uint32_t mlc_label_of_node(const MlcEnsemble *ensemble, uint32_t node)
{
    return node < ensemble->trained_count ? ensemble->trained[node]
                                          : ensemble->headings[node - ensemble->trained_count];
}

bool mlc_open_ensemble(MlcArena *arena, const MlcImageReader *reader, uint32_t label_count,
                       MlcEnsemble *ensemble);

/* Has every member read the text, for the calls to mlc_ensemble_score that follow. */
bool mlc_ensemble_read(MlcEnsemble *ensemble, MlcText text);

/* request.eligible goes by the members' numbers, and labels come back with the model's. */
bool mlc_ensemble_score(MlcEnsemble *ensemble, MlcCombine combine, MlcScoreRequest request,
                        MlcCandidates *labels);

#endif
