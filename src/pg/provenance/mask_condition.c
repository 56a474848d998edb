#include "pg/support/server.h"

#include "access/sysattr.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

#include "pg/catalog/schema.h"
#include "pg/provenance/author.h"
#include "pg/provenance/mask_condition.h"
#include "pg/tagger/stopped.h"

PG_FUNCTION_INFO_V1(mlcseq_lacks_labels_at);

/* No call that is written in SQL has this form, so it can vouch for a row read through a view. */
#define MASK_CALL_FORM COERCE_SQL_SYNTAX

static bool has_hidden_rows;

static bool is_mask_call(const Node *node)
{
    return node && IsA(node, FuncExpr) && ((const FuncExpr *)node)->funcformat == MASK_CALL_FORM;
}

Node *null_if(Expr *test, Node *value)
{
    CaseWhen *when = makeNode(CaseWhen);
    when->expr = test;
    when->result = (Expr *)makeNullConst(exprType(value), exprTypmod(value), exprCollation(value));
    when->location = -1;

    CaseExpr *choice = makeNode(CaseExpr);
    choice->casetype = exprType(value);
    choice->casecollid = exprCollation(value);
    choice->args = list_make1(when);
    choice->defresult = (Expr *)value;
    choice->location = -1;
    return (Node *)choice;
}

/* Calls such as "overlaps" have that form too, so the name decides. */
bool is_masked(const Node *node)
{
    if (!IsA(node, CaseExpr))
        return false;
    const Node *test = (Node *)linitial_node(CaseWhen, ((const CaseExpr *)node)->args)->expr;
    if (is_orclause(test))
        test = linitial(((const BoolExpr *)test)->args);
    return is_mask_call(test) && strncmp(get_func_name(((const FuncExpr *)test)->funcid),
                                         "lacks_labels", strlen("lacks_labels")) == 0;
}

bool mask_made_call(const FmgrInfo *function)
{
    return is_mask_call(function->fn_expr);
}

void mask_forget_hidden_rows(void)
{
    has_hidden_rows = false;
}

void mask_note_hidden_row(void)
{
    has_hidden_rows = true;
}

void mask_report_hidden_rows(void)
{
    if (has_hidden_rows)
        ereport(NOTICE, errmsg("tags that a tagger wrote count as no labels"),
                errhint("mlc_confirm makes a row's tags a person's."), errhidecontext(true));
    has_hidden_rows = false;
}

static Oid internal_function(const char *name, const Oid *arguments, int count)
{
    check_extension_is_updated();
    return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
                           PointerGetDatum(buildoidvector(arguments, count)),
                           ObjectIdGetDatum(get_namespace_oid("mlcseq_internal", false)));
}

static Expr *make_call(const char *name, const Oid *types, List *arguments)
{
    return (Expr *)makeFuncExpr(internal_function(name, types, list_length(arguments)), BOOLOID,
                                arguments, InvalidOid, InvalidOid, MASK_CALL_FORM);
}

/* Another column of the same row. */
static Var *beside(const Var *column, AttrNumber number, Oid type)
{
    Var *other = (Var *)copyObjectImpl(column);
    other->varattno = other->varattnosyn = number;
    other->varnosyn = other->varno;
    other->vartype = type;
    other->vartypmod = -1;
    other->varcollid = InvalidOid;
    return other;
}

static const Tagger *find_tagger(Oid table, const char *column)
{
    Relation relation = table_open(table, AccessShareLock);
    const Tagger *tagger = last_tagger_of_column(relation, get_attnum(table, column));
    table_close(relation, NoLock);
    return tagger;
}

static bool a_child_has_own_tagger(Oid table, const char *column)
{
    const List *family = find_all_inheritors(table, AccessShareLock, NULL);
    for (int i = 1; i < list_length(family); i++) {
        const Tagger *tagger = find_tagger(list_nth_oid(family, i), column);
        if (tagger && !tagger->is_inherited)
            return true;
    }
    return false;
}

Expr *lacks_labels_test(const RangeTblEntry *source, const Var *column)
{
    Oid table = source->relid;
    Oid type = column->varattno > 0 ? get_atttype(table, column->varattno) : InvalidOid;
    if (!OidIsValid(type))
        return NULL;
    const char *name = get_attname(table, column->varattno, false);
    Const *named = makeConst(NAMEOID, -1, C_COLLATION_OID, NAMEDATALEN,
                             DirectFunctionCall1(namein, CStringGetDatum(name)), false, false);
    List *tests = NIL;
    if (find_tagger(table, name)) {
        Var *row = beside(column, InvalidAttrNumber, get_rel_type_id(table));
        tests = lappend(tests, make_call("lacks_labels", (Oid[]){ANYELEMENTOID, NAMEOID},
                                         list_make2(row, named)));
    }
    /* Read through its parent, a row lacks the columns by which the child's tagger knows it. */
    if (source->inh && a_child_has_own_tagger(table, name)) {
        Var *child = beside(column, TableOidAttributeNumber, OIDOID);
        Var *location = beside(column, SelfItemPointerAttributeNumber, TIDOID);
        tests = lappend(tests, make_call("lacks_labels_at", (Oid[]){OIDOID, TIDOID, NAMEOID},
                                         list_make3(child, location, named)));
    }
    if (!tests)
        return NULL;
    return list_length(tests) == 1 ? linitial(tests) : make_orclause(tests);
}

/* As in FROM docs, unnest(tags), where empty tags would hide that docs has a row. */
static bool ends_in_unread_function(const Query *query)
{
    const FromExpr *from = query->jointree;
    if (list_length(from->fromlist) < 2 || !IsA(llast(from->fromlist), RangeTblRef))
        return false;

    int last = llast_node(RangeTblRef, from->fromlist)->rtindex;
    const List *columns = pull_vars_of_level(from->quals, 0);
    for (int i = 0; i < list_length(columns); i++) {
        if (list_nth_node(Var, columns, i)->varno == last)
            return false;
    }
    return rt_fetch(last, query->rtable)->rtekind == RTE_FUNCTION;
}

/* EXISTS over the query's FROM and WHERE alone, since an aggregate would make a row of none. */
static Expr *reads_any_row(const Query *query)
{
    Query *rows = copyObjectImpl(query);
    if (!rows->setOperations) {
        rows->targetList = rows->groupClause = rows->groupingSets = NIL;
        rows->windowClause = rows->distinctClause = rows->sortClause = NIL;
        rows->havingQual = rows->limitOffset = rows->limitCount = NULL;
        rows->hasAggs = rows->hasWindowFuncs = rows->hasTargetSRFs = rows->hasDistinctOn = false;
    }
    if (ends_in_unread_function(rows))
        rows->jointree->fromlist = list_delete_last(rows->jointree->fromlist);

    SubLink *exists = makeNode(SubLink);
    exists->subLinkType = EXISTS_SUBLINK;
    exists->subselect = (Node *)rows;
    exists->location = -1;
    return (Expr *)exists;
}

Expr *lost_all_rows_test(const Query *original, const Query *filtered)
{
    return make_andclause(
        list_make2(make_notclause(reads_any_row(filtered)), reads_any_row(original)));
}

typedef struct Child {
    Oid table;
    TaggedTable *tagged; /* NULL if it has no tagger */
} Child;

/* The last one met is looked at first, since a child's rows mostly come together. */
static TaggedTable *tagged_child(FmgrInfo *function, Relation table, const char *column)
{
    List *children = function->fn_extra;
    for (int i = list_length(children) - 1; i >= 0; i--) {
        const Child *known = list_nth(children, i);
        if (known->table == RelationGetRelid(table))
            return known->tagged;
    }
    MemoryContext caller_context = MemoryContextSwitchTo(function->fn_mcxt);
    const Tagger *tagger = find_tagger(RelationGetRelid(table), column);
    Child *child = palloc(sizeof(Child));
    *child = (Child){RelationGetRelid(table), tagger ? tagged_table_create(tagger, table) : NULL};
    function->fn_extra = lappend(children, child);
    MemoryContextSwitchTo(caller_context);
    return child->tagged;
}

Datum mlcseq_lacks_labels_at(PG_FUNCTION_ARGS)
{
    if (!mask_made_call(fcinfo->flinfo))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("mlcseq_internal.lacks_labels_at cannot be called from SQL"),
                errhint("Use mlc_is_auto."));
    if (get_rel_relkind(PG_GETARG_OID(0)) != RELKIND_RELATION)
        PG_RETURN_BOOL(false);
    Relation table = table_open(PG_GETARG_OID(0), AccessShareLock);
    TaggedTable *tagged = tagged_child(fcinfo->flinfo, table, NameStr(*PG_GETARG_NAME(2)));
    Author author = AUTHOR_PERSON;
    if (tagged) {
        ItemPointerData location = *(ItemPointer)PG_GETARG_POINTER(1);
        TupleTableSlot *row = table_slot_create(table, NULL);
        if (table_tuple_fetch_row_version(table, &location, GetActiveSnapshot(), row))
            author = find_author(tagged, row, GetActiveSnapshot()).author;
        ExecDropSingleTupleTableSlot(row);
    }
    table_close(table, NoLock);
    if (author == AUTHOR_TAGGER)
        mask_note_hidden_row();
    PG_RETURN_BOOL(author != AUTHOR_PERSON);
}
