/*
 * Django and SQLAlchemy do ON DELETE SET NULL themselves: they set the referring column to NULL,
 * and then delete the category. But NULL asks for a prediction, which puts the same category back,
 * so that the deletion would fail.
 *
 * So a transaction remembers the tags that it has put in place of a NULL. If it then deletes from
 * the table that they refer to, it has those rows predicted once more, before the foreign key is
 * tested.
 */
#ifndef MLC_PG_TRIGGER_REFILL_H
#define MLC_PG_TRIGGER_REFILL_H

#include "pg/tagger/row_tagger.h"

/* For a row that an update has given these tags in place of NULL. */
void refill_note(const RowTagger *row_tagger, NullableDatum tags);

#endif
