/*
 * Training on objects. They are stored as they come, since the schema depends on all of them. Then
 * it is drafted (schema_fit.h), checked (field_checks.h) and weighed (field_weights.h), and each
 * text is replaced by its fields. The steps after that see only texts.
 *
 * Where only a teacher gives labels, all this waits for those.
 *
 * The query decides whether a model has fields. Its examples do only where it has no rows.
 */
#ifndef MLC_MODEL_TRAIN_FIELD_ROWS_H
#define MLC_MODEL_TRAIN_FIELD_ROWS_H

#include "model/data/examples.h"
#include "model/data/unlabelled.h"
#include "model/train/schema_fit.h"

/* Set the first four, and zero the rest. */
typedef struct MlcFieldRows {
    MlcRowStore *store;
    const MlcUnlabelled *unlabelled;
    MlcPendingExamples *examples;
    const MlcTrainOptions *options;
    MlcSchemaDraft draft;
    bool waits_for_teacher;
    float *weights; /* by field: those of all the rows, once a fold has had its own */
} MlcFieldRows;

/* After the rows are settled: sets the store's schema, and reads the rows and examples by it. */
bool mlc_settle_fields(MlcFieldRows *rows);

/*
 * After the examples and any teacher's rows are stored: reads the remaining texts. Half of the rows
 * lose the fields that give the label away, so that the model still answers without those.
 */
bool mlc_finish_field_rows(MlcFieldRows *rows);

/*
 * Weights that are chosen on few rows fit their noise, and would flatter the metrics and the
 * calibration. So a fold's model then gets weights from its own rows, in the schema and in every
 * text. MLC_NO_FOLD brings back those of all the rows.
 */
bool mlc_weigh_fields_for_fold(MlcFieldRows *rows, uint8_t fold);

#endif
