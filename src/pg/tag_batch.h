/*
 * Tags rows that are already stored, for the worker, mlc_backfill and mlc_tag_batch.
 *
 * A row is read and predicted without a lock, so a slow model holds up no writer. It is then
 * written only if the very version that was read can still be locked, so tags never land on a text
 * that has changed, or on tags that someone has given in between. Rows are found and updated by SQL
 * on the tagger's table, as its owner, so that its policies and triggers apply.
 */
#ifndef MLC_PG_TAG_BATCH_H
#define MLC_PG_TAG_BATCH_H

#include "pg/tag_row.h"

#pragma GCC visibility push(hidden)

typedef struct BatchRow {
    Datum key; /* as queued, or 0 if the caller gives the next two */
    Oid partition;
    ItemPointerData location;
    int32 attempts; /* for the queue */

    char *tags;       /* the column's new value as text, or NULL for no change */
    bool is_busy;     /* another transaction has locked or changed it */
    ErrorData *error; /* or NULL */
} BatchRow;

typedef struct Batch {
    RowTagger *root;
    List *partitions; /* a RowTagger for each that has been met */
    bool overwrite;   /* rows that have tags are tagged too */
    bool may_wait;    /* for one row's lock; cleared once any is held, so that it cannot deadlock */
    uint64 tagged;
    MemoryContext context, caller_context;
} Batch;

/*
 * The table must be locked. Until batch_end, the batch's snapshot is the active one and its memory
 * context the current one. Fails if the owner cannot use the model.
 */
Batch *batch_begin(const Tagger *tagger);

/* Returns the number of rows tagged. */
uint64 batch_end(Batch *batch);

/* Those of a partition's rows between two locations, both excluded, that need tags: up to limit. */
BatchRow *batch_find_rows(Batch *batch, Oid partition, ItemPointerData after,
                          ItemPointerData before, int limit, int *count);

/* A row's error is left in it, and does not keep the others from being tagged. */
void batch_tag_rows(Batch *batch, BatchRow *rows, int count);

/*
 * For a transaction that holds nothing but batches. Deferred triggers then fire with the update, as
 * the owner and as that row's error. At the commit they would have the session's rights.
 */
void make_constraints_immediate(void);

#pragma GCC visibility pop

#endif
