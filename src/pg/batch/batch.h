/*
 * Tags rows that are already stored, in batches: each in one transaction, under one snapshot, by
 * one version of the model.
 *
 * Rows come from two sources. In queued mode the trigger adds their keys to queue.h, and drain.h
 * takes them out, mostly for the background worker in tagging_worker.c. For mlc_backfill
 * (backfill.h) and mlc_tag_batch, walk.h then also reads the table page by page.
 *
 * Both hand their rows to steps.h, which examines and predicts them with no row locked, so a slow
 * model holds up no writer. write.h then locks each row, looks at it again and updates it. A
 * BatchRow's state says how far it has come. One that is locked or fails does not stop the others:
 * its source tries it again or counts it as failed.
 *
 * On Citus, shards.h has each node do all this for its own shards.
 */
#ifndef MLC_PG_BATCH_BATCH_H
#define MLC_PG_BATCH_BATCH_H

#include "pg/provenance/author.h"
#include "pg/provenance/tagged_table.h"

typedef enum RowState {
    ROW_FOUND,
    ROW_DUE, /* it needs tags */
    ROW_PREDICTED,

    /* The outcomes. */
    ROW_LEFT, /* it is gone, or needs none */
    ROW_TAGGED,
    ROW_BUSY, /* another transaction has locked or changed it */
    ROW_FAILED
} RowState;

typedef struct BatchRow {
    Oid partition;
    ItemPointerData location; /* of the version that the batch's snapshot sees */
    RowState state;
    int64 placeholder_hash; /* from its entry in the queue, or 0 */
    bool has_tags;          /* which are to be replaced */
    MlcText text;           /* while it is due */
    int64 text_hash;
    bool is_predicted;
    TagValue value;
    ErrorData *error;
} BatchRow;

typedef struct Batch {
    TaggedTable *root;
    List *partitions; /* a TaggedTable for each that has been met */
    Overwrite replaces;
    bool may_wait; /* for one row's lock; cleared once any is held, so that it cannot deadlock */
    uint64 tagged, changed; /* the first includes rows whose tags stayed the same */
    MemoryContext context, caller_context;
} Batch;

/* A table or a partition, open for reading rows. */
typedef struct Partition {
    Relation relation;
    TupleTableSlot *row;
    TaggedTable *table; /* NULL if it is not, or no longer, the tagger's */
} Partition;

/*
 * The table must be locked. Until batch_end, the batch's snapshot is the active one and its memory
 * context the current one. Fails if the owner cannot use the model.
 */
Batch *batch_begin(const Tagger *tagger);

/* Returns the number of rows tagged. */
uint64 batch_end(Batch *batch);

/* All NULL if it has been dropped. */
Partition batch_open_partition(Batch *batch, Oid table);
void batch_close_partition(const Partition *partition);

/* Whether tags of that author are to be replaced, in a row that has a text. */
bool batch_replaces(const Batch *batch, const Authorship *authorship);

/*
 * Whether partition->row still has the placeholder that it was queued with. Once the column's
 * default has changed, that passes for a person's tags, but for lacking their record.
 */
bool keeps_placeholder(const Partition *partition, const Authorship *authorship, int64 hash);

/* Whether partition->row needs tags, before the condition is asked. Sets row->has_tags. */
bool batch_wants_row(const Batch *batch, const Partition *partition, BatchRow *row);

/* Whether another transaction holds a lock on partition->row that an update would wait for. */
bool row_is_locked(const Partition *partition);

/*
 * For a transaction that holds nothing but batches. Deferred triggers then fire with the update, as
 * the owner and as that row's error. At the commit they would have the session's rights.
 */
void make_constraints_immediate(void);

#endif
