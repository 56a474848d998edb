/* The parts of an open model, for the files of model/ alone. */
#ifndef MLC_MODEL_PREDICT_OPEN_MODEL_H
#define MLC_MODEL_PREDICT_OPEN_MODEL_H

#include "model/header.h"
#include "model/predict/answer.h"
#include "model/predict/ensemble.h"
#include "model/predict/model.h"
#include "model/rerank/calibration.h"
#include "model/rerank/familiarity.h"
#include "model/rerank/features.h"
#include "model/rerank/learnt_texts.h"
#include "model/rerank/scoring_v1.h"

struct MlcModel {
    MlcArena *arena;
    const MlcModelHeader *header;
    MlcDictionary dictionary;
    MlcHierarchy hierarchy;
    MlcEnsemble ensemble;
    bool generates_tags;  /* they are the best sequence, unless a call sets a cut-off */
    bool reads_literally; /* see mlc_reads_literally */
    bool is_on_trial;     /* its members may know labels that only the held-out rows have */

    /* Each of these may be absent. */
    MlcFeatureIndex *feature_index;
    const MlcReranker *reranker;
    const MlcCalibration *calibration;
    MlcFamiliarity familiarity; /* with the calibration */
    MlcLearntTexts learnt;
    MlcScoringV1 v1;
    const MlcCutOffs *cut_offs; /* of either kind of calibration */

    const MlcTokens *words; /* of the last text: the first member's tokens, or else own_words */
    MlcTokens own_words;
    MlcShortlist shortlist;
    MlcCandidates further, labels, answer;
    MLC_VECTOR(float) odds;
    MlcAnswerer answerer;

    /* What calls return. */
    MlcBytes visible;
    MlcIds ids;
    MLC_VECTOR(MlcText) spellings;
    MlcBytes spelling_bytes;
    MlcUnicodeBuffer unicode;
    MLC_VECTOR(MlcPath) paths;
    MLC_VECTOR(MlcWordWeight) terms;
    const MlcSequence *sequences;
};

static inline bool mlc_is_pretrained(const MlcModel *model)
{
    return model->header->training_rows == 0;
}

/* Such scores are the same for any text, and so cannot say how many labels fit. */
static inline bool mlc_scores_are_ranks(const MlcModel *model)
{
    return model->ensemble.member_count > 1 && model->ensemble.combine == MLC_COMBINE_RANK &&
           !model->cut_offs;
}

/* The rest of opening, once the header has shown a checkpoint. */
bool mlc_open_as_pretrained(const MlcImageReader *reader, MlcModel *model);

/* The first member that can. NULL, with an error that names the methods that can, if none does. */
MlcMember *mlc_member_for(MlcModel *model, MlcAbility ability);

/* The labels of the best sequence, in its order and each with its probability. */
bool mlc_generate_tags(MlcModel *model, MlcText body, const MlcCallOptions *options,
                       MlcRanking *tags);

static inline MlcText mlc_readable_part(const MlcModel *model, MlcText body)
{
    return (MlcText){body.bytes, mlc_text_prefix(body, model->header->max_chars)};
}

/* How far down the first stage's ranking a search goes. */
typedef struct MlcDepth {
    uint64_t labels; /* eligible ones; at least the model's candidates */
    uint64_t used;   /* no more of the best than this will be looked at */
    bool needs_all;  /* labels that are not eligible will be too */
} MlcDepth;

/* Fills model->slate with the first stage's labels, and their clues if it has evidence. */
bool mlc_fill_shortlist(MlcModel *model, MlcText body, MlcDepth depth,
                        const MlcCallOptions *options);

/* Fills model->labels with the slate's probabilities, best first. Some may not be eligible. */
bool mlc_weigh_labels(MlcModel *model, MlcText body, MlcDepth depth, const MlcCallOptions *options);

typedef struct MlcGoal {
    uint64_t k;
    double min_score;
    bool is_for_paths; /* the labels are then those at which paths end */
} MlcGoal;

/* With a larger k, the ranking only grows longer. */
bool mlc_rank_labels(MlcModel *model, MlcText body, MlcGoal goal, const MlcCallOptions *options,
                     MlcRanking *ranking);

static inline uint64_t mlc_capped(uint64_t k, const MlcCallOptions *options)
{
    return options->k > 0 ? MLC_MIN(k, (uint64_t)options->k) : k;
}

static inline bool mlc_wants_tags(const MlcCallOptions *options)
{
    return options->tags_only || options->min_precision > 0;
}

/* Restricts options to some labels. What they then point to lives in arena, but for eligible. */
bool mlc_set_eligible(const MlcModel *model, MlcArena *arena, const bool *eligible,
                      MlcCallOptions *options);

/* The lowest score of a tag. cut_offs is NULL for raw scores. */
double mlc_tag_cut_off(const MlcCutOffs *cut_offs, const MlcCallOptions *options);

#endif
