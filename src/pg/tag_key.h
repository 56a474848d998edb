/* A queued row is known by its primary key, as a text[] in the order of the table's columns. */
#ifndef MLC_PG_TAG_KEY_H
#define MLC_PG_TAG_KEY_H

#include "executor/tuptable.h"
#include "fmgr.h"

#pragma GCC visibility push(hidden)

typedef struct RowKey {
    int count;
    AttrNumber columns[INDEX_MAX_KEYS];
    Oid types[INDEX_MAX_KEYS]; /* never domains */
    Oid table;
} RowKey;

/* root's primary key, in the numbering of table, which is root or a partition. NULL if none. */
RowKey *row_key_find(Oid root, Oid table);

void report_missing_key(Oid root) __attribute__((noreturn));

Datum row_key_print(const RowKey *key, TupleTableSlot *row);

/* Fills values with key->count of them. False if it was printed for a key of another length. */
bool row_key_parse(const RowKey *key, Datum printed, Datum *values);

/* For instance "t.id = $1", written so that it does not depend on the search path. */
char *row_key_condition(const RowKey *key);

#pragma GCC visibility pop

#endif
