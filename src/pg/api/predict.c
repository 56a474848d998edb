/* The SQL functions that read a model: the prediction calls, and the views of its labels. */
#include "pg/support/server.h"

#include "model/predict/explain.h"
#include "model/predict/generate.h"
#include "model/predict/paths.h"
#include "model/predict/predict.h"
#include "pg/cache/resolve.h"
#include "pg/support/input.h"
#include "pg/support/values.h"

PG_FUNCTION_INFO_V1(mlcseq_predict);
PG_FUNCTION_INFO_V1(mlcseq_scores);
PG_FUNCTION_INFO_V1(mlcseq_tags);
PG_FUNCTION_INFO_V1(mlcseq_predict_paths);
PG_FUNCTION_INFO_V1(mlcseq_generate);
PG_FUNCTION_INFO_V1(mlcseq_rank_clusters);
PG_FUNCTION_INFO_V1(mlcseq_explain);
PG_FUNCTION_INFO_V1(mlcseq_tokens);
PG_FUNCTION_INFO_V1(mlcseq_version_labels);
PG_FUNCTION_INFO_V1(mlcseq_label_count);
PG_FUNCTION_INFO_V1(mlcseq_version_links);

enum {
    ARGUMENT_BODY,
    ARGUMENT_LABEL /* of mlc_explain */
};

/* Every call ends with model and options, and has any k just before them. */
enum {
    MODEL_FROM_END = 2,
    K_FROM_END
};

#define LABELS_ON_STACK 32

typedef struct Call {
    Predictor *predictor;
    const MlcCallOptions *options;
    MlcText body;
} Call;

/* The body must not be NULL here. */
static inline Call read_call(FunctionCallInfo fcinfo)
{
    int model_position = PG_NARGS() - MODEL_FROM_END;
    Predictor *predictor = open_model_predictor(resolve_model_argument(fcinfo, model_position));
    MlcInput input =
        input_from_argument(fcinfo, ARGUMENT_BODY, predictor->max_chars, predictor->has_fields);
    return (Call){
        .predictor = predictor,
        .options =
            predictor_options(predictor, optional_jsonb_argument(fcinfo, model_position + 1)),
        .body = predictor_text(predictor, &input),
    };
}

static inline uint64 read_count(FunctionCallInfo fcinfo, const char *name, const char *if_negative)
{
    int position = PG_NARGS() - K_FROM_END;
    if (PG_ARGISNULL(position))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s must not be NULL", name),
                errhint("Give the number of results that you want, or leave %s out.", name));
    int64 k = PG_GETARG_INT64(position);
    if (k < 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%s must not be negative, but is %lld", name, (long long)k),
                errhint("%s", if_negative));
    return (uint64)k;
}

static inline uint64 read_k(FunctionCallInfo fcinfo)
{
    return read_count(fcinfo, "k",
                      "For all results, give any k that is at least the number of labels.");
}

static inline MlcRanking rank_labels(FunctionCallInfo fcinfo, const MlcModel **model)
{
    uint64 k = read_k(fcinfo);
    Call call = read_call(fcinfo);
    MlcRanking ranking;
    core_check(call.predictor->core,
               mlc_model_predict(call.predictor->model, call.body, k, call.options, &ranking));
    *model = call.predictor->model;
    return ranking;
}

/* The caller's row type saves building one from the catalog at every call. */
static ReturnSetInfo *begin_rows(FunctionCallInfo fcinfo)
{
    ReturnSetInfo *rows = (ReturnSetInfo *)fcinfo->resultinfo;
    bool has_row_type = rows && IsA(rows, ReturnSetInfo) && rows->expectedDesc;
    InitMaterializedSRF(fcinfo, has_row_type ? MAT_SRF_USE_EXPECTED_DESC : 0);
    return rows;
}

/* It frees the value in allocated_column, since there may be millions of rows. */
static void add_row(ReturnSetInfo *rows, Datum *values, int count, int allocated_column)
{
    bool nulls[3] = {false};
    CHECK_FOR_INTERRUPTS();
    add_result_row(rows, values, nulls, count);
    pfree(DatumGetPointer(values[allocated_column]));
}

static inline Datum label_array(const MlcModel *model, MlcRanking ranking)
{
    MlcText few[LABELS_ON_STACK];
    MlcText *labels =
        ranking.count <= LABELS_ON_STACK ? few : palloc(ranking.count * sizeof(MlcText));
    for (size_t i = 0; i < ranking.count; i++)
        labels[i] = mlc_model_label(model, ranking.items[i].id);
    return server_text_array(ranking.count ? labels : NULL, ranking.count);
}

Datum mlcseq_predict(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(ARGUMENT_BODY))
        PG_RETURN_NULL();
    const MlcModel *model = NULL;
    MlcRanking ranking = rank_labels(fcinfo, &model);
    return label_array(model, ranking);
}

Datum mlcseq_tags(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(ARGUMENT_BODY))
        PG_RETURN_NULL();
    Call call = read_call(fcinfo);
    MlcModel *model = call.predictor->model;
    MlcRanking ranking;
    core_check(call.predictor->core, mlc_model_tags(model, call.body, call.options, &ranking));
    return label_array(model, ranking);
}

Datum mlcseq_scores(PG_FUNCTION_ARGS)
{
    ReturnSetInfo *rows = begin_rows(fcinfo);
    if (PG_ARGISNULL(ARGUMENT_BODY))
        PG_RETURN_VOID();
    const MlcModel *model = NULL;
    MlcRanking ranking = rank_labels(fcinfo, &model);

    for (size_t i = 0; i < ranking.count; i++) {
        MlcCandidate label = ranking.items[i];
        Datum values[] = {server_text(mlc_model_label(model, label.id)),
                          Float8GetDatum(mlc_score(label))};
        add_row(rows, values, lengthof(values), 0);
    }
    PG_RETURN_VOID();
}

static Datum label_list_array(const MlcModel *model, MlcList list)
{
    MlcText *labels = palloc(list.count * sizeof(MlcText));
    for (uint32 i = 0; i < list.count; i++)
        labels[i] = mlc_model_label(model, list.ids[i]);
    Datum array = server_text_array(labels, list.count);
    pfree(labels);
    return array;
}

Datum mlcseq_predict_paths(PG_FUNCTION_ARGS)
{
    ReturnSetInfo *rows = begin_rows(fcinfo);
    if (PG_ARGISNULL(ARGUMENT_BODY))
        PG_RETURN_VOID();
    uint64 k = read_k(fcinfo);
    Call call = read_call(fcinfo);
    MlcModel *model = call.predictor->model;
    const MlcPath *paths = NULL;
    size_t count = 0;
    core_check(call.predictor->core,
               mlc_model_paths(model, call.body, k, call.options, &paths, &count));

    for (size_t i = 0; i < count; i++) {
        Datum values[] = {label_list_array(model, paths[i].labels), Float8GetDatum(paths[i].score)};
        add_row(rows, values, lengthof(values), 0);
    }
    PG_RETURN_VOID();
}

Datum mlcseq_generate(PG_FUNCTION_ARGS)
{
    ReturnSetInfo *rows = begin_rows(fcinfo);
    if (PG_ARGISNULL(ARGUMENT_BODY))
        PG_RETURN_VOID();
    uint64 n = read_count(fcinfo, "n", "Give the number of sequences that you want.");
    Call call = read_call(fcinfo);
    MlcModel *model = call.predictor->model;
    size_t count = 0;
    core_check(call.predictor->core, mlc_model_generate(model, call.body, n, call.options, &count));

    for (size_t i = 0; i < count; i++) {
        MlcGenerated generated;
        core_check(call.predictor->core, mlc_model_generated(model, i, call.options, &generated));
        Datum values[] = {label_list_array(model, generated.labels),
                          server_checked_text(generated.text), Float8GetDatum(generated.log_prob)};
        add_row(rows, values, lengthof(values), 0);
    }
    PG_RETURN_VOID();
}

Datum mlcseq_rank_clusters(PG_FUNCTION_ARGS)
{
    ReturnSetInfo *rows = begin_rows(fcinfo);
    if (PG_ARGISNULL(ARGUMENT_BODY))
        PG_RETURN_VOID();
    uint64 k = read_k(fcinfo);
    Call call = read_call(fcinfo);
    MlcModel *model = call.predictor->model;
    MlcRanking ranking;
    core_check(call.predictor->core,
               mlc_model_rank_clusters(model, call.body, k, call.options, &ranking));

    for (size_t i = 0; i < ranking.count; i++) {
        MlcCandidate cluster = ranking.items[i];
        MlcList labels;
        core_check(call.predictor->core,
                   mlc_model_cluster_labels(model, cluster.id, call.options, &labels));
        Datum values[] = {Int32GetDatum((int32)cluster.id), Float8GetDatum(mlc_score(cluster)),
                          label_list_array(model, labels)};
        add_row(rows, values, lengthof(values), 2);
    }
    PG_RETURN_VOID();
}

Datum mlcseq_explain(PG_FUNCTION_ARGS)
{
    ReturnSetInfo *rows = begin_rows(fcinfo);
    if (PG_ARGISNULL(ARGUMENT_BODY))
        PG_RETURN_VOID();
    if (PG_ARGISNULL(ARGUMENT_LABEL))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("label must not be NULL"),
                errhint("Give the label to explain, such as one that mlc_predict returned."));
    MlcText label = core_text_from_datum(PG_GETARG_DATUM(ARGUMENT_LABEL));
    uint64 k = read_k(fcinfo);
    Call call = read_call(fcinfo);
    const MlcWordWeight *terms = NULL;
    size_t count = 0;
    core_check(call.predictor->core, mlc_model_explain(call.predictor->model, call.body, label, k,
                                                       call.options, &terms, &count));

    for (size_t i = 0; i < count; i++) {
        Datum values[] = {server_checked_text(terms[i].text), Float8GetDatum(terms[i].weight)};
        add_row(rows, values, lengthof(values), 0);
    }
    PG_RETURN_VOID();
}

Datum mlcseq_tokens(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(ARGUMENT_BODY))
        PG_RETURN_NULL();
    Call call = read_call(fcinfo);
    const MlcText *tokens = NULL;
    size_t count = 0;
    core_check(call.predictor->core,
               mlc_model_tokens(call.predictor->model, call.body, &tokens, &count));
    return server_text_array(tokens, count);
}

Datum mlcseq_version_labels(PG_FUNCTION_ARGS)
{
    ReturnSetInfo *rows = begin_rows(fcinfo);
    const MlcModel *model = open_model_predictor(resolve_model_argument(fcinfo, 0))->model;
    for (uint32 label = 0; label < mlc_model_label_count(model); label++) {
        Datum values[] = {server_text(mlc_model_label(model, label)),
                          Int64GetDatum(mlc_model_label_support(model, label))};
        add_row(rows, values, lengthof(values), 0);
    }
    PG_RETURN_VOID();
}

Datum mlcseq_label_count(PG_FUNCTION_ARGS)
{
    const MlcModel *model = open_model_predictor(resolve_model_argument(fcinfo, 0))->model;
    PG_RETURN_INT32((int32)mlc_model_label_count(model));
}

Datum mlcseq_version_links(PG_FUNCTION_ARGS)
{
    const ReturnSetInfo *rows = begin_rows(fcinfo);
    const MlcModel *model = open_model_predictor(resolve_model_argument(fcinfo, 0))->model;
    uint32 count = model_has_hierarchy(model) ? mlc_model_label_count(model) : 0;
    for (uint32 label = 0; label < count; label++) {
        CHECK_FOR_INTERRUPTS();
        MlcList parents = mlc_model_label_parents(model, label);
        Datum values[] = {server_text(mlc_model_label(model, label)), 0};
        bool nulls[] = {false, parents.count == 0};
        for (uint32 i = 0; i < Max(parents.count, 1); i++) {
            values[1] = nulls[1] ? 0 : server_text(mlc_model_label(model, parents.ids[i]));
            add_result_row(rows, values, nulls, lengthof(values));
        }
    }
    PG_RETURN_VOID();
}
