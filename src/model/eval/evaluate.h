/*
 * Measures a model on labelled rows, for mlc_evaluate and for a training's test rows.
 *
 * truth.h reads each row's labels as training would have. Here the rows wait in batches, so that
 * an encoder can take them together, and each ranking and set of tags is added to the metric sums.
 * Rows that the model learnt are left out, unless there are no others. testing.h has its rows in
 * memory already, and so predicts on all threads (batches.h).
 */
#ifndef MLC_MODEL_EVAL_EVALUATE_H
#define MLC_MODEL_EVAL_EVALUATE_H

#include "labels/metrics.h"
#include "model/predict/model.h"
#include "model/row.h"

typedef struct MlcEvaluation MlcEvaluation;

/* arena must share its context with the arena that opened the model. options_json may be NULL. */
MlcEvaluation *mlc_evaluation_create(MlcArena *arena, MlcModel *model, const char *options_json);

/* The label_separator option, or NULL. */
const char *mlc_evaluation_label_separator(const MlcEvaluation *evaluation);

/* Every row counts once: its weight and split are not read. Copies what it needs. */
bool mlc_evaluation_add_row(MlcEvaluation *evaluation, const MlcRow *row);

typedef struct MlcAnswer {
    MlcRanking ranking, tags;
} MlcAnswer;

/* The same for a caller that predicts for itself, with rankings as deep as this. */
uint32_t mlc_evaluation_depth(const MlcEvaluation *evaluation);
bool mlc_evaluation_add_answer(MlcEvaluation *evaluation, const MlcRow *row, MlcAnswer answer);

/* The metrics live in the evaluation's arena. */
bool mlc_evaluation_finish(MlcEvaluation *evaluation, MlcMetrics *metrics);

typedef struct MlcLabelResult {
    MlcText label;
    uint64_t support; /* the evaluated rows that have it */
    MlcTagMetrics as_tag;
} MlcLabelResult;

typedef MLC_VECTOR(MlcLabelResult) MlcLabelResults;

/* Each label that was true or was given as a tag: the model's in order, and then the others. */
bool mlc_evaluation_labels(MlcEvaluation *evaluation, MlcLabelResults *results);

#endif
