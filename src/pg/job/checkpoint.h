/*
 * Training checkpoints, from which a job goes on after its worker is lost: a file for each member,
 * which the core writes and reads, and a mark of how far the job has come. Losing one costs time.
 */
#ifndef MLC_PG_JOB_CHECKPOINT_H
#define MLC_PG_JOB_CHECKPOINT_H

#include "utils/uuid.h"

#include "pg/train/train.h"

/* The furthest that a job with saved work has come, and in which attempt. Zeros if it has none. */
typedef struct CheckpointMark {
    double done;
    int64 attempt;
} CheckpointMark;

CheckpointMark checkpoint_read_mark(const pg_uuid_t *job, int attempts);

/* For the worker: has the training save its work, and go on from what was saved. */
void checkpoint_enable(const pg_uuid_t *job, int attempts, Training *training);

/* For the worker, while training threads run. It is quick, and raises no error. */
void checkpoint_note_progress(double done);

/* The paths of a job's files. */
List *checkpoint_list_files(const pg_uuid_t *job);

/* Removes the files of this database's jobs that are not open. The transaction must end no job. */
void checkpoint_remove_ended(bool (*is_open)(const pg_uuid_t *job));

#endif
