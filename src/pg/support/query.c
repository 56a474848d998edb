/*
 * The executor pushes each row into a receiver here, so no row is copied or kept. The plan is
 * never parallel and no scan starts in the middle of a table: either would change the order of the
 * rows, and with it the model.
 */
#include "pg/support/server.h"

#include "executor/executor.h"
#include "lib/stringinfo.h"
#include "tcop/tcopprot.h"
#include "utils/plancache.h"

#include "pg/support/query.h"

typedef struct Receiver {
    DestReceiver base;
    const QueryReader *reader;
    MemoryContext row_context;
    uint64 rows;
} Receiver;

static void start_receiving(DestReceiver *base, int operation, TupleDesc columns)
{
    const QueryReader *reader = ((Receiver *)base)->reader;
    reader->check_columns(reader->state, columns);
}

static void name_row_in_error(void *argument)
{
    const Receiver *receiver = argument;
    errcontext("row %llu of the %s", (unsigned long long)receiver->rows,
               receiver->reader->argument);
}

static bool receive_row(TupleTableSlot *slot, DestReceiver *base)
{
    Receiver *receiver = (Receiver *)base;
    receiver->rows++;
    slot_getallattrs(slot);

    ErrorContextCallback error_context = {error_context_stack, name_row_in_error, receiver};
    error_context_stack = &error_context;
    MemoryContext executor_context = MemoryContextSwitchTo(receiver->row_context);

    receiver->reader->take_row(receiver->reader->state, slot->tts_values, slot->tts_isnull);

    MemoryContextSwitchTo(executor_context);
    MemoryContextReset(receiver->row_context);
    error_context_stack = error_context.previous;
    return true;
}

static void do_nothing(DestReceiver *base)
{
}

static void check_is_one_select(SPIPlanPtr plan, const char *argument)
{
    const List *statements = SPI_plan_get_plan_sources(plan);
    if (list_length(statements) != 1)
        ereport(
            ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("the %s must be one statement, but has %d", argument, list_length(statements)),
            errhint("Give a single SELECT."));

    const CachedPlanSource *statement = linitial(statements);
    bool only_reads = statement->commandTag == CMDTAG_SELECT;
    for (int i = 0; i < list_length(statement->query_list); i++) {
        const Query *query = list_nth(statement->query_list, i);
        if (query->commandType != CMD_SELECT || query->hasModifyingCTE || query->hasForUpdate)
            only_reads = false;
    }
    if (!only_reads)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the %s must be a SELECT that changes and locks nothing", argument),
                errhint("Run any other statement first, and select from its result."));
}

static void name_query_in_error(void *sql)
{
    errcontext("SQL statement \"%s\"", (const char *)sql);
}

static void plan_and_run(const char *sql, const QueryReader *reader)
{
    SPIPlanPtr plan = SPI_prepare(sql, 0, NULL);
    if (!plan)
        elog(ERROR, "could not prepare the %s: %s", reader->argument,
             SPI_result_code_string(SPI_result));
    check_is_one_select(plan, reader->argument);
    const CachedPlanSource *statement = linitial(SPI_plan_get_plan_sources(plan));
    Query *query = copyObject(linitial_node(Query, statement->query_list));
    if (reader->amend)
        reader->amend(query);

    Receiver receiver = {
        .base = {receive_row, start_receiving, do_nothing, do_nothing, DestNone},
        .reader = reader,
    };
    receiver.row_context = new_context("mlcseq row");

    /* Not by SPI, which would parse the text again if a table's statistics changed just now. */
#if PG_VERSION_NUM >= 190000
    PlannedStmt *planned = pg_plan_query(query, sql, 0, NULL, NULL);
#else
    PlannedStmt *planned = pg_plan_query(query, sql, 0, NULL);
#endif
    QueryDesc *running = CreateQueryDesc(planned, sql, GetActiveSnapshot(), InvalidSnapshot,
                                         &receiver.base, NULL, NULL, 0);
    ErrorContextCallback error_context = {error_context_stack, name_query_in_error, (void *)sql};
    error_context_stack = &error_context;
    ExecutorStart(running, 0);
#if PG_VERSION_NUM >= 180000
    ExecutorRun(running, ForwardScanDirection, 0);
#else
    ExecutorRun(running, ForwardScanDirection, 0, true);
#endif
    ExecutorFinish(running);
    ExecutorEnd(running);
    error_context_stack = error_context.previous;
    FreeQueryDesc(running);
}

void query_stream(const char *sql, const QueryReader *reader)
{
    if (!sql)
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("%s must not be NULL", reader->argument), errhint("Give a single SELECT."));

    int settings_level = NewGUCNestLevel();
    (void)set_config_option("synchronize_seqscans", "off", PGC_USERSET, PGC_S_SESSION,
                            GUC_ACTION_SAVE, true, 0, false);
    SPI_connect();

    /* A volatile function in the query could write otherwise. */
    bool was_read_only = XactReadOnly;
    XactReadOnly = true;
    PG_TRY();
    {
        plan_and_run(sql, reader);
    }
    PG_FINALLY();
    {
        XactReadOnly = was_read_only;
    }
    PG_END_TRY();

    SPI_finish();
    AtEOXact_GUC(false, settings_level);
}

void push_statement_snapshot(void)
{
    CommandCounterIncrement();
    PushActiveSnapshot(GetTransactionSnapshot());
}

char *describe_columns(TupleDesc columns)
{
    StringInfoData description;
    initStringInfo(&description);
    appendStringInfoChar(&description, '(');
    for (int i = 0; i < columns->natts; i++) {
        const FormData_pg_attribute *column = TupleDescAttr(columns, i);
        appendStringInfo(&description, "%s%s %s", i > 0 ? ", " : "", NameStr(column->attname),
                         format_type_be(column->atttypid));
    }
    appendStringInfoChar(&description, ')');
    return description.data;
}
