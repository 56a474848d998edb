/*
 * The option "into": a row's tags are links, which are rows of a junction table.
 *
 * Each link is the tagger's or a person's, and provenance/link_records.h says which. renew.h brings
 * the tagger's links of one row up to date, for the row trigger and for batches. edits.h notes what
 * people do to links, and learns from that. This module has the SQL that both run on the two
 * tables, which is always as their owner, and sees what has been committed whatever the isolation
 * level.
 *
 * Whoever adds a link first locks its row, as an update of the text does. So a person and the
 * tagger never insert the same link at once, and a person's INSERT cannot fail on one that it did
 * not see. Removing a link takes no such lock, and the tagger passes over a link that is locked.
 */
#ifndef MLC_PG_JUNCTION_JUNCTION_H
#define MLC_PG_JUNCTION_JUNCTION_H

#include "pg/provenance/link_records.h"
#include "pg/provenance/tagged_table.h"

typedef struct Link {
    TagValue value;
    int64 label_hash;
    ItemPointerData location;
    LinkRecord *record; /* NULL for a person's */
    bool is_wanted;     /* for renew.c */
} Link;

/* A row of the tagged table, as the junction table knows it. */
typedef struct RowLinks {
    TaggedTable *table;
    LinkedRow id;
    Datum key[INDEX_MAX_KEYS]; /* in the junction table's types */
    List *links, *records;     /* once they have been read */
} RowLinks;

/* Fails if the foreign key has gone, or the tables have come to have different owners. */
void check_junction_is_usable(const TaggedTable *table);
bool junction_is_usable(const TaggedTable *table);

/* The running tagger that fills those columns, or NULL. It lives in the current memory context. */
TaggedTable *table_that_links(const LinkColumns *columns);

const LinkHasher *junction_hasher(TaggedTable *table);

/* These three return false or NULL if a part of the key is NULL. */
bool linked_row_of(const TaggedTable *table, TupleTableSlot *row, LinkedRow *id);
RowLinks *links_of_row(TaggedTable *table, TupleTableSlot *row);
RowLinks *links_beside(TaggedTable *table, TupleTableSlot *link);

/* Reads its links and its records, whatever policies hide. */
void links_read(RowLinks *row);

Link *link_among(const List *links, int64 label_hash);

/* A link of that row with nothing but its key. It is good until the next is made. */
TupleTableSlot *blank_link(const RowLinks *row);

/* For a table that is no partition. The row is good until the next, and NULL if there is none. */
TupleTableSlot *lock_linked_row(const RowLinks *row);

/* False if another transaction holds it. */
bool try_to_lock_link(const RowLinks *row, const Link *link);

/* The next three fire the junction table's triggers, and fail if one of those cancels the write. */
void insert_link(const RowLinks *row, Link *link);
void update_score(const RowLinks *row, Link *link, NullableDatum score);
void delete_link(const RowLinks *row, const Link *link, bool obeys_policies);

/* False within those three, and for ON DELETE CASCADE and the like. */
bool is_persons_write(int64 tagger);
bool is_taggers_write(int64 tagger);

#endif
