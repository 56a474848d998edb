/* Cross-validation that scores every given row, by a model that saw neither it nor its copies. */
#ifndef MLC_MODEL_TRAIN_OUT_OF_FOLD_H
#define MLC_MODEL_TRAIN_OUT_OF_FOLD_H

#include "model/data/near_duplicates.h"
#include "model/train/members.h"

typedef struct MlcOutOfFold {
    MlcRowStore *store;
    const MlcLabelSpace *space;
    const MlcNearDuplicates *duplicates;

    /* By row, in the store's arena. A label's score is that the row belongs at or under it. */
    const MlcRanking *rankings;
} MlcOutOfFold;

/* Sets the rankings, given the rest. */
bool mlc_predict_out_of_fold(const MlcPlan *plan, MlcMemberState *members, MlcOutOfFold *result);

#endif
