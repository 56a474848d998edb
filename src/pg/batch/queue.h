/*
 * The table mlcseq.tag_queue: the rows that wait for a background worker, and those that failed.
 *
 * A trigger only ever appends, so writers never wait for each other or for the worker. An entry
 * commits with its row, so whoever sees an entry can see that version of the row or a later. A row
 * that changes again gets a second entry. An entry stays until the transaction that settles its
 * row.
 */
#ifndef MLC_PG_BATCH_QUEUE_H
#define MLC_PG_BATCH_QUEUE_H

typedef struct QueueEntry {
    Datum key;          /* text[] */
    Oid key_index;      /* the partition's; InvalidOid after a restore, and in 1.0.0's entries */
    bool has_text_hash; /* false in 1.0.0's entries */
    int64 text_hash;
    int64 placeholder_hash; /* see tag_column_hash; it outlasts a change of the default */
    int32 attempts;
    ItemPointerData location; /* of one that has been read */
} QueueEntry;

/* A place in the order in which a tagger's entries are read. */
typedef struct QueuePosition {
    TimestampTz due;
    int64 nonce;
} QueuePosition;

static inline QueuePosition queue_position_at(TimestampTz due)
{
    return (QueuePosition){due, PG_INT64_MIN};
}

/* This and the others that leave work behind start the worker at the commit. */
void tag_queue_add(int64 tagger, const QueueEntry *entry);

/* Queues a row again for later, or gives it up. error is NULL if it was only busy. */
void tag_queue_retry(int64 tagger, const QueueEntry *entry, const char *error);

/* Counts a row as failed. key is 0 for a row that has none. */
void tag_queue_give_up(int64 tagger, Datum key, const char *error);

/*
 * Up to limit entries that the active snapshot sees after position and that were due at until, as a
 * List of QueueEntry. It moves position past them, and locks none.
 */
List *tag_queue_read(int64 tagger, QueuePosition *position, TimestampTz until, int limit);

/* False if someone else has it. */
bool tag_queue_delete(const QueueEntry *entry);

/* Whether any entry has not been given up, even if it is not due yet. */
bool tag_queue_has_backlog(int64 tagger);

bool tag_queue_has_failures(int64 tagger);

/* A TaggerId for each tagger that has entries, or has had some since the table's last vacuum. */
List *tag_queue_taggers(void);

/* No longer counts as failed the rows with these keys, which are Datums. */
void tag_queue_clear_failures(int64 tagger, const List *keys);

/* A backfill finds the failed rows anew. The old ones count until it has finished. */
void tag_queue_outdate_failures(int64 tagger);
void tag_queue_delete_outdated_failures(int64 tagger);

/* The taggers in the index of the queue, or of the provenance, in ascending order. */
int64 *indexed_tagger_ids(Oid table, int *count);

#endif
