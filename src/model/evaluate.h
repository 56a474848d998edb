/* Measures a model on labelled rows, one row at a time. */
#ifndef MLC_MODEL_EVALUATE_H
#define MLC_MODEL_EVALUATE_H

#include "model/model.h"
#include "model/row.h"

typedef struct MlcMetric {
    char name[24];
    double value; /* NaN where a ratio is undefined */
} MlcMetric;

typedef MLC_VECTOR(MlcMetric) MlcMetrics;

typedef struct MlcEvaluation MlcEvaluation;

/* arena must share its run with the arena that opened the model. options_json may be NULL. */
MlcEvaluation *mlc_evaluation_create(MlcArena *arena, MlcModel *model, const char *options_json);

/* The label_separator option, or NULL. */
const char *mlc_evaluation_label_separator(const MlcEvaluation *evaluation);

/* Every row counts once: its weight and split are not read. */
bool mlc_evaluation_add_row(MlcEvaluation *evaluation, const MlcRow *row);

/* The metrics live in the evaluation's arena. */
bool mlc_evaluation_finish(MlcEvaluation *evaluation, MlcMetrics *metrics);

#endif
