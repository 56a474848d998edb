/*
 * Reads and writes rows of the taggers' tables without SQL. A statement for each row would cost
 * more than its prediction, could not choose its snapshot, and is refused on a Citus shard.
 */
#ifndef MLC_PG_CATALOG_DIRECT_TABLE_H
#define MLC_PG_CATALOG_DIRECT_TABLE_H

/* A table in the schema mlcseq, or InvalidOid, as before ALTER EXTENSION has added it. */
Oid direct_table_find(const char *name);

/* The same, for one that must exist. */
Oid direct_table_require(const char *name);

/* Fails unless it is a heap whose leading columns have these types. ANYOID matches any. */
Relation direct_table_open(Oid table, const Oid *types, int count, LOCKMODE mode);

/* In the order of the primary key, which must start with the keys' columns. */
SysScanDesc direct_table_scan(Relation table, Snapshot snapshot, ScanKey keys, int count);

/* For a column that is NOT NULL. */
Datum direct_table_value(Relation table, HeapTuple row, int column);

/*
 * Returns where the row is. Values for columns that the table lacks, as before ALTER EXTENSION, are
 * left out. The row must not belong in any partial index.
 */
ItemPointerData direct_table_insert(Relation table, Datum *values, bool *nulls, int count);

/* False if another transaction has deleted the row or, without waits, is doing so. */
bool direct_table_delete(Relation table, ItemPointerData location, bool waits);

#endif
