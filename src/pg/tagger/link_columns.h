/*
 * The columns of a junction table that a tagger fills. They are stored in a trigger on that table,
 * whose UPDATE OF follows renames and dumps, and keeps their order:
 *
 *   BEFORE INSERT OR DELETE OR UPDATE OF label, key [, key ...] [, score]
 *   EXECUTE FUNCTION mlcseq_internal.watch_link(id, number of keys)
 */
#ifndef MLC_PG_TAGGER_LINK_COLUMNS_H
#define MLC_PG_TAGGER_LINK_COLUMNS_H

#include "pg/tagger/row_key.h"

typedef struct LinkColumns {
    int64 tagger;
    Oid table;
    AttrNumber label;
    AttrNumber score;                /* or 0 */
    AttrNumber keys[INDEX_MAX_KEYS]; /* its foreign key to the tagged table */
    int key_count;
} LinkColumns;

/* A LinkColumns for each such trigger of the table, which it does not lock. */
List *link_columns_in(Oid junction);

/* NULL if that trigger has been dropped. */
LinkColumns *link_columns_of(Oid junction, int64 tagger);

/* Sets the keys from the table's one foreign key to root that leaves out the label, or fails. */
void link_columns_find_keys(LinkColumns *columns, Oid root);

/* The OIDs of the tables that the keys refer to, with partitions last. */
List *link_columns_targets(const LinkColumns *columns);

/* The keys, and what they refer to in table, which is root or a partition. Neither has an index. */
RowKey *link_key(const LinkColumns *columns);
RowKey *linked_key(const LinkColumns *columns, Oid root, Oid table); /* NULL without the key */

/* A function of mlcseq_internal without arguments, or InvalidOid before ALTER EXTENSION. */
Oid trigger_function(const char *name);

#endif
