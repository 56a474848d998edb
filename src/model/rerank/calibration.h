/*
 * The second stage: from a shortlist of labels to probabilities, in one way for any method and any
 * number of rows. features.h describes each candidate, and then:
 *
 * 1. A logistic regression weighs its raw score, its rivals' and its name. The prior suits a model
 *    of a few rows, and held-out rows move it from there.
 * 2. The reranker (reranker.h) corrects that, as far as held-out rows bear it out.
 * 3. Held-out rows say little about labels that are rarer than theirs. For such a label the
 *    reranker gives way, and a prior on what its name alone says takes over.
 * 4. Where no row has two labels, the candidates share one probability.
 *
 * The scores then fall if a label of a small model shares little with the text (overlap.h), or the
 * text is unlike the training rows (familiarity.h). They follow the
 * frequencies if it was itself learnt with several answers (learnt_texts.h). cut_offs.h says from
 * which score a label is a tag. ../train/calibrate.h fits the coefficients.
 */
#ifndef MLC_MODEL_RERANK_CALIBRATION_H
#define MLC_MODEL_RERANK_CALIBRATION_H

#include "model/rerank/cut_offs.h"
#include "model/rerank/reranker.h"

/* What the regression weighs. Without features, only the first five are not 0. */
typedef enum MlcCovariate {
    MLC_COVARIATE_ONE,
    MLC_COVARIATE_MARGIN,    /* the raw score, read as a cubed hinge loss */
    MLC_COVARIATE_LOG_SCORE, /* and as a probability */
    MLC_COVARIATE_BEST_MARGIN,
    MLC_COVARIATE_LEAD, /* of the first label over the second; 0 for the others */
    MLC_COVARIATE_UNRANKED,
    MLC_COVARIATE_CENTROID,
    MLC_COVARIATE_NAME,
    MLC_COVARIATE_RARE_NAME, /* the same, over 1 + the label's rows */
    MLC_COVARIATE_HEADING,   /* 1 for a label with children and no rows */
    MLC_COVARIATES
} MlcCovariate;

/* The reranker's correction is a regression too, on these. */
typedef enum MlcCorrection {
    MLC_CORRECTION_ONE,
    MLC_CORRECTION_RERANKER,
    MLC_CORRECTION_REGRESSION,
    MLC_CORRECTIONS
} MlcCorrection;

/* Labels are classed by the binary logarithm of 1 + their rows. Headings have the last class. */
#define MLC_RARITY_CLASSES 16
#define MLC_HEADING_CLASS (MLC_RARITY_CLASSES - 1)

/* The section "probabilities". */
typedef struct MlcCalibration {
    float weights[MLC_COVARIATES];
    float corrections[MLC_CORRECTIONS];
    float coverage[MLC_RARITY_CLASSES]; /* from 0 to 1: how well held-out rows cover a class */
    float exclusion;                    /* see MlcAnswerer */
    uint32_t is_single_label;
    MlcCutOffs cut_offs;
} MlcCalibration;

bool mlc_calibration_is_valid(const MlcCalibration *calibration);

float mlc_log_score_of_odds(float log_odds);
float mlc_odds_of_log_score(float log_score);

/* Without features, only this many of the first stage's labels bear on each other's scores. */
#define MLC_PLAIN_RIVALS 5

/* How many of the first candidates are rivals. */
size_t mlc_rival_count(const MlcShortlist *shortlist);

void mlc_find_covariates(const MlcShortlist *shortlist, size_t place,
                         float covariates[MLC_COVARIATES]);
float mlc_regression_odds(const MlcCalibration *calibration, const MlcShortlist *shortlist,
                          size_t place);

int mlc_rarity_class(const MlcFeatureRow *features);

/* The prior log odds of a label by its name and description alone. -infinity if nothing matches. */
float mlc_name_odds(const MlcFeatureRow *features);

/* The stages after the first. With no calibration, the raw scores are the answer. */
typedef struct MlcSecondStage {
    const MlcRerankerHalf *halves;
    int half_count;
    const MlcCalibration *calibration;
} MlcSecondStage;

/* Sets odds, which has room for the shortlist, to the mean of the halves' log odds. */
void mlc_run_reranker(MlcContext *ctx, const MlcSecondStage *stages, const MlcShortlist *shortlist,
                      float *odds);

/* Scores a shortlist into labels, which grow in arena, best first. odds has room for the shortlist.
 */
bool mlc_score_shortlist(MlcArena *arena, const MlcSecondStage *stages,
                         const MlcShortlist *shortlist, float *odds, MlcCandidates *labels);

#endif
