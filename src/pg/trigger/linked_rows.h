/*
 * What a tagger with the option "into" does when a row of its table has been written. That is after
 * the write, since a link needs its row, so upserts and later triggers need no foresight here.
 */
#ifndef MLC_PG_TRIGGER_LINKED_ROWS_H
#define MLC_PG_TRIGGER_LINKED_ROWS_H

#include "commands/trigger.h"

#include "pg/trigger/decide.h"

/* For an insert, an update or a deletion. */
void linked_row_was_written(Decider *decider, const TriggerData *event);

#endif
