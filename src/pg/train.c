/*
 * mlc_train, in three steps: read the rows, fit, publish. Whatever could refuse the result is
 * checked before the first, and only the first and the last touch the database.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/namespace.h"
#include "funcapi.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"

#include "model/train.h"
#include "pg/access.h"
#include "pg/core_run.h"
#include "pg/labelled_rows.h"
#include "pg/query.h"
#include "pg/taxonomy.h"
#include "pg/values.h"

PG_FUNCTION_INFO_V1(mlcseq_train);

enum {
    ARGUMENT_MODEL,
    ARGUMENT_QUERY,
    ARGUMENT_METHOD,
    ARGUMENT_TAXONOMY,
    ARGUMENT_OPTIONS
};

#define ROWS_BETWEEN_PROGRESS_CHECKS 1024

typedef struct Training {
    ModelReference model; /* with the number of the new version */
    Recipe recipe;
    Progress progress;
    CoreRun *core;
    MlcTrainer *trainer;
    uint64 rows_read;
    MlcTrained trained;
    Datum metrics;
} Training;

static Recipe read_recipe(FunctionCallInfo fcinfo)
{
    if (PG_ARGISNULL(ARGUMENT_QUERY))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("training without a query is not supported"),
                errhint("Give a query. The column recipe of mlc_versions holds earlier ones."));
    return (Recipe){
        .query = optional_string_argument(fcinfo, ARGUMENT_QUERY),
        .method = optional_string_argument(fcinfo, ARGUMENT_METHOD),
        .taxonomy = optional_string_argument(fcinfo, ARGUMENT_TAXONOMY),
        .options = optional_jsonb_argument(fcinfo, ARGUMENT_OPTIONS),
        .search_path = pstrdup(namespace_search_path),
    };
}

static void create_trainer(Training *training)
{
    progress_start(&training->progress, training->model.name);
    training->core = core_run_create_for_training(&training->progress);
    training->trainer =
        mlc_trainer_create(&training->core->arena, core_string(training->recipe.method),
                           core_json(training->recipe.options));
    core_run_check(training->core, training->trainer != NULL);
}

static int32 reserve_version(const char *name)
{
    ModelRow row;
    if (!lock_model(name, &row))
        return 1;
    if (row.last_version == PG_INT32_MAX)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("model \"%s\" has used all %d version numbers", name, row.last_version),
                errhint("Train under another name."));
    return row.last_version + 1;
}

static void take_row(void *state, const MlcRow *row)
{
    Training *training = state;
    if (row)
        core_run_check(training->core, mlc_trainer_add_row(training->trainer, row));
    else
        mlc_trainer_skip_row(training->trainer);
    if (++training->rows_read % ROWS_BETWEEN_PROGRESS_CHECKS == 0)
        progress_report_rows(&training->progress, training->rows_read);
}

static void read_input(Training *training)
{
    const MlcTrainOptions *options = mlc_trainer_options(training->trainer);
    RowConsumer consumer = {
        .max_chars = (size_t)options->max_chars,
        .label_separator = options->label_separator,
        .take = take_row,
        .state = training,
    };
    push_statement_snapshot();
    read_labelled_rows(training->recipe.query, &consumer);
    if (training->recipe.taxonomy)
        read_taxonomy(training->recipe.taxonomy, training->trainer, training->core);
    PopActiveSnapshot();
}

static Datum metrics_as_jsonb(const MlcTrained *trained)
{
    StringInfoData json;
    initStringInfo(&json);
    appendStringInfoString(&json, "{\"measured_on\": ");
    if (trained->measured_on)
        escape_json(&json, trained->measured_on);
    else
        appendStringInfoString(&json, "null");

    for (size_t i = 0; i < trained->metrics.count; i++) {
        const MlcMetric *metric = &trained->metrics.items[i];
        appendStringInfoChar(&json, ',');
        escape_json(&json, metric->name);
        if (isfinite(metric->value))
            appendStringInfo(&json, ": %.15g", metric->value);
        else
            appendStringInfoString(&json, ": null");
    }
    appendStringInfoChar(&json, '}');
    return DirectFunctionCall1(jsonb_in, CStringGetDatum(json.data));
}

static void fit(Training *training)
{
    core_run_check(training->core, mlc_trainer_finish(training->trainer, &training->trained));
    training->recipe.method = training->trained.method;
    training->metrics = metrics_as_jsonb(&training->trained);
}

/* The cache file is left to the first prediction, since the transaction may yet roll back. */
static void publish(const Training *training)
{
    NewVersion version = {
        .model = training->model,
        .image = training->trained.image,
        .bytes = training->trained.image_bytes,
        .labels = (int32)training->trained.labels,
        .recipe = training->recipe,
        .metrics = training->metrics,
    };
    catalog_add_version(&version, GetUserId());
    set_default_if_none(training->model.name);
}

static void return_summary(const Training *training, ReturnSetInfo *result)
{
    Datum values[] = {
        CStringGetTextDatum(training->model.name),
        Int32GetDatum(training->model.version),
        BoolGetDatum(true),
        Int64GetDatum((int64)training->trained.rows),
        Int64GetDatum((int64)training->trained.skipped),
        Int32GetDatum((int32)training->trained.labels),
        Float8GetDatum(round(progress_seconds(&training->progress) * 1000) / 1000),
        training->metrics,
    };
    bool nulls[lengthof(values)] = {false};
    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

Datum mlcseq_train(PG_FUNCTION_ARGS)
{
    check_can_write("mlc_train()");
    check_can_train();
    InitMaterializedSRF(fcinfo, 0);

    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "mlcseq training", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller_context = MemoryContextSwitchTo(context);

    Training training = {0};
    training.model = parse_model_name(optional_string_argument(fcinfo, ARGUMENT_MODEL));
    training.recipe = read_recipe(fcinfo);
    create_trainer(&training);
    training.model.version = reserve_version(training.model.name);
    read_input(&training);
    fit(&training);
    publish(&training);
    return_summary(&training, (ReturnSetInfo *)fcinfo->resultinfo);

    MemoryContextSwitchTo(caller_context);
    MemoryContextDelete(context);
    PG_RETURN_VOID();
}
