#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg/access.h"
#include "pg/tag_mask.h"
#include "pg/tag_stopped.h"

PG_FUNCTION_INFO_V1(mlcseq_null_if_empty);

/* No call that is written in SQL has this form, so it can vouch for a row read through a view. */
#define MASK_CALL_FORM COERCE_SQL_SYNTAX

static bool has_hidden_rows;

/* A query, and the one that it is nested in. */
typedef struct Scope {
    Query *query;
    struct Scope *outer;
    List *tests; /* whether it is NULL, for each masked column that the query reads */
    int *masks;  /* how many have been met in the whole statement */
} Scope;

static Node *mask_expression(Node *node, void *scope);

static Scope *scope_above(Scope *scope, Index levels)
{
    while (levels-- > 0)
        scope = scope->outer;
    return scope;
}

static Oid internal_function(const char *name, Oid first, Oid second)
{
    check_extension_is_updated();
    Oid arguments[] = {first, second};
    return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
                           PointerGetDatum(buildoidvector(arguments, lengthof(arguments))),
                           ObjectIdGetDatum(get_namespace_oid("mlcseq_internal", false)));
}

static bool is_mask_call(const Node *node)
{
    return node && IsA(node, FuncExpr) && ((const FuncExpr *)node)->funcformat == MASK_CALL_FORM;
}

static bool is_masked(const Node *node)
{
    if (!IsA(node, CaseExpr))
        return false;
    const CaseWhen *first = linitial(((const CaseExpr *)node)->args);
    return is_mask_call((Node *)first->expr) &&
           ((FuncExpr *)first->expr)->funcid ==
               internal_function("lacks_labels", ANYELEMENTOID, NAMEOID);
}

static Expr *lacks_labels(Var *column, Oid table)
{
    Var *row = copyObject(column);
    row->varattno = row->varattnosyn = InvalidAttrNumber;
    row->varnosyn = row->varno;
    row->vartype = get_rel_type_id(table);
    row->vartypmod = -1;
    row->varcollid = InvalidOid;
    Datum name =
        DirectFunctionCall1(namein, CStringGetDatum(get_attname(table, column->varattno, false)));
    List *arguments =
        list_make2(row, makeConst(NAMEOID, -1, C_COLLATION_OID, NAMEDATALEN, name, false, false));
    return (Expr *)makeFuncExpr(internal_function("lacks_labels", ANYELEMENTOID, NAMEOID), BOOLOID,
                                arguments, InvalidOid, InvalidOid, MASK_CALL_FORM);
}

/* CASE WHEN test THEN NULL ELSE column END */
static Node *null_if(Expr *test, Var *column)
{
    CaseWhen *when = makeNode(CaseWhen);
    when->expr = test;
    when->result = (Expr *)makeNullConst(column->vartype, column->vartypmod, column->varcollid);
    when->location = -1;

    CaseExpr *choice = makeNode(CaseExpr);
    choice->casetype = column->vartype;
    choice->casecollid = column->varcollid;
    choice->args = list_make1(when);
    choice->defresult = (Expr *)column;
    choice->location = -1;
    return (Node *)choice;
}

static Node *mask_table_column(Var *column, Oid table, const Scope *scope)
{
    Relation relation = table_open(table, AccessShareLock);
    bool is_tagged = last_tagger_of_column(relation, column->varattno) != NULL;
    table_close(relation, NoLock);
    if (!is_tagged)
        return (Node *)column;
    ++*scope->masks;
    return null_if(lacks_labels(column, table), column);
}

Datum mlcseq_null_if_empty(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();
    Oid type = get_fn_expr_argtype(fcinfo->flinfo, 0);
    bool applies = !PG_ARGISNULL(1) && PG_GETARG_BOOL(1);
    if (applies && type == JSONBOID && JB_ROOT_COUNT(PG_GETARG_JSONB_P(0)) == 0)
        PG_RETURN_NULL();
    if (applies && type_is_array(type) && ARR_NDIM(PG_GETARG_ARRAYTYPE_P(0)) == 0)
        PG_RETURN_NULL();
    PG_RETURN_DATUM(PG_GETARG_DATUM(0));
}

/* ARRAY(SELECT unnest(tags)) would turn hidden tags into an example that has no label. */
static Expr *null_if_emptied(Expr *labels, const List *tests)
{
    Oid type = exprType((Node *)labels);
    if (IsA(labels, Var) || is_masked((Node *)labels) || expression_returns_set((Node *)labels) ||
        (type != JSONBOID && !type_is_array(type)))
        return labels;
    Oid function = internal_function("null_if_empty", ANYELEMENTOID, BOOLOID);
    for (int i = 0; i < list_length(tests); i++)
        labels =
            (Expr *)makeFuncExpr(function, type, list_make2(labels, list_nth(tests, i)),
                                 exprCollation((Node *)labels), InvalidOid, COERCE_EXPLICIT_CALL);
    return labels;
}

/* What is grouped by must stay equal to what is selected, so there every column is masked. */
static void mask_target_list(Scope *scope, AttrNumber column)
{
    Query *query = scope->query;
    TargetEntry *wanted = column > 0 ? get_tle_by_resno(query->targetList, column) : NULL;
    if (wanted) {
        wanted->expr = (Expr *)mask_expression((Node *)wanted->expr, scope);
        if (!query->hasAggs && !query->groupClause && !query->groupingSets)
            wanted->expr = null_if_emptied(wanted->expr, scope->tests);
    }
    if (column == 0 || (scope->tests && (query->groupClause || query->groupingSets))) {
        query->targetList = (List *)mask_expression((Node *)query->targetList, scope);
        query->havingQual = mask_expression(query->havingQual, scope);
    }
}

/* column is 0 for all of them. */
static void mask_output(Query *query, AttrNumber column, Scope *outer)
{
    check_stack_depth();
    Scope scope = {.query = query, .outer = outer, .masks = outer->masks};
    if (!query->setOperations) {
        mask_target_list(&scope, column);
        return;
    }
    for (int i = 0; i < list_length(query->rtable); i++) {
        const RangeTblEntry *branch = list_nth(query->rtable, i);
        if (branch->rtekind == RTE_SUBQUERY)
            mask_output(branch->subquery, column, &scope);
    }
}

static void mask_with_query(const RangeTblEntry *source, AttrNumber column, Scope *scope)
{
    scope = scope_above(scope, source->ctelevelsup);
    for (int i = 0; !source->self_reference && i < list_length(scope->query->cteList); i++) {
        const CommonTableExpr *with = list_nth(scope->query->cteList, i);
        if (strcmp(with->ctename, source->ctename) == 0)
            mask_output((Query *)with->ctequery, column, scope);
    }
}

static void mask_among(List *expressions, AttrNumber column, Scope *scope)
{
    if (column <= 0 || column > list_length(expressions))
        return;
    ListCell *cell = list_nth_cell(expressions, column - 1);
    lfirst(cell) = mask_expression(lfirst(cell), scope);
}

static Node *mask_source(Var *column, Scope *scope)
{
    RangeTblEntry *source = rt_fetch(column->varno, scope->query->rtable);
    switch (source->rtekind) {
    case RTE_RELATION:
        return mask_table_column(column, source->relid, scope);
    case RTE_SUBQUERY:
        mask_output(source->subquery, column->varattno, scope);
        break;
    case RTE_CTE:
        mask_with_query(source, column->varattno, scope);
        break;
    case RTE_JOIN:
        mask_among(source->joinaliasvars, column->varattno, scope);
        break;
#if PG_VERSION_NUM >= 180000
    case RTE_GROUP:
        mask_among(source->groupexprs, column->varattno, scope);
        break;
#endif
    case RTE_FUNCTION:
        source->functions = (List *)mask_expression((Node *)source->functions, scope);
        break;
    case RTE_VALUES:
        source->values_lists = (List *)mask_expression((Node *)source->values_lists, scope);
        break;
    default:
        break;
    }
    return (Node *)column;
}

static Node *mask_column(Var *column, Scope *scope)
{
    scope = scope_above(scope, column->varlevelsup);
    int masks_before = *scope->masks;
    Node *masked = mask_source(column, scope);
    if (*scope->masks > masks_before) {
        NullTest *test = makeNode(NullTest);
        test->arg = (Expr *)copyObject(masked);
        test->nulltesttype = IS_NULL;
        test->location = -1;
        IncrementVarSublevelsUp((Node *)test, -(int)column->varlevelsup, 0);
        scope->tests = list_append_unique(scope->tests, test);
    }
    return masked;
}

static Node *mask_expression(Node *node, void *scope)
{
    CHECK_FOR_INTERRUPTS();
    if (!node)
        return node;
    if (is_masked(node)) {
        ++*((Scope *)scope)->masks;
        return node;
    }
    if (IsA(node, Var))
        return mask_column((Var *)node, scope);
    if (IsA(node, Query)) {
        mask_output((Query *)node, 0, scope);
        return node;
    }
    return expression_tree_mutator(node, mask_expression, scope);
}

void mask_auto_tags(Query *query, AttrNumber labels)
{
    has_hidden_rows = false;
    int masks = 0;
    mask_output(query, labels, &(Scope){.masks = &masks});
}

bool mask_made_call(const FmgrInfo *function)
{
    return is_mask_call(function->fn_expr);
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
