/* mlc_train_async, mlc_wait, mlc_cancel, and the live columns of mlc_jobs. */
#include "pg/support/server.h"

#include <math.h>

#include "access/xlog.h"

#include "pg/catalog/access.h"
#include "pg/job/job.h"
#include "pg/support/locks.h"
#include "pg/support/values.h"
#include "pg/train/named_models.h"
#include "pg/train/train.h"

PG_FUNCTION_INFO_V1(mlcseq_train_async);
PG_FUNCTION_INFO_V1(mlcseq_cancel);
PG_FUNCTION_INFO_V1(mlcseq_wait);
PG_FUNCTION_INFO_V1(mlcseq_running_job);

/* The naps of mlc_wait double from the first to the longest. */
#define FIRST_NAP_MS 5
#define LONGEST_NAP_MS 160

/* Time enough for a worker that was launched to take its job or the waiting place. */
#define RELAUNCH_SECONDS 1.0

Datum mlcseq_train_async(PG_FUNCTION_ARGS)
{
    check_can_write("mlc_train_async()");
    check_can_train();
    TrainingRequest request = training_request(fcinfo);
    const char *name = request.model.name;
    /* A mistake in the options is better told now than by the job. */
    const Training *training = training_create(&request, NULL);
    named_models_check(training->trainer, training->core, training_role(&request));

    job_settle_abandoned(name);
    Job *job = job_insert(&request);
    if (!job) {
        /* A nightly call must not be shut out for good by a job that a restart left queued. */
        if (job_any_needs_worker())
            (void)worker_launch(WORKER_TRAINING);
        ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
                errmsg("model \"%s\" already has a job that is queued or running", name),
                errhint("Wait for it with CALL mlc_wait('%s'), or end it with mlc_cancel.", name));
    }
    worker_launch_at_commit(WORKER_TRAINING);
    PG_RETURN_UUID_P(&job->id);
}

/* NULL if the model has had no job. It follows the rule of the view mlc_jobs. */
static Job *find_own_job(const char *name)
{
    Job *job = job_find_newest(name);
    if (job && !has_privs_of_role(GetUserId(), job->request.caller) &&
        !has_privs_of_role(GetUserId(), job->request.owner))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied for the job of model \"%s\"", name),
                errhint("A job is private to its submitter and to whoever owned the model then."));
    return job;
}

Datum mlcseq_cancel(PG_FUNCTION_ARGS)
{
    check_can_write("mlc_cancel()");
    ModelReference model = parse_model_name(optional_string_argument(fcinfo, 0));
    /* A role that has become the owner since may end the job, though not read its errors. */
    ModelRow row;
    bool is_owner =
        catalog_find_model(model.name, GetActiveSnapshot(), &row) && acts_as_owner(&row);
    const Job *job = is_owner ? job_find_newest(model.name) : find_own_job(model.name);
    PG_RETURN_BOOL(job && job_cancel(job));
}

typedef struct Wait {
    pg_uuid_t job;
    double timeout_seconds;
    bool commits;
    Progress progress;
    double next_launch; /* in seconds of waiting */
} Wait;

/* True if the job is done, false if it is open. */
static bool check_outcome(const Job *job, const char *name)
{
    if (!job)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("model \"%s\" has no job", name),
                errhint("Start one with mlc_train_async."));
    if (job->state == JOB_CANCELLED)
        ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
                errmsg("the job for model \"%s\" was cancelled", name));
    const JobError *error = &job->error;
    if (job->state == JOB_FAILED)
        ereport(ERROR, errcode(error->sqlstate),
                errmsg("%s", error->message ? error->message : "the job failed"),
                error->detail ? errdetail("%s", error->detail) : 0,
                error->hint ? errhint("%s", error->hint) : 0,
                errcontext("job for model \"%s\"", name));
    if (job->state == JOB_DONE && job->not_promoted)
        ereport(
            NOTICE,
            errmsg("the job for model \"%s\" stored a version, but did not make it active", name),
            errdetail("%s", job->not_promoted));
    return job->state == JOB_DONE;
}

static bool poll_job(Wait *wait)
{
    const Job *job = job_find(&wait->job);
    if (check_outcome(job, wait->progress.model))
        return true;

    double waited = progress_seconds(&wait->progress);
    JobStatus status = {.progress = {"waiting for a worker", 0, NAN}};
    if (!job_status_read(job, &status) && waited >= wait->next_launch && !RecoveryInProgress()) {
        (void)worker_launch(WORKER_TRAINING);
        wait->next_launch = waited + RELAUNCH_SECONDS;
    }
    progress_relay(&wait->progress, &status.progress);

    if (waited >= wait->timeout_seconds)
        ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
                errmsg("timed out waiting for the job for model \"%s\"", wait->progress.model),
                errhint("The job goes on. Wait again, or end it with mlc_cancel."));
    return false;
}

static void wait_for_job(Wait *wait)
{
    MemoryContext scratch = new_context("mlcseq wait");
    for (long nap_ms = FIRST_NAP_MS;; nap_ms = Min(2 * nap_ms, LONGEST_NAP_MS)) {
        MemoryContext caller_context = MemoryContextSwitchTo(scratch);
        bool is_done = poll_job(wait);
        MemoryContextSwitchTo(caller_context);
        MemoryContextReset(scratch);
        if (is_done)
            return;
        /* So that it sleeps with no snapshot and no lock. */
        if (wait->commits)
            SPI_commit();
        nap(nap_ms);
    }
}

static double timeout_argument(FunctionCallInfo fcinfo, int position)
{
    if (PG_ARGISNULL(position))
        return INFINITY;
    return DatumGetFloat8(DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"),
                                              PG_GETARG_DATUM(position)));
}

Datum mlcseq_wait(PG_FUNCTION_ARGS)
{
    ModelReference model = parse_model_name(optional_string_argument(fcinfo, 0));
    const CallContext *call = (const CallContext *)fcinfo->context;
    Wait wait = {
        .timeout_seconds = timeout_argument(fcinfo, 1),
        .commits = call && IsA(call, CallContext) && !call->atomic && !IsSubTransaction(),
    };
    progress_start(&wait.progress, model.name, NULL);

    const Job *job = find_own_job(model.name);
    if (check_outcome(job, model.name))
        PG_RETURN_VOID();
    wait.job = job->id;

    /* The worker might never see the job, or might wait for one of this transaction's locks. */
    if (!wait.commits && TransactionIdIsValid(GetTopTransactionIdIfAny()))
        ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
                errmsg("mlc_wait cannot wait in a transaction that has uncommitted changes"),
                errhint("A job starts when its transaction commits. COMMIT first."));

    SPI_connect_ext(wait.commits ? SPI_OPT_NONATOMIC : 0);
    if (wait.commits)
        SPI_commit();
    wait_for_job(&wait);
    SPI_finish();
    PG_RETURN_VOID();
}

static Datum seconds_as_interval(double seconds)
{
    Interval *interval = palloc0(sizeof(Interval));
    interval->time = (int64)Min(seconds, PG_INT32_MAX) * USECS_PER_SEC;
    return IntervalPGetDatum(interval);
}

/* The state, phase, progress, eta and error of a job that the view's snapshot sees as running. */
Datum mlcseq_running_job(PG_FUNCTION_ARGS)
{
    enum {
        STATE,
        PHASE,
        PROGRESS,
        ETA,
        MESSAGE,
        COLUMN_COUNT
    };
    Datum values[COLUMN_COUNT] = {0};
    bool nulls[COLUMN_COUNT] = {false, true, true, true, true};
    JobState state = JOB_RUNNING;

    const Job *job = job_find(PG_GETARG_UUID_P(0));
    JobStatus status;
    if (job && job_status_read(job, &status)) {
        values[PHASE] = CStringGetTextDatum(status.progress.phase);
        values[PROGRESS] = Float8GetDatum(status.progress.done);
        nulls[PHASE] = nulls[PROGRESS] = false;
        nulls[ETA] = isnan(status.progress.seconds_left);
        values[ETA] = nulls[ETA] ? 0 : seconds_as_interval(status.progress.seconds_left);
    } else if (job && (job->state == JOB_QUEUED || job_is_abandoned(job))) {
        state = job_has_attempts_left(job) ? JOB_QUEUED : JOB_FAILED;
        values[MESSAGE] = CStringGetTextDatum(JOB_GIVEN_UP_MESSAGE);
        nulls[MESSAGE] = state != JOB_FAILED;
    }
    values[STATE] = CStringGetTextDatum(job_state_name(state));

    TupleDesc columns = NULL;
    if (get_call_result_type(fcinfo, NULL, &columns) != TYPEFUNC_COMPOSITE ||
        columns->natts != COLUMN_COUNT)
        elog(ERROR, "mlcseq_internal.running_job has the wrong result type");
    return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
}
