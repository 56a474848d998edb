#include "pg/support/server.h"

#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "parser/parser.h"
#include "utils/catcache.h"

#include "pg/provenance/query_columns.h"

typedef struct Names {
    List *relations, *subqueries; /* of String */
    List *columns;                /* of String or A_Star */
} Names;

static bool is_built_in_function(const char *name)
{
    CatCList *functions = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
    bool is_built_in = functions->n_members > 0 && !strstr(name, "_to_xml");
    for (int i = 0; i < functions->n_members; i++)
        is_built_in &=
            ((Form_pg_proc)GETSTRUCT(&functions->members[i]->tuple))->oid < FirstNormalObjectId;
    ReleaseSysCacheList(functions);
    return is_built_in;
}

/* Ends with true at a function that could read anything. */
static bool collect_names(Node *node, void *state)
{
    Names *names = state;
    if (!node)
        return false;
    if (IsA(node, RangeVar))
        names->relations = lappend(names->relations, makeString(((RangeVar *)node)->relname));
    else if (IsA(node, CommonTableExpr))
        names->subqueries =
            lappend(names->subqueries, makeString(((CommonTableExpr *)node)->ctename));
    else if (IsA(node, ColumnRef))
        names->columns = lappend(names->columns, llast(((ColumnRef *)node)->fields));
    else if (IsA(node, FuncCall) &&
             !is_built_in_function(strVal(llast(((FuncCall *)node)->funcname))))
        return true;
    return raw_expression_tree_walker(node, collect_names, state);
}

/* In any schema. */
static List *relations_named(const char *name)
{
    ScanKeyData key;
    ScanKeyInit(&key, Anum_pg_class_relname, BTEqualStrategyNumber, F_NAMEEQ,
                DirectFunctionCall1(namein, CStringGetDatum(name)));
    Relation catalog = table_open(RelationRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(catalog, ClassNameNspIndexId, true, NULL, 1, &key);
    List *relations = NIL;
    for (HeapTuple row; (row = systable_getnext(scan));)
        relations = lappend_oid(relations, ((Form_pg_class)GETSTRUCT(row))->oid);
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return relations;
}

static bool share_rows(Oid a, Oid b)
{
    return list_member_oid(find_all_inheritors(a, NoLock, NULL), b) ||
           list_member_oid(find_all_inheritors(b, NoLock, NULL), a);
}

/* A name that no table has may be a whole row, or what the column used to be called. */
static bool is_another_column(const Node *name, const List *tables, const char *column)
{
    if (!IsA(name, String) || strcmp(strVal(name), column) == 0)
        return false;
    for (int i = 0; i < list_length(tables); i++) {
        if (get_attnum(list_nth_oid(tables, i), strVal(name)) != InvalidAttrNumber)
            return true;
    }
    return false;
}

bool query_may_read(const char *query, Oid table, const char *column)
{
    Names names = {0};
    const List *statements = raw_parser(query, RAW_PARSE_DEFAULT);
    Node *select = list_length(statements) == 1 ? linitial_node(RawStmt, statements)->stmt : NULL;
    if (!select || !IsA(select, SelectStmt) || collect_names(select, &names))
        return true;

    List *tables = NIL;
    for (int i = 0; i < list_length(names.relations); i++) {
        String *name = list_nth(names.relations, i);
        const List *named = relations_named(strVal(name));
        if (!named && !list_member(names.subqueries, name))
            return true;
        tables = list_concat(tables, named);
    }

    bool reads_table = false;
    for (int i = 0; i < list_length(tables); i++) {
        char kind = get_rel_relkind(list_nth_oid(tables, i));
        if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
            return true;
        reads_table |= share_rows(list_nth_oid(tables, i), table);
    }
    for (int i = 0; i < list_length(names.columns) && reads_table; i++) {
        if (!is_another_column(list_nth(names.columns, i), tables, column))
            return true;
    }
    return false;
}
