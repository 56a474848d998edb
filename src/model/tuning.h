/* Fits the stages after the first on held-out rows, and measures the result there. */
#ifndef MLC_MODEL_TUNING_H
#define MLC_MODEL_TUNING_H

#include "labels/scorecard.h"
#include "model/holdout.h"
#include "model/open_model.h"

typedef struct MlcTuned {
    const MlcNetwork *network; /* NULL unless it won */
    bool network_scores_unseen;
    const MlcCalibration *calibration; /* NULL where the rows were too few */
    MlcMetrics metrics;
} MlcTuned;

/* all is the sample of the final fit. The results live in arena. */
bool mlc_tune(MlcArena *arena, const MlcHeldOutRows *rows, const MlcSample *all,
              const MlcPlan *plan, MlcSpan span, MlcTuned *tuned);

#endif
