/*
 * All that the C code knows of Citus. Without that extension, each test here costs one look-up in a
 * cache. It uses only Citus's catalogs and SQL functions, so it needs none of its headers.
 *
 * Citus keeps a table's rows in shards, which are ordinary tables named after it, and leaves the
 * table itself empty on every node. The model tables have one shard each, with a copy on each node.
 */
#ifndef MLC_PG_CATALOG_CITUS_H
#define MLC_PG_CATALOG_CITUS_H

bool citus_is_installed(void);
bool citus_is_worker(void);

/* Changes are kept apart by locks that only one node sees. call is the name for the message. */
void citus_check_coordinator(const char *call);

/* The answer holds for as long as the table is locked. */
bool citus_has_shards(Oid table);

/* Whether mlc_distribute has been called. */
bool citus_has_models(void);

/*
 * What to append to the name of a model table, or of its index, to find its rows on this node: ""
 * unless it has been distributed. Citus must be installed. Fails if this node has no copy.
 */
const char *citus_local_suffix(Oid table);

/* The table that has such a table's rows on this node: itself, unless it has been distributed. */
Oid citus_local_copy(Oid table);

/* The distributed table that this is a shard of, or InvalidOid. */
Oid citus_table_of_shard(Oid shard);

/* This node's shard of table that covers the same keys as another's shard, or InvalidOid. */
Oid citus_colocated_shard(Oid table, Oid shard);

/* The shard of a distributed table that holds a row of its type. It must be on this node. */
Oid citus_shard_of_row(Oid table, TupleTableSlot *row);

/* NULL if the table is not distributed by a column. */
char *citus_distribution_column(Oid table);

/* For a write to a model table that left this node's copy as it was. */
__attribute__((noreturn)) void citus_report_unseen_write(void);

/* For a table that has shards. Fails unless they can all be given a tagger. */
void citus_check_can_tag(Oid table);

/* Whether it is a shard, or a table that has shards. */
bool citus_manages(Oid table);

/* Fails if so. */
void citus_check_can_queue(Oid table);

/* For a table that has shards: makes and distributes a provenance table of that name. */
void citus_distribute_provenance(Oid table, const char *name);

/* Drops the current role's tables of that kind, apart from those with these names. */
void citus_drop_other_provenance(const List *names);

/* Runs CREATE TRIGGER or DROP TRIGGER on a table and on its shards, as the current role. */
void citus_change_trigger(const char *sql);

#endif
