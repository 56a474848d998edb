/* The extension's locks. They show in pg_locks as advisory locks, but SQL cannot take them. */
#ifndef MLC_PG_SUPPORT_LOCKS_H
#define MLC_PG_SUPPORT_LOCKS_H

#include "storage/lock.h"

/* The last field of the tag. SQL can take only those with 1 or 2 there. */
typedef enum LockKind {
    LOCK_KIND_MODEL = 0x6d60,
    LOCK_KIND_DEFAULT,
    LOCK_KIND_WORKER_WAITING,
    LOCK_KIND_WORKER_TURN,
    LOCK_KIND_WORKER_SLOT,
    LOCK_KIND_TAGGERS,
    LOCK_KIND_WORKER_AT_WORK,
    LOCK_KIND_WORKER_RESPONSIVE,
    LOCK_KIND_WORKER_WANTS_SLOT,
    LOCK_KIND_TAG_QUEUE,
    LOCK_KIND_TAG_SWEEP,
} LockKind;

/* database is InvalidOid for a lock that spans the cluster. */
static inline LOCKTAG lock_tag(Oid database, LockKind kind, uint64 key)
{
    LOCKTAG tag;
    SET_LOCKTAG_ADVISORY(tag, database, (uint32)(key >> 32), (uint32)key, (uint16)kind);
    return tag;
}

/* For a lock on a model's name, or on the whole database if that is NULL. */
void lock_until_transaction_ends(LockKind kind, const char *name, LOCKMODE mode);

/* Sleeps until the latch is set or the time is up, and serves interrupts. */
void nap(long milliseconds);

#endif
