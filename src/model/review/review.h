/*
 * src/model/review finds the rows that are worth a person's time: labels to check (suspects.h),
 * and here, rows to label. That is active learning, in three steps:
 *
 * 1. Rows stream past, and a sample of the unlabelled ones is kept (text_sample.h), which bounds
 *    the memory and the predictions. Texts that are already labelled or learnt are left out.
 * 2. The model weighs each by how much it needs the answer (worth.h).
 * 3. The picks are those that best cover that weight (coverage.h), as in uncertainty herding. So
 *    they are typical, and unlike each other and the labelled rows. Texts are compared by their
 *    words (../learn/bag.h), which works for every method and for words that the model lacks.
 *
 * The result does not depend on the order of the rows.
 */
#ifndef MLC_MODEL_REVIEW_REVIEW_H
#define MLC_MODEL_REVIEW_REVIEW_H

#include "model/predict/model.h"

#define MLC_MAX_REVIEW_ROWS 10000

typedef struct MlcReviewOptions {
    int64_t max_unlabelled;
    int64_t seed;
} MlcReviewOptions;

extern const MlcOption mlc_review_options[];

typedef struct MlcReviewRow {
    MlcText id, text;
    MlcList labels; /* the model's tags, or else its best label */
    double score;   /* from 0 to 1: the worth of its label, given those of the rows before it */
} MlcReviewRow;

typedef struct MlcReview MlcReview;

/* For up to n rows. It lives in arena, whose context is the model's. */
MlcReview *mlc_review_create(MlcArena *arena, MlcModel *model, uint64_t n,
                             const char *options_json);

/* Each copies what it needs. The id may have no bytes. */
bool mlc_review_add_labelled(MlcReview *review, const MlcRow *row);
bool mlc_review_add_unlabelled(MlcReview *review, const MlcRow *row, MlcText id);

/* The worthiest first. */
bool mlc_review_finish(MlcReview *review, const MlcReviewRow **rows, size_t *count);

#endif
