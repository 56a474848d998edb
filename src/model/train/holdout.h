/* Rows that a fold model never saw, each with the candidates that the fold model found for it. */
#ifndef MLC_MODEL_TRAIN_HOLDOUT_H
#define MLC_MODEL_TRAIN_HOLDOUT_H

#include "model/rerank/features.h"
#include "model/train/plan.h"

typedef struct MlcHeldOutRow {
    uint32_t row;       /* in the store */
    MlcList truth;      /* with the model's numbers */
    bool is_answerable; /* by the fold model's labels; true also of any row that the user picked */
    MlcShortlist shortlist;
    MlcRanking uncalibrated_tags; /* no items where the shortlist would give them */
} MlcHeldOutRow;

typedef MLC_VECTOR(MlcHeldOutRow) MlcHeldOutRows;

typedef struct MlcHoldingOut {
    const MlcRowStore *store;
    const MlcLabelSpace *space;
    uint8_t fold;
    const void *image; /* of the fold model */
    size_t image_bytes;
    MlcSpan span;
    double deadline; /* by mlc_now, or 0. After it, a random part of the rows is left out. */
} MlcHoldingOut;

/* Runs the fold model on the rows of its fold, and appends them to rows, in arena. */
bool mlc_hold_out(MlcArena *arena, const MlcHoldingOut *request, MlcHeldOutRows *rows,
                  bool *skipped_some);

#endif
