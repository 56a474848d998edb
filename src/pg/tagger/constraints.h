/*
 * The checks and foreign keys that a tag column takes part in. The server tests them only after the
 * trigger, when a failure would end the user's statement, so the tagger tests them beforehand.
 *
 * The other columns of a composite key, such as a tenant, have the row's own values. If one of them
 * is NULL the server would accept any label, but none could be said to exist, so none fits.
 */
#ifndef MLC_PG_TAGGER_CONSTRAINTS_H
#define MLC_PG_TAGGER_CONSTRAINTS_H

#include "pg/tagger/tag_column.h"

typedef struct Constraints Constraints;

/* Whether to keep a referenced row from being deleted before the server's own test. */
typedef enum Locking {
    LOCKING_NONE,
    LOCKING_WAIT,
    LOCKING_SKIP /* a row that is being deleted counts as gone */
} Locking;

/* The row that is to get tags. */
typedef struct Destination {
    TupleTableSlot *row;
    TupleTableSlot *before; /* its stored version, or NULL */
    Locking locking;
} Destination;

/* NULL if there are none. It lives in the current memory context, and holds nothing open. */
Constraints *constraints_find(Relation table, const TagColumn *column);

/* These two return the name of one that is violated, or NULL. The first runs a user's code. */
const char *violated_check(Constraints *constraints, const Destination *to, TagValue value);
const char *violated_foreign_key(Constraints *constraints, const Destination *to,
                                 NullableDatum tags);

/* The rest take NULL too. Whether the rows differ in another column that a constraint reads. */
bool constraint_inputs_differ(const Constraints *constraints, TupleTableSlot *a, TupleTableSlot *b);

/* The OIDs of the tables that the foreign keys refer to. */
List *referenced_tables(const Constraints *constraints);

#endif
