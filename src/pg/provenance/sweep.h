/*
 * Removes the records of rows that are gone.
 *
 * No trigger sees every way in which a row can go, such as TRUNCATE or a dropped partition. So the
 * provenance is compared with the table instead: by every backfill, and by a background worker once
 * about as many records have been written as the table has rows. That keeps both the space and the
 * work in proportion to the writes.
 */
#ifndef MLC_PG_PROVENANCE_SWEEP_H
#define MLC_PG_PROVENANCE_SWEEP_H

#include "pg/tagger/row_tagger.h"

/*
 * It gives up rather than wait for a table's lock, or keep anyone waiting for one. Without waits it
 * also leaves the work to a sweep that is under way, which may not see the latest deletions.
 */
void sweep_provenance(const Tagger *tagger, bool waits);

/* For each record that a trigger writes for a row of table. */
void sweep_now_and_then(const RowTagger *row_tagger, Relation table);

#endif
