#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/guc_tables.h"
#include "utils/json.h"
#include "utils/jsonb.h"

#include "pg/recipe.h"
#include "pg/settings.h"

static void append_member(StringInfo json, const char *key, const char *string_or_null)
{
    appendStringInfo(json, "\"%s\": ", key);
    if (string_or_null)
        escape_json(json, string_or_null);
    else
        appendStringInfoString(json, "null");
    appendStringInfoChar(json, ',');
}

Datum recipe_to_jsonb(const Recipe *recipe)
{
    StringInfoData json;
    initStringInfo(&json);
    appendStringInfoChar(&json, '{');
    append_member(&json, "query", recipe->query);
    append_member(&json, "method", recipe->method);
    append_member(&json, "taxonomy", recipe->taxonomy);
    append_member(&json, "search_path", recipe->search_path);
    Jsonb *options = (Jsonb *)recipe->options;
    appendStringInfo(&json, "\"options\": %s}",
                     options ? JsonbToCString(NULL, &options->root, (int)VARSIZE(options)) : "{}");
    return DirectFunctionCall1(jsonb_in, CStringGetDatum(json.data));
}

/* NULL unless object is an object, and has a member of that key and type. */
static JsonbValue *member(Jsonb *object, const char *key, enum jbvType type)
{
    if (!object || !JB_ROOT_IS_OBJECT(object))
        return NULL;
    JsonbValue *value = getKeyJsonValueFromContainer(&object->root, key, (int)strlen(key), NULL);
    return value && value->type == type ? value : NULL;
}

static char *copy_string(const JsonbValue *value)
{
    return value ? pnstrdup(value->val.string.val, (size_t)value->val.string.len) : NULL;
}

bool recipe_has_option(const Recipe *recipe, const char *key)
{
    Jsonb *options = (Jsonb *)recipe->options;
    if (!options || !JB_ROOT_IS_OBJECT(options))
        return false;
    const JsonbValue *value =
        getKeyJsonValueFromContainer(&options->root, key, (int)strlen(key), NULL);
    return value && value->type != jbvNull;
}

Recipe recipe_from_jsonb(Datum jsonb)
{
    Jsonb *object = DatumGetJsonbP(jsonb);
    JsonbValue *options = member(object, "options", jbvBinary);
    const char *search_path = copy_string(member(object, "search_path", jbvString));
    return (Recipe){
        .query = copy_string(member(object, "query", jbvString)),
        .method = copy_string(member(object, "method", jbvString)),
        .taxonomy = copy_string(member(object, "taxonomy", jbvString)),
        .options = options ? (struct varlena *)JsonbValueToJsonb(options) : NULL,
        .search_path = search_path ? search_path : "",
    };
}

/*
 * A given null removes the stored option, which may be another method's. If there is none it stays,
 * so that its key is checked. A stored null goes, but not from within a member, where it overrides
 * the model's own option.
 */
static Recipe read_with_options(const ModelReference *version, struct varlena *options)
{
    Parameters parameters = name_key(version->name);
    add_parameter(&parameters, INT4OID, Int32GetDatum(version->version));
    add_nullable_parameter(&parameters, JSONBOID, PointerGetDatum(options), !options);

    MemoryContext caller_context = CurrentMemoryContext;
    Caller caller = begin_statements();
    Recipe recipe = {0};
    if (execute_on_latest("SELECT recipe || jsonb_build_object('options',"
                          " (SELECT coalesce(jsonb_object_agg(key, value), '{}')"
                          " FROM jsonb_each(recipe -> 'options')"
                          " WHERE value <> 'null'"
                          " AND $3 -> key IS DISTINCT FROM 'null')"
                          " || CASE jsonb_typeof($3) WHEN 'object' THEN $3 ELSE '{}' END"
                          " - ARRAY(SELECT key"
                          " FROM jsonb_object_keys(recipe -> 'options') AS key"
                          " WHERE $3 -> key = 'null'))"
                          " FROM mlcseq.versions"
                          " WHERE name = $1 AND version = $2 AND recipe IS NOT NULL",
                          &parameters) == 1) {
        bool is_null = false;
        Datum jsonb = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &is_null);
        MemoryContextSwitchTo(caller_context);
        recipe = recipe_from_jsonb(jsonb);
    }
    end_statements(&caller);
    return recipe;
}

Recipe recipe_inherit(const ModelReference *version, const Recipe *given)
{
    Recipe recipe = read_with_options(version, given->options);
    if (!recipe.query)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("version %d of model \"%s\" has no recipe", version->version, version->name),
                errdetail("An imported version has none."),
                errhint("Give a query, or name a version that was trained here."));
    if (given->method)
        recipe.method = given->method;
    if (given->taxonomy)
        recipe.taxonomy = given->taxonomy;
    /* The core refuses these, and its message should be about what was given. */
    if (given->options && !JB_ROOT_IS_OBJECT((Jsonb *)given->options))
        recipe.options = given->options;
    return recipe;
}

/* Others, such as timeouts and planner costs, are the caller's business and change no row. */
static bool can_change_results(const struct config_generic *setting)
{
    if (setting->context != PGC_USERSET || strcmp(setting->name, "client_encoding") == 0)
        return false;
    return setting->group == CUSTOM_OPTIONS || setting->group == CLIENT_CONN_LOCALE ||
           setting->group == COMPAT_OPTIONS_PREVIOUS ||
           strcmp(setting->name, "transform_null_equals") == 0;
}

static void forget_session_settings(void)
{
    int count = 0;
    struct config_generic **all = server_settings(&count);
    for (int i = 0; i < count; i++) {
        const struct config_generic *setting = all[i];
        if (!can_change_results(setting))
            continue;
        /* A reset would only bring back what ALTER ROLE or the connection gave, say, app.tenant. */
        if ((setting->flags & GUC_CUSTOM_PLACEHOLDER) && setting->reset_source >= PGC_S_USER)
            set_until_restored(setting->name, "");
        else if (setting->source == PGC_S_SESSION)
            set_until_restored(setting->name, NULL);
    }
}

void recipe_replace_session_settings(const Recipe *recipe)
{
    forget_session_settings();

    /* Unless it is named, the session's temporary schema comes first and can hide a table. */
    const char *path = recipe->search_path;
    bool is_empty = path[strspn(path, " \t\r\n\f")] == '\0';
    set_until_restored("search_path", psprintf("%s%spg_temp", path, is_empty ? "" : ", "));

    /* A policy that reads a missing setting would quietly give a model of the wrong rows. */
    bool has_settings = member((Jsonb *)recipe->options, "settings", jbvBinary) != NULL;
    set_until_restored("row_security", has_settings ? "on" : "off");
}

static const char *setting_value(const char *name, const JsonbValue *value)
{
    switch (value->type) {
    case jbvNull:
        return NULL;
    case jbvString:
        return copy_string(value);
    case jbvBool:
        return value->val.boolean ? "true" : "false";
    case jbvNumeric:
        return DatumGetCString(
            DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric)));
    default:
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the value of setting \"%s\" is a JSON array or object", name),
                errhint("Write it as a string, as in {\"settings\": {\"app.tenant\": \"7\"}}."));
    }
}

static void read_settings_option(const Recipe *recipe, bool apply)
{
    JsonbValue *object = member((Jsonb *)recipe->options, "settings", jbvBinary);
    if (!object)
        return;
    JsonbIterator *each = JsonbIteratorInit(object->val.binary.data);
    JsonbValue item;
    for (JsonbIteratorToken token; (token = JsonbIteratorNext(&each, &item, true)) != WJB_DONE;) {
        if (token != WJB_KEY)
            continue;
        const char *name = copy_string(&item);
        (void)JsonbIteratorNext(&each, &item, true);
        const char *value = setting_value(name, &item);
        if (apply && value)
            set_until_restored(name, value);
    }
}

void recipe_apply_settings_option(const Recipe *recipe)
{
    read_settings_option(recipe, true);
}

void recipe_check_settings_option(const Recipe *recipe)
{
    read_settings_option(recipe, false);
}
