/* Decides which rows are held out, and which of those are measured. */
#ifndef MLC_MODEL_TRAIN_FOLDS_H
#define MLC_MODEL_TRAIN_FOLDS_H

#include "model/data/near_duplicates.h"
#include "model/train/plan.h"

/*
 * Deals rows out to folds, each with its copies. There are none where validation is off or no label
 * has two texts. A slow plan gets one at most, and none if the rows are few.
 */
bool mlc_choose_folds(MlcRowStore *store, const MlcNearDuplicates *copies, const MlcPlan *plan,
                      uint8_t *fold_count);

/*
 * Sets is_repeat in the test rows that have a copy among the learnt ones, says so, and counts the
 * rest. If none would be left and some are needed, all stay.
 */
bool mlc_mark_learnt_test_rows(MlcRowStore *store, const MlcNearDuplicates *copies, bool are_needed,
                               uint32_t *measured);

#endif
