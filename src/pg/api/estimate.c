/*
 * Planner support: how many rows a prediction returns, and what it costs with its model.
 *
 * The cost comes from the catalog, so planning opens no image. Whatever is wrong with the model's
 * name is left for the call to report, and the function's declared cost applies.
 */
#include "pg/support/server.h"

#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "model/registry.h"
#include "pg/catalog/access.h"
#include "pg/support/settings.h"
#include "pg/train/metrics.h"

PG_FUNCTION_INFO_V1(mlcseq_estimate_k_rows);
PG_FUNCTION_INFO_V1(mlcseq_estimate_cost);
PG_FUNCTION_INFO_V1(mlcseq_estimate_embedding_cost);

/* Every call ends with model and options, and has any k just before them. */
enum {
    MODEL_FROM_END = 2,
    K_FROM_END
};

/* A larger k usually means "all", and a search seldom reaches more labels than this. */
#define MAX_ESTIMATED_ROWS 1000

/* In the units of COST, where the declared 200 stands for a linear model's 20 microseconds. */
#define RECURRENT_COST 10000
#define TRANSFORMER_COST 50000
#define REPEATED_EMBEDDING_COST 10

/* NULL unless the argument is known at plan time. */
static const Const *constant_argument(PlannerInfo *root, const Node *call, int from_end, Oid type)
{
    if (!call || !IsA(call, FuncExpr))
        return NULL;
    const List *arguments = ((const FuncExpr *)call)->args;
    if (list_length(arguments) < from_end)
        return NULL;
    Node *argument = list_nth(arguments, list_length(arguments) - from_end);
    if (root)
        argument = estimate_expression_value(root, argument);
    const Const *constant = (const Const *)argument;
    return IsA(argument, Const) && constant->consttype == type ? constant : NULL;
}

static bool has_flag(Jsonb *metrics, const char *key)
{
    return JB_ROOT_IS_OBJECT(metrics) &&
           getKeyJsonValueFromContainer(&metrics->root, key, (int)strlen(key), NULL);
}

/* None for a model that is missing, or that the role may not use. */
static MlcAbilities stored_abilities(const char *reference, Snapshot snapshot)
{
    ModelReference model;
    ModelRow row;
    if (!try_model_reference(reference, &model) ||
        !catalog_find_model(model.name, snapshot, &row) || !may_use(model.name, &row, snapshot))
        return 0;
    if (model.version == ACTIVE_VERSION)
        model.version = row.active_version;
    const char *name = catalog_method(&model, snapshot);
    if (!name)
        return 0;
    const MlcMethod *method = mlc_find_method(name);
    if (method && (method->abilities & MLC_RUNS_TRANSFORMER))
        return method->abilities;
    if (has_flag((Jsonb *)catalog_metrics(&model, snapshot), RUNS_TRANSFORMER_KEY))
        return MLC_RUNS_TRANSFORMER;
    return method ? method->abilities : 0;
}

/* Its one plan needs no cost, and a lookup would take longer than a linear prediction. */
static bool has_no_from_clause(const PlannerInfo *root)
{
    const List *tables = root->parse->rtable;
    return root->query_level == 1 && list_length(tables) == 1 &&
           linitial_node(RangeTblEntry, tables)->rtekind == RTE_RESULT;
}

static Node *estimate_cost(SupportRequestCost *request)
{
    if (!request->root || has_no_from_clause(request->root) || !ActiveSnapshotSet())
        return NULL;
    const Const *model = constant_argument(request->root, request->node, MODEL_FROM_END, TEXTOID);
    if (!model)
        return NULL;
    Snapshot snapshot = GetActiveSnapshot();
    const char *reference = !model->constisnull ? TextDatumGetCString(model->constvalue)
                            : settings.model[0] ? settings.model
                                                : catalog_default_model(snapshot);
    MlcAbilities abilities = reference ? stored_abilities(reference, snapshot) : 0;
    if (!(abilities & (MLC_RUNS_TRANSFORMER | MLC_IS_NEURAL)))
        return NULL;
    request->startup = 0;
    request->per_tuple =
        cpu_operator_cost * (abilities & MLC_RUNS_TRANSFORMER ? TRANSFORMER_COST : RECURRENT_COST);
    return (Node *)request;
}

static Node *estimate_rows(SupportRequestRows *request)
{
    const Const *k = constant_argument(request->root, request->node, K_FROM_END, INT8OID);
    if (!k || k->constisnull)
        return NULL;
    int64 rows = DatumGetInt64(k->constvalue);
    request->rows = (double)Max(1, Min(rows, MAX_ESTIMATED_ROWS));
    return (Node *)request;
}

Datum mlcseq_estimate_cost(PG_FUNCTION_ARGS)
{
    Node *request = (Node *)PG_GETARG_POINTER(0);
    PG_RETURN_POINTER(
        IsA(request, SupportRequestCost) ? estimate_cost((SupportRequestCost *)request) : NULL);
}

/* The same, and that a call returns k rows. */
Datum mlcseq_estimate_k_rows(PG_FUNCTION_ARGS)
{
    Node *request = (Node *)PG_GETARG_POINTER(0);
    if (IsA(request, SupportRequestRows))
        PG_RETURN_POINTER(estimate_rows((SupportRequestRows *)request));
    return mlcseq_estimate_cost(fcinfo);
}

/* Any model that embeds is neural. A text that is the same in every row is embedded once. */
Datum mlcseq_estimate_embedding_cost(PG_FUNCTION_ARGS)
{
    Node *node = (Node *)PG_GETARG_POINTER(0);
    if (!IsA(node, SupportRequestCost))
        PG_RETURN_POINTER(NULL);
    SupportRequestCost *request = (SupportRequestCost *)node;
    bool is_constant = request->node && !contain_var_clause(request->node) &&
                       !contain_volatile_functions(request->node);
    request->startup = cpu_operator_cost * (is_constant ? TRANSFORMER_COST : 0);
    request->per_tuple =
        cpu_operator_cost * (is_constant ? REPEATED_EMBEDDING_COST : TRANSFORMER_COST);
    PG_RETURN_POINTER(request);
}
