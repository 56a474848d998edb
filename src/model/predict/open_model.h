/* The parts of an open model, for the files of model/ alone. */
#ifndef MLC_MODEL_PREDICT_OPEN_MODEL_H
#define MLC_MODEL_PREDICT_OPEN_MODEL_H

#include "base/key_table.h"
#include "model/header.h"
#include "model/predict/answer.h"
#include "model/predict/ensemble.h"
#include "model/rerank/calibration.h"
#include "model/rerank/familiarity.h"
#include "model/rerank/features.h"
#include "model/rerank/learnt_texts.h"
#include "model/rerank/overlap.h"
#include "model/rerank/scoring_v1.h"
#include "model/object_input.h"

/* The embeddings of the labels that mlc_model_classify was given, for the next row. */
typedef struct MlcLabelEmbeddings {
    MlcKeyTable places;        /* by the hash of a label */
    MLC_VECTOR(float) vectors; /* [labels, width], each of length 1 */
    MLC_VECTOR(float) body;
    MlcBytes words;
} MlcLabelEmbeddings;

typedef struct MlcOverlay MlcOverlay;

/* What the examples made of the last text. */
typedef enum MlcExampleMatch {
    MLC_NO_EXAMPLE_RULES,
    MLC_NEAR_EXAMPLE_RULES,
    MLC_TEXT_IS_EXAMPLE,
} MlcExampleMatch;

typedef struct MlcModel {
    MlcArena *arena;
    const MlcModelHeader *header;
    /* Labels have the version's numbers until mlc_weigh_labels returns, and then these. */
    MlcDictionary dictionary;
    MlcHierarchy hierarchy;
    struct {
        MlcDictionary dictionary;
        MlcFormerLabels former;
        MlcHierarchy hierarchy;
    } stored;
    const uint32_t *renumbered; /* from the version's numbers, or NULL where they are the same */
    MlcOverlay *overlay;        /* or NULL */
    MlcExampleMatch example_match;

    MlcEnsemble ensemble;
    bool generates_tags;  /* they are the best sequence, unless a call sets a cut-off */
    bool reads_literally; /* see mlc_reads_literally */
    bool is_fold_model;   /* its members may know labels that only the held-out rows have */

    /* Each of these may be absent. */
    MlcSchema schema;
    MlcFeatureIndex *feature_index;
    const MlcReranker *reranker;
    const MlcCalibration *calibration;
    MlcFamiliarity familiarity; /* with the calibration */
    MlcOverlap overlap;
    MlcLearntTexts learnt;
    MlcScoringV1 v1;
    const MlcCutOffs *cut_offs; /* of either kind of calibration */

    const MlcTokens *words; /* of the last text: the first member's tokens, or else own_words */
    MlcTokens own_words;
    MlcShortlist shortlist;
    MlcCandidates further, labels, answer;
    MLC_VECTOR(float) odds;
    MlcAnswerer answerer;
    MlcLabelEmbeddings label_embeddings;
    struct MlcNameFinder *name_finder; /* made when first needed */

    /* What calls return. */
    MlcBytes visible;
    MlcObjectReader objects;
    MlcIds ids;
    MLC_VECTOR(MlcText) spellings;
    MlcBytes spelling_bytes;
    MlcUnicodeBuffer unicode;
    MLC_VECTOR(struct MlcPath) paths;
    MLC_VECTOR(struct MlcWordWeight) terms;
    MLC_VECTOR(MlcSequence) sequences;
} MlcModel;

static inline bool mlc_is_pretrained(const MlcModel *model)
{
    return model->header->training_rows == 0;
}

/* MLC_NO_ID for a retired one. */
static inline uint32_t mlc_current_label(const MlcModel *model, uint32_t stored)
{
    return model->renumbered ? model->renumbered[stored] : stored;
}

/* Such scores are the same for any text, and so cannot say how many labels fit. */
static inline bool mlc_scores_are_ranks(const MlcModel *model)
{
    return model->ensemble.member_count > 1 && model->ensemble.combine == MLC_COMBINE_RANK &&
           !model->cut_offs;
}

static inline MlcText mlc_readable_part(const MlcModel *model, MlcText body)
{
    return mlc_cut_text(body, model->header->max_chars);
}

#endif
