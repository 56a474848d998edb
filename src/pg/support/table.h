/* Look-ups on a user's table. */
#ifndef MLC_PG_SUPPORT_TABLE_H
#define MLC_PG_SUPPORT_TABLE_H

/* InvalidOid if the table has been dropped. */
Oid table_owner(Oid table);

/* The table itself, or its partitions that are neither partitioned nor foreign, by OID. */
List *leaf_tables(Oid table);

/* With its schema, and quoted. */
char *qualified_name(Oid table);

/* Its name in a FROM clause. Children by inheritance lack its triggers, and are left out. */
char *table_in_query(Oid table);

/* Fails if there is none. */
AttrNumber find_column(Oid table, const char *name);

/* Fetches the first row that an index of table has for the keys. row is a slot of table. */
bool fetch_by_keys(Relation table, Relation index, ScanKey keys, int count, Snapshot snapshot,
                   TupleTableSlot *row);

/* Its schema and a dot, or "" if the search path finds it. */
const char *prefix_of_function(Oid function);

#endif
