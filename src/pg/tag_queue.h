/*
 * The table mlcseq.tag_queue, and the worker that empties it.
 *
 * A trigger only ever appends, so writers never wait for each other or for the worker. An entry
 * commits with its row, so whoever has taken an entry can see that version of the row or a later.
 */
#ifndef MLC_PG_TAG_QUEUE_H
#define MLC_PG_TAG_QUEUE_H

#include "pg/tag_batch.h"
#include "pg/worker.h"

#pragma GCC visibility push(hidden)

typedef struct TakenRows {
    const Tagger *tagger;
    BatchRow *rows; /* one for each key */
    int count;
    int entries; /* more than count, if rows were queued more than once */
} TakenRows;

extern const WorkerKind tagging_worker;

/* This and the others that leave work behind start the worker at the commit. */
void tag_queue_add(const Tagger *tagger, Datum key);

/* Deletes up to limit entries that were due at that time. */
TakenRows tag_queue_take(const Tagger *tagger, TimestampTz due, int limit);

/* Queues the taken rows that were busy or failed for later, or records that they are given up. */
void tag_queue_put_back(const TakenRows *taken);

void tag_queue_retry_failed(const Tagger *tagger);

/* Whether any entry has not been given up, even if it is not due yet. */
bool tag_queue_has_backlog(const Tagger *tagger);

/*
 * Deletes the entries whose trigger has been dropped. The worker must not do this: a restore loads
 * the queue before it creates the triggers.
 */
void tag_queue_delete_orphans(void);

#pragma GCC visibility pop

#endif
