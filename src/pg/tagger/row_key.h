/* A table's primary key, with its parts in the order of the table's columns. */
#ifndef MLC_PG_TAGGER_ROW_KEY_H
#define MLC_PG_TAGGER_ROW_KEY_H

typedef struct RowKey {
    int count;
    AttrNumber columns[INDEX_MAX_KEYS];
    Oid types[INDEX_MAX_KEYS]; /* never domains */
    Oid table, index;
    bool is_deferrable;
    bool is_generated; /* in part, so that a BEFORE trigger cannot read it */
} RowKey;

/* root's primary key, in the numbering of table, which is root or a partition. NULL if none. */
RowKey *row_key_find(Oid root, Relation table);

void report_missing_key(Oid root) __attribute__((noreturn));

/* As a text[], which another session can parse. */
Datum row_key_print(const RowKey *key, TupleTableSlot *row);

/* What stands in for that where a table has no key. */
Datum row_place_print(Oid table, ItemPointerData location);

/* Whether printing and parsing it can neither fail nor run a user's code. */
bool row_key_is_plain(const RowKey *key);

/* Fills values with key->count of them. */
void row_key_parse(const RowKey *key, Datum printed, Datum *values);

/* Fills values from a row. False if one is still NULL. */
bool row_key_read(const RowKey *key, TupleTableSlot *row, Datum *values);

bool row_key_differs(const RowKey *key, TupleTableSlot *a, TupleTableSlot *b);

/* Looks the values up in the index, whatever the table's policies say. row is a slot of table. */
bool row_key_fetch(const RowKey *key, Relation table, const Datum *values, Snapshot snapshot,
                   TupleTableSlot *row);

/* For instance "t.id = $1", written so that it does not depend on the search path. */
char *row_key_condition(const RowKey *key);

#endif
