#include "pg/support/server.h"

#include <math.h>

#include "lib/stringinfo.h"
#include "storage/proc.h"
#include "utils/json.h"
#include "utils/jsonb.h"
#include "utils/timeout.h"

#include "base/bits.h"
#include "pg/catalog/access.h"
#include "pg/support/query.h"
#include "pg/support/values.h"
#include "pg/train/labelled_rows.h"
#include "pg/train/pretrained.h"
#include "pg/train/promotion.h"
#include "pg/train/recipe_settings.h"
#include "pg/train/taxonomy.h"
#include "pg/train/train.h"

enum {
    ARGUMENT_MODEL,
    ARGUMENT_QUERY,
    ARGUMENT_METHOD,
    ARGUMENT_TAXONOMY,
    ARGUMENT_OPTIONS
};

#define ROWS_BETWEEN_PROGRESS_CHECKS 1024

/* Longer histories are thinned out, so that the metrics fit in an export. */
#define MAX_EPOCHS_KEPT 3000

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

/* row is NULL if the model does not exist. */
static void check_model_still_fits(const TrainingRequest *request, const ModelRow *row)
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
        .is_rerun = PG_ARGISNULL(ARGUMENT_QUERY),
    };
    ModelRow row;
    bool exists = find_own_model(request.model.name, &row);
    request.owner = exists ? row.owner : request.caller;
    check_model_still_fits(&request, exists ? &row : NULL);
    if (request.is_rerun) {
        request.model = find_latest_image(&request.model).model;
        request.recipe = recipe_inherit(&request.model, &request.recipe);
    } else {
        recipe_capture_session(&request.recipe);
    }
    return request;
}

Training *training_create(const TrainingRequest *request, ProgressSink sink)
{
    Training *training = palloc0(sizeof(Training));
    training->request = *request;
    training->is_job = sink != NULL;
    progress_start(&training->progress, training->request.model.name, sink);
    training->core = core_create_for_training(&training->progress);
    training->trainer =
        mlc_trainer_create(&training->core->arena, core_string(request->recipe.method),
                           core_json(request->recipe.options));
    core_check(training->core, training->trainer != NULL);
    recipe_check_settings_option(&request->recipe);
    return training;
}

static void take_row(void *state, const MlcRow *row)
{
    Training *training = state;
    if (row)
        core_check(training->core, mlc_trainer_add_row(training->trainer, row));
    else
        mlc_trainer_skip_row(training->trainer);
    if (++training->rows_read % ROWS_BETWEEN_PROGRESS_CHECKS == 0)
        progress_report_rows(&training->progress, training->rows_read);
}

static void use_paths(void *state, const char *separator)
{
    const Training *training = state;
    mlc_trainer_read_labels_as_paths(training->trainer, separator);
}

/* Whether the queries run apart from the session that first gave them. */
static bool is_detached(const Training *training)
{
    return training->is_job || training->request.is_rerun;
}

static void account_for_settings(Training *training)
{
    TrainingRequest *request = &training->request;
    SettingsRead read = {0};
    if (request->recipe.query)
        find_settings_read(request->recipe.query, &read);
    if (request->recipe.taxonomy)
        find_settings_read(request->recipe.taxonomy, &read);
    if (is_detached(training))
        recipe_check_settings_read(&request->recipe, &read, request->is_rerun);
    if (!request->is_rerun)
        recipe_keep_settings_read(&request->recipe, &read);
}

static void run_queries(Training *training)
{
    const Recipe *recipe = &training->request.recipe;
    const MlcTrainOptions *options = mlc_trainer_options(training->trainer);
    RowConsumer consumer = {
        .max_chars = mlc_most_chars_read(options),
        .use_paths = use_paths,
        .take = take_row,
        .state = training,
    };
    push_statement_snapshot();
    account_for_settings(training);
    read_labelled_rows(recipe->query, &consumer);
    if (recipe->taxonomy)
        read_taxonomy(recipe->taxonomy, training->trainer, training->core);
    PopActiveSnapshot();
}

/* False if the error needs no explaining. */
static bool explain_error(ErrorData *error, bool has_timed_out)
{
    /* Otherwise the job would count as cancelled. */
    if (has_timed_out && error->sqlerrcode == ERRCODE_QUERY_CANCELED) {
        error->sqlerrcode = ERRCODE_CONFIGURATION_LIMIT_EXCEEDED;
        error->hint = "For no limit, give the option {\"settings\": {\"statement_timeout\": 0}}.";
        return true;
    }
    /* The server's error for row_security = off names a setting that the user never touched. */
    if (error->funcname && strcmp(error->funcname, "check_enable_rls") == 0) {
        error->detail = "The recipe lacks the settings that a policy may read.";
        error->hint = "Give them in the option \"settings\", or give {\"settings\": {}} if the "
                      "policy needs none.";
        return true;
    }
    return false;
}

/* The server times only a client's statements, so a job's are timed here. */
static void run_queries_explaining_errors(Training *training)
{
    MemoryContext context = CurrentMemoryContext;
    const bool is_timed = training->is_job && StatementTimeout > 0;
    PG_TRY();
    {
        if (is_timed)
            enable_timeout_after(STATEMENT_TIMEOUT, StatementTimeout);
        run_queries(training);
        if (is_timed)
            disable_timeout(STATEMENT_TIMEOUT, true);
        CHECK_FOR_INTERRUPTS();
    }
    PG_CATCH();
    {
        bool has_timed_out = is_timed && !get_timeout_active(STATEMENT_TIMEOUT);
        if (is_timed)
            disable_timeout(STATEMENT_TIMEOUT, false);
        MemoryContextSwitchTo(context);
        ErrorData *error = CopyErrorData();
        if (!explain_error(error, has_timed_out))
            PG_RE_THROW();
        FlushErrorState();
        ReThrowError(error);
    }
    PG_END_TRY();
}

static void run_queries_restricted(Training *training)
{
    const TrainingRequest *request = &training->request;
    Caller caller = become_restricted(training_role(request));
    if (is_detached(training))
        recipe_replace_session_settings(&request->recipe, training->is_job);
    recipe_apply_settings_option(&request->recipe);
    run_queries_explaining_errors(training);
    restore_caller(&caller);
}

void training_read(Training *training)
{
    const MlcTrainOptions *options = mlc_trainer_options(training->trainer);
    progress_enter(&training->progress, "reading rows", 0);
    pretrained_open(training);
    if (is_detached(training) || options->settings)
        run_queries_restricted(training);
    else
        run_queries(training);

    if (options->promote == MLC_PROMOTE_IF_BETTER && mlc_trainer_test_rows(training->trainer) == 0)
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
                errmsg("\"promote\": \"if_better\" needs test rows, but the query returned none"),
                errhint("Add a column named split that is 'test' for some rows, and keep those "
                        "rows the same from version to version."));
}

void training_fit(Training *training)
{
    core_check(training->core, mlc_trainer_finish(training->trainer, &training->trained));
}

/* As a further member of an object. */
static void append_number(StringInfo json, const char *name, double value)
{
    appendStringInfoChar(json, ',');
    escape_json(json, name);
    if (isfinite(value))
        appendStringInfo(json, ": %.15g", value);
    else
        appendStringInfoString(json, ": null");
}

static void append_epochs(StringInfo json, const MlcTrained *trained)
{
    bool is_first = true;
    for (uint32 member = 0; member < trained->member_count; member++) {
        const MlcHistory *history = trained->histories[member];
        size_t stride =
            mlc_divide_up(history->epochs.count * trained->member_count, MAX_EPOCHS_KEPT);
        for (size_t i = 0; i < history->epochs.count; i++) {
            const MlcEpoch *epoch = &history->epochs.items[i];
            if (i % stride != 0 && !epoch->is_kept)
                continue;
            appendStringInfo(json, "%s{\"member\": %u, \"epoch\": %zu, \"kept\": %s",
                             is_first ? ", \"epochs\": [" : ",", member + 1, i + 1,
                             epoch->is_kept ? "true" : "false");
            append_number(json, "loss", epoch->loss);
            append_number(json, "validation_loss", epoch->validation_loss);
            append_number(json, "validation_score", epoch->validation_score);
            append_number(json, "seconds", round(epoch->seconds * 1000) / 1000);
            for (size_t j = 0; epoch->is_kept && j < history->figures.count; j++)
                append_number(json, history->figures.items[j].name,
                              history->figures.items[j].value);
            appendStringInfoChar(json, '}');
            is_first = false;
        }
    }
    if (!is_first)
        appendStringInfoChar(json, ']');
}

static Datum metrics_as_jsonb(const MlcTrained *trained, const char *not_promoted)
{
    StringInfoData json;
    initStringInfo(&json);
    appendStringInfoString(&json, "{\"measured_on\": ");
    if (trained->measured_on)
        escape_json(&json, trained->measured_on);
    else
        appendStringInfoString(&json, "null");

    for (size_t i = 0; i < trained->metrics.count; i++)
        append_number(&json, trained->metrics.items[i].name, trained->metrics.items[i].value);
    append_epochs(&json, trained);
    if (not_promoted) {
        appendStringInfoString(&json, ", \"" NOT_PROMOTED_KEY "\": ");
        escape_json(&json, not_promoted);
    }
    appendStringInfoChar(&json, '}');
    return DirectFunctionCall1(jsonb_in, CStringGetDatum(json.data));
}

/* The cache file is left to the first prediction, since the transaction may yet roll back. */
void training_publish(Training *training)
{
    const TrainingRequest *request = &training->request;
    progress_enter(&training->progress, "storing the model", 1);
    ModelRow locked;
    const ModelRow *row = lock_model(request->model.name, &locked) ? &locked : NULL;
    check_model_still_fits(request, row);
    training->version = next_version(request->model.name, row);
    training->not_promoted = reason_not_to_promote(training, row);
    training->metrics = metrics_as_jsonb(&training->trained, training->not_promoted);

    Recipe recipe = request->recipe;
    recipe.method = training->trained.method;
    NewVersion version = {
        .model = request->model,
        .image = training->trained.image,
        .bytes = training->trained.image_bytes,
        .digest = digest_of(training->trained.image, training->trained.image_bytes),
        .labels = (int32)training->trained.labels,
        .method = training->trained.method,
        .recipe = recipe_to_jsonb(&recipe),
        .metrics = training->metrics,
        .is_active = !training->not_promoted,
    };
    version.model.version = training->version;
    add_version(&version);
}
