/* mlc_auto_tag and mlc_stop_tagging. */
#include "pg/support/server.h"

#include "common/pg_prng.h"
#include "utils/varlena.h"

#include "model/predict/abilities.h"
#include "pg/cache/resolve.h"
#include "pg/catalog/access.h"
#include "pg/catalog/citus.h"
#include "pg/provenance/counts.h"
#include "pg/provenance/sweep.h"
#include "pg/provenance/tagged_table.h"
#include "pg/support/query.h"
#include "pg/support/statement.h"
#include "pg/support/table.h"
#include "pg/support/values.h"
#include "pg/tagger/arguments.h"
#include "pg/tagger/model_use.h"
#include "pg/tagger/stopped.h"
#include "pg/trigger/cleanup.h"
#include "pg/trigger/suitable.h"

PG_FUNCTION_INFO_V1(mlcseq_auto_tag);
PG_FUNCTION_INFO_V1(mlcseq_auto_tag_columns);
PG_FUNCTION_INFO_V1(mlcseq_stop_tagging);

enum {
    ARGUMENT_TABLE,
    ARGUMENT_TEXT,
    ARGUMENT_TAG_COLUMN,
    ARGUMENT_MODEL,
    ARGUMENT_OPTIONS
};

static void add_column(Oid table, const char *name, const char *type)
{
    const char *sql = psprintf("ALTER TABLE %s ADD COLUMN %s pg_catalog.%s", qualified_name(table),
                               quote_identifier(name), type);
    SPI_connect();
    (void)execute_statement(sql, NULL);
    SPI_finish();
}

static bool id_is_in_use(int64 id)
{
    const List *taggers = list_tagger_ids();
    for (int i = 0; i < list_length(taggers); i++) {
        if (((const TaggerId *)list_nth(taggers, i))->id == id)
            return true;
    }
    return false;
}

/* The column's running or stopped tagger, which hands on its id, or NULL. It locks the table. */
static const Tagger *lock_predecessor(Oid table, const char *tag_column)
{
    bool expects_to_add = get_attnum(table, tag_column) == InvalidAttrNumber;
    const Tagger *running = lock_own_table(
        table, tag_column, expects_to_add ? AccessExclusiveLock : ShareRowExclusiveLock);
    if (running)
        return running;
    Relation relation = table_open(table, NoLock);
    const Tagger *stopped = last_tagger_of_column(relation, get_attnum(table, tag_column));
    table_close(relation, NoLock);
    if (!stopped || stopped->is_inherited)
        return NULL;
    /* This is how a second copy of a table gets a tagger of its own. */
    if (id_is_in_use(stopped->id)) {
        forget_stopped_tagger(stopped->id);
        return NULL;
    }
    return stopped;
}

/* Temporary tables come last, as in a safe SECURITY DEFINER function. */
static char *pinned_search_path(void)
{
    List *schemas = NIL;
    (void)SplitIdentifierString(pstrdup(namespace_search_path), ',', &schemas);
    StringInfoData path;
    initStringInfo(&path);
    for (int i = 0; i < list_length(schemas); i++) {
        const char *schema = list_nth(schemas, i);
        if (strcmp(schema, "pg_temp") != 0)
            appendStringInfo(&path, "%s, ", quote_identifier(schema));
    }
    appendStringInfoString(&path, "pg_temp");
    return path.data;
}

/* Keeps the model from being dropped until the commit, and returns how the trigger names it. */
static char *bind_model(const char *given)
{
    ModelReference model =
        parse_model_reference(given ? given : implied_model_for_tagger(GetActiveSnapshot()));
    /* Checked first too, so that a stranger cannot hold up a drop. */
    (void)find_usable_image(&model, GetActiveSnapshot());
    lock_model_for_tagger(model.name);
    (void)find_latest_image(&model);
    return model.version == ACTIVE_VERSION ? pstrdup(model.name)
                                           : psprintf("%s@%d", model.name, model.version);
}

static void name_owner_in_error(void *argument)
{
    const RowTagger *row_tagger = argument;
    errcontext("opening the model as \"%s\", the table's owner",
               GetUserNameFromId(row_tagger->owner, false));
}

/* Fails now for what would otherwise fail at the first row. */
static RowTagger *try_tagger(const Tagger *tagger)
{
    Relation table = table_open(tagger->table, NoLock);
    RowTagger *row_tagger = row_tagger_create(tagger, table);
    table_close(table, NoLock);

    ErrorContextCallback error_context = {error_context_stack, name_owner_in_error, row_tagger};
    error_context_stack = &error_context;
    row_tagger_open_model(row_tagger);
    error_context_stack = error_context.previous;
    check_columns_suit(row_tagger);
    return row_tagger;
}

/* A transformer takes too long over a row to keep a writer waiting. */
static TagMode default_mode(OpenModel *model)
{
    const MlcModel *opened = open_model_predictor(model)->model;
    return mlc_model_has_transformer(opened) ? TAG_MODE_QUEUED : TAG_MODE_IMMEDIATE;
}

static void check_can_queue(Oid table)
{
    if (get_rel_persistence(table) == RELPERSISTENCE_TEMP)
        ereport(
            ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("a background worker cannot tag temporary table \"%s\"", get_rel_name(table)),
            errhint("Use the option {\"mode\": \"immediate\"}."));
    citus_check_can_queue(table);
    Relation relation = table_open(table, NoLock);
    const RowKey *key = row_key_find(table, relation);
    table_close(relation, NoLock);
    if (!key)
        report_missing_key(table);
    for (int i = 0; i < key->count; i++) {
        if (get_attgenerated(table, key->columns[i]))
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("key column \"%s\" is generated, which happens after triggers",
                           get_attname(table, key->columns[i], false)),
                    errhint("Use the option {\"mode\": \"immediate\"}."));
    }
}

static char *json_text(Datum jsonb)
{
    return DatumGetCString(DirectFunctionCall1(jsonb_out, jsonb));
}

/* The mode and the condition have places of their own in the trigger. */
static char *stored_options(const struct varlena *given)
{
    if (!given || !JB_ROOT_IS_OBJECT((const Jsonb *)given))
        return "{}";
    Datum options = PointerGetDatum(given);
    options = DirectFunctionCall2(jsonb_delete, options, CStringGetTextDatum("mode"));
    options = DirectFunctionCall2(jsonb_delete, options, CStringGetTextDatum("when"));
    return json_text(options);
}

/* Has every row that has tags get a record that this tagger will find, whatever policies hide. */
static void record_authors(const Tagger *tagger)
{
    Datum names[MAX_TEXT_COLUMNS];
    for (int i = 0; i < tagger->text_column_count; i++)
        names[i] = DirectFunctionCall1(
            namein, CStringGetDatum(get_attname(tagger->table, tagger->text_columns[i], false)));
    Parameters parameters = first_parameter(
        NAMEARRAYOID, PointerGetDatum(construct_array(names, tagger->text_column_count, NAMEOID,
                                                      NAMEDATALEN, false, TYPALIGN_CHAR)));
    const char *column = get_attname(tagger->table, tagger->tag_column, false);
    const char *sql = psprintf("SELECT count(mlcseq_internal.record_author(t.*, %s, $1))"
                               " FROM %s AS t WHERE t.%s IS NOT NULL",
                               quote_literal_cstr(column), table_in_query(tagger->table),
                               quote_identifier(column));

    (void)count_in_table(tagger->table, sql, &parameters, execute_on_latest);
}

static bool reads_same_text(const Tagger *a, const Tagger *b)
{
    return a->text_column_count == b->text_column_count &&
           memcmp(a->text_columns, b->text_columns,
                  (size_t)a->text_column_count * sizeof(AttrNumber)) == 0;
}

static void replace_tagger(const Tagger *old, const Tagger *tagger, const char *condition,
                           bool is_new_column)
{
    bool was_stopped = old && !OidIsValid(old->trigger);
    citus_distribute_provenance(tagger->table, provenance_table_name(tagger->id));
    if (old && (was_stopped || old->has_legacy_tags || !reads_same_text(old, tagger)))
        record_authors(tagger);
    if (was_stopped)
        forget_stopped_tagger(old->id);
    create_tagger_trigger(tagger, condition);
    /* Without records, people's tags could be taken for a duplicate's, or for a later default. */
    if (!old && !is_new_column)
        record_authors(tagger);
}

/* Adds it if it is missing. */
static AttrNumber find_score_column(const Tagger *tagger)
{
    TagOptions options = parse_tag_options(core_create(), core_string(tagger->options), tagger);
    if (!options.score_column)
        return InvalidAttrNumber;
    Name name = DatumGetName(
        DirectFunctionCall1(namein, CStringGetDatum(server_string(options.score_column))));
    if (get_attnum(tagger->table, NameStr(*name)) == InvalidAttrNumber)
        add_column(tagger->table, NameStr(*name), "float4");
    return find_column(tagger->table, NameStr(*name));
}

static void install(FunctionCallInfo fcinfo, ArrayType *text_columns)
{
    Oid table = DatumGetObjectId(required_argument(fcinfo, ARGUMENT_TABLE, "tbl"));
    Name tag_column = DatumGetName(required_argument(fcinfo, ARGUMENT_TAG_COLUMN, "tag_column"));
    const struct varlena *given = optional_jsonb_argument(fcinfo, ARGUMENT_OPTIONS);
    if (NameStr(*tag_column)[0] == '\0')
        ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("tag_column must not be empty"),
                errhint("Name the column that is to hold the tags."));

    const Tagger *old = lock_predecessor(table, NameStr(*tag_column));
    if (citus_has_shards(table))
        citus_check_can_tag(table);
    bool is_new_column = get_attnum(table, NameStr(*tag_column)) == InvalidAttrNumber;
    if (is_new_column)
        add_column(table, NameStr(*tag_column), "text[]");
    Tagger tagger = {
        .table = table,
        .trigger = old ? old->trigger : InvalidOid,
        .id = old ? old->id : (int64)(pg_prng_uint64(&pg_global_prng_state) >> 1),
        .tag_column = find_column(table, NameStr(*tag_column)),
    };
    set_text_columns(&tagger, text_columns);
    tagger.search_path = pinned_search_path();
    tagger.options = stored_options(given);
    tagger.score_column = find_score_column(&tagger);

    push_statement_snapshot();
    tagger.model = bind_model(optional_string_argument(fcinfo, ARGUMENT_MODEL));
    const RowTagger *trial = try_tagger(&tagger);
    PopActiveSnapshot();

    tagger.mode = default_mode(trial->model);
    TagOptions options = parse_tag_options(trial->core, core_json(given), &tagger);
    tagger.mode = options.mode;
    if (tagger.mode == TAG_MODE_QUEUED)
        check_can_queue(table);
    replace_tagger(old, &tagger, options.when ? server_string(options.when) : NULL, is_new_column);
    clean_up_dropped_taggers();
}

/* The memory context's end lets go of the model. */
static void auto_tag(FunctionCallInfo fcinfo, ArrayType *text_columns)
{
    check_can_write("mlc_auto_tag()");
    MemoryContext context = new_context("mlcseq tagger");
    MemoryContext caller_context = MemoryContextSwitchTo(context);
    install(fcinfo, text_columns);
    MemoryContextSwitchTo(caller_context);
    MemoryContextDelete(context);
}

Datum mlcseq_auto_tag(PG_FUNCTION_ARGS)
{
    Datum column = required_argument(fcinfo, ARGUMENT_TEXT, "text_column");
    auto_tag(fcinfo, construct_array(&column, 1, NAMEOID, NAMEDATALEN, false, TYPALIGN_CHAR));
    PG_RETURN_VOID();
}

Datum mlcseq_auto_tag_columns(PG_FUNCTION_ARGS)
{
    auto_tag(fcinfo, DatumGetArrayTypeP(required_argument(fcinfo, ARGUMENT_TEXT, "text_columns")));
    PG_RETURN_VOID();
}

static bool tells_rows_apart(const Tagger *tagger)
{
    const TaggedTable *tagged = tagged_table_open(tagger);
    return fingerprint_uses_primary_key(tagged->fingerprinter);
}

Datum mlcseq_stop_tagging(PG_FUNCTION_ARGS)
{
    check_can_write("mlc_stop_tagging()");
    Oid table = DatumGetObjectId(required_argument(fcinfo, 0, "tbl"));
    Name tag_column = DatumGetName(required_argument(fcinfo, 1, "tag_column"));
    const Tagger *tagger = lock_own_tagger(table, NameStr(*tag_column), AccessExclusiveLock);
    if (tagger->has_legacy_tags) {
        citus_distribute_provenance(table, provenance_table_name(tagger->id));
        record_authors(tagger);
    }
    /* A person's new row would otherwise pass for an edit of one that was deleted long ago. */
    if (!citus_has_shards(table) && !tells_rows_apart(tagger))
        sweep_provenance(tagger, true);
    drop_tagger_trigger(tagger);
    remember_stopped_tagger(tagger);
    clean_up_dropped_taggers();
    PG_RETURN_VOID();
}
