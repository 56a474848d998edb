/*
 * Warns when a model is about to learn its own mistakes. It follows the training query's labels
 * back through subqueries, views, joins, WITH and UNION. A tagger's column in WHERE is harmless.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/tagger.h"
#include "pg/tagging.h"

#define LABELS_COLUMN 2

/* A query, and the one that it is nested in. */
typedef struct Scope {
    const Query *query;
    const struct Scope *outer;
} Scope;

/* Each of these warns at the first tagger's column that it finds, and returns whether it did. */
static bool trace_expression(Node *node, void *scope);

static const Scope *scope_above(const Scope *scope, Index levels)
{
    while (levels-- > 0)
        scope = scope->outer;
    return scope;
}

/* column is 0 for all of them. */
static bool trace_output(const Query *query, AttrNumber column, const Scope *outer)
{
    check_stack_depth();
    Scope scope = {query, outer};
    if (!query->setOperations) {
        Node *output = column > 0 ? (Node *)get_tle_by_resno(query->targetList, column)
                                  : (Node *)query->targetList;
        return trace_expression(output, &scope);
    }
    for (int i = 0; i < list_length(query->rtable); i++) {
        const RangeTblEntry *branch = list_nth(query->rtable, i);
        if (branch->rtekind == RTE_SUBQUERY && trace_output(branch->subquery, column, &scope))
            return true;
    }
    return false;
}

static bool trace_table(Oid table, AttrNumber column)
{
    Relation relation = table_open(table, AccessShareLock);
    bool is_tagged = tagger_of_column(relation, column) != NULL;
    if (is_tagged) {
        const char *name = get_attname(table, column, false);
        ereport(WARNING,
                errmsg("the labels come from column \"%s\" of \"%s\", which a tagger fills", name,
                       RelationGetRelationName(relation)),
                errdetail("A model that is trained on predictions learns their mistakes."),
                errhint("Keep people's tags in a column of their own, and train on that."),
                errhidecontext(true));
    }
    table_close(relation, NoLock);
    return is_tagged;
}

static bool trace_with_query(const RangeTblEntry *source, AttrNumber column, const Scope *scope)
{
    scope = scope_above(scope, source->ctelevelsup);
    for (int i = 0; !source->self_reference && i < list_length(scope->query->cteList); i++) {
        const CommonTableExpr *with = list_nth(scope->query->cteList, i);
        if (strcmp(with->ctename, source->ctename) == 0)
            return trace_output((const Query *)with->ctequery, column, scope);
    }
    return false;
}

static bool trace_among(const List *expressions, AttrNumber column, const Scope *scope)
{
    return column > 0 && column <= list_length(expressions) &&
           trace_expression(list_nth(expressions, column - 1), (void *)scope);
}

static bool trace_column(const Var *column, const Scope *scope)
{
    scope = scope_above(scope, column->varlevelsup);
    const RangeTblEntry *source = rt_fetch(column->varno, scope->query->rtable);
    switch (source->rtekind) {
    case RTE_RELATION:
        return trace_table(source->relid, column->varattno);
    case RTE_SUBQUERY:
        return trace_output(source->subquery, column->varattno, scope);
    case RTE_CTE:
        return trace_with_query(source, column->varattno, scope);
    case RTE_JOIN:
        return trace_among(source->joinaliasvars, column->varattno, scope);
#if PG_VERSION_NUM >= 180000
    case RTE_GROUP:
        return trace_among(source->groupexprs, column->varattno, scope);
#endif
    case RTE_FUNCTION:
        return trace_expression((Node *)source->functions, (void *)scope);
    default:
        return false;
    }
}

static bool trace_expression(Node *node, void *scope)
{
    CHECK_FOR_INTERRUPTS();
    if (!node)
        return false;
    if (IsA(node, Var))
        return trace_column((const Var *)node, scope);
    if (IsA(node, Query))
        return trace_output((const Query *)node, 0, scope);
    return expression_tree_walker(node, trace_expression, scope);
}

void warn_if_labels_are_tags(const List *queries)
{
    for (int i = 0; i < list_length(queries); i++)
        (void)trace_output(list_nth(queries, i), LABELS_COLUMN, NULL);
}
