/*
 * A training run, in three steps: read the rows, fit, publish. Whatever could refuse the result is
 * checked before the second, which is the only one that needs no transaction.
 */
#ifndef MLC_PG_TRAIN_TRAIN_H
#define MLC_PG_TRAIN_TRAIN_H

#include "model/train/train.h"
#include "pg/support/core.h"
#include "pg/train/request.h"

#pragma GCC visibility push(hidden)

typedef struct Training {
    TrainingRequest request;
    bool is_job;
    Progress progress;
    Core *core;
    MlcTrainer *trainer;
    uint64 rows_read;
    MlcTrained trained;

    /* Set by training_publish. */
    int32 version;
    const char *not_promoted; /* the reason, or NULL if the version is active */
    Datum metrics;            /* jsonb */
} Training;

/* Checks the method and the options. It lives in the current memory context. A job has a sink. */
Training *training_create(const TrainingRequest *request, ProgressSink sink);

void training_read(Training *training);
void training_fit(Training *training);

/* Locks the model, and stores the version with the current role's rights. */
void training_publish(Training *training);

#pragma GCC visibility pop

#endif
