/*
 * Training, from the arguments of mlc_train to a stored version.
 *
 * request.h turns the arguments into a recipe, or finds the stored one for a rerun. training_create
 * checks its options, and three steps follow. mlcseq_train, at the end of train.c, takes them in
 * the caller's transaction, and a job in transactions of its own.
 *
 * training_read runs the queries and streams their rows to the core (labelled_rows.h, taxonomy.h).
 * The model's examples and relabellings follow, under the same snapshot. A rerun's queries run as
 * the model's owner, under the settings that they first had (recipe_settings.h). training_fit is
 * the core's work, and the only step that needs no transaction. It is also the only one that starts
 * threads, which call nothing in the server. training_publish asks promotion.h whether the version
 * becomes the active one, and stores it. Others predict with the old one until the commit.
 *
 * Whatever could refuse the result is checked before fitting, so that a conflict does not cost a
 * finished run, and again when it is published.
 */
#ifndef MLC_PG_TRAIN_TRAIN_H
#define MLC_PG_TRAIN_TRAIN_H

#include "model/train/train.h"
#include "pg/support/core.h"
#include "pg/train/request.h"

typedef struct Training {
    TrainingRequest request;
    bool is_job;
    Progress progress;
    Core *core;
    MlcTrainer *trainer;
    uint64 rows_read;
    MlcRelabellings relabellings;
    int64 last_example;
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

#endif
