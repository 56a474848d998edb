/*
 * Whose tags a row has. They are the tagger's if it wrote them and nobody has changed them since.
 *
 * A record of provenance decides. Without one, NULL and the column's placeholder are nobody's, and
 * anything else is a person's: whatever loses a record can leave tags stale, but cannot lose them.
 */
#ifndef MLC_PG_PROVENANCE_AUTHOR_H
#define MLC_PG_PROVENANCE_AUTHOR_H

#include "pg/provenance/tagged_table.h"

typedef struct Authorship {
    Author author;
    int64 model_hash; /* as in TagRecord */
    bool is_blank;    /* the tagger has left a scalar without a label */
    bool is_recorded; /* under the row's present fingerprint */
    bool is_legacy;   /* found out by predicting, as legacy.h describes */
} Authorship;

/* snapshot is the one that the row was read under, or SnapshotSelf if the row is locked. */
Authorship find_author(TaggedTable *table, TupleTableSlot *row, Snapshot snapshot);

/* For a row that is known to have none. */
Authorship author_without_record(TaggedTable *table, TupleTableSlot *row);

/* AUTHOR_NONE if the snapshot sees no record. */
Authorship find_recorded_author(const TaggedTable *table, TupleTableSlot *row, Snapshot snapshot);

/* The model_hash for a person who changes such tags. A blank that waits for a model is no tag. */
int64 origin_after_change(const Authorship *old, NullableDatum old_tags);

/* Makes the tags a person's in every row that has this one's fingerprint. */
void confirm_duplicates(TaggedTable *table, TupleTableSlot *row);

/*
 * For a row that is about to change: also deletes its record, so record_author must follow. Without
 * waits, false if another transaction is replacing that record.
 */
bool take_author(TaggedTable *table, TupleTableSlot *row, bool waits, Authorship *authorship);

/* For the row as it will be with these tags. Returns where the record is, if one was needed. */
ItemPointerData record_author(TaggedTable *table, TupleTableSlot *row, NullableDatum tags,
                              Author author, int64 model_hash);

#endif
