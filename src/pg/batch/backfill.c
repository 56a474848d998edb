/*
 * mlc_backfill works off the tagger's queue, and then walks its table, in committed batches.
 * For a table that has shards, tag_shards.c has each node run the same walk over its own.
 */
#include "pg/support/server.h"

#include "utils/jsonb.h"
#include "utils/timestamp.h"

#include "pg/batch/drain.h"
#include "pg/batch/shards.h"
#include "pg/batch/walk.h"
#include "pg/catalog/access.h"
#include "pg/catalog/citus.h"
#include "pg/provenance/sweep.h"
#include "pg/support/settings.h"
#include "pg/support/values.h"
#include "pg/trigger/install.h"

PG_FUNCTION_INFO_V1(mlcseq_backfill);
PG_FUNCTION_INFO_V1(mlcseq_backfill_shard);

/* Where rows to tag are rare, this bounds how long the first one stays locked. */
#define STEPS_PER_TRANSACTION 32

/* The most rows that are held in memory: from the queue, or that a walk has missed. */
#define ROWS_AT_ONCE 1000

/* Rows that change faster than they can be predicted must not keep it going for ever. */
#define MAX_ROUNDS 10

typedef struct Backfill {
    Oid table;
    NameData table_name, tag_column;
    BackfillOptions options;
    uint64 tagged; /* only those whose tags changed */
    uint64 busy;
    Failures failures;
    int report_interval_ms; /* -1 for no reports */
    TimestampTz next_report;
    MemoryContext batch_context;
} Backfill;

/* The lock ended with the last batch, so the tagger may have been replaced. */
static const Tagger *begin_transaction(const Backfill *backfill)
{
    MemoryContextSwitchTo(backfill->batch_context);
    PushActiveSnapshot(GetTransactionSnapshot());
    make_constraints_immediate();
    return lock_own_tagger(backfill->table, NameStr(backfill->tag_column), RowExclusiveLock);
}

static void commit_transaction(const Backfill *backfill)
{
    PopActiveSnapshot();
    MemoryContextSwitchTo(MemoryContextGetParent(backfill->batch_context));
    MemoryContextReset(backfill->batch_context);
    SPI_commit();
}

static Batch *begin_batch(const Backfill *backfill)
{
    Batch *batch = batch_begin(begin_transaction(backfill));
    if (backfill->options.replaces != OVERWRITE_OWN)
        batch->replaces = backfill->options.replaces;
    return batch;
}

static void commit_batch(Backfill *backfill, Batch *batch)
{
    backfill->tagged += batch->changed;
    (void)batch_end(batch);
    commit_transaction(backfill);
}

static bool take_turn_to_report(Backfill *backfill)
{
    TimestampTz now = GetCurrentTimestamp();
    if (backfill->report_interval_ms < 0 || now < backfill->next_report)
        return false;
    backfill->next_report = TimestampTzPlusMilliseconds(now, (int64)backfill->report_interval_ms);
    return true;
}

static void report_progress(Backfill *backfill, const Batch *batch, const Walk *walk, int pass)
{
    if (walk->is_finished || !take_turn_to_report(backfill))
        return;
    int percent = walk_percent_done(walk);
    ereport(NOTICE,
            errmsg("tagging \"%s\": %llu rows tagged, pass %d is %d%% done",
                   NameStr(backfill->table_name),
                   (unsigned long long)(backfill->tagged + batch->changed), pass, percent),
            errhidecontext(true));
}

/* First, since the worker may be at it too, and each entry is then taken by only one of the two. */
static void drain_queue(Backfill *backfill)
{
    Drain drain = drain_from(DT_NOBEGIN, GetCurrentTimestamp());
    drain.gives_up_at_once = true;
    while (!drain.is_finished) {
        const Tagger *tagger = begin_transaction(backfill);
        drain_step(tagger, &drain, (int)Min(backfill->options.batch_size, ROWS_AT_ONCE));
        commit_transaction(backfill);
    }
    backfill->tagged += drain.changed;
}

static void run_pass(Backfill *backfill, int pass)
{
    Walk walk = {.failures = &backfill->failures};
    while (!walk.is_finished) {
        Batch *batch = begin_batch(backfill);
        if (!walk.partitions) {
            MemoryContextSwitchTo(backfill->failures.context);
            walk.partitions = leaf_tables(backfill->table);
            MemoryContextSwitchTo(batch->context);
        }
        uint64 goal = walk.rows_tried + (uint64)backfill->options.batch_size;
        for (int i = 0; i < STEPS_PER_TRANSACTION && !walk.is_finished && walk.rows_tried < goal;
             i++)
            walk_step(batch, &walk, goal - walk.rows_tried);
        report_progress(backfill, batch, &walk, pass);
        commit_batch(backfill, batch);
    }
}

/* Tags the rows that a pass found locked or missed. False if there were too many to take at once.
 */
static bool tag_remaining_rows(Backfill *backfill, bool is_last_round)
{
    Batch *batch = begin_batch(backfill);
    batch->may_wait = true;
    Walk walk = {.partitions = leaf_tables(backfill->table), .failures = &backfill->failures};
    const List *busy = walk_whole_table(batch, &walk, ROWS_AT_ONCE);
    backfill->busy = (uint64)list_length(busy);
    if (is_last_round)
        hand_over_busy_rows(batch, busy);
    commit_batch(backfill, batch);
    return walk.is_finished;
}

/* False if it had to stop before it had seen every row. */
static bool tag_table(Backfill *backfill)
{
    bool is_complete = false;
    for (int round = 1, pass = 1; round <= MAX_ROUNDS; round++) {
        if (!is_complete)
            run_pass(backfill, pass++);
        if (backfill->failures.is_full)
            return false;
        is_complete = tag_remaining_rows(backfill, round == MAX_ROUNDS);
        if (is_complete && backfill->busy == 0)
            break;
    }
    return is_complete;
}

static void warn_of_rows_left(const Backfill *backfill, bool is_complete)
{
    if (backfill->failures.count > 0 || backfill->busy > 0 || !is_complete)
        ereport(WARNING,
                errmsg("tagging \"%s\" left rows out: %llu failed, and %s%llu kept changing",
                       NameStr(backfill->table_name), (unsigned long long)backfill->failures.count,
                       is_complete ? "" : "at least ", (unsigned long long)backfill->busy),
                errhint("The view mlc_taggers counts them. Another call tries them again."));
}

static void run_backfill(Backfill *backfill)
{
    drain_queue(backfill);
    tag_queue_outdate_failures(begin_transaction(backfill)->id);
    commit_transaction(backfill);

    bool is_complete = tag_table(backfill);
    if (is_complete) {
        tag_queue_delete_outdated_failures(begin_transaction(backfill)->id);
        commit_transaction(backfill);
    }
    sweep_provenance(begin_transaction(backfill), true);
    commit_transaction(backfill);
    warn_of_rows_left(backfill, is_complete);
}

/* No lock is held during a round, so a change to the table waits only for the shards' batches. */
static void run_backfill_on_shards(Backfill *backfill, const char *options)
{
    MemoryContext lasting_context = CurrentMemoryContext;
    ShardBackfill shards = {.tag_column = NameStr(backfill->tag_column), .options = options};
    for (;;) {
        shards_check(begin_transaction(backfill));
        const List *round = shards_next_round(backfill->table, &shards);
        PopActiveSnapshot();
        MemoryContextSwitchTo(lasting_context);
        SPI_commit();
        if (!round)
            return;

        shards_backfill(&shards, round);
        MemoryContextReset(backfill->batch_context);
        backfill->tagged = shards.tagged;
        if (take_turn_to_report(backfill))
            ereport(NOTICE,
                    errmsg("tagging \"%s\": %llu rows tagged, %d shards are done",
                           NameStr(backfill->table_name), (unsigned long long)backfill->tagged,
                           list_length(shards.done)),
                    errhidecontext(true));
    }
}

static void check_can_commit(FunctionCallInfo fcinfo)
{
    const CallContext *call = (const CallContext *)fcinfo->context;
    if (!call || !IsA(call, CallContext) || call->atomic)
        ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_TERMINATION),
                errmsg("mlc_backfill commits, so it cannot run inside a transaction or a function"),
                errhint("Call it on its own, or repeat mlc_tag_batch until that returns 0."));
}

/* Only the counts of the result are still valid. */
static Backfill backfill_from_arguments(FunctionCallInfo fcinfo, int report_interval_ms)
{
    check_can_commit(fcinfo);
    SPI_connect_ext(SPI_OPT_NONATOMIC);

    Jsonb *options = (Jsonb *)optional_jsonb_argument(fcinfo, 2);
    Backfill backfill = {
        .table = DatumGetObjectId(required_argument(fcinfo, 0, "tbl")),
        .tag_column = *DatumGetName(required_argument(fcinfo, 1, "tag_column")),
        .options = parse_backfill_options(core_json((struct varlena *)options)),
        .report_interval_ms = report_interval_ms,
        .next_report =
            TimestampTzPlusMilliseconds(GetCurrentTimestamp(), (int64)(report_interval_ms / 2)),
    };
    backfill.batch_context =
        AllocSetContextCreate(CurrentMemoryContext, "mlcseq backfill", ALLOCSET_DEFAULT_SIZES);
    backfill.failures.context = CurrentMemoryContext;
    (void)lock_tagger_argument(fcinfo);
    namestrcpy(&backfill.table_name, get_rel_name(backfill.table));
    bool has_shards = citus_has_shards(backfill.table);
    const char *json = options ? JsonbToCString(NULL, &options->root, (int)VARSIZE(options)) : NULL;

    /* What the caller has done so far is not subject to make_constraints_immediate. */
    SPI_commit();
    if (has_shards)
        run_backfill_on_shards(&backfill, json);
    else
        run_backfill(&backfill);
    if (report_interval_ms >= 0)
        ereport(NOTICE,
                errmsg("tagging \"%s\": %llu rows tagged", NameStr(backfill.table_name),
                       (unsigned long long)backfill.tagged),
                errhidecontext(true));
    SPI_finish();
    return backfill;
}

Datum mlcseq_backfill(PG_FUNCTION_ARGS)
{
    check_can_write("mlc_backfill()");
    (void)backfill_from_arguments(fcinfo, settings.progress_interval_ms);
    PG_RETURN_VOID();
}

Datum mlcseq_backfill_shard(PG_FUNCTION_ARGS)
{
    check_can_write_here("mlc_backfill()");
    Backfill done = backfill_from_arguments(fcinfo, -1);
    Datum answer = CStringGetTextDatum(
        psprintf(UINT64_FORMAT " " UINT64_FORMAT, done.tagged, done.failures.count + done.busy));
    bool is_null = false;
    TupleDesc columns = NULL;
    (void)get_call_result_type(fcinfo, NULL, &columns);
    return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), &answer, &is_null));
}
