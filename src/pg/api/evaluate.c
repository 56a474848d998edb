/*
 * mlc_evaluate and mlc_evaluate_labels. The query may itself predict, so each pins the image and
 * has a Core of its own.
 */
#include "pg/support/server.h"

#include <math.h>

#include "model/eval/evaluate.h"
#include "model/eval/truth.h"
#include "pg/cache/resolve.h"
#include "pg/catalog/access.h"
#include "pg/catalog/recipe.h"
#include "pg/support/query.h"
#include "pg/support/values.h"
#include "pg/train/labelled_rows.h"

PG_FUNCTION_INFO_V1(mlcseq_evaluate);
PG_FUNCTION_INFO_V1(mlcseq_evaluate_labels);

enum {
    ARGUMENT_MODEL,
    ARGUMENT_QUERY,
    ARGUMENT_OPTIONS
};

typedef struct Evaluator {
    Core *core;
    MlcEvaluation *evaluation;
    MlcTruth *truth;
    /* The title and the body of each row that waits, as UTF-8. They spill to disk past work_mem. */
    Tuplestorestate *waiting;
    TupleDesc waiting_columns;
} Evaluator;

static Datum to_bytes(MlcText text)
{
    return PointerGetDatum(cstring_to_text_with_len(text.bytes, (int)text.length));
}

static MlcText from_bytes(Datum value)
{
    const bytea *bytes = DatumGetByteaPP(value);
    return (MlcText){VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes)};
}

static void take_row(void *state, const MlcRow *given)
{
    const Evaluator *evaluator = state;
    if (!given)
        return;
    MlcRow row = *given;
    bool must_wait = false;
    core_check(evaluator->core, mlc_truth_read(evaluator->truth, &row, &must_wait));
    if (must_wait) {
        bool has_title = row.input.title_count > 0;
        Datum values[] = {has_title ? to_bytes(row.input.titles[0]) : 0, to_bytes(row.input.body)};
        bool nulls[] = {!has_title, false};
        tuplestore_putvalues(evaluator->waiting, evaluator->waiting_columns, values, nulls);
    } else {
        core_check(evaluator->core, mlc_evaluation_add_row(evaluator->evaluation, &row));
    }
}

static void start_waiting(Evaluator *evaluator)
{
    evaluator->waiting = tuplestore_begin_heap(false, false, work_mem);
    evaluator->waiting_columns = CreateTemplateTupleDesc(2);
    TupleDescInitEntry(evaluator->waiting_columns, 1, "title", BYTEAOID, -1, 0);
    TupleDescInitEntry(evaluator->waiting_columns, 2, "body", BYTEAOID, -1, 0);
    TupleDescFinalize(evaluator->waiting_columns);
}

static void take_waiting_rows(const Evaluator *evaluator)
{
    core_check(evaluator->core, mlc_truth_finish(evaluator->truth));
    TupleTableSlot *slot =
        MakeSingleTupleTableSlot(evaluator->waiting_columns, &TTSOpsMinimalTuple);
    while (tuplestore_gettupleslot(evaluator->waiting, true, false, slot)) {
        CHECK_FOR_INTERRUPTS();
        slot_getallattrs(slot);
        bool has_title = !slot->tts_isnull[0];
        MlcText title = has_title ? from_bytes(slot->tts_values[0]) : (MlcText){0};
        MlcRow row = {.input = {from_bytes(slot->tts_values[1]), &title, has_title}, .weight = 1};
        bool is_kept = false;
        core_check(evaluator->core, mlc_truth_resume(evaluator->truth, &row, &is_kept));
        if (is_kept)
            core_check(evaluator->core, mlc_evaluation_add_row(evaluator->evaluation, &row));
    }
    ExecDropSingleTupleTableSlot(slot);
    tuplestore_end(evaluator->waiting);
}

/* The option if it is given, or else the one that the version was trained with. */
static const char *choose_separator(FunctionCallInfo fcinfo, const MlcModel *model,
                                    const MlcEvaluation *evaluation)
{
    const char *given = mlc_evaluation_label_separator(evaluation);
    if (given)
        return given;
    Snapshot snapshot = GetActiveSnapshot();
    ModelReference reference =
        resolve_model_reference(optional_string_argument(fcinfo, ARGUMENT_MODEL), snapshot);
    StoredImage stored = find_usable_image(&reference, snapshot);
    return label_separator_of(model, &stored.model, snapshot);
}

static Evaluator measure(FunctionCallInfo fcinfo)
{
    Core *core = core_create();
    MlcModel *model = open_model_pin(resolve_model_argument(fcinfo, ARGUMENT_MODEL), core);
    const char *options = core_json(optional_jsonb_argument(fcinfo, ARGUMENT_OPTIONS));
    Evaluator evaluator = {.core = core,
                           .evaluation = mlc_evaluation_create(&core->arena, model, options)};
    core_check(core, evaluator.evaluation != NULL);
    evaluator.truth = mlc_truth_create(&core->arena, model,
                                       choose_separator(fcinfo, model, evaluator.evaluation));
    core_check(core, evaluator.truth != NULL);
    start_waiting(&evaluator);

    RowConsumer consumer = {
        .max_chars = mlc_model_max_chars(model),
        .has_fields = mlc_model_schema(model)->count > 0,
        .take = take_row,
        .state = &evaluator,
    };
    read_labelled_rows(optional_string_argument(fcinfo, ARGUMENT_QUERY), &consumer);
    take_waiting_rows(&evaluator);
    return evaluator;
}

static void report_metrics(const Evaluator *evaluator, ReturnSetInfo *rows)
{
    MlcMetrics metrics = {0};
    core_check(evaluator->core, mlc_evaluation_finish(evaluator->evaluation, &metrics));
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
    core_check(evaluator->core, mlc_evaluation_labels(evaluator->evaluation, &results));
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
    MemoryContext context = new_context("mlcseq evaluation");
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
