/*
 * Finds queued rows again when their entries no longer lead to them.
 *
 * An entry names the index that its key is for. Any change of the primary key, or of its type,
 * makes a new index, and so does a restore. Such entries are then replaced all at once, by one scan
 * for the rows that have their texts, and if some are left, one for their keys. An entry that
 * matches no row counts as failed, unless no other row is untagged: its row must then have been
 * deleted, or been given tags.
 */
#ifndef MLC_PG_BATCH_REKEY_H
#define MLC_PG_BATCH_REKEY_H

#include "pg/batch/batch.h"

typedef enum KeyIndex {
    INDEX_IS_CURRENT,     /* the primary key of the tagger's table or partition, now locked */
    INDEX_IS_UNAVAILABLE, /* it or its table is locked, or is a copy whose tagger has the same id */
    INDEX_IS_DETACHED,    /* its table is no longer a partition of the tagger's */
    INDEX_IS_LOST
} KeyIndex;

KeyIndex find_key_index(const Tagger *tagger, Oid index);

/* False, and nothing is done, if a partition is locked. */
bool requeue_lost_rows(Batch *batch);

#endif
