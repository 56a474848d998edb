#include "pg/support/server.h"

#include "pg/catalog/access.h"
#include "pg/support/role.h"
#include "pg/support/values.h"
#include "pg/train/recipe_settings.h"
#include "pg/train/request.h"

enum {
    ARGUMENT_MODEL,
    ARGUMENT_QUERY,
    ARGUMENT_METHOD,
    ARGUMENT_TAXONOMY,
    ARGUMENT_OPTIONS
};

ModelReference training_model_argument(FunctionCallInfo fcinfo)
{
    const char *model = optional_string_argument(fcinfo, ARGUMENT_MODEL);
    return PG_ARGISNULL(ARGUMENT_QUERY) ? parse_model_reference(model) : parse_model_name(model);
}

static __attribute__((noreturn)) void report_nothing_to_rerun(const char *name)
{
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
            errmsg("model \"%s\" does not exist, so it has no recipe to run again", name),
            errhint("Give a query, as in mlc_train('%s', 'SELECT body, labels FROM docs').", name));
}

void check_model_still_fits(const TrainingRequest *request, const ModelRow *row)
{
    const char *name = request->model.name;
    if (!request->is_rerun)
        check_can_add_version(name, row);
    else if (row)
        check_can_store_recipe(name, row);
    check_model_kind(name, row, false);
    if (!request->is_rerun)
        return;
    if (!row)
        report_nothing_to_rerun(name);
    if (row->owner != request->owner || !role_exists(row->owner))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("cannot run the recipe of model \"%s\"", name),
                errdetail("It runs as the model's owner, which has been dropped or replaced."),
                errhint("Start it again once the model has an owner."));
}

void training_check_request(const TrainingRequest *request)
{
    check_can_train();
    ModelRow row;
    check_model_still_fits(request, find_own_model(request->model.name, &row) ? &row : NULL);
}

/* A driver may send JSON null for no options, and a recipe must hold an object. */
static struct varlena *options_argument(FunctionCallInfo fcinfo)
{
    struct varlena *options = optional_jsonb_argument(fcinfo, ARGUMENT_OPTIONS);
    JsonbValue scalar;
    if (options && JsonbExtractScalar(&((Jsonb *)options)->root, &scalar) && scalar.type == jbvNull)
        return NULL;
    return options;
}

static void mention_lost_taxonomy(const char *name, int32 version)
{
    StoredImage active;
    PushActiveSnapshot(GetLatestSnapshot());
    if (catalog_find_image(name, version, GetActiveSnapshot(), &active) &&
        recipe_of_version(&active.model, GetActiveSnapshot()).taxonomy)
        ereport(NOTICE, errmsg("model \"%s\" has a taxonomy, but its new version will not", name),
                errhint("To keep its names, its hierarchy and the labels that have no rows, give "
                        "the taxonomy again. The view mlc_versions has it in the recipe."));
    PopActiveSnapshot();
}

TrainingRequest training_request(FunctionCallInfo fcinfo)
{
    TrainingRequest request = {
        .model = training_model_argument(fcinfo),
        .recipe = {.query = optional_string_argument(fcinfo, ARGUMENT_QUERY),
                   .method = optional_string_argument(fcinfo, ARGUMENT_METHOD),
                   .taxonomy = optional_string_argument(fcinfo, ARGUMENT_TAXONOMY),
                   .options = options_argument(fcinfo),
                   .search_path = pstrdup(namespace_search_path)},
        .caller = GetUserId(),
    };
    ModelRow row;
    bool exists = find_own_model(request.model.name, &row);
    bool starts_from_taxonomy =
        !exists && request.recipe.taxonomy && request.model.version == ACTIVE_VERSION;
    request.is_rerun = !request.recipe.query && !starts_from_taxonomy;
    request.owner = exists ? row.owner : request.caller;
    check_model_still_fits(&request, exists ? &row : NULL);
    if (request.is_rerun) {
        request.model = find_latest_image(&request.model).model;
        request.recipe = recipe_inherit(&request.model, &request.recipe);
    } else {
        recipe_capture_session(&request.recipe);
        if (exists && !request.recipe.taxonomy)
            mention_lost_taxonomy(request.model.name, row.active_version);
    }
    return request;
}
