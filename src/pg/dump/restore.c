/*
 * Puts a dumped row back. Any role can send one, so unless it could write the tables itself, it
 * gets only what the extension's functions would give it.
 */
#include "pg/support/server.h"

#include "commands/trigger.h"

#include "pg/cache/cache.h"
#include "pg/catalog/access.h"
#include "pg/catalog/change.h"
#include "pg/catalog/schema.h"
#include "pg/dump/dump.h"
#include "pg/support/reference_types.h"
#include "pg/support/statement.h"
#include "pg/tagger/tagger.h"

PG_FUNCTION_INFO_V1(mlcseq_restore_row);

typedef struct Row {
    DumpedTable kind;
    Relation table;
    Parameters columns; /* the leading ones */
} Row;

/* The last tagger whose rows this statement was allowed to restore. */
typedef struct CheckedTagger {
    int64 id;
} CheckedTagger;

static __attribute__((noreturn)) void report_bad_row(const char *detail)
{
    ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errmsg("the row is not from a dump of mlcseq"),
            errdetail("%s", detail),
            errhint("Restore the dump unchanged, with the release that made it or a later one."));
}

static DumpedTable parse_table_name(const char *name)
{
    for (DumpedTable kind = 0; kind < DUMPED_TABLE_COUNT; kind++) {
        if (strcmp(name, dumped_table_names[kind]) == 0)
            return kind;
    }
    report_bad_row(psprintf("\"%s\" is not a table that is dumped.", name));
}

static Row parse_row(ArrayType *array)
{
    Datum *fields = NULL;
    bool *nulls = NULL;
    int count = 0;
    deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &fields, &nulls, &count);
    if (count < 2 || nulls[0])
        report_bad_row("It does not have a table's name and some columns.");

    Row row = {.kind = parse_table_name(TextDatumGetCString(fields[0]))};
    const char *name = dumped_table_names[row.kind];
    row.table =
        table_open(get_relname_relid(name, get_namespace_oid("mlcseq", false)), RowExclusiveLock);
    TupleDesc columns = RelationGetDescr(row.table);
    if (count - 1 > Min(columns->natts, MAX_PARAMETERS))
        report_bad_row(psprintf("It has %d columns, too many for table \"%s\".", count - 1, name));

    for (int i = 1; i < count; i++) {
        Oid type = TupleDescAttr(columns, i - 1)->atttypid;
        Oid input = InvalidOid, io_parameter = InvalidOid;
        getTypeInputInfo(type, &input, &io_parameter);
        Datum value = nulls[i] ? 0
                               : OidInputFunctionCall(input, TextDatumGetCString(fields[i]),
                                                      io_parameter, -1);
        add_nullable_parameter(&row.columns, type, value, nulls[i]);
    }
    return row;
}

static Datum *column(Row *row, const char *name)
{
    int number = SPI_fnumber(RelationGetDescr(row->table), name);
    if (number < 1 || number > row->columns.count || row->columns.nulls[number - 1] == 'n')
        report_bad_row(psprintf("Its column \"%s\" is missing or NULL.", name));
    return &row->columns.values[number - 1];
}

static void check_model(Row *row, const char *name)
{
    ModelRow existing;
    if (lock_model(name, &existing))
        ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
                errmsg("model \"%s\" already exists", name),
                errhint("Drop it first, or restore into a new database."));
    int32 active = DatumGetInt32(*column(row, "active_version"));
    if (active < 1 || active > DatumGetInt32(*column(row, "last_version")))
        report_bad_row(psprintf("The active version cannot be %d.", active));

    /* Its recipes run as its owner. A table that cannot be given away also stays the restorer's. */
    Datum *owner = column(row, "owner");
    if (!can_become(DatumGetObjectId(*owner))) {
        ereport(WARNING, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("model \"%s\" now belongs to role \"%s\"", name,
                       GetUserNameFromId(GetUserId(), false)),
                errdetail("That role cannot SET ROLE to the owner that the dump names."));
        *owner = ObjectIdGetDatum(GetUserId());
    }
}

/* The cache finds an image by its digest alone, so a false one would open another role's model. */
static void check_version(Row *row, const ModelReference *model, const ModelRow *existing)
{
    StoredImage stored = {.model = *model, .bytes = (size_t)DatumGetInt64(*column(row, "bytes"))};
    stored.model.version = DatumGetInt32(*column(row, "version"));
    if (stored.model.version < 1 || stored.model.version > existing->last_version)
        report_bad_row(psprintf("The model cannot have a version %d.", stored.model.version));
    const bytea *digest = DatumGetByteaPP(*column(row, "digest"));
    if (VARSIZE_ANY_EXHDR(digest) != sizeof(stored.digest.bytes))
        report_bad_row("Its digest has the wrong length.");
    memcpy(stored.digest.bytes, VARDATA_ANY(digest), sizeof(stored.digest.bytes));

    PushActiveSnapshot(GetLatestSnapshot());
    image_check_chunks(&stored, GetActiveSnapshot());
    PopActiveSnapshot();
}

static void check_model_row(Row *row)
{
    check_can_train();
    ModelReference model = parse_model_name(TextDatumGetCString(*column(row, "name")));
    if (row->kind == DUMPED_MODELS) {
        check_model(row, model.name);
        return;
    }
    ModelRow existing = lock_existing_model(model.name);
    check_can_store_recipe(model.name, &existing);
    if (row->kind == DUMPED_VERSIONS)
        check_version(row, &model, &existing);
    if (row->kind == DUMPED_DEFAULT_MODEL && !DatumGetBool(*column(row, "singleton")))
        report_bad_row("The key of the default model is false.");
}

static void check_owns_table(Oid table)
{
    if (!owns_table(table))
        ereport(
            ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("permission denied to restore the tagger of table \"%s\"", get_rel_name(table)),
            errhint("Restore as the table's owner, or as a superuser."));
}

static void check_stopped_tagger(Row *row)
{
    Oid table = table_column_from_datum(*column(row, "tag_column")).table;
    if (OidIsValid(table))
        check_owns_table(table);

    Datum value = 0;
    bool is_null = false;
    ArrayIterator each =
        array_create_iterator(DatumGetArrayTypeP(*column(row, "text_columns")), 0, NULL);
    while (array_iterate(each, &value, &is_null)) {
        TableColumn text = table_column_from_datum(value);
        if (is_null || text.column < 0 || (OidIsValid(text.table) && text.table != table))
            report_bad_row("A text column is not one of the tagged table's.");
    }
}

static void check_tagger(int64 id)
{
    bool is_known = false;
    const List *tables = list_tagged_tables();
    for (int i = 0; i < list_length(tables); i++) {
        const TaggerId *tagged = list_nth(tables, i);
        if (tagged->id == id) {
            check_owns_table(tagged->table);
            is_known = true;
        }
    }
    /* A restore creates triggers last, so the id may turn out to be anyone's. */
    if (!is_known && !owns_database())
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied to restore the records of tagger %lld", (long long)id),
                errhint("Restore as the database's owner, or as a superuser."));
}

static void check_tagger_row(Row *row, FmgrInfo *function)
{
    if (row->kind == DUMPED_STOPPED_TAGGERS)
        check_stopped_tagger(row);
    int64 id = DatumGetInt64(*column(row, "tagger"));
    CheckedTagger *checked = function->fn_extra;
    if (checked && checked->id == id)
        return;
    check_tagger(id);
    if (!checked)
        function->fn_extra = checked = MemoryContextAlloc(function->fn_mcxt, sizeof(*checked));
    checked->id = id;
}

/*
 * The database keeps any default that it has. It also still has the taggers' rows after
 * pg_restore --clean by a role that cannot drop the extension, but their tables are new.
 */
static const char *on_conflict(DumpedTable kind)
{
    if (kind == DUMPED_STOPPED_TAGGERS)
        return " ON CONFLICT (tagger) DO UPDATE"
               " SET tag_column = excluded.tag_column, text_columns = excluded.text_columns";
    return kind >= DUMPED_DEFAULT_MODEL ? " ON CONFLICT DO NOTHING" : "";
}

static char *insert_sql(const Row *row)
{
    StringInfoData sql;
    initStringInfo(&sql);
    appendStringInfo(&sql, "INSERT INTO mlcseq.%s VALUES ($1", dumped_table_names[row->kind]);
    for (int i = 2; i <= row->columns.count; i++)
        appendStringInfo(&sql, ", $%d", i);
    appendStringInfo(&sql, ")%s", on_conflict(row->kind));
    return sql.data;
}

/* A table's rows come together, so one plan is kept. */
static void insert_row(Row *row)
{
    static SPIPlanPtr plan;
    static Oid planned_table;

    Parameters *columns = &row->columns;
    const char *sql = insert_sql(row);
    Caller caller = begin_statements();
    if (!plan || planned_table != RelationGetRelid(row->table) ||
        SPI_getargcount(plan) != columns->count) {
        SPIPlanPtr new_plan = SPI_prepare(sql, columns->count, columns->types);
        check_spi(new_plan ? SPI_keepplan(new_plan) : SPI_result, sql);
        if (plan)
            (void)SPI_freeplan(plan);
        plan = new_plan;
        planned_table = RelationGetRelid(row->table);
    }
    check_spi(SPI_execute_plan(plan, columns->values, columns->nulls, false, 0), sql);
    end_statements(&caller);
}

static ArrayType *fields_argument(FunctionCallInfo fcinfo)
{
    const TriggerData *call = (const TriggerData *)fcinfo->context;
    if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(call->tg_event) ||
        RelationGetNamespace(call->tg_relation) != get_namespace_oid("mlcseq_internal", false) ||
        SPI_gettypeid(RelationGetDescr(call->tg_relation), 1) != TEXTARRAYOID)
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("mlcseq.restore_row() is only for the row triggers on the dumped tables"));
    bool is_null = false;
    Datum fields =
        heap_getattr(call->tg_trigtuple, 1, RelationGetDescr(call->tg_relation), &is_null);
    if (is_null)
        report_bad_row("It is NULL.");
    return DatumGetArrayTypeP(fields);
}

Datum mlcseq_restore_row(PG_FUNCTION_ARGS)
{
    Row row = parse_row(fields_argument(fcinfo));
    if (!has_privs_of_role(GetUserId(), row.table->rd_rel->relowner)) {
        check_can_write("a restore");
        if (row.kind < DUMPED_STOPPED_TAGGERS)
            check_model_row(&row);
        else
            check_tagger_row(&row, fcinfo->flinfo);
    }
    /* A backend may hold the examples of a dropped model with the id that was dumped. */
    if (row.kind == DUMPED_MODELS)
        row.columns.count =
            Min(row.columns.count, SPI_fnumber(RelationGetDescr(row.table), "id") - 1);
    insert_row(&row);
    table_close(row.table, NoLock);
    return PointerGetDatum(NULL);
}
