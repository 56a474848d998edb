/* What a long fit is allowed, where it may save its state, and what it reports by epoch. */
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
    double max_seconds; /* for this fit; 0 for no limit */

    /* NULL for none. The fit saves to this file, and goes on from it if it holds the same work. */
    const char *checkpoint_path;
    double checkpoint_interval; /* seconds between saves */

    bool was_hurried; /* a fit that did less for lack of time sets it, and training then says so */

    MlcArena *arena;
    MLC_VECTOR(MlcEpoch) epochs;
    MLC_VECTOR(MlcFigure) figures; /* of the epoch that is kept */
} MlcHistory;

/* Seconds on a clock that never steps back. */
double mlc_now(void);

#endif
