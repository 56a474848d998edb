#include "pg/support/server.h"

#include "access/attmap.h"
#include "access/tupconvert.h"
#include "catalog/pg_class.h"

#include "pg/provenance/detached.h"
#include "pg/support/table.h"

struct Detached {
    AttrMap *columns;
    TupleTableSlot *row;
};

/* NULL unless the root has each of the table's columns. It may have gained others since. */
static AttrMap *map_columns(const Tagger *tagger, TupleDesc root, Oid table, int count)
{
    AttrMap *map = make_attrmap(root->natts);
    for (int number = 1; number <= count; number++) {
        HeapTuple row = SearchSysCacheCopyAttNum(table, (int16)number);
        if (!row)
            continue;
        const FormData_pg_attribute *column = (Form_pg_attribute)GETSTRUCT(row);
        AttrNumber in_root = get_attnum(tagger->table, NameStr(column->attname));
        if (in_root <= 0 || in_root > root->natts ||
            TupleDescAttr(root, in_root - 1)->atttypid != column->atttypid)
            return NULL;
        map->attnums[in_root - 1] = (AttrNumber)number;
    }
    bool has_all = map->attnums[tagger->tag_column - 1] > 0;
    for (int i = 0; i < tagger->text_column_count; i++)
        has_all = has_all && map->attnums[tagger->text_columns[i] - 1] > 0;
    return has_all ? map : NULL;
}

static TupleDesc columns_of_root(const Tagger *tagger)
{
    Relation root = table_open(tagger->table, NoLock);
    TupleDesc columns = CreateTupleDescCopy(RelationGetDescr(root));
    table_close(root, NoLock);
    return columns;
}

/* The tagger's own partitions, and those of any other. */
static List *tagged_tables(const char *column)
{
    List *tables = NIL;
    const List *taggers = list_taggers();
    for (int i = 0; i < list_length(taggers); i++) {
        const Tagger *tagger = list_nth(taggers, i);
        if (!tagger->links && get_attnum(tagger->table, column) == tagger->tag_column)
            tables = list_concat(tables, leaf_tables(tagger->table));
    }
    return tables;
}

List *detached_partitions(const Tagger *tagger)
{
    if (get_rel_relkind(tagger->table) != RELKIND_PARTITIONED_TABLE)
        return NIL;
    const char *tag_column = get_attname(tagger->table, tagger->tag_column, false);
    const List *tagged = tagged_tables(tag_column);
    TupleDesc root = columns_of_root(tagger);
    Oid owner = table_owner(tagger->table);

    List *tables = NIL;
    Relation catalog = table_open(RelationRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
    for (HeapTuple row; (row = systable_getnext(scan));) {
        CHECK_FOR_INTERRUPTS();
        const FormData_pg_class *table = (Form_pg_class)GETSTRUCT(row);
        /* A stranger's table, and its locks, must have no say. */
        if (table->relkind == RELKIND_RELATION && table->relpersistence != RELPERSISTENCE_TEMP &&
            (has_privs_of_role(owner, table->relowner) ||
             has_privs_of_role(table->relowner, owner)) &&
            get_attnum(table->oid, tag_column) > 0 && !list_member_oid(tagged, table->oid) &&
            map_columns(tagger, root, table->oid, table->relnatts))
            tables = lappend_oid(tables, table->oid);
    }
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return tables;
}

Detached *detached_create(const Tagger *tagger, Relation table)
{
    TupleDesc root = columns_of_root(tagger);
    AttrMap *columns =
        map_columns(tagger, root, RelationGetRelid(table), RelationGetNumberOfAttributes(table));
    if (!columns)
        return NULL;
    Detached *detached = palloc(sizeof(Detached));
    *detached = (Detached){columns, MakeSingleTupleTableSlot(root, &TTSOpsVirtual)};
    return detached;
}

TupleTableSlot *detached_row(Detached *detached, TupleTableSlot *row)
{
    return execute_attr_map_slot(detached->columns, row, detached->row);
}
