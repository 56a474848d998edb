/*
 * Without preloading there is no shared memory of our own, so workers agree through locks.
 *
 * A new worker takes its queue's waiting place, or exits if another has it. It gives the place up
 * once it holds one of the mlcseq.max_workers slots, and only then reads the queue. Whoever finds
 * the place taken therefore knows that the rows it has committed will be seen.
 */
#include "pg/support/server.h"

#include "commands/extension.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "tcop/tcopprot.h"
#include "utils/wait_event.h"

#include "pg/support/locks.h"
#include "pg/support/settings.h"
#include "pg/worker/worker.h"

#define SLOT_POLL_MS 50
#define RESTART_SECONDS 1
#define START_UP_MS 500
#define START_UP_POLL_MS 10

/* A worker that is only busy is responsive in short spells, which must not all be missed. */
#define HELD_UP_POLL_MS 10

/* How long the others must have been in a user's code for a worker to stand in. */
#define HELD_UP_MS 500

/* After this long, another database's worker gets the chance to run. */
#define TURN_MS 10000

PGDLLEXPORT void mlcseq_worker_main(Datum database);

static const WorkerHandler *handlers[WORKER_KIND_COUNT];

static bool is_wanted_at_commit[WORKER_KIND_COUNT];
static bool needs_retry[WORKER_KIND_COUNT]; /* no process was free, so each commit tries */
static BackgroundWorker wanted_once;        /* unless its name is empty */

/* These describe this process, if it is a worker. */
static WorkerKind own_kind;
static bool restarts_after_failure;
static bool is_at_work, is_responsive, is_stand_in, has_slot;
static TimestampTz work_began;

BackgroundWorker worker_template(const char *name, const char *function)
{
    BackgroundWorker worker = {
        .bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
        .bgw_start_time = BgWorkerStart_RecoveryFinished,
        .bgw_restart_time = RESTART_SECONDS,
        .bgw_library_name = "$libdir/mlcseq",
    };
    (void)snprintf(worker.bgw_name, sizeof(worker.bgw_name), "mlcseq %s", name);
    strlcpy(worker.bgw_type, worker.bgw_name, sizeof(worker.bgw_type));
    strlcpy(worker.bgw_function_name, function, sizeof(worker.bgw_function_name));
    return worker;
}

bool worker_start(WorkerKind kind, Oid database, BackgroundWorkerHandle **handle)
{
    BackgroundWorker worker = worker_template(handlers[kind]->name, "mlcseq_worker_main");
    worker.bgw_main_arg = ObjectIdGetDatum(database);
    worker.bgw_extra[0] = (char)kind;
    worker.bgw_notify_pid = handle ? MyProcPid : 0;
    return RegisterDynamicBackgroundWorker(&worker, handle);
}

static bool try_session_lock(const LOCKTAG *tag, LOCKMODE mode)
{
    return LockAcquire(tag, mode, true, true) != LOCKACQUIRE_NOT_AVAIL;
}

static LOCKTAG waiting_place(WorkerKind kind)
{
    return lock_tag(MyDatabaseId, LOCK_KIND_WORKER_WAITING, (uint64)kind);
}

/* Held while a user's code runs, so it must be out of the reach of pg_advisory_unlock_all. */
static LOCKTAG internal_lock_tag(Oid database, LockKind kind, uint64 key)
{
    LOCKTAG tag = lock_tag(database, kind, key);
    tag.locktag_lockmethodid = DEFAULT_LOCKMETHOD;
    return tag;
}

/* It runs after a commit, where an error would be a PANIC, so a full lock table must not be one. */
static bool conflicts(LOCKTAG tag, LOCKMODE mode)
{
#if PG_VERSION_NUM >= 180000
    LockAcquireResult probe = LockAcquireExtended(&tag, mode, true, true, false, NULL, false);
#else
    LockAcquireResult probe = LockAcquireExtended(&tag, mode, true, true, false, NULL);
#endif
    if (probe != LOCKACQUIRE_NOT_AVAIL)
        (void)LockRelease(&tag, mode, true);
    return probe == LOCKACQUIRE_NOT_AVAIL;
}

/* A flag is a lock that any number of workers hold, in their database and in the cluster. */
static void set_flag(LockKind flag, bool is_set)
{
    Oid scopes[] = {MyDatabaseId, InvalidOid};
    for (size_t i = 0; i < lengthof(scopes); i++) {
        LOCKTAG tag = internal_lock_tag(scopes[i], flag, (uint64)own_kind);
        if (is_set)
            (void)LockAcquire(&tag, RowExclusiveLock, true, false);
        else
            (void)LockRelease(&tag, RowExclusiveLock, true);
    }
}

static bool another_has_flag(Oid scope, LockKind flag, WorkerKind kind)
{
    return conflicts(internal_lock_tag(scope, flag, (uint64)kind), ShareLock);
}

static bool launch(WorkerKind kind)
{
    return conflicts(waiting_place(kind), AccessShareLock) ||
           worker_start(kind, MyDatabaseId, NULL);
}

/* For a failed launch. A worker that is at work will come to the new rows. */
static bool deserves_warning(WorkerKind kind)
{
    return !needs_retry[kind] && !is_at_work &&
           !another_has_flag(MyDatabaseId, LOCK_KIND_WORKER_AT_WORK, kind);
}

bool worker_launch(WorkerKind kind)
{
    bool is_launched = launch(kind);
    /* Commits that come together each start a worker, and all but one of those end at once. */
    for (int waited_ms = 0; !is_launched && deserves_warning(kind) && waited_ms < START_UP_MS;
         waited_ms += START_UP_POLL_MS) {
        pg_usleep(START_UP_POLL_MS * 1000L);
        is_launched = launch(kind);
    }
    if (!is_launched && deserves_warning(kind))
        ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
                errmsg("could not start a worker for %s: all max_worker_processes are in use",
                       handlers[kind]->name),
                errdetail("The work waits for the next one."),
                errhint("Raise max_worker_processes."), errhidecontext(true));
    needs_retry[kind] = !is_launched;
    return is_launched;
}

bool worker_is_there(WorkerKind kind)
{
    return conflicts(waiting_place(kind), AccessShareLock) ||
           another_has_flag(MyDatabaseId, LOCK_KIND_WORKER_AT_WORK, kind);
}

void worker_start_once_at_commit(const BackgroundWorker *worker)
{
    wanted_once = *worker;
}

void worker_launch_at_commit(WorkerKind kind)
{
    is_wanted_at_commit[kind] = true;
}

static void on_transaction_event(XactEvent event, void *argument)
{
    if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE)
        return;
    for (WorkerKind kind = 0; kind < WORKER_KIND_COUNT; kind++) {
        bool is_wanted = is_wanted_at_commit[kind] || needs_retry[kind];
        is_wanted_at_commit[kind] = false;
        if (is_wanted && event == XACT_EVENT_COMMIT)
            (void)worker_launch(kind);
    }
    if (wanted_once.bgw_name[0] && event == XACT_EVENT_COMMIT)
        (void)RegisterDynamicBackgroundWorker(&wanted_once, NULL);
    wanted_once.bgw_name[0] = '\0';
}

void worker_init(const WorkerHandler *const by_kind[WORKER_KIND_COUNT])
{
    memcpy(handlers, by_kind, sizeof(handlers));
    RegisterXactCallback(on_transaction_event, NULL);
}

const WorkerHandler *worker_handler(WorkerKind kind)
{
    return handlers[kind];
}

void worker_restart_after_failure(bool restart)
{
    restarts_after_failure = restart;
}

void worker_begin_user_code(void)
{
    if (is_responsive)
        set_flag(LOCK_KIND_WORKER_RESPONSIVE, false);
    is_responsive = false;
}

void worker_end_user_code(void)
{
    if (is_at_work && !is_responsive)
        set_flag(LOCK_KIND_WORKER_RESPONSIVE, true);
    is_responsive = is_at_work;
}

bool worker_is_stand_in(void)
{
    return is_stand_in;
}

void worker_keep_one_waiting(void)
{
    (void)launch(own_kind);
}

bool worker_should_hand_over(void)
{
    if (!TimestampDifferenceExceeds(work_began, GetCurrentTimestamp(), TURN_MS))
        return false;
    bool is_slot_wanted = false;
    for (WorkerKind kind = 0; kind < WORKER_KIND_COUNT; kind++)
        is_slot_wanted |= another_has_flag(InvalidOid, LOCK_KIND_WORKER_WANTS_SLOT, kind);
    return !has_slot || is_slot_wanted;
}

void worker_hand_over(void)
{
    /* With no other process free, a restart gives a new one in this one's slot. */
    restarts_after_failure = true;
    proc_exit(launch(own_kind) ? 0 : 1);
}

/* The server restarts a worker until it exits with 0, even one whose database has been dropped. */
static void prevent_restart(int code, Datum argument)
{
    if (code != 0 && !restarts_after_failure)
        proc_exit(0);
}

void worker_connect(Oid database)
{
    pqsignal(SIGTERM, die);
    pqsignal(SIGHUP, SignalHandlerForConfigReload);
    BackgroundWorkerUnblockSignals();
    BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
}

void worker_reload_settings(void)
{
    if (ConfigReloadPending) {
        ConfigReloadPending = false;
        ProcessConfigFile(PGC_SIGHUP);
    }
}

void worker_pin_settings(void)
{
    SetConfigOption("search_path", "pg_catalog, pg_temp", PGC_SUSET, PGC_S_OVERRIDE);
    SetConfigOption("role", "none", PGC_SUSET, PGC_S_OVERRIDE);
    SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
    SetConfigOption("default_transaction_read_only", "off", PGC_SUSET, PGC_S_OVERRIDE);
    SetConfigOption("lock_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);
#if PG_VERSION_NUM >= 170000
    SetConfigOption("transaction_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);
#endif
}

static bool has_work(const WorkerHandler *handler)
{
    StartTransactionCommand();
    PushActiveSnapshot(GetTransactionSnapshot());
    bool found = OidIsValid(get_extension_oid("mlcseq", true)) && handler->has_work();
    PopActiveSnapshot();
    CommitTransactionCommand();
    return found;
}

/* The server does this only if the process exits in a transaction. */
static void release_internal_locks(int code, Datum argument)
{
    LockReleaseSession(DEFAULT_LOCKMETHOD);
}

static bool try_any_slot(const WorkerHandler *handler)
{
    int first = handler->runs_long && settings.max_workers > 1 ? 1 : 0;
    for (int number = first; number < settings.max_workers; number++) {
        LOCKTAG slot = internal_lock_tag(InvalidOid, LOCK_KIND_WORKER_SLOT, (uint64)number);
        if (try_session_lock(&slot, ExclusiveLock))
            return true;
    }
    return false;
}

static bool try_turn(const WorkerHandler *handler)
{
    LOCKTAG turn = internal_lock_tag(MyDatabaseId, LOCK_KIND_WORKER_TURN, (uint64)own_kind);
    return try_session_lock(&turn, ExclusiveLock);
}

/* False if it gave up because the workers of its kind in that scope are all held up. */
static bool wait_to_take(bool (*take)(const WorkerHandler *handler), const WorkerHandler *handler,
                         Oid scope)
{
    for (int held_up_ms = 0; !take(handler);) {
        bool are_held_up = !handler->runs_long &&
                           another_has_flag(scope, LOCK_KIND_WORKER_AT_WORK, own_kind) &&
                           !another_has_flag(scope, LOCK_KIND_WORKER_RESPONSIVE, own_kind);
        held_up_ms = are_held_up ? held_up_ms + HELD_UP_POLL_MS : 0;
        if (held_up_ms > HELD_UP_MS)
            return false;
        nap(are_held_up ? HELD_UP_POLL_MS : SLOT_POLL_MS);
        worker_reload_settings();
    }
    return true;
}

/* False if another worker is already waiting. */
static bool wait_for_turn(const WorkerHandler *handler)
{
    /* The first mode shuts out other workers only, so that launch's probe cannot turn one away. */
    LOCKTAG place = waiting_place(own_kind);
    if (!try_session_lock(&place, ShareUpdateExclusiveLock))
        return false;
    (void)LockAcquire(&place, AccessExclusiveLock, true, false);

    /* Nobody launches another while this one has the place, so it must not be lost. */
    restarts_after_failure = true;
    is_stand_in = !handler->runs_long && !wait_to_take(try_turn, handler, MyDatabaseId);
    if (!is_stand_in) {
        set_flag(LOCK_KIND_WORKER_WANTS_SLOT, true);
        has_slot = wait_to_take(try_any_slot, handler, InvalidOid);
        set_flag(LOCK_KIND_WORKER_WANTS_SLOT, false);
    }
    restarts_after_failure = !handler->runs_long;

    is_at_work = true;
    work_began = GetCurrentTimestamp();
    set_flag(LOCK_KIND_WORKER_AT_WORK, true);
    worker_end_user_code();
    (void)LockRelease(&place, ShareUpdateExclusiveLock, true);
    (void)LockRelease(&place, AccessExclusiveLock, true);
    return true;
}

void mlcseq_worker_main(Datum database)
{
    on_proc_exit(prevent_restart, 0);
    before_shmem_exit(release_internal_locks, 0);
    own_kind = (unsigned char)MyBgworkerEntry->bgw_extra[0];
    if (own_kind >= WORKER_KIND_COUNT)
        elog(ERROR, "unknown kind of worker %d", own_kind);
    const WorkerHandler *handler = handlers[own_kind];

    worker_connect(DatumGetObjectId(database));
    worker_pin_settings();
    /* The extension may have been dropped during the wait. */
    if (has_work(handler) && wait_for_turn(handler) && has_work(handler))
        handler->work();
}
