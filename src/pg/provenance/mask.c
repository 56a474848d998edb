#include "pg/support/server.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"

#include "pg/provenance/mask.h"
#include "pg/provenance/mask_condition.h"

/* What EXISTS reads of its query's output. */
#define NO_COLUMN (-1)

/* A condition for a query's WHERE. They are added last, so that none is taken for the user's. */
typedef struct Filter {
    Query *query;
    Node *condition;
} Filter;

/* How a value is used. */
typedef struct Use {
    bool is_plain;    /* it is the labels, so NULL makes the row unlabelled */
    AttrNumber field; /* the only one that is read of a composite value, or 0 */
} Use;

static const Use derived = {0};

/* An output that has been followed, which ends a recursion and spares nested views a blow-up. */
typedef struct Visit {
    const Query *query;
    AttrNumber column;
    Use use;
    bool is_filtered;
} Visit;

/*
 * A subquery in an expression gives a value, such as '{}', even if all its rows have been left out.
 * A guard then hides that value. Its test is made last, from the subquery with its filters.
 */
typedef struct Guard {
    const SubLink *link;
    const Query *original; /* a copy of the subquery without them */
    Query *query;          /* the one that it is in */
    CaseExpr *choice;      /* which makes the labels NULL, or NULL to leave the row out */
} Guard;

typedef struct Statement {
    List *filters, *visits, *guards;
} Statement;

/* A query, and the one that it is nested in. */
typedef struct Scope {
    Query *query;
    struct Scope *outer;
    Statement *statement;
    Bitmapset *reached; /* the sources that the value reads */
    Bitmapset *skipped; /* those whose columns are not followed */
    bool is_filtered;   /* rows are left out here, or in a query within */
    bool is_in_output;  /* what is being followed is in the select list, so WHERE can repeat it */
} Scope;

static Node *follow(Node *node, Use use, Scope *scope);
static bool follow_output(Query *query, AttrNumber column, Use use, Scope *outer);

static Scope *scope_above(Scope *scope, Index levels)
{
    while (levels-- > 0)
        scope = scope->outer;
    return scope;
}

/* Whether source is under node. If so, joins gains the outer joins that can make it NULL. */
static bool find_outer_joins(const Node *node, int source, Bitmapset **joins)
{
    check_stack_depth();
    if (IsA(node, RangeTblRef))
        return ((const RangeTblRef *)node)->rtindex == source;
    if (IsA(node, FromExpr)) {
        const List *items = ((const FromExpr *)node)->fromlist;
        for (int i = 0; i < list_length(items); i++) {
            if (find_outer_joins(list_nth(items, i), source, joins))
                return true;
        }
        return false;
    }
    const JoinExpr *join = (const JoinExpr *)node;
    bool is_left = find_outer_joins(join->larg, source, joins);
    if (!is_left && !find_outer_joins(join->rarg, source, joins))
        return false;
    if (join->jointype == JOIN_FULL || join->jointype == (is_left ? JOIN_RIGHT : JOIN_LEFT))
        *joins = bms_add_member(*joins, join->rtindex);
    return true;
}

static Bitmapset *outer_joins_above(const Scope *scope, int source)
{
    Bitmapset *joins = NULL;
    (void)find_outer_joins((Node *)scope->query->jointree, source, &joins);
    return joins;
}

/* The column as its own query's WHERE would name it. */
static Var *as_in_where(const Var *column, const Scope *scope)
{
    Var *copy = (Var *)copyObjectImpl(column);
    copy->varlevelsup = 0;
#if PG_VERSION_NUM >= 160000
    copy->varnullingrels = outer_joins_above(scope, column->varno);
#endif
    return copy;
}

/* In WHERE and not at the scan, where an outer join would take the row for one without tags. */
static void add_filter(Scope *scope, Node *condition)
{
    scope->is_filtered = true;
    Statement *statement = scope->statement;
    for (int i = 0; i < list_length(statement->filters); i++) {
        const Filter *known = list_nth(statement->filters, i);
        if (known->query == scope->query && equal(known->condition, condition))
            return;
    }
    Filter *filter = palloc(sizeof(Filter));
    *filter = (Filter){scope->query, condition};
    statement->filters = lappend(statement->filters, filter);
}

static void keep_persons_rows(const RangeTblEntry *source, const Var *column, Scope *scope)
{
    AttrNumber first = column->varattno, last = column->varattno;
    if (column->varattno == InvalidAttrNumber)
        last = (AttrNumber)list_length(source->eref->colnames);
    for (AttrNumber number = first; number <= last; number++) {
        Var *each = as_in_where(column, scope);
        each->varattno = number;
        BooleanTest *test = makeNode(BooleanTest);
        test->arg = lacks_labels_test(source, each);
        test->booltesttype = IS_NOT_TRUE;
        test->location = -1;
        if (test->arg)
            add_filter(scope, (Node *)test);
    }
}

/* An outer join cannot tell a row that its subquery has left out from one that is not there. */
static void keep_joined_rows(const Var *column, Scope *scope)
{
    scope->is_filtered = true;
    if (!outer_joins_above(scope, column->varno))
        return;
    NullTest *test = makeNode(NullTest);
    test->arg = (Expr *)as_in_where(column, scope);
    test->nulltesttype = IS_NOT_NULL;
    test->location = -1;
    add_filter(scope, (Node *)test);
}

static bool follow_once(Query *query, AttrNumber column, Use use, Scope *outer)
{
    Statement *statement = outer->statement;
    for (int i = 0; i < list_length(statement->visits); i++) {
        const Visit *known = list_nth(statement->visits, i);
        if (known->query == query && known->column == column &&
            known->use.is_plain == use.is_plain && known->use.field == use.field)
            return known->is_filtered;
    }
    Visit *visit = palloc(sizeof(Visit));
    *visit = (Visit){query, column, use, false};
    statement->visits = lappend(statement->visits, visit);
    return visit->is_filtered = follow_output(query, column, use, outer);
}

static bool follow_with_query(const RangeTblEntry *source, AttrNumber column, Use use, Scope *scope)
{
    scope = scope_above(scope, source->ctelevelsup);
    for (int i = 0; i < list_length(scope->query->cteList); i++) {
        const CommonTableExpr *with = list_nth(scope->query->cteList, i);
        if (strcmp(with->ctename, source->ctename) == 0)
            return follow_once((Query *)with->ctequery, column, use, scope);
    }
    return false;
}

/* What the columns of a join or a grouping stand for, or NIL for any other source. */
static List *aliases_of(const RangeTblEntry *source)
{
#if PG_VERSION_NUM >= 180000
    if (source->rtekind == RTE_GROUP)
        return source->groupexprs;
#endif
    return source->rtekind == RTE_JOIN ? source->joinaliasvars : NIL;
}

/* True if it is a query that now leaves rows out. */
static bool follow_source(const RangeTblEntry *source, const Var *column, Use use, Scope *scope)
{
    if (source->rtekind == RTE_SUBQUERY && source->lateral)
        return follow_output(source->subquery, column->varattno, use, scope);
    if (source->rtekind == RTE_SUBQUERY)
        return follow_once(source->subquery, column->varattno, use, scope);
    if (source->rtekind == RTE_CTE)
        return follow_with_query(source, column->varattno, use, scope);
    if (source->rtekind == RTE_RELATION)
        keep_persons_rows(source, column, scope);
    List *arguments = list_make3(source->functions, source->tablefunc, source->values_lists);
    bool was_in_output = scope->is_in_output;
    scope->is_in_output = false;
    (void)follow((Node *)arguments, derived, scope);
    scope->is_in_output = was_in_output;
    return false;
}

static Node *follow_column(Var *column, Use use, Scope *scope)
{
    scope = scope_above(scope, column->varlevelsup);
    const RangeTblEntry *source = rt_fetch(column->varno, scope->query->rtable);
    Var read = *column;
    if (column->varattno == InvalidAttrNumber) {
        read.varattno = use.field;
        use = derived;
    }

    List *aliases = aliases_of(source);
    for (int i = 0; i < list_length(aliases); i++) {
        if (read.varattno == InvalidAttrNumber || read.varattno == i + 1)
            lfirst(list_nth_cell(aliases, i)) = follow(list_nth(aliases, i), use, scope);
    }
    if (aliases || bms_is_member(column->varno, scope->skipped))
        return (Node *)column;

    scope->reached = bms_add_member(scope->reached, column->varno);
    if (source->rtekind == RTE_RELATION && use.is_plain) {
        Expr *test = lacks_labels_test(source, column);
        return test ? null_if(test, (Node *)column) : (Node *)column;
    }
    if (follow_source(source, &read, use, scope) && !use.is_plain)
        keep_joined_rows(column, scope);
    return (Node *)column;
}

static bool follow_within(Node *node, void *scope)
{
    (void)follow(node, derived, scope);
    return false;
}

/* NULL in one argument must not bring in a later one that is a made-up answer, such as '{}'. */
static void follow_coalesce(const CoalesceExpr *choice, Use use, Scope *scope)
{
    bool ends_in_column = IsA(llast(choice->args), Var);
    for (int i = 0; i < list_length(choice->args); i++) {
        bool is_last = i == list_length(choice->args) - 1;
        lfirst(list_nth_cell(choice->args, i)) =
            follow(list_nth(choice->args, i), is_last || ends_in_column ? use : derived, scope);
    }
}

static void follow_case(CaseExpr *choice, Use use, Scope *scope)
{
    (void)follow((Node *)choice->arg, derived, scope);
    for (int i = 0; i < list_length(choice->args); i++) {
        CaseWhen *when = list_nth(choice->args, i);
        (void)follow((Node *)when->expr, derived, scope);
        when->result = (Expr *)follow((Node *)when->result, use, scope);
    }
    choice->defresult = (Expr *)follow((Node *)choice->defresult, use, scope);
}

static Node *add_guard(SubLink *link, const Query *original, Use use, Scope *scope)
{
    Statement *statement = scope->statement;
    for (int i = 0; i < list_length(statement->guards); i++) {
        const Guard *known = list_nth(statement->guards, i);
        if (known->link == link && (known->choice != NULL) == use.is_plain)
            return (Node *)link;
    }
    Guard *guard = palloc(sizeof(Guard));
    *guard = (Guard){link, original, scope->query, NULL};
    statement->guards = lappend(statement->guards, guard);
    if (!use.is_plain)
        return (Node *)link;
    guard->choice = (CaseExpr *)null_if((Expr *)makeBoolConst(false, false), (Node *)link);
    return (Node *)guard->choice;
}

static Node *follow_sublink(SubLink *link, Use use, Scope *scope)
{
    (void)follow(link->testexpr, derived, scope);
    Query *subquery = (Query *)link->subselect;
    const Query *original = copyObjectImpl(subquery);
    bool is_scalar = link->subLinkType == EXPR_SUBLINK;
    AttrNumber column = link->subLinkType == EXISTS_SUBLINK ? NO_COLUMN : InvalidAttrNumber;
    if (!follow_output(subquery, column, is_scalar ? use : derived, scope))
        return (Node *)link;

    scope->is_filtered = true;
    bool needs_guard = use.is_plain
                           ? !is_scalar || subquery->hasAggs
                           : scope->is_in_output && !contain_aggs_of_level((Node *)link, 0);
    return needs_guard ? add_guard(link, original, use, scope) : (Node *)link;
}

/* Returns what is to stand in the node's place, which is the node unless the use is plain. */
static Node *follow(Node *node, Use use, Scope *scope)
{
    CHECK_FOR_INTERRUPTS();
    check_stack_depth();
    if (!node)
        return NULL;
    if (IsA(node, Var))
        return follow_column((Var *)node, use, scope);
    if (IsA(node, SubLink))
        return follow_sublink((SubLink *)node, use, scope);

    if (is_masked(node))
        (void)follow((Node *)((CaseExpr *)node)->defresult, use, scope);
    else if (IsA(node, CaseExpr))
        follow_case((CaseExpr *)node, use, scope);
    else if (IsA(node, CoalesceExpr))
        follow_coalesce((CoalesceExpr *)node, use, scope);
    else if (IsA(node, FieldSelect))
        (void)follow((Node *)((FieldSelect *)node)->arg,
                     (Use){.field = ((FieldSelect *)node)->fieldnum}, scope);
    else
        (void)expression_tree_walker(node, follow_within, scope);
    return node;
}

/* The parts of every ON and WHERE that are joined by AND. */
static List *add_conditions(List *conditions, Node *node)
{
    check_stack_depth();
    if (!node || IsA(node, RangeTblRef))
        return conditions;
    List *parts = NIL;
    if (IsA(node, FromExpr))
        parts = lappend(list_copy(((FromExpr *)node)->fromlist), ((FromExpr *)node)->quals);
    else if (IsA(node, JoinExpr))
        parts = list_make3(((JoinExpr *)node)->larg, ((JoinExpr *)node)->rarg,
                           ((JoinExpr *)node)->quals);
    else if (is_andclause(node))
        parts = ((BoolExpr *)node)->args;
    else
        return lappend(conditions, node);
    for (int i = 0; i < list_length(parts); i++)
        conditions = add_conditions(conditions, list_nth(parts, i));
    return conditions;
}

/* The sources in the query's own FROM that an expression reads. */
static Bitmapset *sources_in(Node *node, const Query *query)
{
    check_stack_depth();
    Bitmapset *sources = NULL;
    const List *columns = pull_vars_of_level(node, 0);
    for (int i = 0; i < list_length(columns); i++) {
        const Var *column = list_nth(columns, i);
        List *aliases = aliases_of(rt_fetch(column->varno, query->rtable));
        Node *alias = aliases && column->varattno > 0 ? list_nth(aliases, column->varattno - 1)
                                                      : (Node *)aliases;
        sources = aliases ? bms_join(sources, sources_in(alias, query))
                          : bms_add_member(sources, column->varno);
    }
    return sources;
}

/* As in gold.label <> ALL (tags), which picks the tagger's mistakes and looks nothing up. */
static bool is_inequality(const Node *condition)
{
    if (IsA(condition, OpExpr))
        return get_oprrest(((const OpExpr *)condition)->opno) == F_NEQSEL;
    if (IsA(condition, ScalarArrayOpExpr))
        return get_oprrest(((const ScalarArrayOpExpr *)condition)->opno) == F_NEQSEL;
    return is_notclause(condition) || IsA(condition, DistinctExpr);
}

/*
 * Follows the columns by which the rows of source are looked up, then those by which their rows
 * are, and so on. It never turns back, since a source's own columns only pick among its rows.
 */
static void follow_joins(int source, const List *conditions, Scope *scope)
{
    Bitmapset *nearest = bms_make_singleton(source);
    for (scope->skipped = NULL; !bms_is_empty(nearest);) {
        scope->skipped = bms_add_members(scope->skipped, nearest);
        scope->reached = NULL;
        for (int i = 0; i < list_length(conditions); i++) {
            Node *condition = list_nth(conditions, i);
            const Bitmapset *sources = sources_in(condition, scope->query);
            if (bms_overlap(sources, nearest) && !bms_is_subset(sources, scope->skipped) &&
                !is_inequality(condition))
                (void)follow(condition, derived, scope);
        }
        nearest = scope->reached;
    }
}

/* What a subquery takes from the queries around it chooses its rows, and so its value. */
static void follow_outer_references(List *conditions, Scope *scope)
{
    const Query *query = scope->query;
    List *choosers = list_make1(conditions);
    for (int i = 0; i < list_length(query->sortClause); i++)
        choosers = lappend(
            choosers, get_sortgroupclause_expr(list_nth(query->sortClause, i), query->targetList));
    int level = 1;
    for (Scope *outer = scope->outer; outer->query; outer = outer->outer, level++) {
        const List *columns = pull_vars_of_level((Node *)choosers, level);
        for (int i = 0; i < list_length(columns); i++) {
            Var column = *list_nth_node(Var, columns, i);
            column.varlevelsup = 0;
            (void)follow_column(&column, derived, outer);
        }
    }
}

static void follow_conditions(Scope *scope)
{
    List *conditions = add_conditions(NIL, (Node *)scope->query->jointree);
    conditions = add_conditions(conditions, scope->query->havingQual);
    /* As in SELECT body, 'spam' FROM docs WHERE 'spam' = ANY (tags). */
    if (bms_is_empty(scope->reached)) {
        (void)follow((Node *)conditions, derived, scope);
        return;
    }
    const Bitmapset *sources = scope->reached;
    for (int source = -1; (source = bms_next_member(sources, source)) >= 0;)
        follow_joins(source, conditions, scope);
    follow_outer_references(conditions, scope);
}

static void follow_target_list(AttrNumber column, Use use, Scope *scope)
{
    const Query *query = scope->query;
    /* What is grouped by must stay equal to what is selected. */
    if (query->hasAggs || query->groupClause || query->groupingSets)
        use.is_plain = false;
    scope->is_in_output = true;
    for (int i = 0; i < list_length(query->targetList); i++) {
        TargetEntry *target = list_nth(query->targetList, i);
        if (!target->resjunk && (column == InvalidAttrNumber || column == target->resno))
            target->expr = (Expr *)follow((Node *)target->expr, use, scope);
    }
    scope->is_in_output = false;
    follow_conditions(scope);
}

/* The right side of EXCEPT only picks rows. */
static void follow_branches(const Node *node, AttrNumber column, Use use, Scope *scope)
{
    check_stack_depth();
    if (IsA(node, RangeTblRef)) {
        int branch = ((const RangeTblRef *)node)->rtindex;
        scope->is_filtered |=
            follow_output(rt_fetch(branch, scope->query->rtable)->subquery, column, use, scope);
        return;
    }
    const SetOperationStmt *operation = (const SetOperationStmt *)node;
    follow_branches(operation->larg, column, use, scope);
    if (operation->op != SETOP_EXCEPT)
        follow_branches(operation->rarg, column, use, scope);
}

/* column is InvalidAttrNumber for all of them. True if the query now leaves rows out. */
static bool follow_output(Query *query, AttrNumber column, Use use, Scope *outer)
{
    check_stack_depth();
    Scope scope = {.query = query, .outer = outer, .statement = outer->statement};
    if (query->setOperations)
        follow_branches(query->setOperations, column, use, &scope);
    else
        follow_target_list(column, use, &scope);
    return scope.is_filtered;
}

static void complete_guard(const Guard *guard)
{
    Expr *test = lost_all_rows_test(guard->original, (Query *)guard->link->subselect);
    if (guard->choice) {
        linitial_node(CaseWhen, guard->choice->args)->expr = test;
        return;
    }
#if PG_VERSION_NUM >= 180000
    if (guard->query->hasGroupRTE)
        test = (Expr *)flatten_group_exprs(NULL, guard->query, (Node *)test);
#endif
    FromExpr *from = guard->query->jointree;
    from->quals = make_and_qual(from->quals, (Node *)make_notclause(test));
}

void mask_auto_tags(Query *query, AttrNumber labels)
{
    mask_forget_hidden_rows();
    Statement statement = {0};
    (void)follow_output(query, labels, (Use){.is_plain = true}, &(Scope){.statement = &statement});
    for (int i = 0; i < list_length(statement.filters); i++) {
        const Filter *filter = list_nth(statement.filters, i);
        FromExpr *from = filter->query->jointree;
        from->quals = make_and_qual(from->quals, filter->condition);
    }
    /* An inner one comes first, so the one around it sees its effect. */
    for (int i = 0; i < list_length(statement.guards); i++)
        complete_guard(list_nth(statement.guards, i));
}
