#include "pg/support/server.h"

#include "utils/json.h"

#include "pg/catalog/catalog.h"
#include "pg/catalog/recipe.h"
#include "pg/catalog/schema.h"
#include "pg/support/values.h"

static void append_member(StringInfo json, const char *key, const char *string_or_null)
{
    appendStringInfo(json, "\"%s\": ", key);
    if (string_or_null)
        escape_json(json, string_or_null);
    else
        appendStringInfoString(json, "null");
    appendStringInfoChar(json, ',');
}

static char *json_of(struct varlena *jsonb)
{
    return JsonbToCString(NULL, &((Jsonb *)jsonb)->root, (int)VARSIZE(jsonb));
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
    if (recipe->session_user)
        append_member(&json, "session_user", recipe->session_user);
    if (recipe->session_settings)
        appendStringInfo(&json, "\"session_settings\": %s,", json_of(recipe->session_settings));
    appendStringInfo(&json, "\"options\": %s}", recipe->options ? json_of(recipe->options) : "{}");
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

static struct varlena *copy_container(JsonbValue *value)
{
    return value ? (struct varlena *)JsonbValueToJsonb(value) : NULL;
}

struct varlena *recipe_object_option(const Recipe *recipe, const char *key)
{
    return copy_container(member((Jsonb *)recipe->options, key, jbvBinary));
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
    const char *search_path = copy_string(member(object, "search_path", jbvString));
    return (Recipe){
        .query = copy_string(member(object, "query", jbvString)),
        .method = copy_string(member(object, "method", jbvString)),
        .taxonomy = copy_string(member(object, "taxonomy", jbvString)),
        .options = copy_container(member(object, "options", jbvBinary)),
        .search_path = search_path ? search_path : "",
        .session_settings = copy_container(member(object, "session_settings", jbvBinary)),
        .session_user = copy_string(member(object, "session_user", jbvString)),
    };
}

char *recipe_string_option(const Recipe *recipe, const char *key)
{
    return copy_string(member((Jsonb *)recipe->options, key, jbvString));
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
        Datum jsonb = result_value(0, 1);
        MemoryContextSwitchTo(caller_context);
        recipe = recipe_from_jsonb(jsonb);
    }
    end_statements(&caller);
    return recipe;
}

Recipe recipe_of_version(const ModelReference *version, Snapshot snapshot)
{
    struct varlena *jsonb = catalog_recipe(version, snapshot);
    return jsonb ? recipe_from_jsonb(PointerGetDatum(jsonb)) : (Recipe){0};
}

const char *label_separator_of(const MlcModel *model, const ModelReference *version,
                               Snapshot snapshot)
{
    if (mlc_model_label_separator(model))
        return pstrdup(mlc_model_label_separator(model));
    Recipe recipe = recipe_of_version(version, snapshot);
    return core_string(recipe_string_option(&recipe, "label_separator"));
}

Recipe recipe_inherit(const ModelReference *version, const Recipe *given)
{
    Recipe recipe = read_with_options(version, given->options);
    if (!recipe.query && !recipe.taxonomy)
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
