/* The background worker that tags queued rows. It takes a batch from each tagger in turn. */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/tag_attempt.h"
#include "pg/tag_queue.h"

/* Few enough that a slow model commits every few seconds. */
#define ROWS_PER_BATCH 128

/* Under a trickle of rows, this spares a transaction and a new process for each one. */
#define PAUSE_MS 100

/* After this long, another database's worker gets the chance to run. */
#define TURN_MS 10000

static List *taggers_with_backlog(void)
{
    const List *taggers = list_taggers();
    List *found = NIL;
    for (int i = 0; i < list_length(taggers); i++) {
        if (tag_queue_has_backlog(list_nth(taggers, i)))
            found = lappend(found, list_nth(taggers, i));
    }
    return found;
}

static bool has_work(void)
{
    return taggers_with_backlog() != NIL;
}

/* NULL if the tagger is gone, or if its table is locked, which must not hold up other tables. */
static const Tagger *lock_tagger(const Tagger *listed)
{
    if (!ConditionalLockRelationOid(listed->table, RowExclusiveLock))
        return NULL;
    Relation table = try_table_open(listed->table, NoLock);
    if (!table)
        return NULL;
    const Tagger *tagger = tagger_of_column(table, listed->tag_column);
    table_close(table, NoLock);
    return tagger && !tagger->is_inherited ? tagger : NULL;
}

static void put_back(const TakenRows *taken)
{
    uint64 failures = 0;
    for (int i = 0; i < taken->count; i++) {
        if (taken->rows[i].error)
            warn_of_untagged_row(taken->tagger->table, taken->rows[i].error, &failures);
    }
    tag_queue_put_back(taken);
}

static void tag_taken(void *argument)
{
    const TakenRows *taken = argument;
    Batch *batch = batch_begin(taken->tagger);
    batch_tag_rows(batch, taken->rows, taken->count);
    put_back(taken);
    (void)batch_end(batch);
}

/* A policy or a trigger may go by session_user, so that must not stay a superuser. */
static Caller adopt_owner(Oid table)
{
    Oid owner = table_owner(table);
    (void)set_config_option("session_authorization", GetUserNameFromId(owner, false), PGC_SUSET,
                            PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
    return become_restricted(owner);
}

/* True if the batch was full. */
static bool run_batch(const Tagger *listed)
{
    const Tagger *tagger = lock_tagger(listed);
    if (!tagger)
        return false;
    TakenRows taken = tag_queue_take(tagger, GetCurrentTimestamp(), ROWS_PER_BATCH);
    if (taken.count == 0)
        return false;

    make_constraints_immediate();
    Caller caller = adopt_owner(tagger->table);
    ErrorData *error = attempt(tag_taken, &taken);
    restore_caller(&caller);
    if (error) {
        /* It is the tagger's, such as a model that the owner may no longer use. */
        for (int i = 0; i < taken.count; i++)
            taken.rows[i].error = error;
        put_back(&taken);
    }
    return taken.entries == ROWS_PER_BATCH;
}

/* What is allocated in context outlives the transaction. */
static void begin_transaction(MemoryContext context)
{
    SetCurrentStatementStartTimestamp();
    StartTransactionCommand();
    PushActiveSnapshot(GetTransactionSnapshot());
    MemoryContextSwitchTo(context);
}

static void commit_transaction(void)
{
    PopActiveSnapshot();
    CommitTransactionCommand();
}

static List *find_work(MemoryContext context)
{
    begin_transaction(context);
    List *taggers = OidIsValid(get_extension_oid("mlcseq", true)) ? taggers_with_backlog() : NIL;
    commit_transaction();
    return taggers;
}

/* True if a tagger may have more rows that are due. */
static bool run_round(const List *taggers, MemoryContext context)
{
    bool has_more = false;
    pgstat_report_activity(STATE_RUNNING, "tagging queued rows");
    for (int i = 0; i < list_length(taggers); i++) {
        begin_transaction(context);
        has_more |= run_batch(list_nth(taggers, i));
        commit_transaction();
    }
    pgstat_report_stat(false);
    pgstat_report_activity(STATE_IDLE, NULL);
    return has_more;
}

static void work(void)
{
    MemoryContext context =
        AllocSetContextCreate(TopMemoryContext, "mlcseq tagging", ALLOCSET_DEFAULT_SIZES);
    TimestampTz started = GetCurrentTimestamp();
    bool has_paused = false;
    for (;;) {
        const List *taggers = find_work(context);
        if (!taggers && has_paused)
            return;
        if (TimestampDifferenceExceeds(started, GetCurrentTimestamp(), TURN_MS))
            worker_hand_over();
        has_paused = !run_round(taggers, context);
        MemoryContextSwitchTo(TopMemoryContext);
        MemoryContextReset(context);
        if (has_paused)
            nap(PAUSE_MS);
    }
}

const WorkerKind tagging_worker = {.name = "tagging", .has_work = has_work, .work = work};
