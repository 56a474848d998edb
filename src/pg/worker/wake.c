/* It runs while the library is being loaded, in any kind of statement, so it uses no SQL. */
#include "pg/support/server.h"

#include "access/parallel.h"
#include "access/xlog.h"
#include "storage/lmgr.h"
#include "utils/guc.h"

#include "pg/batch/tagging_worker.h"
#include "pg/catalog/direct_table.h"
#include "pg/job/job.h"
#include "pg/worker/wake.h"

PG_FUNCTION_INFO_V1(mlcseq_wake_at_commit);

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

static bool has_queued_row(Oid queue)
{
    return tagging_worker.has_work();
}

static bool has_work_in(const char *table_name, bool (*has_work)(Oid table))
{
    Oid table = direct_table_find(table_name);
    if (!OidIsValid(table) || !ConditionalLockRelationOid(table, AccessShareLock))
        return false;
    bool is_needed = get_rel_name(table) && has_work(table);
    UnlockRelationOid(table, AccessShareLock);
    return is_needed;
}

/* A restore turns check_function_bodies off, and its rows must wait until it has finished. */
void wake_workers(void)
{
    if (!IsUnderPostmaster || !IsTransactionState() || !OidIsValid(MyDatabaseId) ||
        IsParallelWorker() || IsBinaryUpgrade || RecoveryInProgress() || !check_function_bodies)
        return;
    if (!worker_is_there(&training_worker) && has_work_in("jobs", has_open_job))
        (void)worker_launch(&training_worker);
    if (!worker_is_there(&tagging_worker) && has_work_in("tag_queue", has_queued_row))
        (void)worker_launch(&tagging_worker);
}

/* For an upgrade script. Until it commits, workers find the extension outdated and exit. */
Datum mlcseq_wake_at_commit(PG_FUNCTION_ARGS)
{
    if (has_work_in("jobs", has_open_job))
        worker_launch_at_commit(&training_worker);
    if (has_work_in("tag_queue", has_queued_row))
        worker_launch_at_commit(&tagging_worker);
    PG_RETURN_VOID();
}
