/* It runs while the library is being loaded, in any kind of statement, so it uses no SQL. */
#include "pg/support/server.h"

#include "access/parallel.h"
#include "access/xlog.h"

#include "pg/catalog/direct_table.h"
#include "pg/worker/wake.h"
#include "pg/worker/worker.h"

PG_FUNCTION_INFO_V1(mlcseq_wake_at_commit);

static bool queue_has_work(WorkerKind kind)
{
    const WorkerHandler *handler = worker_handler(kind);
    Oid table = handler->queue_table ? direct_table_find(handler->queue_table) : InvalidOid;
    if (!OidIsValid(table) || !ConditionalLockRelationOid(table, AccessShareLock))
        return false;
    bool is_needed = get_rel_name(table) && handler->queue_has_work(table);
    UnlockRelationOid(table, AccessShareLock);
    return is_needed;
}

/* A restore turns check_function_bodies off, and its rows must wait until it has finished. */
void wake_workers(void)
{
    if (!IsUnderPostmaster || !IsTransactionState() || !OidIsValid(MyDatabaseId) ||
        IsParallelWorker() || IsBinaryUpgrade || RecoveryInProgress() || !check_function_bodies)
        return;
    for (WorkerKind kind = 0; kind < WORKER_KIND_COUNT; kind++) {
        if (worker_handler(kind)->queue_table && !worker_is_there(kind) && queue_has_work(kind))
            (void)worker_launch(kind);
    }
}

/* For an upgrade script. Until it commits, workers find the extension outdated and exit. */
Datum mlcseq_wake_at_commit(PG_FUNCTION_ARGS)
{
    for (WorkerKind kind = 0; kind < WORKER_KIND_COUNT; kind++) {
        if (queue_has_work(kind))
            worker_launch_at_commit(kind);
    }
    PG_RETURN_VOID();
}
