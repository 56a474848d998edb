/*
 * Background training: the steps of train/train.h, taken by a worker.
 *
 * mlc_train_async (calls.c) checks the request, stores it as a row of mlcseq.jobs (table.c), and
 * launches a worker at the commit. The worker (training_worker.c) claims the row, reads the
 * training rows in one transaction, fits in none, and publishes in another, which also marks the
 * job as done. mlc_wait polls the row, and mlc_cancel changes it and signals the worker (cancel.c).
 *
 * While a job runs, its row names a segment of shared memory that holds its progress (status.c).
 * The segment ends with the worker, so a running row without one has been abandoned, and no
 * heartbeat or timeout is needed. Such a job is queued again, and a neural model goes on from its
 * training checkpoints (checkpoint.h).
 */
#ifndef MLC_PG_JOB_JOB_H
#define MLC_PG_JOB_JOB_H

#include "storage/dsm.h"
#include "utils/uuid.h"

#include "pg/support/progress.h"
#include "pg/train/request.h"
#include "pg/worker/worker.h"

/*
 * A job that brings the server down, say by exhausting its memory, must not do so for ever.
 * The count starts again after an attempt that saved work and got further than any before it.
 */
#define MAX_JOB_ATTEMPTS 3
#define JOB_GIVEN_UP_MESSAGE "the job's worker was lost " CppAsString2(MAX_JOB_ATTEMPTS) " times"

typedef enum JobState {
    JOB_QUEUED,
    JOB_RUNNING,
    JOB_DONE,
    JOB_FAILED,
    JOB_CANCELLED,
} JobState;

typedef struct JobError {
    int sqlstate;
    const char *message, *detail, *hint; /* each may be NULL */
} JobError;

typedef struct Job {
    pg_uuid_t id;
    TrainingRequest request;
    int max_threads, max_memory_kb; /* the submitter's limits */
    const char *max_file_kb;        /* likewise, or NULL */
    JobState state;
    int attempts;
    dsm_handle status;
    JobError error;
    const char *not_promoted; /* why its version did not become active, or NULL */
} Job;

/*
 * The table: table.c. It checks no privilege. It reads the latest committed rows at any
 * isolation level, and its results are in the current memory context.
 */

const char *job_state_name(JobState state);

/* NULL if the model already has an open job. */
Job *job_insert(const TrainingRequest *request);

/* Each is NULL if there is no such job. */
Job *job_find(const pg_uuid_t *id);
Job *job_find_newest(const char *name);

List *job_list_open(void);

/* Whether the row says that it runs, but its worker is gone. A standby cannot tell. */
bool job_is_abandoned(const Job *job);
bool job_has_attempts_left(const Job *job);
bool job_any_needs_worker(void);

/* Queues abandoned jobs again, or fails those with no attempt left. A NULL name means all. */
void job_settle_abandoned(const char *name);

/* Takes the oldest queued job, if there is one. */
Job *job_claim(dsm_handle status);

/* False if the job was cancelled in the meantime. */
bool job_mark_done(const Job *job, int32 version, const char *not_promoted);
void job_mark_stopped(const Job *job, const JobError *error);

/* Locks the job's row. False only if another transaction has it and waits is false. */
bool job_lock(const Job *job, bool waits);

/* The row as it now is, or NULL if the job had already ended. */
Job *job_mark_cancelled(const Job *job);

/* The option retrain_after: retrain.c. */

bool job_any_retraining_is_due(void);
void job_add_due_retraining(void);

/* For a model that is dropped, since a later one of its name counts its examples from 1. */
void job_forget_examples(const char *name);

/* Cancelling: cancel.c. The worker is interrupted at the commit. False if the job had ended. */
bool job_cancel(const Job *job);

/* The status: status.c. The first three are for the worker. */

dsm_handle job_status_create(void);
void job_status_assign(const pg_uuid_t *id);
void job_status_report(const ProgressState *state);

typedef struct JobStatus {
    pg_uuid_t id;
    int pid;
    ProgressState progress;
} JobStatus;

/* False if no worker has the job. */
bool job_status_read(const Job *job, JobStatus *status);

/* The worker: training_worker.c. */

extern const WorkerHandler training_worker;

#endif
