/* One fit: the shared sections, the members and the second stage, joined into an image. */
#ifndef MLC_MODEL_TRAIN_ASSEMBLE_H
#define MLC_MODEL_TRAIN_ASSEMBLE_H

#include "model/train/calibrate.h"
#include "model/train/members.h"

typedef struct MlcAssembly {
    MlcRound round;
    const MlcRowStore *store;
    const MlcLabelSpace *space;
    uint8_t fold; /* the rows to leave out */

    const MlcCountLevels *count_levels;

    /* For the final fit. A fold model has the feature index wherever the plan rescores, and no
     * other stage.
     */
    const MlcCalibrated *calibrated;
    MlcFamiliarity familiarity; /* with a calibration */
    MlcOverlap overlap;
    MlcLearntTexts learnt;
} MlcAssembly;

/* The image lives in arena. */
const uint8_t *mlc_assemble(MlcArena *arena, const MlcAssembly *assembly, size_t *bytes);

#endif
