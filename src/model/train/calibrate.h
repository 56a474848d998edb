/* Fits the stages after the first on held-out rows, and measures the result there. */
#ifndef MLC_MODEL_TRAIN_CALIBRATE_H
#define MLC_MODEL_TRAIN_CALIBRATE_H

#include "labels/metrics.h"
#include "model/predict/open_model.h"
#include "model/train/holdout.h"

typedef struct MlcCalibrated {
    const MlcReranker *reranker;       /* NULL unless it helped */
    const MlcCalibration *calibration; /* NULL where the raw scores are the answer */
    bool names_only_rare;              /* see MlcFeatureIndexPlan */
    uint64_t rows, true_labels;        /* that they rest on */
    MlcMetrics metrics;                /* none without such rows */

    /*
     * Set by the caller if a teacher has learnt the rows. They still fit the scores about as well
     * as the prior does, but give no metrics and no cut-offs for a precision: with five rows a
     * label of banking77, they showed a P@1 of 0.89 for a true 0.67.
     */
    bool is_flattered;
} MlcCalibrated;

/* There may be no rows, and some are dropped. all is the final fit's. The results live in arena. */
bool mlc_calibrate(MlcArena *arena, MlcHeldOutRows *rows, const MlcSample *all, const MlcPlan *plan,
                   MlcSpan span, MlcCalibrated *calibrated);

/* Sets rankings [the store's rows] for these rows: their labels and all ancestors, in arena. */
bool mlc_score_held_out(MlcArena *arena, const MlcHeldOutRows *rows, const MlcLabelSpace *space,
                        const MlcPlan *plan, MlcCalibrated *calibrated, MlcRanking *rankings);

#endif
