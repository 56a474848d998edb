/*
 * The triggers that a tagger has beside its own, each with its id as the first argument. A tagger
 * that fills a column and does not learn has none. One whose tagger is gone does nothing.
 *
 *   on the tagged table    follow_row   learns from a column, and clears up after deleted rows
 *   on a junction table    watch_link   notes what people do to links, and learns from that
 */
#ifndef MLC_PG_TAGGER_COMPANIONS_H
#define MLC_PG_TAGGER_COMPANIONS_H

#include "pg/tagger/tagger.h"

/* As the current role. has_foreign_key is about the tag column. */
void create_companions(const Tagger *tagger, bool learns, bool has_foreign_key);

/* Those on one table, with any that a dropped column has left there. */
void drop_companions(Oid table, int64 id);

/* The id in a companion's arguments. */
int64 companion_id(const Trigger *trigger);

#endif
