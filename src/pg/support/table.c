#include "pg/support/server.h"

#include "catalog/pg_inherits.h"

#include "pg/support/table.h"

Oid table_owner(Oid table)
{
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
    if (!HeapTupleIsValid(row))
        return InvalidOid;
    Oid owner = ((Form_pg_class)GETSTRUCT(row))->relowner;
    ReleaseSysCache(row);
    return owner;
}

List *leaf_tables(Oid table)
{
    if (get_rel_relkind(table) == RELKIND_RELATION)
        return list_make1_oid(table);
    const List *tables = find_all_inheritors(table, NoLock, NULL);
    List *leaves = NIL;
    for (int i = 0; i < list_length(tables); i++) {
        if (get_rel_relkind(list_nth_oid(tables, i)) == RELKIND_RELATION)
            leaves = lappend_oid(leaves, list_nth_oid(tables, i));
    }
    list_sort(leaves, list_oid_cmp);
    return leaves;
}

char *qualified_name(Oid table)
{
    const char *schema = get_namespace_name(get_rel_namespace(table));
    return quote_qualified_identifier(schema, get_rel_name(table));
}

char *table_in_query(Oid table)
{
    bool is_plain = get_rel_relkind(table) == RELKIND_RELATION;
    return psprintf("%s%s", is_plain ? "ONLY " : "", qualified_name(table));
}

AttrNumber find_column(Oid table, const char *name)
{
    AttrNumber column = get_attnum(table, name);
    if (column <= 0)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("table \"%s\" has no column \"%s\"", get_rel_name(table), name),
                name[0] == '{' ? errhint("Cast a list of text columns to name[].")
                               : errhint("Spell the name as it is stored, without double quotes."));
    return column;
}

bool fetch_by_keys(Relation table, Relation index, ScanKey keys, int count, Snapshot snapshot,
                   TupleTableSlot *row)
{
#if PG_VERSION_NUM >= 190000
    IndexScanDesc scan = index_beginscan(table, index, snapshot, NULL, count, 0, SO_NONE);
#elif PG_VERSION_NUM >= 180000
    IndexScanDesc scan = index_beginscan(table, index, snapshot, NULL, count, 0);
#else
    IndexScanDesc scan = index_beginscan(table, index, snapshot, count, 0);
#endif
    index_rescan(scan, keys, count, NULL, 0);
    bool found = index_getnext_slot(scan, ForwardScanDirection, row);
    index_endscan(scan);
    return found;
}

const char *prefix_of_function(Oid function)
{
    const char *schema = quote_identifier(get_namespace_name(get_func_namespace(function)));
    return FunctionIsVisible(function) ? "" : psprintf("%s.", schema);
}
