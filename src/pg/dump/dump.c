/* The rows that pg_dump gets, one at a time. */
#include "pg/support/server.h"

#include "catalog/pg_namespace.h"
#include "executor/executor.h"
#include "utils/rls.h"

#include "pg/catalog/access.h"
#include "pg/catalog/schema.h"
#include "pg/dump/dump.h"
#include "pg/support/reference_types.h"
#include "pg/support/statement.h"
#include "pg/support/values.h"
#include "pg/tagger/tagger.h"

PG_FUNCTION_INFO_V1(mlcseq_dump_models);
PG_FUNCTION_INFO_V1(mlcseq_dump_taggers);

#if PG_VERSION_NUM >= 160000
#define pg_namespace_aclcheck(...) object_aclcheck(NamespaceRelationId, __VA_ARGS__)
#endif

const char *const dumped_table_names[] = {
    "models",        "chunks",          "versions",  "hierarchy",      "examples",
    "default_model", "stopped_taggers", "tag_queue", "tag_provenance",
};

typedef struct Dump {
    DumpedTable current, end;
    Snapshot snapshot;
    Relation table;
    SysScanDesc scan; /* NULL between tables */
    bool sees_all;
    int64 *taggers; /* otherwise, the ids whose rows are dumped, in order */
    size_t tagger_count;
} Dump;

static List *add_tagged_tables(List *tables, const char *sql, bool selects_column)
{
    MemoryContext caller_context = CurrentMemoryContext;
    Caller caller = begin_statements();
    uint64 count = execute_statement(sql, NULL);
    MemoryContextSwitchTo(caller_context);
    for (uint64 i = 0; i < count; i++) {
        Datum values[2];
        bool nulls[2];
        heap_deform_tuple(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, values, nulls);
        TaggerId *tagged = palloc(sizeof(TaggerId));
        tagged->id = DatumGetInt64(values[0]);
        tagged->table =
            selects_column ? table_column_from_datum(values[1]).table : DatumGetObjectId(values[1]);
        if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(tagged->table)))
            tables = lappend(tables, tagged);
    }
    end_statements(&caller);
    return tables;
}

List *list_tagged_tables(void)
{
    List *tables = add_tagged_tables(NIL, "SELECT id, tbl FROM mlcseq_internal.taggers()", false);
    return add_tagged_tables(tables, "SELECT tagger, tag_column FROM mlcseq.stopped_taggers", true);
}

static bool can_read(Oid table)
{
    return pg_namespace_aclcheck(get_rel_namespace(table), GetUserId(), ACL_USAGE) == ACLCHECK_OK &&
           pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

static bool can_read_all(DumpedTable first, DumpedTable end)
{
    Oid schema = get_namespace_oid("mlcseq", false);
    for (DumpedTable table = first; table < end; table++) {
        if (!can_read(get_relname_relid(dumped_table_names[table], schema)))
            return false;
    }
    return true;
}

/* A backup must not leave a model out in silence. A grant gives neither recipes nor weights. */
static void check_owns_all_models(Snapshot snapshot)
{
    const List *names = catalog_model_names(snapshot);
    for (int i = 0; i < list_length(names); i++) {
        const char *name = list_nth(names, i);
        ModelRow row;
        if (catalog_find_model(name, snapshot, &row) && !acts_as_owner(&row))
            ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                    errmsg("permission denied to dump model \"%s\"", name),
                    errhint("Dump as a member of its owner or of pg_read_all_data, or leave all "
                            "models out with --exclude-table-data=mlcseq_internal.model_dump."));
    }
}

/* A table that the role cannot read is not in its dump either. */
static bool dumps_tagger_of(Oid table)
{
    if (owns_table(table))
        return true;
    if (!can_read(table))
        return false;
    if (check_enable_rls(table, InvalidOid, true) == RLS_ENABLED)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied to dump the tagger of table \"%s\"", get_rel_name(table)),
                errdetail("Its records tell of rows that a policy may hide."),
                errhint("Dump as a member of the table's owner or of pg_read_all_data, or leave "
                        "them out with --exclude-table-data=mlcseq_internal.tagger_dump."));
    return true;
}

static void choose_taggers(Dump *dump)
{
    const List *tables = list_tagged_tables();
    dump->taggers = palloc(sizeof(int64) * (size_t)list_length(tables));
    for (int i = 0; i < list_length(tables); i++) {
        const TaggerId *tagged = list_nth(tables, i);
        if (dumps_tagger_of(tagged->table))
            dump->taggers[dump->tagger_count++] = tagged->id;
    }
    qsort(dump->taggers, dump->tagger_count, sizeof(int64), compare_int64);
}

static void end_table(Dump *dump)
{
    if (dump->scan) {
        systable_endscan(dump->scan);
        table_close(dump->table, NoLock);
    }
    dump->scan = NULL;
}

static void end_dump(Datum argument)
{
    Dump *dump = (Dump *)DatumGetPointer(argument);
    end_table(dump);
    UnregisterSnapshot(dump->snapshot);
}

static Dump *begin_dump(DumpedTable first, DumpedTable end)
{
    Dump *dump = palloc(sizeof(Dump));
    *dump = (Dump){.current = first,
                   .end = end,
                   .snapshot = RegisterSnapshot(GetActiveSnapshot()),
                   .sees_all = can_read_all(first, end)};
    if (!dump->sees_all && first == DUMPED_MODELS)
        check_owns_all_models(dump->snapshot);
    else if (!dump->sees_all)
        choose_taggers(dump);
    return dump;
}

/* NULL after the last row of the last table. */
static HeapTuple next_row(Dump *dump)
{
    for (; dump->current < dump->end; dump->current++) {
        if (!dump->scan) {
            dump->table = catalog_open_local(dumped_table_names[dump->current]);
            dump->scan =
                systable_beginscan(dump->table, InvalidOid, false, dump->snapshot, 0, NULL);
        }
        HeapTuple row = systable_getnext(dump->scan);
        if (HeapTupleIsValid(row))
            return row;
        end_table(dump);
    }
    return NULL;
}

static bool is_dumped(const Dump *dump, HeapTuple row)
{
    if (dump->sees_all || dump->current == DUMPED_DEFAULT_MODEL)
        return true;
    bool is_null = false;
    Datum key = heap_getattr(row, 1, RelationGetDescr(dump->table), &is_null);
    if (dump->current >= DUMPED_STOPPED_TAGGERS) {
        int64 id = DatumGetInt64(key);
        return bsearch(&id, dump->taggers, dump->tagger_count, sizeof(id), compare_int64) != NULL;
    }
    /* Rows that have lost their model are nobody's. */
    ModelRow model;
    return catalog_find_model(TextDatumGetCString(key), dump->snapshot, &model);
}

static Datum row_as_fields(const Dump *dump, HeapTuple row)
{
    TupleDesc columns = RelationGetDescr(dump->table);
    int count = 1 + columns->natts;
    Datum *fields = palloc(sizeof(Datum) * (size_t)count);
    bool *nulls = palloc0(sizeof(bool) * (size_t)count);
    heap_deform_tuple(row, columns, fields + 1, nulls + 1);

    ModelRow model;
    if (dump->current == DUMPED_MODELS &&
        catalog_find_model(TextDatumGetCString(fields[1]), dump->snapshot, &model))
        fields[2] = ObjectIdGetDatum(model.owner);

    fields[0] = CStringGetTextDatum(dumped_table_names[dump->current]);
    for (int i = 1; i < count; i++) {
        if (!nulls[i])
            fields[i] = CStringGetTextDatum(
                value_to_string(TupleDescAttr(columns, i - 1)->atttypid, fields[i]));
    }
    int lower_bound = 1;
    return PointerGetDatum(construct_md_array(fields, nulls, 1, &count, &lower_bound, TEXTOID, -1,
                                              false, TYPALIGN_INT));
}

static Datum dump_tables(FunctionCallInfo fcinfo, DumpedTable first, DumpedTable end)
{
    MemoryContext row_context = CurrentMemoryContext;
    bool is_first_call = SRF_IS_FIRSTCALL();
    FuncCallContext *call = is_first_call ? SRF_FIRSTCALL_INIT() : SRF_PERCALL_SETUP();
    ExprContext *query = ((ReturnSetInfo *)fcinfo->resultinfo)->econtext;
    if (is_first_call) {
        MemoryContextSwitchTo(call->multi_call_memory_ctx);
        call->user_fctx = begin_dump(first, end);
        RegisterExprContextCallback(query, end_dump, PointerGetDatum(call->user_fctx));
    }

    Dump *dump = call->user_fctx;
    for (;;) {
        CHECK_FOR_INTERRUPTS();
        MemoryContextSwitchTo(call->multi_call_memory_ctx);
        HeapTuple row = next_row(dump);
        MemoryContextSwitchTo(row_context);
        if (!row)
            break;
        if (is_dumped(dump, row))
            SRF_RETURN_NEXT(call, row_as_fields(dump, row));
    }
    UnregisterExprContextCallback(query, end_dump, PointerGetDatum(dump));
    end_dump(PointerGetDatum(dump));
    SRF_RETURN_DONE(call);
}

Datum mlcseq_dump_models(PG_FUNCTION_ARGS)
{
    return dump_tables(fcinfo, DUMPED_MODELS, DUMPED_STOPPED_TAGGERS);
}

Datum mlcseq_dump_taggers(PG_FUNCTION_ARGS)
{
    return dump_tables(fcinfo, DUMPED_STOPPED_TAGGERS, DUMPED_TABLE_COUNT);
}
