/* Decides which rows are held out, and which of those are measured. */
#ifndef MLC_MODEL_TRAIN_FOLDS_H
#define MLC_MODEL_TRAIN_FOLDS_H

#include "model/data/near_duplicates.h"
#include "model/train/plan.h"

/*
 * Assigns rows to folds, each with its duplicates. There are none where validation is off or no
 * label has two texts. A neural plan gets one at most, and none if the rows are few.
 */
bool mlc_choose_folds(MlcRowStore *store, const MlcNearDuplicates *duplicates, const MlcPlan *plan,
                      uint8_t *fold_count);

/* Puts every row that is not a test row in one of the folds, with its duplicates. */
bool mlc_fold_every_row(MlcRowStore *store, const MlcNearDuplicates *duplicates,
                        const MlcPlan *plan, uint8_t fold_count);

/*
 * Sets is_repeat in the held-out rows that the teacher has learnt. Returns false instead if too few
 * would be left to calibrate on.
 */
bool mlc_measure_apart_from_teacher(MlcRowStore *store, uint8_t fold_count);

/*
 * Sets is_repeat in the test rows that have a copy among the learnt ones or the teacher's, says so,
 * and counts the rest. If none would be left and some are needed, all stay.
 */
bool mlc_mark_learnt_test_rows(MlcRowStore *store, const MlcNearDuplicates *duplicates,
                               bool are_needed, uint32_t *measured);

#endif
