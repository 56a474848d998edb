/*
 * The training worker. It runs one job and exits, so nothing that one role's query leaves in the
 * session can reach another's. Between reading and publishing it is in no transaction.
 */
#include "pg/support/server.h"

#include "pgstat.h"
#include "storage/pmsignal.h"

#include "pg/catalog/direct_table.h"
#include "pg/job/checkpoint.h"
#include "pg/job/job.h"
#include "pg/support/role.h"

/* What a step allocates has to outlive its transaction. */
static MemoryContext job_context;

static void begin_step(void)
{
    SetCurrentStatementStartTimestamp();
    StartTransactionCommand();
    MemoryContextSwitchTo(job_context);
}

static void commit_step(void)
{
    CommitTransactionCommand();
    MemoryContextSwitchTo(job_context);
}

static bool is_open(const pg_uuid_t *id)
{
    const Job *job = job_find(id);
    return job && (job->state == JOB_QUEUED || job->state == JOB_RUNNING);
}

static Job *claim_job(void)
{
    begin_step();
    job_settle_abandoned(NULL);
    job_add_due_retraining();
    commit_step();

    begin_step();
    checkpoint_remove_ended(is_open);
    Job *job = job_claim(job_status_create());
    if (job) {
        job_status_assign(&job->id);
        /* Several may have been submitted in one transaction, with one launch. */
        if (job_any_needs_worker())
            worker_launch_at_commit(WORKER_TRAINING);
    }
    commit_step();
    return job;
}

static void set_for_session(const char *name, const char *value)
{
    SetConfigOption(name, value, PGC_SUSET, PGC_S_SESSION);
}

static void check_roles_exist(const TrainingRequest *request)
{
    if (!role_exists(request->caller) || !role_exists(training_role(request)))
        ereport(
            ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
            errmsg("the role of the job for model \"%s\" has been dropped", request->model.name),
            errhint("Submit it again as another role."));
}

/* Rights may have changed since the job was submitted, and again since it began. */
static Caller become_submitter(const TrainingRequest *request)
{
    check_roles_exist(request);
    Caller worker = become_restricted(request->caller);
    training_check_request(request);
    return worker;
}

/* A policy or a view may go by session_user, so that must not stay a superuser. */
static void adopt_role_and_limits(const Job *job)
{
    const TrainingRequest *request = &job->request;
    check_roles_exist(request);
    set_for_session("mlcseq.max_threads", psprintf("%d", job->max_threads));
    set_for_session("mlcseq.max_training_memory", psprintf("%d", job->max_memory_kb));
    if (job->max_file_kb)
        set_for_session("temp_file_limit", job->max_file_kb);
    set_for_session("session_authorization", GetUserNameFromId(training_role(request), false));
}

/* Fitting never waits, which is where a worker would otherwise find that the server has died. */
static void report_progress(const ProgressState *state)
{
    job_status_report(state);
    checkpoint_note_progress(state->done);
    if (!PostmasterIsAlive())
        InterruptPending = ProcDiePending = true;
}

static Training *read_rows(const Job *job)
{
    begin_step();
    adopt_role_and_limits(job);
    Caller worker = become_submitter(&job->request);
    Training *training = training_create(&job->request, report_progress);
    training_read(training);
    restore_caller(&worker);
    commit_step();
    return training;
}

/* The job's row is locked last, since that makes mlc_cancel wait. False if a cancel has it. */
static bool try_to_publish(const Job *job, Training *training)
{
    begin_step();
    Caller worker = become_submitter(&job->request);
    training_publish(training);
    restore_caller(&worker);
    if (!job_lock(job, false)) {
        AbortCurrentTransaction();
        return false;
    }
    if (!job_mark_done(job, training->version, training->not_promoted))
        ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED), errmsg("the job was cancelled"));
    commit_step();
    return true;
}

/* A cancel may yet roll back, or ask for the model's lock, so it is awaited with no lock held. */
static void publish(const Job *job, Training *training)
{
    while (!try_to_publish(job, training)) {
        begin_step();
        (void)job_lock(job, true);
        commit_step();
    }
}

static void record_failure(const Job *job)
{
    HOLD_INTERRUPTS();
    MemoryContextSwitchTo(job_context);
    const ErrorData *error = CopyErrorData();
    EmitErrorReport();
    AbortOutOfAnyTransaction();
    FlushErrorState();
    RESUME_INTERRUPTS();

    /* A cancel that comes now has nothing left to stop. */
    HOLD_CANCEL_INTERRUPTS();
    begin_step();
    job_mark_stopped(job,
                     &(JobError){error->sqlerrcode, error->message, error->detail, error->hint});
    commit_step();
}

static void name_job_in_log(void *job)
{
    errcontext("job for model \"%s\"", ((const Job *)job)->request.model.name);
}

static void run_job(Job *job)
{
    ErrorContextCallback log_context = {error_context_stack, name_job_in_log, job};
    error_context_stack = &log_context;
    pgstat_report_activity(STATE_RUNNING, psprintf("training \"%s\"", job->request.model.name));
    PG_TRY();
    {
        Training *training = read_rows(job);
        checkpoint_enable(&job->id, job->attempts, training);
        training_fit(training);
        publish(job, training);
    }
    PG_CATCH();
    {
        record_failure(job);
    }
    PG_END_TRY();
    error_context_stack = log_context.previous;
}

static void work(void)
{
    job_context =
        AllocSetContextCreate(TopMemoryContext, "mlcseq training", ALLOCSET_DEFAULT_SIZES);
    Job *job = claim_job();
    if (!job)
        return;
    worker_restart_after_failure(true);
    run_job(job);

    begin_step();
    checkpoint_remove_ended(is_open);
    job_add_due_retraining();
    bool has_more = job_any_needs_worker();
    commit_step();
    if (has_more)
        worker_hand_over();
}

static bool has_open_job(Oid jobs)
{
    AttrNumber column = get_attnum(jobs, "state");
    Relation table = table_open(jobs, NoLock);
    SysScanDesc scan = systable_beginscan(table, InvalidOid, false, SnapshotSelf, 0, NULL);
    bool found = false;
    for (HeapTuple row; !found && column > 0 && (row = systable_getnext(scan));) {
        const char *state = TextDatumGetCString(direct_table_value(table, row, column));
        found = strcmp(state, job_state_name(JOB_QUEUED)) == 0 ||
                strcmp(state, job_state_name(JOB_RUNNING)) == 0;
    }
    systable_endscan(scan);
    table_close(table, NoLock);
    return found;
}

static bool has_work(void)
{
    return job_any_needs_worker() || job_any_retraining_is_due();
}

const WorkerHandler training_worker = {
    .name = "training",
    .runs_long = true,
    .has_work = has_work,
    .work = work,
    .queue_table = "jobs",
    .queue_has_work = has_open_job,
};
