/* mlc_auto_tag and mlc_stop_tagging. */
#include "pg/support/server.h"

#include "common/pg_prng.h"
#include "utils/varlena.h"

#include "model/predict/abilities.h"
#include "pg/cache/resolve.h"
#include "pg/catalog/access.h"
#include "pg/catalog/citus.h"
#include "pg/provenance/sweep.h"
#include "pg/provenance/tagged_table.h"
#include "pg/support/query.h"
#include "pg/support/statement.h"
#include "pg/support/table.h"
#include "pg/support/values.h"
#include "pg/tagger/arguments.h"
#include "pg/tagger/companions.h"
#include "pg/tagger/learning.h"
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

static int64 new_id(void)
{
    return (int64)(pg_prng_uint64(&pg_global_prng_state) >> 1);
}

/* Calls name a tagger by its table and its tag_column, so no two may have both the same. */
static void check_fills_same_table(const Tagger *running, Oid junction, const char *tag_column)
{
    Oid filled = running->links ? running->links->table : InvalidOid;
    if (filled != junction)
        ereport(
            ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
            errmsg("table \"%s\" already has a tagger for column \"%s\" of \"%s\"",
                   get_rel_name(running->table), tag_column,
                   get_rel_name(running->links ? filled : running->table)),
            errhint("To replace it, give the same option \"into\" as before, or stop it first."));
}

/* The column's running or stopped tagger, which hands on its id, or NULL. It locks the table. */
static const Tagger *lock_predecessor(Oid table, const char *tag_column)
{
    bool expects_to_add = get_attnum(table, tag_column) == InvalidAttrNumber;
    const Tagger *running = lock_own_table(
        table, tag_column, expects_to_add ? AccessExclusiveLock : ShareRowExclusiveLock);
    if (running) {
        check_fills_same_table(running, InvalidOid, tag_column);
        return running;
    }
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
    row_tagger->is_new = true;

    ErrorContextCallback error_context = {error_context_stack, name_owner_in_error, row_tagger};
    error_context_stack = &error_context;
    row_tagger_open_model(row_tagger);
    error_context_stack = error_context.previous;
    check_columns_suit(row_tagger);
    if (row_tagger->options.learn)
        check_can_learn(row_tagger);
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

    /* Citus lets only the role that has changed a shard read it in the same transaction. */
    Oid role = citus_has_shards(tagger->table) ? GetUserId() : table_owner(tagger->table);
    Caller caller = become_restricted(role);
    SetUserIdAndSecContext(role, caller.security_context | SECURITY_LOCAL_USERID_CHANGE |
                                     SECURITY_RESTRICTED_OPERATION | SECURITY_NOFORCE_RLS);
    set_until_restored("search_path", "pg_catalog, pg_temp");
    set_until_restored("jit", "off");
    SPI_connect();
    (void)execute_on_latest(sql, &parameters);
    SPI_finish();
    restore_caller(&caller);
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
static AttrNumber find_score_column(Oid table, const TagOptions *options)
{
    if (!options->score_column)
        return InvalidAttrNumber;
    Name name = DatumGetName(
        DirectFunctionCall1(namein, CStringGetDatum(server_string(options->score_column))));
    if (get_attnum(table, NameStr(*name)) == InvalidAttrNumber)
        add_column(table, NameStr(*name), "float4");
    return find_column(table, NameStr(*name));
}

/* What is known of the tagger that a new one replaces. */
typedef struct Predecessor {
    const Tagger *tagger;     /* or NULL; of a junction table only a running one */
    const LinkColumns *links; /* or NULL */
    bool is_new_column;
} Predecessor;

/* These two lock the tables, and set the tagger's id and its columns for the tags. */
static Predecessor prepare_column(Tagger *tagger, const char *name, const TagOptions *options)
{
    Oid table = tagger->table;
    const Tagger *old = lock_predecessor(table, name);
    if (citus_has_shards(table))
        citus_check_can_tag(table);
    bool is_new_column = get_attnum(table, name) == InvalidAttrNumber;
    if (is_new_column)
        add_column(table, name, "text[]");
    tagger->trigger = old ? old->trigger : InvalidOid;
    tagger->id = old ? old->id : new_id();
    tagger->tag_column = find_column(table, name);
    tagger->score_column = find_score_column(table, options);
    return (Predecessor){.tagger = old, .is_new_column = is_new_column};
}

static void check_can_link(Oid table, Oid junction)
{
    const char *name = get_rel_name(junction);
    if (get_rel_relkind(junction) != RELKIND_RELATION || junction == table)
        ereport(
            ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" cannot be the junction table", name ? name : psprintf("%u", junction)),
            errhint("Option \"into\" takes another table, which is not partitioned."));
    if (table_owner(junction) != table_owner(table))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("junction table \"%s\" must have the same owner as \"%s\"", name,
                       get_rel_name(table)),
                errhint("The tagger writes links with that owner's rights."));
    if (citus_manages(table) || citus_manages(junction))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("option \"into\" is not for tables that Citus manages"),
                errhint("Keep the tags in an array column."));
}

static bool has_same_keys(const LinkColumns *a, const LinkColumns *b)
{
    return a->key_count == b->key_count &&
           memcmp(a->keys, b->keys, (size_t)a->key_count * sizeof(AttrNumber)) == 0;
}

static Predecessor prepare_junction(Tagger *tagger, const char *name, const TagOptions *options)
{
    Oid junction = DatumGetObjectId(
        DirectFunctionCall1(regclassin, CStringGetDatum(server_string(options->into))));
    const Tagger *running = lock_own_table(tagger->table, name, ShareRowExclusiveLock);
    if (running)
        check_fills_same_table(running, junction, name);
    /* Checked first too, so that a stranger cannot get in the queue for the lock. */
    check_can_link(tagger->table, junction);
    LockRelationOid(junction, ShareRowExclusiveLock);
    check_can_link(tagger->table, junction);

    LinkColumns *links = palloc(sizeof(LinkColumns));
    *links = (LinkColumns){.table = junction, .label = find_column(junction, name)};
    link_columns_find_keys(links, tagger->table);
    links->score = find_score_column(junction, options);

    /* Its id may be that of another table's tagger, which check_columns_suit then refuses. */
    const LinkColumns *old = last_links_in_column(junction, links->label);
    bool is_free = old && (running || !id_is_in_use(old->tagger));
    tagger->id = links->tagger = is_free && has_same_keys(old, links) ? old->tagger : new_id();
    tagger->links = links;
    if (is_free)
        drop_companions(junction, old->tagger);
    return (Predecessor){.tagger = running, .links = old};
}

/* The server cannot replace a constraint trigger. */
static void replace_junction_tagger(const Predecessor *old, const Tagger *tagger,
                                    const char *condition)
{
    if (old->tagger)
        drop_tagger_trigger(old->tagger);
    if (old->links)
        forget_stopped_tagger(old->links->tagger);
    create_tagger_trigger(tagger, condition);
}

static void install(FunctionCallInfo fcinfo, ArrayType *text_columns)
{
    Oid table = DatumGetObjectId(required_argument(fcinfo, ARGUMENT_TABLE, "tbl"));
    Name tag_column = DatumGetName(required_argument(fcinfo, ARGUMENT_TAG_COLUMN, "tag_column"));
    const struct varlena *given = optional_jsonb_argument(fcinfo, ARGUMENT_OPTIONS);
    if (NameStr(*tag_column)[0] == '\0')
        ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("tag_column must not be empty"),
                errhint("Name the column that is to hold the tags."));

    Tagger tagger = {
        .table = table, .search_path = pinned_search_path(), .options = stored_options(given)};
    TagOptions options = parse_tag_options(core_create(), core_string(tagger.options), &tagger);
    Predecessor old = options.into ? prepare_junction(&tagger, NameStr(*tag_column), &options)
                                   : prepare_column(&tagger, NameStr(*tag_column), &options);
    set_text_columns(&tagger, text_columns);

    push_statement_snapshot();
    tagger.model = bind_model(optional_string_argument(fcinfo, ARGUMENT_MODEL));
    const RowTagger *trial = try_tagger(&tagger);
    PopActiveSnapshot();

    tagger.mode = default_mode(trial->model);
    options = parse_tag_options(trial->core, core_json(given), &tagger);
    tagger.mode = options.mode;
    if (tagger.mode == TAG_MODE_QUEUED)
        check_can_queue(table);
    else
        check_refusals_are_foreseen(&tagger);

    const char *condition = options.when ? server_string(options.when) : NULL;
    drop_companions(table, old.tagger ? old.tagger->id : tagger.id);
    if (tagger.links)
        replace_junction_tagger(&old, &tagger, condition);
    else
        replace_tagger(old.tagger, &tagger, condition, old.is_new_column);
    create_companions(&tagger, options.learn, referenced_tables(trial->constraints) != NIL);
    clean_up_dropped_taggers();
    warn_of_unreachable_precision(trial);
    if (old.tagger && OidIsValid(old.tagger->trigger))
        mention_kept_examples(old.tagger, trial, fcinfo->flinfo->fn_oid);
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
    if (!citus_has_shards(table) && (tagger->links || !tells_rows_apart(tagger)))
        sweep_provenance(tagger, true);
    drop_companions(table, tagger->id);
    if (tagger->links)
        drop_companions(tagger->links->table, tagger->id);
    drop_tagger_trigger(tagger);
    remember_stopped_tagger(tagger);
    clean_up_dropped_taggers();
    mention_kept_examples(tagger, NULL, fcinfo->flinfo->fn_oid);
    PG_RETURN_VOID();
}
