/*
 * mlc_backfill and mlc_tag_batch for a table that Citus has distributed. A shard is an ordinary
 * table with a tagger of its own, so its node is asked to do the work, and no text travels.
 * The node's answer is a list of numbers that starts with the rows tagged and the rows left out.
 */
#ifndef MLC_PG_BATCH_SHARDS_H
#define MLC_PG_BATCH_SHARDS_H

#include "pg/tagger/tagger.h"

#pragma GCC visibility push(hidden)

/* Fails now, with its own SQLSTATE, for what would fail on every shard. */
void shards_check(const Tagger *tagger);

/* Tags up to so many rows, which are committed at once, and returns their number. */
uint64 shards_tag_batch(const Tagger *tagger, uint64 wanted);

typedef struct ShardBackfill {
    const char *tag_column;
    const char *options; /* JSON, or NULL */
    List *done;          /* of Shard */
    uint64 tagged;
} ShardBackfill;

/* A shard that is not done for each node that has one, or NIL. The table must be locked. */
List *shards_next_round(Oid table, const ShardBackfill *backfill);

/* The table need not be locked. What it adds to done lives in the current memory context. */
void shards_backfill(ShardBackfill *backfill, const List *round);

#pragma GCC visibility pop

#endif
