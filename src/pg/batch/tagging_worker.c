/*
 * The worker takes a batch from each tagger's queue in turn. While a table's trigger or lock holds
 * it up, a stand-in serves the other tables, as worker.h describes.
 *
 * It passes over each queue from its start to what was due then, and remembers where it is, since
 * an old snapshot keeps the entries that it has deleted in the index.
 */
#include "pg/support/server.h"

#include "access/transam.h"
#include "commands/extension.h"
#include "pgstat.h"

#include "pg/batch/batch.h"
#include "pg/batch/drain.h"
#include "pg/batch/tagging_worker.h"
#include "pg/catalog/schema.h"
#include "pg/support/locks.h"
#include "pg/support/subtransaction.h"
#include "pg/support/table.h"

/* Few enough that a slow model commits every few seconds. */
#define ROWS_PER_BATCH 128

/* Under a trickle of rows, this spares a transaction and a new process for each one. */
#define PAUSE_MS 100

/* Looking for work that is not there is followed by a pause of this many times its length. */
#define PAUSE_FACTOR 20
#define MAX_PAUSE_MS 10000

/* An entry is due after its transaction got an ID. So once all below next_id have ended, every
 * entry that was due at time can be seen. */
typedef struct Horizon {
    TimestampTz time;
    TransactionId next_id; /* invalid if none has been noted */
} Horizon;

typedef struct Queue {
    TaggerId tagger;
    Drain pass; /* finished between passes */
    TimestampTz next_pass;
    int64 wasted_us; /* by this pass, on batches that took no entry */

    TimestampTz start;      /* of a pass: no entry before it is left */
    TimestampTz next_start; /* if this pass leaves none */
    Horizon horizon;
} Queue;

static TimestampTz after_pause(int64 wasted_us)
{
    int64 pause_ms = Min(Max(PAUSE_MS, PAUSE_FACTOR * wasted_us / 1000), MAX_PAUSE_MS);
    return TimestampTzPlusMilliseconds(GetCurrentTimestamp(), pause_ms);
}

/* Until the transaction ends. False if another worker has it. */
static bool lock_queue(const TaggerId *tagger)
{
    LOCKTAG tag = lock_tag(MyDatabaseId, LOCK_KIND_TAG_QUEUE, tagger->id ^ tagger->table);
    return LockAcquire(&tag, ExclusiveLock, false, true) != LOCKACQUIRE_NOT_AVAIL;
}

/* A stand-in leaves to the other worker the queue that it is held up in. */
static bool has_work(void)
{
    const List *taggers = extension_is_updated() ? tag_queue_taggers() : NIL;
    for (int i = 0; i < list_length(taggers); i++) {
        const TaggerId *tagger = list_nth(taggers, i);
        if ((!worker_is_stand_in() || lock_queue(tagger)) && tag_queue_has_backlog(tagger->id))
            return true;
    }
    return false;
}

/* NULL if the tagger is gone, or if its table is locked, which must not hold up other tables. */
static const Tagger *lock_tagger(const TaggerId *listed)
{
    if (!lock_queue(listed) || !ConditionalLockRelationOid(listed->table, RowExclusiveLock))
        return NULL;
    Relation table = try_table_open(listed->table, NoLock);
    if (!table)
        return NULL;
    const Tagger *tagger = tagger_with_id(table, listed->id);
    table_close(table, NoLock);
    return tagger && !tagger->is_inherited ? tagger : NULL;
}

/* A policy or a trigger may go by session_user, so that must not stay a superuser. */
static Caller adopt_owner(Oid table)
{
    Oid owner = table_owner(table);
    (void)set_config_option("session_authorization", GetUserNameFromId(owner, false), PGC_SUSET,
                            PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
    return become_restricted(owner);
}

typedef struct Attempt {
    const Tagger *tagger;
    Drain drain;
} Attempt;

static void drain_batch(void *argument)
{
    Attempt *batch = argument;
    drain_step(batch->tagger, &batch->drain, ROWS_PER_BATCH);
}

static void run_batch(const Tagger *tagger, Drain *drain)
{
    make_constraints_immediate();
    Attempt batch = {tagger, *drain};
    Caller caller = adopt_owner(tagger->table);
    /* Anything that touches the table can meet its locks or its code. Only predicting cannot. */
    worker_begin_user_code();
    const ErrorData *error = try_in_subtransaction(drain_batch, &batch);
    restore_caller(&caller);
    worker_end_user_code();
    /* It is the tagger's, such as a model that the owner may no longer use. */
    if (error)
        drain_fail(tagger, drain, ROWS_PER_BATCH, error);
    else
        *drain = batch.drain;
}

static void begin_pass(Queue *queue)
{
    Horizon *horizon = &queue->horizon;
    queue->next_start = queue->start;
    if (TransactionIdIsValid(horizon->next_id) &&
        TransactionIdFollowsOrEquals(GetActiveSnapshot()->xmin, horizon->next_id)) {
        queue->next_start = horizon->time;
        horizon->next_id = InvalidTransactionId;
    }
    TimestampTz now = GetCurrentTimestamp();
    if (!TransactionIdIsValid(horizon->next_id))
        *horizon = (Horizon){now, ReadNextTransactionId()};
    queue->pass = drain_from(queue->start, now);
    queue->wasted_us = 0;
}

/* True if it took any entry. */
static bool serve(Queue *queue)
{
    const Tagger *tagger = lock_tagger(&queue->tagger);
    if (!tagger) {
        queue->next_pass = after_pause(0);
        return false;
    }
    if (queue->pass.is_finished)
        begin_pass(queue);
    uint64 taken_before = queue->pass.taken;
    TimestampTz started = GetCurrentTimestamp();
    run_batch(tagger, &queue->pass);
    bool took_any = queue->pass.taken > taken_before;
    if (!took_any)
        queue->wasted_us += GetCurrentTimestamp() - started;

    if (queue->pass.is_finished) {
        queue->next_pass = after_pause(queue->wasted_us);
        if (queue->pass.passed_over == 0)
            queue->start = queue->next_start;
    }
    return took_any;
}

typedef struct Worker {
    List *queues;
    MemoryContext scratch;
    TimestampTz next_listing, next_check;
} Worker;

/* False, and no transaction is begun, if the extension has been dropped. */
static bool begin_transaction(const Worker *worker)
{
    SetCurrentStatementStartTimestamp();
    StartTransactionCommand();
    if (!OidIsValid(get_extension_oid("mlcseq", true))) {
        CommitTransactionCommand();
        return false;
    }
    PushActiveSnapshot(GetTransactionSnapshot());
    MemoryContextSwitchTo(worker->scratch);
    return true;
}

static void commit_transaction(const Worker *worker)
{
    PopActiveSnapshot();
    CommitTransactionCommand();
    MemoryContextSwitchTo(TopMemoryContext);
    MemoryContextReset(worker->scratch);
}

static Queue *queue_of(const Worker *worker, const TaggerId *tagger)
{
    for (int i = 0; i < list_length(worker->queues); i++) {
        Queue *queue = list_nth(worker->queues, i);
        if (queue->tagger.id == tagger->id && queue->tagger.table == tagger->table)
            return queue;
    }
    Queue *queue = palloc(sizeof(Queue));
    *queue = (Queue){.tagger = *tagger, .pass.is_finished = true, .start = DT_NOBEGIN};
    return queue;
}

static void list_queues(Worker *worker)
{
    TimestampTz started = GetCurrentTimestamp();
    if (started < worker->next_listing || !begin_transaction(worker))
        return;
    const List *taggers = tag_queue_taggers();
    MemoryContextSwitchTo(TopMemoryContext);
    List *queues = NIL;
    for (int i = 0; i < list_length(taggers); i++)
        queues = lappend(queues, queue_of(worker, list_nth(taggers, i)));
    List *gone = list_difference_ptr(worker->queues, queues);
    list_free_deep(gone);
    list_free(worker->queues);
    worker->queues = queues;
    commit_transaction(worker);
    worker->next_listing = after_pause(GetCurrentTimestamp() - started);

    /* Rows that were queued before this worker began have no commit left to bring a stand-in. */
    if (list_length(queues) > 1)
        worker_keep_one_waiting();
}

typedef enum Round {
    ROUND_IDLE,
    ROUND_TOOK_ENTRIES,
    ROUND_HAS_MORE
} Round;

static Round run_round(const Worker *worker)
{
    Round round = ROUND_IDLE;
    pgstat_report_activity(STATE_RUNNING, "tagging queued rows");
    for (int i = 0; i < list_length(worker->queues); i++) {
        Queue *queue = list_nth(worker->queues, i);
        if (GetCurrentTimestamp() < queue->next_pass || !begin_transaction(worker))
            continue;
        if (serve(queue))
            round = Max(round, ROUND_TOOK_ENTRIES);
        commit_transaction(worker);
        if (GetCurrentTimestamp() >= queue->next_pass)
            round = ROUND_HAS_MORE;
    }
    pgstat_report_stat(false);
    pgstat_report_activity(STATE_IDLE, NULL);
    return round;
}

/* It reads each queue from its very start, which also makes up for a clock that was set back. */
static bool is_done(Worker *worker)
{
    TimestampTz started = GetCurrentTimestamp();
    if (started < worker->next_check)
        return false;
    if (!begin_transaction(worker))
        return true;
    bool has_more = has_work();
    commit_transaction(worker);
    worker->next_check = after_pause(GetCurrentTimestamp() - started);
    for (int i = 0; i < list_length(worker->queues); i++)
        ((Queue *)list_nth(worker->queues, i))->start = DT_NOBEGIN;
    return !has_more;
}

static void work(void)
{
    Worker worker = {0};
    worker.scratch =
        AllocSetContextCreate(TopMemoryContext, "mlcseq tagging", ALLOCSET_DEFAULT_SIZES);
    for (;;) {
        list_queues(&worker);
        Round round = run_round(&worker);
        if (round == ROUND_IDLE && is_done(&worker))
            return;
        if (worker_should_hand_over())
            worker_hand_over();
        if (round != ROUND_HAS_MORE)
            nap(PAUSE_MS);
    }
}

static bool has_queued_row(Oid queue)
{
    return has_work();
}

const WorkerHandler tagging_worker = {
    .name = "tagging",
    .has_work = has_work,
    .work = work,
    .queue_table = "tag_queue",
    .queue_has_work = has_queued_row,
};
