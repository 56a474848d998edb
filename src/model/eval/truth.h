/*
 * Reads the true labels of an evaluation's rows as training would have, and spells them as the
 * model does.
 *
 * Rows with one label each may come from a junction join, which shows only after the last. The
 * caller keeps their texts until then, and this keeps their labels.
 */
#ifndef MLC_MODEL_EVAL_TRUTH_H
#define MLC_MODEL_EVAL_TRUTH_H

#include "model/predict/model.h"
#include "model/row.h"

typedef struct MlcTruth MlcTruth;

/* label_separator may be NULL, and must last. */
MlcTruth *mlc_truth_create(MlcArena *arena, const MlcModel *model, const char *label_separator);

/* Unless the row must wait, this puts the model's spellings in it. They are good until the next
 * call. */
bool mlc_truth_read(MlcTruth *truth, MlcRow *row, bool *must_wait);

/* After the last row. It refuses, or raises a notice about, labels that seem to be misread. */
bool mlc_truth_finish(MlcTruth *truth);

/* Then, for each row that waited, in order: gives it its labels, unless an earlier row took them.
 */
bool mlc_truth_resume(MlcTruth *truth, MlcRow *row, bool *is_kept);

#endif
