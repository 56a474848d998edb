/* The parts of an open model, for the files of model/ alone. */
#ifndef MLC_MODEL_OPEN_MODEL_H
#define MLC_MODEL_OPEN_MODEL_H

#include "model/answer.h"
#include "model/calibration.h"
#include "model/ensemble.h"
#include "model/evidence.h"
#include "model/filler.h"
#include "model/header.h"
#include "model/model.h"
#include "model/network.h"

/* The section "rescoring", which a model has if it has the evidence. */
typedef struct MlcRescoringHeader {
    uint32_t has_network;
    /* 0 where too few held-out labels lacked rows. A fixed rule then scores such labels. */
    uint32_t network_scores_unseen;
} MlcRescoringHeader;

struct MlcModel {
    MlcArena *arena;
    const MlcModelHeader *header;
    MlcDictionary dictionary;
    MlcHierarchy hierarchy;
    MlcEnsemble ensemble;
    bool generates_tags; /* they are the best sequence, unless a call sets a cut-off */
    bool is_on_trial;    /* its members may know labels that only the held-out rows have */

    /* Each of these may be absent. */
    MlcEvidence *evidence;
    const MlcRescoringHeader *rescoring;
    const MlcNetwork *network;
    const MlcCalibration *calibration;
    MlcFiller filler;

    MlcTokens words; /* for the filler, where the first member reads something else */
    MlcSlate slate;
    MlcCandidates further, labels;
    MLC_VECTOR(float) odds;
    MlcAnswerer answerer;

    /* What calls return. */
    MlcIds ids;
    MLC_VECTOR(MlcText) spellings;
    MlcBytes spelling_bytes;
    MlcUnicodeBuffer unicode;
    MLC_VECTOR(MlcPath) paths;
    MLC_VECTOR(MlcTerm) terms;
    const MlcSequence *sequences;
};

static inline bool mlc_is_checkpoint(const MlcModel *model)
{
    return model->header->training_rows == 0;
}

/* Such scores are the same for any text, and so cannot say how many labels fit. */
static inline bool mlc_scores_are_ranks(const MlcModel *model)
{
    return model->ensemble.member_count > 1 && model->ensemble.combine == MLC_COMBINE_RANK &&
           !model->calibration;
}

/* The rest of opening, once the header has shown a checkpoint. */
bool mlc_open_as_checkpoint(const MlcImageReader *reader, MlcModel *model);

typedef enum MlcAbility {
    MLC_CAN_RANK_CLUSTERS,
    MLC_CAN_GENERATE,
    MLC_CAN_EMBED,
} MlcAbility;

/* The first member that can. NULL, with an error that names the methods that can, if none does. */
MlcMember *mlc_member_for(MlcModel *model, MlcAbility ability);

/* The labels of the best sequence, in its order and each with its probability. */
bool mlc_generate_tags(MlcModel *model, MlcText body, const MlcCallOptions *options,
                       MlcRanking *tags);

static inline MlcText mlc_readable_part(const MlcModel *model, MlcText body)
{
    return (MlcText){body.bytes, mlc_text_prefix(body, model->header->max_chars)};
}

/* Fills model->slate with at least k of the first stage's labels, and their clues if it has
 * evidence. */
bool mlc_fill_slate(MlcModel *model, MlcText body, uint64_t k, const MlcCallOptions *options);

/* Fills model->labels with probabilities, best first: at least k eligible labels, and some others.
 */
bool mlc_weigh_labels(MlcModel *model, MlcText body, uint64_t k, const MlcCallOptions *options);

/* Restricts options to some labels. What they then point to lives in arena, but for eligible. */
bool mlc_set_eligible(const MlcModel *model, MlcArena *arena, const bool *eligible,
                      MlcCallOptions *options);

/* The lowest score of a tag. calibration may be NULL. */
double mlc_tag_cut_off(const MlcCalibration *calibration, const MlcCallOptions *options);

/* The stages after the first, of which any may be NULL. */
typedef struct MlcLaterStages {
    const MlcHalfNetwork *halves;
    int half_count;
    bool network_scores_unseen;
    const MlcCalibration *calibration;
} MlcLaterStages;

/* Scores a slate into labels, best first. odds has room for the slate, and labels grows in arena.
 */
bool mlc_score_slate(MlcArena *arena, const MlcLaterStages *stages, const MlcSlate *slate,
                     float *odds, MlcCandidates *labels);

#endif
