/*
 * mlc_evaluate and mlc_evaluate_labels. The query may itself predict, so each pins the image and
 * has a run of its own.
 */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"

#include "model/evaluate.h"
#include "pg/labelled_rows.h"
#include "pg/query.h"
#include "pg/resolve.h"
#include "pg/result.h"
#include "pg/values.h"

PG_FUNCTION_INFO_V1(mlcseq_evaluate);
PG_FUNCTION_INFO_V1(mlcseq_evaluate_labels);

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

static Evaluator measure(FunctionCallInfo fcinfo)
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
    return evaluator;
}

static void report_metrics(const Evaluator *evaluator, ReturnSetInfo *rows)
{
    MlcMetrics metrics = {0};
    core_run_check(evaluator->core, mlc_evaluation_finish(evaluator->evaluation, &metrics));
    for (size_t i = 0; i < metrics.count; i++) {
        const MlcMetric *metric = &metrics.items[i];
        Datum values[] = {CStringGetTextDatum(metric->name), Float8GetDatum(metric->value)};
        bool nulls[] = {false, isnan(metric->value)};
        add_result_row(rows, values, nulls, lengthof(values));
    }
}

static void report_labels(const Evaluator *evaluator, ReturnSetInfo *rows)
{
    MlcLabelResults results = {0};
    core_run_check(evaluator->core, mlc_evaluation_labels(evaluator->evaluation, &results));
    for (size_t i = 0; i < results.count; i++) {
        CHECK_FOR_INTERRUPTS();
        const MlcLabelResult *result = &results.items[i];
        MlcTagMetrics tag = result->as_tag;
        Datum values[] = {server_text(result->label), Int64GetDatum((int64)result->support),
                          Float8GetDatum(tag.precision), Float8GetDatum(tag.recall),
                          Float8GetDatum(tag.f1)};
        bool nulls[] = {false, false, isnan(tag.precision), isnan(tag.recall), isnan(tag.f1)};
        add_result_row(rows, values, nulls, lengthof(values));
        pfree(DatumGetPointer(values[0]));
    }
}

static void evaluate(FunctionCallInfo fcinfo, void (*report)(const Evaluator *, ReturnSetInfo *))
{
    InitMaterializedSRF(fcinfo, 0);
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "mlcseq evaluation", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller_context = MemoryContextSwitchTo(context);

    push_statement_snapshot();
    Evaluator evaluator = measure(fcinfo);
    PopActiveSnapshot();
    report(&evaluator, (ReturnSetInfo *)fcinfo->resultinfo);

    MemoryContextSwitchTo(caller_context);
    MemoryContextDelete(context);
}

Datum mlcseq_evaluate(PG_FUNCTION_ARGS)
{
    evaluate(fcinfo, report_metrics);
    PG_RETURN_VOID();
}

Datum mlcseq_evaluate_labels(PG_FUNCTION_ARGS)
{
    evaluate(fcinfo, report_labels);
    PG_RETURN_VOID();
}
