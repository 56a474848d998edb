/* Whether a new version becomes the active one, by the option "promote". */
#ifndef MLC_PG_TRAIN_PROMOTION_H
#define MLC_PG_TRAIN_PROMOTION_H

#include "model/train/train.h"
#include "pg/catalog/catalog.h"
#include "pg/support/core.h"
#include "pg/train/request.h"

/* A version that has been fitted, and is about to be stored. */
typedef struct Candidate {
    const TrainingRequest *request;
    int32 version;
    const MlcTrained *trained;
    MlcTrainer *trainer; /* which has the test rows */
    Core *core;
    MlcRelabellings relabellings; /* those that it was trained with */
} Candidate;

/* A sentence, or NULL to make it active. row is NULL for a new model. */
const char *reason_not_to_promote(const Candidate *candidate, const ModelRow *row);

#endif
