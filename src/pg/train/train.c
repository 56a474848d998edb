#include "pg/support/server.h"

#include <math.h>

#include "storage/proc.h"
#include "utils/timeout.h"

#include "pg/catalog/access.h"
#include "pg/catalog/change.h"
#include "pg/catalog/examples.h"
#include "pg/learn/learn.h"
#include "pg/support/query.h"
#include "pg/support/role.h"
#include "pg/support/values.h"
#include "pg/train/labelled_rows.h"
#include "pg/train/metrics.h"
#include "pg/train/named_models.h"
#include "pg/train/old_versions.h"
#include "pg/train/promotion.h"
#include "pg/train/recipe_settings.h"
#include "pg/train/taxonomy.h"
#include "pg/train/train.h"

PG_FUNCTION_INFO_V1(mlcseq_train);

#define ROWS_BETWEEN_PROGRESS_CHECKS 1024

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

static void count_row(Training *training)
{
    if (++training->rows_read % ROWS_BETWEEN_PROGRESS_CHECKS == 0)
        progress_report_rows(&training->progress, training->rows_read);
}

static void take_row(void *state, const MlcRow *row)
{
    Training *training = state;
    if (row)
        core_check(training->core, mlc_trainer_add_row(training->trainer, row));
    else
        mlc_trainer_skip_row(training->trainer);
    count_row(training);
}

static void take_unlabelled(void *state, const MlcRow *row)
{
    Training *training = state;
    core_check(training->core, mlc_trainer_add_unlabelled(training->trainer, row));
    count_row(training);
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

static void take_example(void *state, int64 number, const MlcPackedExample *packed)
{
    const Training *training = state;
    MlcArena scratch = {.ctx = &training->core->ctx};
    MlcExample example;
    bool is_taken = mlc_unpack_example(&scratch, packed, number, &example) &&
                    mlc_trainer_add_example(training->trainer, &example);
    mlc_arena_release(&scratch);
    core_check(training->core, is_taken);
}

/* A job for a new name may find that another role has just taken it, and then cannot publish. */
static void read_overlay(Training *training, Snapshot snapshot)
{
    const char *name = training->request.model.name;
    Core *core = training->core;
    ModelRow row;
    if (!catalog_find_model(name, snapshot, &row) || !acts_as_owner(&row))
        return;
    MlcRelabellings *relabellings = &training->relabellings;
    core_check(core, mlc_unpack_relabellings(&core->arena, catalog_relabellings(name, snapshot),
                                             relabellings));
    for (size_t i = 0; i < relabellings->count; i++)
        core_check(core, mlc_trainer_add_relabelling(training->trainer, relabellings->items[i]));
    training->last_example = examples_visit(name, snapshot, take_example, training);
}

static void run_queries(Training *training)
{
    const Recipe *recipe = &training->request.recipe;
    const MlcTrainOptions *options = mlc_trainer_options(training->trainer);
    RowConsumer consumer = {
        .max_chars = mlc_most_chars_read(options),
        .use_paths = use_paths,
        .take = take_row,
        .take_unlabelled = mlc_trainer_takes_unlabelled(training->trainer) ? take_unlabelled : NULL,
        .state = training,
    };
    push_statement_snapshot();
    account_for_settings(training);
    if (recipe->query)
        read_labelled_rows(recipe->query, &consumer);
    if (recipe->taxonomy)
        read_taxonomy(recipe->taxonomy, training->trainer, training->core);
    read_overlay(training, GetActiveSnapshot());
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
    named_models_open(training->trainer, training->core, training_role(&training->request));
    if (is_detached(training) || options->settings)
        run_queries_restricted(training);
    else
        run_queries(training);
    core_check(training->core, mlc_trainer_has_room(training->trainer));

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

/* The cache file is left to the first prediction, since the transaction may yet roll back. */
void training_publish(Training *training)
{
    const TrainingRequest *request = &training->request;
    progress_enter(&training->progress, "storing the model", 1);
    ModelRow locked;
    const ModelRow *row = lock_model(request->model.name, &locked) ? &locked : NULL;
    check_model_still_fits(request, row);
    training->version = next_version(request->model.name, row);
    Candidate candidate = {request,           training->version, &training->trained,
                           training->trainer, training->core,    training->relabellings};
    training->not_promoted = reason_not_to_promote(&candidate, row);
    training->metrics = metrics_as_jsonb(&training->trained, training->not_promoted);

    const MlcTrainOptions *options = mlc_trainer_options(training->trainer);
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
        .last_example = training->last_example,
        .retrain_after = (int32)options->retrain_after,
    };
    version.model.version = training->version;
    add_version(&version);
    if (version.is_active)
        encode_examples(&version.model);
    if (options->keep_versions > 0)
        drop_old_versions(request->model.name, options->keep_versions);
}

/* Taken before the work, so that a conflict does not cost a finished run. */
static void reserve_name(const char *name)
{
    ModelRow row;
    if (lock_model(name, &row))
        (void)next_version(name, &row);
}

static void return_summary(const Training *training, ReturnSetInfo *result)
{
    Datum values[] = {
        CStringGetTextDatum(training->request.model.name),
        Int32GetDatum(training->version),
        BoolGetDatum(!training->not_promoted),
        Int64GetDatum((int64)training->trained.rows),
        Int64GetDatum((int64)training->trained.skipped),
        Int32GetDatum((int32)training->trained.labels),
        Float8GetDatum(round(progress_seconds(&training->progress) * 1000) / 1000),
        training->metrics,
    };
    bool nulls[lengthof(values)] = {false};
    add_result_row(result, values, nulls, lengthof(values));
}

Datum mlcseq_train(PG_FUNCTION_ARGS)
{
    check_can_write("mlc_train()");
    check_can_train();
    InitMaterializedSRF(fcinfo, 0);

    MemoryContext context = new_context("mlcseq training");
    MemoryContext caller_context = MemoryContextSwitchTo(context);

    ModelReference model = training_model_argument(fcinfo);
    reserve_name(model.name);
    TrainingRequest request = training_request(fcinfo);
    Training *training = training_create(&request, NULL);
    training_read(training);
    training_fit(training);
    training_publish(training);
    return_summary(training, (ReturnSetInfo *)fcinfo->resultinfo);

    MemoryContextSwitchTo(caller_context);
    MemoryContextDelete(context);
    PG_RETURN_VOID();
}
