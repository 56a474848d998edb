/* A version's metrics, as they are stored. */
#ifndef MLC_PG_TRAIN_METRICS_H
#define MLC_PG_TRAIN_METRICS_H

#include "model/train/train.h"

/* The key in a version's metrics that says why training did not make it active. */
#define NOT_PROMOTED_KEY "not_promoted"

/* not_promoted is that reason, or NULL. */
Datum metrics_as_jsonb(const MlcTrained *trained, const char *not_promoted);

#endif
