/* mlc_evaluate. Its query may itself predict, so it pins the image and has a run of its own. */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"

#include "model/evaluate.h"
#include "pg/labelled_rows.h"
#include "pg/query.h"
#include "pg/resolve.h"
#include "pg/values.h"

PG_FUNCTION_INFO_V1(mlcseq_evaluate);

enum {
    ARGUMENT_MODEL,
    ARGUMENT_QUERY,
    ARGUMENT_OPTIONS
};

typedef struct Evaluator {
    CoreRun *core;
    MlcEvaluation *evaluation;
} Evaluator;

static void take_row(void *state, const MlcRow *row)
{
    const Evaluator *evaluator = state;
    if (row)
        core_run_check(evaluator->core, mlc_evaluation_add_row(evaluator->evaluation, row));
}

static MlcMetrics measure(FunctionCallInfo fcinfo)
{
    CoreRun *core = core_run_create();
    MlcModel *model = open_model_pin(resolve_model_argument(fcinfo, ARGUMENT_MODEL), core);
    const char *options = core_json(optional_jsonb_argument(fcinfo, ARGUMENT_OPTIONS));
    Evaluator evaluator = {core, mlc_evaluation_create(&core->arena, model, options)};
    core_run_check(core, evaluator.evaluation != NULL);

    RowConsumer consumer = {
        .max_chars = mlc_model_max_chars(model),
        .label_separator = mlc_evaluation_label_separator(evaluator.evaluation),
        .take = take_row,
        .state = &evaluator,
    };
    read_labelled_rows(optional_string_argument(fcinfo, ARGUMENT_QUERY), &consumer);

    MlcMetrics metrics = {0};
    core_run_check(core, mlc_evaluation_finish(evaluator.evaluation, &metrics));
    return metrics;
}

Datum mlcseq_evaluate(PG_FUNCTION_ARGS)
{
    InitMaterializedSRF(fcinfo, 0);
    ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "mlcseq evaluation", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller_context = MemoryContextSwitchTo(context);

    push_statement_snapshot();
    MlcMetrics metrics = measure(fcinfo);
    PopActiveSnapshot();

    for (size_t i = 0; i < metrics.count; i++) {
        const MlcMetric *metric = &metrics.items[i];
        Datum values[] = {CStringGetTextDatum(metric->name), Float8GetDatum(metric->value)};
        bool nulls[] = {false, isnan(metric->value)};
        tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
    }

    MemoryContextSwitchTo(caller_context);
    MemoryContextDelete(context);
    PG_RETURN_VOID();
}
