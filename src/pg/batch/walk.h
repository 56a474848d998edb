/*
 * Walks a table by page for the rows that need tags, so it needs no key and no index, and keeps no
 * state in the database: the rows that still need tags are the work that is left.
 */
#ifndef MLC_PG_BATCH_WALK_H
#define MLC_PG_BATCH_WALK_H

#include "utils/hsearch.h"

#include "pg/batch/batch.h"

/* Partitions are walked in the order of their OIDs. All zeros is the start. */
typedef struct WalkPosition {
    Oid partition;
    ItemPointerData after;
} WalkPosition;

/* The rows that a call has given up, and does not try again. Start it zeroed but for context. */
typedef struct Failures {
    MemoryContext context;
    HTAB *rows;
    uint64 count;
    bool is_full; /* there were too many to remember them all */
} Failures;

typedef struct Walk {
    const List *partitions; /* from leaf_tables */
    Failures *failures;
    WalkPosition at;
    const WalkPosition *end; /* or NULL for the table's */
    int index;               /* in partitions, at most that of at */
    BlockNumber pages;       /* of the partition when the walk came to it, or 0 if not known */
    bool is_finished;
    uint64 rows_tried;
} Walk;

/* Tries up to limit rows of the next few pages, and passes over those that are locked. */
void walk_step(Batch *batch, Walk *walk, uint64 limit);

/*
 * An update can move a row to a page that a walk has passed. This looks at the whole table under
 * the batch's one snapshot, where every row is in one place, and tags up to limit rows. Returns the
 * BatchRows that were busy, and leaves the walk unfinished if there were more.
 */
List *walk_whole_table(Batch *batch, Walk *walk, int limit);

/* Leaves busy rows to the worker, or where they cannot be queued, counts them as failed. */
void hand_over_busy_rows(Batch *batch, const List *rows);

int walk_percent_done(const Walk *walk);

#endif
