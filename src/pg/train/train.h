/*
 * A training run, in three steps: read the rows, fit, publish. Whatever could refuse the result is
 * checked before the second, which is the only one that needs no transaction.
 */
#ifndef MLC_PG_TRAIN_TRAIN_H
#define MLC_PG_TRAIN_TRAIN_H

#include "model/train/train.h"
#include "pg/catalog/recipe.h"
#include "pg/support/core.h"

#pragma GCC visibility push(hidden)

typedef struct TrainingRequest {
    ModelReference model; /* the version is the one whose recipe is run again */
    Recipe recipe;
    Oid caller;
    Oid owner; /* the model's, or the caller if the model is new */
    bool is_rerun;
} TrainingRequest;

/* Of the arguments of mlc_train or mlc_train_async: first the model, then all the rest. */
ModelReference training_model_argument(FunctionCallInfo fcinfo);
TrainingRequest training_request(FunctionCallInfo fcinfo);

/* The role that the queries run as. */
static inline Oid training_role(const TrainingRequest *request)
{
    return request->is_rerun ? request->owner : request->caller;
}

/* Fails unless the request still holds for the current role, which should be its caller. */
void training_check_request(const TrainingRequest *request);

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
