/*
 * The table mlcseq.stopped_taggers. Stopping a tagger drops its trigger but keeps its provenance,
 * so its tags stay its own: in training, and for the next tagger of that column.
 */
#ifndef MLC_PG_TAGGER_STOPPED_H
#define MLC_PG_TAGGER_STOPPED_H

#include "pg/tagger/tagger.h"

void remember_stopped_tagger(const Tagger *tagger);
void forget_stopped_tagger(int64 id);

/*
 * The column's tagger, running or stopped, or NULL. A stopped one has no model, and is not found
 * once one of its columns has been dropped or has become unsuitable.
 */
Tagger *last_tagger_of_column(Relation table, AttrNumber column);

/* The same for the column of a junction table that has the labels. */
LinkColumns *last_links_in_column(Oid table, AttrNumber column);

/* A TaggerId for each. table is InvalidOid if the tag column is gone. */
List *list_stopped_tagger_ids(void);

#endif
