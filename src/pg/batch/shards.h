/*
 * mlc_backfill and mlc_tag_batch for a table that Citus has distributed. A shard is an ordinary
 * table with a tagger of its own, so its node is asked to do the work, and no text travels.
 * The node's answer is a list of numbers that starts with the rows tagged and the rows left out.
 */
#ifndef MLC_PG_BATCH_SHARDS_H
#define MLC_PG_BATCH_SHARDS_H

#include "pg/batch/backfill.h"
#include "pg/tagger/tagger.h"

/* Tags up to so many rows, which are committed at once, and returns their number. */
uint64 shards_tag_batch(const Tagger *tagger, uint64 wanted);

/* options is JSON, or NULL. */
void shards_backfill(Backfill *backfill, const char *options);

#endif
