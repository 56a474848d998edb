/* It runs while the library is being loaded, in any kind of statement, so it uses no SQL. */
#include "postgres.h"

#include "access/parallel.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "pg/direct_table.h"
#include "pg/job.h"
#include "pg/tag_worker.h"
#include "pg/wake.h"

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

static void wake(const WorkerKind *kind, const char *table_name, bool (*has_work)(Oid table))
{
    Oid table = direct_table_find(table_name);
    if (!OidIsValid(table) || worker_is_there(kind) ||
        !ConditionalLockRelationOid(table, AccessShareLock))
        return;
    bool is_needed = get_rel_name(table) && has_work(table);
    UnlockRelationOid(table, AccessShareLock);
    if (is_needed)
        (void)worker_launch(kind);
}

/* A restore turns check_function_bodies off, and its rows must wait until it has finished. */
void wake_workers(void)
{
    if (!IsUnderPostmaster || !IsTransactionState() || !OidIsValid(MyDatabaseId) ||
        IsParallelWorker() || IsBinaryUpgrade || RecoveryInProgress() || !check_function_bodies)
        return;
    wake(&training_worker, "jobs", has_open_job);
    wake(&tagging_worker, "tag_queue", has_queued_row);
}
