/*
 * mlc_backfill works off the tagger's queue, and then walks its table, in committed batches. For a
 * table that has shards, shards.h has each node do the same with its own.
 */
#ifndef MLC_PG_BATCH_BACKFILL_H
#define MLC_PG_BATCH_BACKFILL_H

#include "pg/batch/walk.h"
#include "pg/tagger/options.h"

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

/* SPI must be connected so that it can commit. */
void backfill_table(Backfill *backfill);

/* Pushes a snapshot and locks the table. The tagger may have been replaced meanwhile. */
const Tagger *backfill_begin_transaction(const Backfill *backfill);

/* Whether a report of progress is due, which then starts the next interval. */
bool backfill_should_report(Backfill *backfill);

#endif
