#include "pg/support/server.h"

#include "catalog/index.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "tcop/pquery.h"

#include "pg/support/table.h"
#include "pg/trigger/upsert.h"

typedef struct UniqueIndex {
    Oid oid;
    IndexInfo *info;
    ExprState *predicate;
    Oid collations[INDEX_MAX_KEYS];
} UniqueIndex;

struct ProposedRow {
    TupleTableSlot *row;
    bool is_set;
    MemoryContext context;

    /* Made when they are first needed. */
    EState *executor;
    ResultRelInfo *target;
    List *indexes;
};

ProposedRow *proposed_row_create(Relation table)
{
    ProposedRow *proposed = palloc0(sizeof(ProposedRow));
    proposed->row = MakeSingleTupleTableSlot(CreateTupleDescCopy(table->rd_att), &TTSOpsVirtual);
    proposed->context = CurrentMemoryContext;
    return proposed;
}

void proposed_row_set(ProposedRow *proposed, TupleTableSlot *row, const TagColumn *column,
                      TagValue value)
{
    tag_column_store(column, row, value, proposed->row);
    ExecMaterializeSlot(proposed->row);
    proposed->is_set = true;
}

static UniqueIndex *describe_index(Relation index, EState *executor)
{
    UniqueIndex *unique = palloc(sizeof(UniqueIndex));
    unique->oid = RelationGetRelid(index);
    unique->info = BuildIndexInfo(index);
    BuildSpeculativeIndexInfo(index, unique->info);
    unique->predicate = ExecPrepareQual(unique->info->ii_Predicate, executor);
    for (int i = 0; i < unique->info->ii_NumIndexKeyAttrs; i++)
        unique->collations[i] = index->rd_indcollation[i];
    return unique;
}

static void prepare_indexes(ProposedRow *proposed, Relation table)
{
    MemoryContext caller_context = MemoryContextSwitchTo(proposed->context);
    proposed->executor = CreateExecutorState();
    proposed->target = makeNode(ResultRelInfo);
    InitResultRelInfo(proposed->target, table, 0, NULL, 0);

    const List *indexes = RelationGetIndexList(table);
    for (int i = 0; i < list_length(indexes); i++) {
        Relation index = index_open(list_nth_oid(indexes, i), AccessShareLock);
        const FormData_pg_index *form = index->rd_index;
        if (form->indisunique && form->indimmediate && form->indisvalid && !form->indisexclusion)
            proposed->indexes =
                lappend(proposed->indexes, describe_index(index, proposed->executor));
        index_close(index, NoLock);
    }
    MemoryContextSwitchTo(caller_context);
}

/* False if the row is not in the index. */
static bool form_key(const UniqueIndex *index, EState *executor, TupleTableSlot *row, Datum *values,
                     bool *nulls)
{
    ExprContext *context = GetPerTupleExprContext(executor);
    context->ecxt_scantuple = row;
    if (!ExecQual(index->predicate, context))
        return false;
    FormIndexDatum(index->info, row, executor, values, nulls);
    return true;
}

static bool conflict_in_index(const UniqueIndex *index, EState *executor, TupleTableSlot *a,
                              TupleTableSlot *b)
{
    Datum in_a[INDEX_MAX_KEYS], in_b[INDEX_MAX_KEYS];
    bool a_nulls[INDEX_MAX_KEYS], b_nulls[INDEX_MAX_KEYS];
    if (!form_key(index, executor, a, in_a, a_nulls) ||
        !form_key(index, executor, b, in_b, b_nulls))
        return false;
    const IndexInfo *info = index->info;
    for (int i = 0; i < info->ii_NumIndexKeyAttrs; i++) {
        bool is_equal = a_nulls[i] && b_nulls[i] && info->ii_NullsNotDistinct;
        if (!a_nulls[i] && !b_nulls[i])
            is_equal = DatumGetBool(OidFunctionCall2Coll(info->ii_UniqueProcs[i],
                                                         index->collations[i], in_a[i], in_b[i]));
        if (!is_equal)
            return false;
    }
    return true;
}

static void prepare_to_compare(ProposedRow *proposed, Relation table)
{
    if (!proposed->executor)
        prepare_indexes(proposed, table);
    ResetPerTupleExprContext(proposed->executor);
    if (proposed->indexes && table->rd_att->constr && table->rd_att->constr->has_generated_stored)
        ExecComputeStoredGenerated(proposed->target, proposed->executor, proposed->row, CMD_INSERT);
}

TupleTableSlot *proposed_row_conflicting_with(ProposedRow *proposed, Relation table,
                                              TupleTableSlot *stored)
{
    if (!proposed->is_set)
        return NULL;
    proposed->is_set = false;
    prepare_to_compare(proposed, table);
    for (int i = 0; i < list_length(proposed->indexes); i++) {
        if (conflict_in_index(list_nth(proposed->indexes, i), proposed->executor, proposed->row,
                              stored))
            return proposed->row;
    }
    return NULL;
}

static bool fetch_by_index(const ProposedRow *proposed, const UniqueIndex *unique, Relation table,
                           Snapshot snapshot, TupleTableSlot *stored)
{
    Datum values[INDEX_MAX_KEYS];
    bool nulls[INDEX_MAX_KEYS];
    ScanKeyData keys[INDEX_MAX_KEYS];
    const IndexInfo *info = unique->info;
    int count = info->ii_NumIndexKeyAttrs;
    if (!form_key(unique, proposed->executor, proposed->row, values, nulls))
        return false;
    for (int i = 0; i < count; i++) {
        if (nulls[i] && !info->ii_NullsNotDistinct)
            return false;
        ScanKeyEntryInitialize(&keys[i], nulls[i] ? SK_ISNULL | SK_SEARCHNULL : 0,
                               (AttrNumber)(i + 1), info->ii_UniqueStrats[i], InvalidOid,
                               unique->collations[i], info->ii_UniqueProcs[i], values[i]);
    }

    Relation index = index_open(unique->oid, AccessShareLock);
    bool found = fetch_by_keys(table, index, keys, count, snapshot, stored);
    index_close(index, NoLock);
    return found;
}

bool proposed_row_fetch_conflicting(ProposedRow *proposed, Relation table, Snapshot snapshot,
                                    TupleTableSlot *stored)
{
    prepare_to_compare(proposed, table);
    for (int i = 0; i < list_length(proposed->indexes); i++) {
        if (fetch_by_index(proposed, list_nth(proposed->indexes, i), table, snapshot, stored))
            return true;
    }
    return false;
}

/* In a plan, excluded is the inner row. What a subquery's parameter holds is not known. */
static bool may_read_excluded(Node *node, void *column)
{
    if (!node)
        return false;
    if (IsA(node, Param))
        return ((const Param *)node)->paramkind != PARAM_EXTERN;
    if (!IsA(node, Var))
        return expression_tree_walker(node, may_read_excluded, column);
    const Var *var = (const Var *)node;
    return var->varno == INNER_VAR &&
           (var->varattno == *(AttrNumber *)column || type_is_rowtype(var->vartype));
}

bool upsert_may_carry(Oid root, Oid table, const char *column)
{
    if (!ActivePortal || list_length(ActivePortal->stmts) != 1)
        return true;
    const PlannedStmt *statement = linitial_node(PlannedStmt, ActivePortal->stmts);
    const List *plans = lcons(statement->planTree, list_copy(statement->subplans));
    bool is_known = false;
    for (int i = 0; i < list_length(plans); i++) {
        const ModifyTable *plan = list_nth(plans, i);
        if (!plan || !IsA(plan, ModifyTable) || plan->onConflictAction != ONCONFLICT_UPDATE)
            continue;
        Oid target = rt_fetch(plan->nominalRelation, statement->rtable)->relid;
        if (target != root && target != table)
            continue;
        AttrNumber number = get_attnum(target, column);
        for (int j = 0; j < list_length(plan->onConflictCols); j++) {
            if (list_nth_int(plan->onConflictCols, j) != number)
                continue;
            if (may_read_excluded(list_nth(plan->onConflictSet, j), &number))
                return true;
            is_known = true;
        }
    }
    return !is_known;
}
