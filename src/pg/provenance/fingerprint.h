/*
 * A row's fingerprint: hashes by which its tags are recognised later, with no copy of its text.
 *
 * They are stored, so they depend on nothing that a dump, a rename or a move to another partition
 * changes: no OID, column name or column number, and not the database's encoding.
 *
 * The primary key tells apart rows that have the same text and tags. In a table without one, the
 * row's other columns do. ALTER TABLE can change either without firing a trigger, so a fingerprint
 * also says which layout of columns it was taken from.
 */
#ifndef MLC_PG_PROVENANCE_FINGERPRINT_H
#define MLC_PG_PROVENANCE_FINGERPRINT_H

#include "pg/tagger/row_key.h"
#include "pg/tagger/tagger.h"

typedef struct Fingerprint {
    int64 content_hash; /* of the text and the tags */
    int64 key_hash;     /* of the key and the tags */
    int32 key_layout;
    int32 layout_before_drops; /* what the same primary key had before columns were dropped */
    bool is_unique;            /* no two rows have it at once */
    bool is_partial;           /* rows that have it may differ in a column that is not hashed */
} Fingerprint;

typedef struct Fingerprinter Fingerprinter;

/* table is root or one of its partitions, and key is root's or NULL. */
Fingerprinter *fingerprinter_create(const Tagger *tagger, Oid root, Relation table,
                                    const RowKey *key);

/* Of the row as it would be with these tags. */
Fingerprint fingerprint_of(const Fingerprinter *fingerprinter, TupleTableSlot *row,
                           NullableDatum tags);

int64 fingerprint_text(const Fingerprinter *fingerprinter, TupleTableSlot *row);

/* Whether the two have the same labels, in any order. */
bool fingerprint_same_labels(const Fingerprinter *fingerprinter, NullableDatum a, NullableDatum b);

/* Whether the rows differ in the text, or in a column that goes into key_hash. */
bool fingerprint_text_differs(const Fingerprinter *fingerprinter, TupleTableSlot *a,
                              TupleTableSlot *b);
bool fingerprint_key_differs(const Fingerprinter *fingerprinter, TupleTableSlot *a,
                             TupleTableSlot *b);

/* False if the table has none that a BEFORE trigger can rely on. */
bool fingerprint_uses_primary_key(const Fingerprinter *fingerprinter);

int32 fingerprint_layout(const Fingerprinter *fingerprinter);

#endif
