/* The table of jobs. Every change of state names the state that it expects, so a race is safe. */
#include "pg/support/server.h"

#include "access/xlog.h"

#include "pg/catalog/schema.h"
#include "pg/job/checkpoint.h"
#include "pg/job/job.h"
#include "pg/support/settings.h"

#define COLUMNS                                                                                    \
    "job, name, submitter::oid, owner::oid, is_rerun, recipe, max_threads, max_memory_kb, state,"  \
    " attempts, status_segment, error_code, error, error_detail, error_hint, not_promoted,"        \
    " max_file_kb"
enum {
    COLUMN_JOB = 1,
    COLUMN_NAME,
    COLUMN_SUBMITTER,
    COLUMN_OWNER,
    COLUMN_IS_RERUN,
    COLUMN_RECIPE,
    COLUMN_MAX_THREADS,
    COLUMN_MAX_MEMORY_KB,
    COLUMN_STATE,
    COLUMN_ATTEMPTS,
    COLUMN_STATUS_SEGMENT,
    COLUMN_ERROR_CODE,
    COLUMN_ERROR,
    COLUMN_ERROR_DETAIL,
    COLUMN_ERROR_HINT,
    COLUMN_NOT_PROMOTED,
    COLUMN_MAX_FILE_KB
};

#define SELECT_JOBS "SELECT " COLUMNS " FROM mlcseq.jobs"
#define IS_OPEN "state IN ('queued', 'running')"
#define IS_SAME_ATTEMPT "job = $1 AND attempts = $2 AND state = 'running'"
/* A job holds all of its session's settings, some of which may be secrets. */
#define END_NOW "finished_at = clock_timestamp(), recipe = recipe - 'session_settings'"
#define HISTORY "interval '30 days'"

static const char *const state_names[] = {"queued", "running", "done", "failed", "cancelled"};

const char *job_state_name(JobState state)
{
    return state_names[state];
}

static JobState parse_state(const char *name)
{
    for (size_t state = 0; name && state < lengthof(state_names); state++) {
        if (strcmp(name, state_names[state]) == 0)
            return (JobState)state;
    }
    return JOB_FAILED;
}

static int parse_sqlstate(const char *code)
{
    if (!code || strlen(code) != 5)
        return ERRCODE_INTERNAL_ERROR;
    return MAKE_SQLSTATE(code[0], code[1], code[2], code[3], code[4]);
}

static Datum value_of(HeapTuple row, int column)
{
    bool is_null = false;
    Datum value = SPI_getbinval(row, SPI_tuptable->tupdesc, column, &is_null);
    if (is_null)
        elog(ERROR, "column %d of a job is NULL", column);
    return value;
}

static char *string_of(HeapTuple row, int column)
{
    return SPI_getvalue(row, SPI_tuptable->tupdesc, column);
}

static Job *read_job(HeapTuple row)
{
    Job *job = palloc(sizeof(Job));
    *job = (Job){
        .id = *DatumGetUUIDP(value_of(row, COLUMN_JOB)),
        .request = {.model = parse_model_name(string_of(row, COLUMN_NAME)),
                    .recipe = recipe_from_jsonb(value_of(row, COLUMN_RECIPE)),
                    .caller = DatumGetObjectId(value_of(row, COLUMN_SUBMITTER)),
                    .owner = DatumGetObjectId(value_of(row, COLUMN_OWNER)),
                    .is_rerun = DatumGetBool(value_of(row, COLUMN_IS_RERUN))},
        .max_threads = DatumGetInt32(value_of(row, COLUMN_MAX_THREADS)),
        .max_memory_kb = DatumGetInt32(value_of(row, COLUMN_MAX_MEMORY_KB)),
        .max_file_kb = string_of(row, COLUMN_MAX_FILE_KB),
        .state = parse_state(string_of(row, COLUMN_STATE)),
        .attempts = DatumGetInt32(value_of(row, COLUMN_ATTEMPTS)),
        .status = (dsm_handle)DatumGetInt64(value_of(row, COLUMN_STATUS_SEGMENT)),
        .error = {parse_sqlstate(string_of(row, COLUMN_ERROR_CODE)), string_of(row, COLUMN_ERROR),
                  string_of(row, COLUMN_ERROR_DETAIL), string_of(row, COLUMN_ERROR_HINT)},
        .not_promoted = string_of(row, COLUMN_NOT_PROMOTED),
    };
    return job;
}

/* Runs a statement that returns COLUMNS. */
static List *query_jobs(const char *sql, Parameters *parameters)
{
    check_extension_is_updated();
    MemoryContext caller_context = CurrentMemoryContext;
    Caller caller = begin_statements();
    uint64 count = execute_on_latest(sql, parameters);
    MemoryContextSwitchTo(caller_context);
    List *jobs = NIL;
    for (uint64 i = 0; i < count; i++)
        jobs = lappend(jobs, read_job(SPI_tuptable->vals[i]));
    end_statements(&caller);
    return jobs;
}

static Job *query_job(const char *sql, Parameters *parameters)
{
    const List *jobs = query_jobs(sql, parameters);
    return jobs ? linitial(jobs) : NULL;
}

static Parameters attempt_key(const Job *job)
{
    Parameters parameters = first_parameter(UUIDOID, PointerGetDatum(&job->id));
    add_parameter(&parameters, INT4OID, Int32GetDatum(job->attempts));
    return parameters;
}

static void delete_old_jobs(void)
{
    (void)query_jobs("DELETE FROM mlcseq.jobs WHERE job IN (SELECT job FROM mlcseq.jobs"
                     " WHERE finished_at < now() - " HISTORY " FOR UPDATE SKIP LOCKED)"
                     " RETURNING " COLUMNS,
                     NULL);
}

Job *job_insert(const TrainingRequest *request)
{
    delete_old_jobs();
    Parameters parameters = name_key(request->model.name);
    add_parameter(&parameters, OIDOID, ObjectIdGetDatum(request->caller));
    add_parameter(&parameters, OIDOID, ObjectIdGetDatum(request->owner));
    add_parameter(&parameters, BOOLOID, BoolGetDatum(request->is_rerun));
    add_parameter(&parameters, JSONBOID, recipe_to_jsonb(&request->recipe));
    add_parameter(&parameters, INT4OID, Int32GetDatum(settings.max_threads));
    add_parameter(&parameters, INT4OID, Int32GetDatum(settings.max_training_memory_kb));
    add_parameter(&parameters, INT4OID, Int32GetDatum(temp_file_limit));
    return query_job("INSERT INTO mlcseq.jobs (name, submitter, owner, is_rerun, recipe,"
                     " max_threads, max_memory_kb, max_file_kb)"
                     " VALUES ($1, $2, $3, $4, $5, $6, $7, $8)"
                     " ON CONFLICT DO NOTHING RETURNING " COLUMNS,
                     &parameters);
}

Job *job_find(const pg_uuid_t *id)
{
    Parameters key = first_parameter(UUIDOID, PointerGetDatum(id));
    return query_job(SELECT_JOBS " WHERE job = $1", &key);
}

Job *job_find_newest(const char *name)
{
    Parameters key = name_key(name);
    return query_job(
        SELECT_JOBS " WHERE name = $1 ORDER BY " IS_OPEN " DESC, submitted_at DESC LIMIT 1", &key);
}

List *job_list_open(void)
{
    return query_jobs(SELECT_JOBS " WHERE " IS_OPEN " ORDER BY name", NULL);
}

bool job_is_abandoned(const Job *job)
{
    JobStatus status;
    if (job->state != JOB_RUNNING || RecoveryInProgress() || job_status_read(job, &status))
        return false;
    /* The worker may have ended the job, and exited, since the row was read. */
    const Job *latest = job_find(&job->id);
    return latest && latest->state == JOB_RUNNING && latest->attempts == job->attempts;
}

bool job_has_attempts_left(const Job *job)
{
    return job->attempts - checkpoint_read_mark(&job->id, job->attempts).attempt < MAX_JOB_ATTEMPTS;
}

bool job_any_needs_worker(void)
{
    /* Until then they stay queued, where a worker could only fail them. */
    if (!extension_is_updated())
        return false;
    if (query_job(SELECT_JOBS " WHERE state = 'queued' LIMIT 1", NULL))
        return true;
    const List *running = query_jobs(SELECT_JOBS " WHERE state = 'running'", NULL);
    for (int i = 0; i < list_length(running); i++) {
        if (job_is_abandoned(list_nth(running, i)))
            return true;
    }
    return false;
}

static void settle(const Job *job)
{
    static const JobError given_up = {
        .sqlstate = ERRCODE_CRASH_SHUTDOWN,
        .message = JOB_GIVEN_UP_MESSAGE,
        .hint = "The server's log says why. If memory ran out, lower mlcseq.max_training_memory.",
    };
    Parameters key = attempt_key(job);
    if (!job_has_attempts_left(job))
        job_mark_stopped(job, &given_up);
    else
        (void)query_job("UPDATE mlcseq.jobs SET state = 'queued', status_segment = 0"
                        " WHERE " IS_SAME_ATTEMPT " RETURNING " COLUMNS,
                        &key);
}

void job_settle_abandoned(const char *name)
{
    Parameters key = name_key(name);
    const List *running = query_jobs(
        SELECT_JOBS " WHERE state = 'running' AND ($1 IS NULL OR name = $1) ORDER BY name", &key);
    for (int i = 0; i < list_length(running); i++) {
        if (job_is_abandoned(list_nth(running, i)))
            settle(list_nth(running, i));
    }
}

/* It waits for a locked row: if a cancel of it rolled back, nothing would start another worker. */
Job *job_claim(dsm_handle status)
{
    Parameters parameters = first_parameter(INT8OID, Int64GetDatum(status));
    return query_job("UPDATE mlcseq.jobs"
                     " SET state = 'running', attempts = attempts + 1, status_segment = $1"
                     " WHERE job = (SELECT job FROM mlcseq.jobs WHERE state = 'queued'"
                     " ORDER BY submitted_at LIMIT 1 FOR UPDATE) RETURNING " COLUMNS,
                     &parameters);
}

bool job_mark_done(const Job *job, int32 version, const char *not_promoted)
{
    Parameters parameters = attempt_key(job);
    add_parameter(&parameters, INT4OID, Int32GetDatum(version));
    add_string_parameter(&parameters, not_promoted);
    return query_job("UPDATE mlcseq.jobs"
                     " SET state = 'done', version = $3, not_promoted = $4, " END_NOW
                     " WHERE " IS_SAME_ATTEMPT " RETURNING " COLUMNS,
                     &parameters) != NULL;
}

void job_mark_stopped(const Job *job, const JobError *error)
{
    JobState state = error->sqlstate == ERRCODE_QUERY_CANCELED ? JOB_CANCELLED : JOB_FAILED;
    Parameters parameters = attempt_key(job);
    add_string_parameter(&parameters, job_state_name(state));
    add_string_parameter(&parameters, unpack_sql_state(error->sqlstate));
    add_string_parameter(&parameters, error->message);
    add_string_parameter(&parameters, error->detail);
    add_string_parameter(&parameters, error->hint);
    (void)query_job("UPDATE mlcseq.jobs SET state = $3, error_code = $4, error = $5,"
                    " error_detail = $6, error_hint = $7, " END_NOW " WHERE " IS_SAME_ATTEMPT
                    " RETURNING " COLUMNS,
                    &parameters);
}

bool job_lock(const Job *job, bool waits)
{
    Parameters key = first_parameter(UUIDOID, PointerGetDatum(&job->id));
    const char *sql = waits ? SELECT_JOBS " WHERE job = $1 FOR UPDATE"
                            : SELECT_JOBS " WHERE job = $1 FOR UPDATE SKIP LOCKED";
    return query_job(sql, &key) != NULL || !job_find(&job->id);
}

Job *job_mark_cancelled(const Job *job)
{
    Parameters key = first_parameter(UUIDOID, PointerGetDatum(&job->id));
    return query_job("UPDATE mlcseq.jobs SET state = 'cancelled', " END_NOW
                     " WHERE job = $1 AND " IS_OPEN " RETURNING " COLUMNS,
                     &key);
}
