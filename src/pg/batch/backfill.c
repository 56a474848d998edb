#include "pg/support/server.h"

#include "pg/batch/backfill.h"
#include "pg/batch/drain.h"
#include "pg/batch/walk.h"
#include "pg/provenance/sweep.h"
#include "pg/support/table.h"
#include "pg/tagger/arguments.h"

/* Where rows to tag are rare, this bounds how long the first one stays locked. */
#define STEPS_PER_TRANSACTION 32

/* The most rows that are held in memory: from the queue, or that a walk has missed. */
#define ROWS_AT_ONCE 1000

/* Rows that change faster than they can be predicted must not keep it going for ever. */
#define MAX_ROUNDS 10

const Tagger *backfill_begin_transaction(const Backfill *backfill)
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
    Batch *batch = batch_begin(backfill_begin_transaction(backfill));
    if (backfill->options.replaces != OVERWRITE_OWN &&
        reaches_min_precision(batch->root->row_tagger))
        batch->replaces = backfill->options.replaces;
    return batch;
}

static void commit_batch(Backfill *backfill, Batch *batch)
{
    backfill->tagged += batch->changed;
    (void)batch_end(batch);
    commit_transaction(backfill);
}

bool backfill_should_report(Backfill *backfill)
{
    TimestampTz now = GetCurrentTimestamp();
    if (backfill->report_interval_ms < 0 || now < backfill->next_report)
        return false;
    backfill->next_report = TimestampTzPlusMilliseconds(now, (int64)backfill->report_interval_ms);
    return true;
}

static void report_progress(Backfill *backfill, const Batch *batch, const Walk *walk, int pass)
{
    if (walk->is_finished || !backfill_should_report(backfill))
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
        const Tagger *tagger = backfill_begin_transaction(backfill);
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

/* Tags the rows that a pass found locked or missed. False if there were too many. */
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

void backfill_table(Backfill *backfill)
{
    Batch *trial = begin_batch(backfill);
    warn_of_unreachable_precision(trial->root->row_tagger);
    commit_batch(backfill, trial);

    drain_queue(backfill);
    tag_queue_outdate_failures(backfill_begin_transaction(backfill)->id);
    commit_transaction(backfill);

    bool is_complete = tag_table(backfill);
    if (is_complete) {
        tag_queue_delete_outdated_failures(backfill_begin_transaction(backfill)->id);
        commit_transaction(backfill);
    }
    sweep_provenance(backfill_begin_transaction(backfill), true);
    commit_transaction(backfill);
    warn_of_rows_left(backfill, is_complete);
}
