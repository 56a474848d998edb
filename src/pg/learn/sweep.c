#include "pg/support/server.h"

#include "storage/bufmgr.h"

#include "pg/learn/sweep.h"

#define LEAST_SWEEP_INTERVAL 1024

/* A sweep then visits some 8 rows for each example since the last. */
#define SWEEP_INTERVAL_PER_PAGE 8

/* A sweep is undone if its learner rolls back, so a few later learners see whether it held. */
#define RETRY_INTERVAL 64
#define RETRIES 3

/* Each backend that predicts holds them all, and indexes the untrained ones. */
#define MAX_UNTRAINED_EXAMPLES 200000
#define MAX_EXAMPLES 2000000
#define CHECKS_PER_LIMIT 20

static bool has_many_tombstones(const ExampleTable *table)
{
    int count = 0, many = LEAST_SWEEP_INTERVAL / 2;
    ExampleScan scan = examples_scan_key(table, &(uint64){TOMBSTONE_KEY}, SnapshotSelf);
    while (count < many && examples_next(&scan))
        count++;
    examples_end_scan(&scan);
    return count == many;
}

static bool is_sweep_due(const ExampleTable *table, int64 number)
{
    if (number % RETRY_INTERVAL != 0 || number < LEAST_SWEEP_INTERVAL)
        return false;
    int64 wanted = (int64)RelationGetNumberOfBlocks(table->relation) * SWEEP_INTERVAL_PER_PAGE;
    int64 interval = LEAST_SWEEP_INTERVAL;
    while (interval < wanted)
        interval *= 2;
    int64 retry = number % interval / RETRY_INTERVAL;
    return retry == 0 || (retry <= RETRIES && has_many_tombstones(table));
}

/* This transaction must not lose an example to one that its snapshot will never see. */
static bool may_replace_others(const ExampleRow *row)
{
    return !IsolationUsesXactSnapshot() ||
           TransactionIdPrecedes((TransactionId)row->writer.xid, GetTransactionSnapshot()->xmin);
}

static void remove_replaced(const ExampleTable *table)
{
    uint64 replaced_key = TOMBSTONE_KEY;
    ExampleScan scan = examples_scan_key(table, NULL, SnapshotSelf);
    while (examples_next(&scan)) {
        if (scan.row.key != TOMBSTONE_KEY && scan.row.key == replaced_key)
            (void)examples_replace_by_tombstone(table, &scan.row, false);
        else if (may_replace_others(&scan.row))
            replaced_key = scan.row.key;
    }
    examples_end_scan(&scan);
}

/* The highest is written anew, to tell the backends that the others have gone. */
static void prune_tombstones(const ExampleTable *table)
{
    bool has_told = false;
    ExampleScan scan = examples_scan_key(table, &(uint64){TOMBSTONE_KEY}, SnapshotSelf);
    int64 highest = PG_INT64_MAX;
    while (examples_next(&scan)) {
        if (!has_told) {
            scan.row.follows_pruning = true;
            has_told = examples_replace_by_tombstone(table, &scan.row, false);
            highest = scan.row.number;
        } else if (scan.row.number < highest) {
            (void)examples_delete(table, &scan.row, false);
        }
    }
    examples_end_scan(&scan);
}

void sweep_if_due(const ExampleTable *table, int64 number)
{
    if (!is_sweep_due(table, number))
        return;
    remove_replaced(table);
    prune_tombstones(table);
}

/* Whether more than limit examples have numbers above first. */
static bool exceeds(const ExampleTable *table, int64 number, int64 first, int64 limit)
{
    if (number - first <= limit || (number - first - 1) % (limit / CHECKS_PER_LIMIT) != 0)
        return false;
    int64 count = 0;
    ExampleScan scan = examples_scan_numbers(table, SnapshotSelf);
    while (count <= limit && examples_next(&scan) && scan.row.number > first)
        count += scan.row.key != TOMBSTONE_KEY;
    examples_end_scan(&scan);
    return count > limit;
}

void check_limits_if_due(const ExampleTable *table, const char *name, int64 number,
                         int64 last_trained)
{
    if (exceeds(table, number, last_trained, MAX_UNTRAINED_EXAMPLES))
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("model \"%s\" has %d examples that it has not been trained on", name,
                       MAX_UNTRAINED_EXAMPLES),
                errhint("Train it again with mlc_train('%s'). The option \"retrain_after\" does "
                        "that for you.",
                        name));
    if (exceeds(table, number, 0, MAX_EXAMPLES) || number >= MLC_EXAMPLE_NUMBERS)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("model \"%s\" has reached the limit of %d examples", name, MAX_EXAMPLES),
                errhint("Copy them from mlc_examples to a table that the training query reads, and "
                        "remove them with mlc_forget."));
}
