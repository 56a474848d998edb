/*
 * The launcher is connected to no database, so it never stands in the way of DROP DATABASE. In each
 * round it starts every kind of worker in every database, and those with nothing to do exit.
 */
#include "pg/support/server.h"

#include "access/heapam.h"
#include "catalog/pg_database.h"

#include "pg/cache/cache.h"
#include "pg/support/locks.h"
#include "pg/support/settings.h"
#include "pg/worker/launcher.h"
#include "pg/worker/worker.h"

#define RESTART_SECONDS 10
#define RETRY_MS 1000

/* A worker that is still there after this long has found work. */
#define VISIT_MS 1000

/* What DROP DATABASE leaves in datconnlimit if it is interrupted. */
#define INVALID_DATABASE_LIMIT (-2)

PGDLLEXPORT void mlcseq_launcher_main(Datum argument);

static void forget_dropped_roles(void)
{
    StartTransactionCommand();
    catalog_forget_dropped_roles();
    CommitTransactionCommand();
}

/* Covers the databases in which nobody trains or grants, which would do the same. */
const WorkerHandler upkeep_worker = {
    .name = "upkeep",
    .has_work = catalog_names_dropped_role,
    .work = forget_dropped_roles,
};

void launcher_register(void)
{
    if (!process_shared_preload_libraries_in_progress || IsBinaryUpgrade)
        return;
    BackgroundWorker launcher = worker_template("launcher", "mlcseq_launcher_main");
    launcher.bgw_restart_time = RESTART_SECONDS;
    RegisterBackgroundWorker(&launcher);
}

/* A connection to a template would make CREATE DATABASE wait. */
static List *list_databases(MemoryContext context)
{
    List *databases = NIL;
    Relation table = table_open(DatabaseRelationId, AccessShareLock);
    TableScanDesc scan = table_beginscan_catalog(table, 0, NULL);
    for (HeapTuple row; (row = heap_getnext(scan, ForwardScanDirection));) {
        const FormData_pg_database *database = (Form_pg_database)GETSTRUCT(row);
        if (!database->datallowconn || database->datistemplate ||
            database->datconnlimit == INVALID_DATABASE_LIMIT)
            continue;
        MemoryContext scan_context = MemoryContextSwitchTo(context);
        databases = lappend_oid(databases, database->oid);
        MemoryContextSwitchTo(scan_context);
    }
    table_endscan(scan);
    table_close(table, AccessShareLock);
    return databases;
}

/* One at a time, so that a round leaves the server's processes to parallel queries. */
static void visit(WorkerKind kind, Oid database)
{
    BackgroundWorkerHandle *handle = NULL;
    while (!worker_start(kind, database, &handle))
        nap(RETRY_MS);

    TimestampTz started = GetCurrentTimestamp();
    pid_t pid = 0;
    while (GetBackgroundWorkerPid(handle, &pid) != BGWH_STOPPED &&
           !TimestampDifferenceExceeds(started, GetCurrentTimestamp(), VISIT_MS))
        nap(VISIT_MS);
}

static void make_round(MemoryContext context)
{
    StartTransactionCommand();
    (void)GetTransactionSnapshot();
    const List *databases = list_databases(context);
    cache_trim(0);
    CommitTransactionCommand();

    MemoryContextSwitchTo(context);
    for (int i = 0; i < list_length(databases); i++) {
        for (WorkerKind kind = 0; kind < WORKER_KIND_COUNT; kind++)
            visit(kind, list_nth_oid(databases, i));
    }
    MemoryContextReset(context);
}

static void wait_for_next_round(void)
{
    TimestampTz ended = GetCurrentTimestamp();
    for (;;) {
        worker_reload_settings();
        long interval_ms = settings.launcher_interval_s * 1000L;
        long waited_ms = TimestampDifferenceMilliseconds(ended, GetCurrentTimestamp());
        if (interval_ms > 0 && waited_ms >= interval_ms)
            return;
        nap(interval_ms > 0 ? interval_ms - waited_ms : PG_INT32_MAX);
    }
}

void mlcseq_launcher_main(Datum argument)
{
    worker_connect(InvalidOid);
    MemoryContext context =
        AllocSetContextCreate(TopMemoryContext, "mlcseq launcher", ALLOCSET_SMALL_SIZES);
    for (;;) {
        make_round(context);
        wait_for_next_round();
    }
}
