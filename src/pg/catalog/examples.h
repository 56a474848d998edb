/*
 * The table mlcseq.examples. learn/learn.h has the rules by which it changes, and cache/overlay.h
 * those by which a backend follows it.
 *
 * It is written without SQL, which would cost more than all the rest of mlc_learn and could not
 * pass over a row that another transaction is deleting. Only a table that Citus has distributed
 * takes SQL, to reach every node.
 */
#ifndef MLC_PG_CATALOG_EXAMPLES_H
#define MLC_PG_CATALOG_EXAMPLES_H

#include "model/overlay_bytes.h"

/* One model's rows. */
typedef struct ExampleTable {
    Relation relation;
    const char *suffix; /* of the shard, or "" */
    Datum name;
} ExampleTable;

/* For the writes, mode is RowExclusiveLock. */
ExampleTable examples_open(const char *name, LOCKMODE mode);
void examples_close(const ExampleTable *table);

static inline bool examples_are_distributed(const ExampleTable *table)
{
    return table->suffix[0] != '\0';
}

/* A command of a top-level transaction on this server. */
typedef struct Writer {
    uint64 xid; /* with its epoch */
    CommandId command;
} Writer;

#define TOMBSTONE_KEY 0

typedef struct ExampleRow {
    int64 number;
    uint64 key;
    bool follows_pruning; /* a tombstone that stands for others, which are gone */
    Writer writer;
    ItemPointerData location;
} ExampleRow;

typedef struct ExampleScan {
    const ExampleTable *table;
    Relation index;
    SysScanDesc scan;
    ScanDirection direction;
    HeapTuple tuple;
    ExampleRow row; /* after examples_next */
} ExampleScan;

/* From the highest number down. */
ExampleScan examples_scan_numbers(const ExampleTable *table, Snapshot snapshot);

/* One key's rows, or every key's if that is NULL. Within a key, from the highest number down. */
ExampleScan examples_scan_key(const ExampleTable *table, const uint64 *key, Snapshot snapshot);

/* What the transactions from first to last wrote, in commands from first_command on. */
ExampleScan examples_scan_writers(const ExampleTable *table, uint64 first, uint64 last,
                                  CommandId first_command, Snapshot snapshot);

bool examples_next(ExampleScan *scan);
void examples_end_scan(const ExampleScan *scan);

/* Of a row that is no tombstone. It points into the row, or into the current memory context. */
MlcPackedExample examples_read(const ExampleScan *scan);

/* Of the rows that the snapshot sees, tombstones too, or 0. */
int64 examples_last_number(const ExampleTable *table, Snapshot snapshot);
int64 examples_last_number_of(const char *name, Snapshot snapshot);

/* What it allocates is freed after the example. */
typedef void (*ExampleVisitor)(void *state, int64 number, const MlcPackedExample *example);

/* Visits, by rising number, the examples that no other replaces. Returns examples_last_number. */
int64 examples_visit(const char *name, Snapshot snapshot, ExampleVisitor visit, void *state);

/* The first adds a row. The others are false where direct_table_delete is. */
void examples_insert(const ExampleTable *table, int64 number, uint64 key,
                     const MlcPackedExample *example);
bool examples_delete(const ExampleTable *table, const ExampleRow *row, bool waits);
bool examples_replace_by_tombstone(const ExampleTable *table, const ExampleRow *row, bool waits);
bool examples_rewrite(const ExampleTable *table, const ExampleRow *row,
                      const MlcPackedExample *example); /* without waiting */

/* Makes examples_delete_all wait until this transaction has ended. */
void examples_lock_for_writing(const char *name);

/* For a model that is being dropped. */
void examples_delete_all(const char *name);

/* Changes whenever this backend may have lost a write to the table, as by a rollback. */
extern uint64 examples_rollbacks;

void examples_register_callbacks(void);

#endif
