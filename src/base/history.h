/* What a fit reports about its epochs. */
#ifndef MLC_BASE_HISTORY_H
#define MLC_BASE_HISTORY_H

#include "base/arena.h"

/* The validation figures are NaN where no rows were held out. */
typedef struct MlcEpoch {
    double loss, validation_loss, validation_score;
    double seconds; /* since the fit began */
    bool is_kept;   /* the model has the weights that this epoch ended with */
} MlcEpoch;

/* A further measure of one fit. The name is a constant, and the value may be NaN. */
typedef struct MlcFigure {
    const char *name;
    double value;
} MlcFigure;

typedef struct MlcHistory {

    MlcArena *arena;
    MLC_VECTOR(MlcEpoch) epochs;
    MLC_VECTOR(MlcFigure) figures; /* of the epoch that is kept */
} MlcHistory;

#endif
