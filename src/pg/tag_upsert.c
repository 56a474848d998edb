#include "postgres.h"

#include "access/genam.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "utils/rel.h"

#include "pg/tag_upsert.h"

typedef struct UniqueIndex {
    IndexInfo *info;
    ExprState *predicate;
    Oid collations[INDEX_MAX_KEYS];
} UniqueIndex;

struct ProposedRow {
    TupleTableSlot *row;
    bool is_set;
    MemoryContext context;

    /* Made for the first update that follows an insert. */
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

void proposed_row_set(ProposedRow *proposed, TupleTableSlot *row, AttrNumber column,
                      NullableDatum value)
{
    TupleTableSlot *copy = ExecClearTuple(proposed->row);
    size_t count = (size_t)copy->tts_tupleDescriptor->natts;
    slot_getallattrs(row);
    memcpy(copy->tts_values, row->tts_values, count * sizeof(Datum));
    memcpy(copy->tts_isnull, row->tts_isnull, count * sizeof(bool));
    copy->tts_values[column - 1] = value.value;
    copy->tts_isnull[column - 1] = value.isnull;
    ExecMaterializeSlot(ExecStoreVirtualTuple(copy));
    proposed->is_set = true;
}

static UniqueIndex *describe_index(Relation index, EState *executor)
{
    UniqueIndex *unique = palloc(sizeof(UniqueIndex));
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

static bool collide(const UniqueIndex *index, EState *executor, TupleTableSlot *a,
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

TupleTableSlot *proposed_row_colliding_with(ProposedRow *proposed, Relation table,
                                            TupleTableSlot *stored)
{
    if (!proposed->is_set)
        return NULL;
    proposed->is_set = false;
    if (!proposed->executor)
        prepare_indexes(proposed, table);

    EState *executor = proposed->executor;
    ResetPerTupleExprContext(executor);
    if (proposed->indexes && table->rd_att->constr && table->rd_att->constr->has_generated_stored)
        ExecComputeStoredGenerated(proposed->target, executor, proposed->row, CMD_INSERT);
    for (int i = 0; i < list_length(proposed->indexes); i++) {
        if (collide(list_nth(proposed->indexes, i), executor, proposed->row, stored))
            return proposed->row;
    }
    return NULL;
}
