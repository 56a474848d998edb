#include "pg/support/server.h"

#include "access/sysattr.h"
#include "catalog/pg_constraint.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"

#include "pg/support/role.h"
#include "pg/support/statement.h"
#include "pg/support/table.h"
#include "pg/tagger/constraints.h"

typedef struct Check {
    char *name;
    Expr *expression;
    ExprState *state; /* NULL until it is first used, and after it has failed */
} Check;

typedef struct ForeignKey {
    char *name;
    ForeignKeyCacheInfo columns;
    SPIPlanPtr plan; /* NULL until it is first used */
    MemoryContextCallback release;
} ForeignKey;

struct Constraints {
    const TagColumn *column;
    List *checks, *foreign_keys;
    Bitmapset *inputs;     /* the other columns that they read */
    TupleTableSlot *trial; /* the row with the value that is being tested */
    ExprContext *evaluation;
    MemoryContext context;
};

/* False, and nothing is added, unless they have the tags and a BEFORE trigger can read them all. */
static bool add_inputs(Constraints *constraints, Relation table, Bitmapset *columns)
{
    const TagColumn *column = constraints->column;
    if (!bms_is_member(column->number, columns))
        return false;
    for (int number = -1; (number = bms_next_member(columns, number)) >= 0;) {
        if (number > 0 && TupleDescAttr(RelationGetDescr(table), number - 1)->attgenerated)
            return false;
    }
    columns = bms_del_member(bms_del_member(columns, column->number), column->score_number);
    constraints->inputs = bms_join(constraints->inputs, bms_del_member(columns, 0));
    return true;
}

static void add_check(Constraints *constraints, Relation table, const ConstrCheck *stored)
{
    Node *expression = stringToNode(stored->ccbin);
    Bitmapset *columns = NULL;
    const List *read = pull_var_clause(expression, 0);
    for (int i = 0; i < list_length(read); i++) {
        AttrNumber number = list_nth_node(Var, read, i)->varattno;
        if (number < 0)
            return;
        columns = bms_add_member(columns, number > 0 ? number : constraints->column->number);
    }
    if (!add_inputs(constraints, table, columns))
        return;
    Check *check = palloc(sizeof(Check));
    *check = (Check){pstrdup(stored->ccname), (Expr *)expression, NULL};
    constraints->checks = lappend(constraints->checks, check);
}

static FormData_pg_constraint read_constraint(Oid constraint)
{
    HeapTuple row = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
    if (!HeapTupleIsValid(row))
        elog(ERROR, "cache lookup failed for constraint %u", constraint);
    FormData_pg_constraint form = *(Form_pg_constraint)GETSTRUCT(row);
    ReleaseSysCache(row);
    return form;
}

static void free_plan(void *argument)
{
    const ForeignKey *key = argument;
    if (key->plan)
        (void)SPI_freeplan(key->plan);
}

static void add_foreign_key(Constraints *constraints, Relation table,
                            const ForeignKeyCacheInfo *stored)
{
    Bitmapset *columns = NULL;
    for (int i = 0; i < stored->nkeys; i++)
        columns = bms_add_member(columns, stored->conkey[i]);
    if (!add_inputs(constraints, table, columns))
        return;
    /* A key to a partitioned table has a child for each partition, of which one has the row. */
    FormData_pg_constraint form = read_constraint(stored->conoid);
    if (OidIsValid(form.conparentid) &&
        read_constraint(form.conparentid).confrelid != form.confrelid)
        return;

    ForeignKey *key = palloc(sizeof(ForeignKey));
    *key = (ForeignKey){.name = pstrdup(NameStr(form.conname)),
                        .columns = *stored,
                        .release = {.func = free_plan, .arg = key}};
    MemoryContextRegisterResetCallback(constraints->context, &key->release);
    constraints->foreign_keys = lappend(constraints->foreign_keys, key);
}

Constraints *constraints_find(Relation table, const TagColumn *column)
{
    Constraints *constraints = palloc(sizeof(Constraints));
    *constraints = (Constraints){.column = column, .context = CurrentMemoryContext};
    const TupleConstr *stored = RelationGetDescr(table)->constr;
    for (int i = 0; stored && i < stored->num_check; i++)
        add_check(constraints, table, &stored->check[i]);
    /* A look-up in the catalog can free the server's list. */
    const List *keys = copyObjectImpl(RelationGetFKeyList(table));
    for (int i = 0; i < list_length(keys); i++)
        add_foreign_key(constraints, table, list_nth(keys, i));
    if (!constraints->checks && !constraints->foreign_keys)
        return NULL;

    constraints->trial =
        MakeSingleTupleTableSlot(CreateTupleDescCopy(RelationGetDescr(table)), &TTSOpsVirtual);
    constraints->evaluation = CreateStandaloneExprContext();
    return constraints;
}

static bool passes(const Constraints *constraints, Check *check)
{
    ExprState *state = check->state;
    if (!state) {
        MemoryContext caller_context = MemoryContextSwitchTo(constraints->context);
        state = ExecInitCheck(list_make1(expression_planner(check->expression)), NULL);
        MemoryContextSwitchTo(caller_context);
    }
    /* An error can leave a function's cached state half made, so it is kept only on success. */
    check->state = NULL;
    ResetExprContext(constraints->evaluation);
    bool has_passed = ExecCheck(state, constraints->evaluation);
    check->state = state;
    return has_passed;
}

const char *violated_check(Constraints *constraints, const Destination *to, TagValue value)
{
    tag_column_store(constraints->column, to->row, value, constraints->trial);
    constraints->evaluation->ecxt_scantuple = constraints->trial;
    for (int i = 0; i < list_length(constraints->checks); i++) {
        Check *check = list_nth(constraints->checks, i);
        if (!passes(constraints, check))
            return check->name;
    }
    return NULL;
}

static SPIPlanPtr prepare_search(const ForeignKeyCacheInfo *key, TupleDesc columns)
{
    Oid types[INDEX_MAX_KEYS];
    StringInfoData sql;
    initStringInfo(&sql);
    appendStringInfo(&sql, "SELECT t.tableoid, t.ctid FROM %s AS t WHERE true",
                     table_in_query(key->confrelid));
    for (int i = 0; i < key->nkeys; i++) {
        const char *name = quote_identifier(get_attname(key->confrelid, key->confkey[i], false));
        types[i] = getBaseType(TupleDescAttr(columns, key->conkey[i] - 1)->atttypid);
        appendStringInfoString(&sql, " AND ");
        generate_operator_clause(&sql, psprintf("t.%s", name),
                                 get_atttype(key->confrelid, key->confkey[i]), key->conpfeqop[i],
                                 psprintf("$%d", i + 1), types[i]);
    }
    SPIPlanPtr plan = SPI_prepare(sql.data, key->nkeys, types);
    check_spi(plan ? SPI_keepplan(plan) : SPI_result, sql.data);
    return plan;
}

/* Not FOR KEY SHARE, which above READ COMMITTED fails the transaction if the row has gone. */
static TM_Result lock_found_row(Locking locking)
{
    Relation table = table_open(DatumGetObjectId(result_value(0, 1)), RowShareLock);
    ItemPointerData location = *(ItemPointer)DatumGetPointer(result_value(0, 2));
    TupleTableSlot *row = table_slot_create(table, NULL);
    TM_FailureData failure;
    TM_Result result =
        table_tuple_lock(table, &location, GetActiveSnapshot(), row, GetCurrentCommandId(true),
                         LockTupleKeyShare, locking == LOCKING_WAIT ? LockWaitBlock : LockWaitSkip,
                         TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS, &failure);
    ExecDropSingleTupleTableSlot(row);
    table_close(table, NoLock);
    return result;
}

/* With the rights that the server's own test has. */
static bool find_referenced_row(ForeignKey *key, TupleDesc columns, Datum *values, Locking locking)
{
    Oid owner = table_owner(key->columns.confrelid);
    Caller caller = become_restricted(owner);
    SetUserIdAndSecContext(owner, caller.security_context | SECURITY_LOCAL_USERID_CHANGE |
                                      SECURITY_RESTRICTED_OPERATION | SECURITY_NOFORCE_RLS);
    SPI_connect();
    if (!key->plan)
        key->plan = prepare_search(&key->columns, columns);
    TM_Result result = TM_Ok;
    do {
        check_spi(SPI_execute_plan(key->plan, values, NULL, false, 1), key->name);
        if (SPI_processed == 0)
            result = TM_Invisible;
        else if (locking != LOCKING_NONE)
            result = lock_found_row(locking);
    } while ((result == TM_Updated || result == TM_Deleted) && !IsolationUsesXactSnapshot());
    SPI_finish();
    restore_caller(&caller);
    return result == TM_Ok;
}

static bool column_differs(TupleTableSlot *a, TupleTableSlot *b, AttrNumber number)
{
    const FormData_pg_attribute *type = TupleDescAttr(a->tts_tupleDescriptor, number - 1);
    NullableDatum in_a = row_value(a, number), in_b = row_value(b, number);
    if (in_a.isnull || in_b.isnull)
        return in_a.isnull != in_b.isnull;
    return !datum_image_eq(in_a.value, in_b.value, type->attbyval, type->attlen);
}

static bool is_satisfied(ForeignKey *key, TupleTableSlot *row, const Destination *to)
{
    Datum values[INDEX_MAX_KEYS];
    bool is_new = !to->before;
    for (int i = 0; i < key->columns.nkeys; i++) {
        NullableDatum part = row_value(row, key->columns.conkey[i]);
        if (part.isnull)
            return false;
        values[i] = part.value;
        is_new = is_new || column_differs(row, to->before, key->columns.conkey[i]);
    }
    /* Whoever deletes what the stored row refers to waits for that row, so a lock could deadlock.
     */
    return find_referenced_row(key, row->tts_tupleDescriptor, values,
                               is_new ? to->locking : LOCKING_NONE);
}

const char *violated_foreign_key(Constraints *constraints, const Destination *to,
                                 NullableDatum tags)
{
    if (tags.isnull)
        return NULL;
    tag_column_store(constraints->column, to->row, without_score(tags), constraints->trial);
    for (int i = 0; i < list_length(constraints->foreign_keys); i++) {
        ForeignKey *key = list_nth(constraints->foreign_keys, i);
        if (!is_satisfied(key, constraints->trial, to))
            return key->name;
    }
    return NULL;
}

bool constraint_inputs_differ(const Constraints *constraints, TupleTableSlot *a, TupleTableSlot *b)
{
    const Bitmapset *inputs = constraints ? constraints->inputs : NULL;
    for (int number = -1; (number = bms_next_member(inputs, number)) >= 0;) {
        if (column_differs(a, b, (AttrNumber)number))
            return true;
    }
    return false;
}

List *referenced_tables(const Constraints *constraints)
{
    List *tables = NIL;
    for (int i = 0; constraints && i < list_length(constraints->foreign_keys); i++) {
        const ForeignKey *key = list_nth(constraints->foreign_keys, i);
        tables = lappend_oid(tables, key->columns.confrelid);
    }
    return tables;
}
