/*
 * Tells an upsert from other statements that both insert and update.
 *
 * ON CONFLICT DO UPDATE fires the trigger for the proposed row and then for the stored one, and so
 * can MERGE for two unrelated rows. The trigger is not told which. But only in an upsert do the two
 * conflict in a unique index: had the proposed row been inserted, that would have been an error.
 */
#ifndef MLC_PG_TRIGGER_UPSERT_H
#define MLC_PG_TRIGGER_UPSERT_H

#include "pg/tagger/tag_column.h"

typedef struct ProposedRow ProposedRow;

/* It lives in the current memory context, and holds nothing open. */
ProposedRow *proposed_row_create(Relation table);

/* Keeps a copy of the row, with other tags. */
void proposed_row_set(ProposedRow *proposed, TupleTableSlot *row, const TagColumn *column,
                      TagValue value);

/* The copy if it conflicts with stored, or else NULL. Either way it is not found again. */
TupleTableSlot *proposed_row_conflicting_with(ProposedRow *proposed, Relation table,
                                              TupleTableSlot *stored);

/* Fetches a row that the copy conflicts with, if the snapshot sees one, into a slot of table. */
bool proposed_row_fetch_conflicting(ProposedRow *proposed, Relation table, Snapshot snapshot,
                                    TupleTableSlot *stored);

/*
 * False if the running upsert is known to set the column without reading it from excluded. A
 * trigger can see only the client's own statement, and not one inside a function.
 */
bool upsert_may_carry(Oid root, Oid table, const char *column);

#endif
