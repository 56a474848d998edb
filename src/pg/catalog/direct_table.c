#include "pg/support/server.h"

#include "access/heapam.h"
#include "catalog/pg_am.h"
#include "storage/bufmgr.h"

#include "pg/catalog/direct_table.h"

Oid direct_table_find(const char *name)
{
    return get_relname_relid(name, get_namespace_oid("mlcseq", true));
}

Oid direct_table_require(const char *name)
{
    Oid table = direct_table_find(name);
    if (!OidIsValid(table))
        elog(ERROR, "table mlcseq.%s does not exist", name);
    return table;
}

static __attribute__((noreturn)) void report_altered(Relation table)
{
    ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
            errmsg("table \"%s\" is not as the extension mlcseq made it",
                   RelationGetRelationName(table)),
            errhint("Undo any change to it, or restore the database from a backup."));
}

Relation direct_table_open(Oid table, const Oid *types, int count, LOCKMODE mode)
{
    Relation relation = table_open(table, mode);
    TupleDesc columns = RelationGetDescr(relation);
    if (relation->rd_rel->relkind != RELKIND_RELATION ||
        relation->rd_rel->relam != HEAP_TABLE_AM_OID || columns->natts < count)
        report_altered(relation);
    for (int i = 0; i < count; i++) {
        if (types[i] != ANYOID && TupleDescAttr(columns, i)->atttypid != types[i])
            report_altered(relation);
    }
    return relation;
}

SysScanDesc direct_table_scan(Relation table, Snapshot snapshot, ScanKey keys, int count)
{
#if PG_VERSION_NUM >= 180000
    Oid index = RelationGetPrimaryKeyIndex(table, false);
#else
    Oid index = RelationGetPrimaryKeyIndex(table);
#endif
    if (!OidIsValid(index))
        report_altered(table);
    /* Before PostgreSQL 18, the scan renumbers the keys that it is given. */
    ScanKeyData copies[INDEX_MAX_KEYS];
    memcpy(copies, keys, (size_t)count * sizeof(ScanKeyData));
    return systable_beginscan(table, index, true, snapshot, count, copies);
}

Datum direct_table_value(Relation table, HeapTuple row, int column)
{
    bool is_null = false;
    Datum value = heap_getattr(row, column, RelationGetDescr(table), &is_null);
    if (is_null)
        report_altered(table);
    return value;
}

static void add_to_index(Relation table, Relation index, HeapTuple row)
{
    const FormData_pg_index *form = index->rd_index;
    if (!form->indisready || !heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
        return;
    Datum values[INDEX_MAX_KEYS];
    bool nulls[INDEX_MAX_KEYS];
    for (int i = 0; i < form->indnatts; i++) {
        if (form->indkey.values[i] <= 0 || index->rd_rel->relam != BTREE_AM_OID)
            report_altered(table);
        values[i] = heap_getattr(row, form->indkey.values[i], RelationGetDescr(table), &nulls[i]);
    }
    /* Each key has a random part. */
    (void)index_insert(index, values, nulls, &row->t_self, table, UNIQUE_CHECK_NO, false, NULL);
}

ItemPointerData direct_table_insert(Relation table, Datum *values, bool *nulls, int count)
{
    if (RelationGetNumberOfAttributes(table) > count)
        report_altered(table);
    HeapTuple row = heap_form_tuple(RelationGetDescr(table), values, nulls);
    simple_heap_insert(table, row);

    const List *indexes = RelationGetIndexList(table);
    for (int i = 0; i < list_length(indexes); i++) {
        Relation index = index_open(list_nth_oid(indexes, i), RowExclusiveLock);
        add_to_index(table, index, row);
        index_close(index, NoLock);
    }
    return row->t_self;
}

/* A command cannot delete what it has inserted, but the next one can. */
static void leave_inserting_command(Relation table, ItemPointerData location)
{
    HeapTupleData row = {.t_self = location};
    Buffer buffer = InvalidBuffer;
    if (!heap_fetch(table, SnapshotAny, &row, &buffer, false))
        return;
    bool is_new = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row.t_data)) &&
                  HeapTupleHeaderGetCmin(row.t_data) >= GetCurrentCommandId(false);
    ReleaseBuffer(buffer);
    if (is_new)
        CommandCounterIncrement();
}

bool direct_table_delete(Relation table, ItemPointerData location, bool waits)
{
    TM_FailureData failure;
    leave_inserting_command(table, location);
#if PG_VERSION_NUM >= 190000
    return table_tuple_delete(table, &location, GetCurrentCommandId(true), 0, InvalidSnapshot,
                              InvalidSnapshot, waits, &failure) == TM_Ok;
#else
    return table_tuple_delete(table, &location, GetCurrentCommandId(true), InvalidSnapshot,
                              InvalidSnapshot, waits, &failure, false) == TM_Ok;
#endif
}
