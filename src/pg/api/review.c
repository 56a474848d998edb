/*
 * mlc_review and mlc_suspects. Both run the caller's query with the caller's rights, pin the model
 * as evaluate.c does, and store nothing.
 *
 * A review only predicts, so a grant is enough. A search for suspects trains by the recipe's
 * options, so it is for an owner who may train. It runs neither of the recipe's queries.
 */
#include "pg/support/server.h"

#include "utils/json.h"

#include "model/review/review.h"
#include "model/review/suspects.h"
#include "pg/cache/resolve.h"
#include "pg/catalog/access.h"
#include "pg/catalog/recipe.h"
#include "pg/support/query.h"
#include "pg/support/values.h"
#include "pg/train/labelled_rows.h"
#include "pg/train/named_models.h"
#include "pg/support/object.h"

PG_FUNCTION_INFO_V1(mlcseq_review);
PG_FUNCTION_INFO_V1(mlcseq_suspects);

enum {
    ARGUMENT_MODEL,
    ARGUMENT_QUERY,
    ARGUMENT_N,
    ARGUMENT_OPTIONS
};

typedef struct Search {
    Core *core;
    MlcText id; /* of the row in hand */
    MlcReview *review;
    bool has_labelled, has_unlabelled;
    MlcSuspectSearch *suspects;
    MlcTrainer *trainer;
} Search;

/* The training options that mean nothing where every labelled row is held out once. */
static const char *const idle_options[] = {"teacher",         "max_unlabelled", "validation",
                                           "validation_rows", "max_seconds",    "promote",
                                           "settings",        "retrain_after",  "keep_versions"};

/* Those that say how the query's rows are read, whatever the method. */
static const char *const reading_options[] = {"label_separator", "path_separator"};

static uint64 read_n(FunctionCallInfo fcinfo)
{
    const char *hint = "Give the number of rows that you want, or leave n out.";
    if (PG_ARGISNULL(ARGUMENT_N))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("n must not be NULL"),
                errhint("%s", hint));
    int64 n = PG_GETARG_INT64(ARGUMENT_N);
    if (n < 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("n must not be negative, but is %lld", (long long)n), errhint("%s", hint));
    return (uint64)n;
}

static Datum id_value(MlcText id)
{
    return id.bytes ? server_checked_text(id) : 0;
}

static void review_labelled(void *state, const MlcRow *row)
{
    Search *search = state;
    search->has_labelled |= row != NULL;
    if (row)
        core_check(search->core, mlc_review_add_labelled(search->review, row));
}

static void review_unlabelled(void *state, const MlcRow *row)
{
    Search *search = state;
    search->has_unlabelled = true;
    core_check(search->core, mlc_review_add_unlabelled(search->review, row, search->id));
}

static void mention_lack_of_rows(const Search *search)
{
    if (search->has_labelled)
        ereport(NOTICE, errmsg("there is nothing to review, since every row has labels"),
                errhint("The query's second column is read as the labels, and must be NULL or a "
                        "tagger's: SELECT body, labels, id FROM docs."));
    else
        ereport(NOTICE, errmsg("there is nothing to review, since the query returned no text"));
}

static Datum label_array(const MlcModel *model, MlcList labels)
{
    MlcText *texts = palloc(labels.count * sizeof(MlcText));
    for (uint32 i = 0; i < labels.count; i++)
        texts[i] = mlc_model_label(model, labels.ids[i]);
    return server_text_array(texts, labels.count);
}

static void review(FunctionCallInfo fcinfo)
{
    Core *core = core_create();
    MlcModel *model = open_model_pin(resolve_model_argument(fcinfo, ARGUMENT_MODEL), core);
    const char *options = core_json(optional_jsonb_argument(fcinfo, ARGUMENT_OPTIONS));
    Search search = {core,
                     .review = mlc_review_create(&core->arena, model, read_n(fcinfo), options)};
    core_check(core, search.review != NULL);
    RowConsumer consumer = {
        .max_chars = mlc_model_max_chars(model),
        .has_fields = mlc_model_schema(model)->count > 0,
        .take = review_labelled,
        .take_unlabelled = review_unlabelled,
        .id = &search.id,
        .state = &search,
    };
    read_labelled_rows(optional_string_argument(fcinfo, ARGUMENT_QUERY), &consumer);
    if (!search.has_unlabelled)
        mention_lack_of_rows(&search);

    const MlcReviewRow *rows = NULL;
    size_t count = 0;
    core_check(core, mlc_review_finish(search.review, &rows, &count));
    for (size_t i = 0; i < count; i++) {
        CHECK_FOR_INTERRUPTS();
        Datum values[] = {id_value(rows[i].id), server_body(rows[i].text),
                          label_array(model, rows[i].labels), Float8GetDatum(rows[i].score)};
        bool nulls[lengthof(values)] = {!rows[i].id.bytes};
        add_result_row((ReturnSetInfo *)fcinfo->resultinfo, values, nulls, lengthof(values));
    }
}

/* For a model that is neural, or has no recipe: those of a linear one that reads rows alike. */
static Datum plain_options(const Recipe *recipe, const MlcModel *model)
{
    StringInfoData json;
    initStringInfo(&json);
    appendStringInfo(&json, "{\"max_chars\": %zu", mlc_model_max_chars(model));
    for (size_t i = 0; i < lengthof(reading_options); i++) {
        const char *value = recipe_string_option(recipe, reading_options[i]);
        if (!value)
            continue;
        appendStringInfo(&json, ", \"%s\": ", reading_options[i]);
        escape_json(&json, value);
    }
    appendStringInfoChar(&json, '}');
    return DirectFunctionCall1(jsonb_in, CStringGetDatum(json.data));
}

/* The call's options are laid over the stored ones, as in a rerun. */
static const char *fold_options(Datum stored, struct varlena *given)
{
    for (size_t i = 0; i < lengthof(idle_options); i++) {
        if (recipe_has_option(&(Recipe){.options = given}, idle_options[i]))
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("option \"%s\" does not apply to mlc_suspects", idle_options[i]),
                    errhint("Leave it out."));
        stored = DirectFunctionCall2(jsonb_delete, stored, CStringGetTextDatum(idle_options[i]));
    }
    /* The core refuses what is not an object, but for JSON null, which is no options. */
    if (given && JB_ROOT_IS_OBJECT((Jsonb *)given))
        stored = DirectFunctionCall2(jsonb_concat, stored, PointerGetDatum(given));
    else if (given && strcmp(core_json(given), "null") != 0)
        return core_json(given);
    return core_json(PG_DETOAST_DATUM(stored));
}

static MlcTrainer *create_trainer(FunctionCallInfo fcinfo, Core *core, const StoredImage *stored,
                                  const MlcModel *model)
{
    Recipe recipe = recipe_of_version(&stored->model, GetActiveSnapshot());
    bool is_linear = recipe.options && recipe.method && strcmp(recipe.method, "linear") == 0 &&
                     mlc_is_quick_to_train(model);
    Datum own = is_linear ? PointerGetDatum(recipe.options) : plain_options(&recipe, model);
    const char *options = fold_options(own, optional_jsonb_argument(fcinfo, ARGUMENT_OPTIONS));
    MlcTrainer *trainer = mlc_trainer_create(&core->arena, NULL, options);
    core_check(core, trainer != NULL);
    if (mlc_trainer_is_neural(trainer))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("mlc_suspects cannot train a neural member for each fold"),
                errhint("Give only members of the method linear."));
    named_models_open(trainer, core, GetUserId());
    return trainer;
}

static void check_row(void *state, const MlcRow *row)
{
    const Search *search = state;
    if (row)
        core_check(search->core, mlc_suspect_search_add(search->suspects, row, search->id));
}

static void use_paths(void *state, const char *separator)
{
    const Search *search = state;
    mlc_trainer_read_labels_as_paths(search->trainer, separator);
}

static void report_suspect(const ReturnSetInfo *result, const MlcSuspect *suspect)
{
    Datum values[] = {id_value(suspect->id), server_body(suspect->text),
                      server_text(suspect->label),
                      CStringGetTextDatum(suspect->is_missing ? "missing" : "wrong"),
                      Float8GetDatum(suspect->score)};
    bool nulls[lengthof(values)] = {!suspect->id.bytes};
    add_result_row(result, values, nulls, lengthof(values));
    pfree(DatumGetPointer(values[1]));
}

static void find_suspects(FunctionCallInfo fcinfo)
{
    check_can_train();
    uint64 n = read_n(fcinfo);
    Snapshot snapshot = GetActiveSnapshot();
    ModelReference reference =
        resolve_model_reference(optional_string_argument(fcinfo, ARGUMENT_MODEL), snapshot);
    StoredImage stored = find_own_image(&reference, snapshot);

    Progress *progress = palloc(sizeof(Progress));
    progress_start(progress, stored.model.name, NULL);
    Core *core = core_create_for_training(progress);
    MlcModel *model = open_model_pin(resolve_model_argument(fcinfo, ARGUMENT_MODEL), core);
    core_check(core, mlc_model_check_labels(model, &core->ctx));
    Search search = {core, .trainer = create_trainer(fcinfo, core, &stored, model)};
    search.suspects = mlc_suspect_search_create(&core->arena, search.trainer, model);
    core_check(core, search.suspects != NULL);
    RowConsumer consumer = {
        .max_chars = (size_t)mlc_trainer_options(search.trainer)->max_chars,
        .has_fields = mlc_model_schema(model)->count > 0,
        .use_paths = use_paths,
        .take = check_row,
        .id = &search.id,
        .state = &search,
    };
    read_labelled_rows(optional_string_argument(fcinfo, ARGUMENT_QUERY), &consumer);

    const MlcSuspect *suspects = NULL;
    size_t count = 0;
    core_check(core, mlc_suspect_search_finish(search.suspects, n, &suspects, &count));
    for (size_t i = 0; i < count; i++) {
        CHECK_FOR_INTERRUPTS();
        report_suspect((ReturnSetInfo *)fcinfo->resultinfo, &suspects[i]);
    }
}

static void run_search(FunctionCallInfo fcinfo, void (*search)(FunctionCallInfo))
{
    InitMaterializedSRF(fcinfo, 0);
    MemoryContext context = new_context("mlcseq review");
    MemoryContext caller_context = MemoryContextSwitchTo(context);

    push_statement_snapshot();
    search(fcinfo);
    PopActiveSnapshot();

    MemoryContextSwitchTo(caller_context);
    MemoryContextDelete(context);
}

Datum mlcseq_review(PG_FUNCTION_ARGS)
{
    run_search(fcinfo, review);
    PG_RETURN_VOID();
}

Datum mlcseq_suspects(PG_FUNCTION_ARGS)
{
    run_search(fcinfo, find_suspects);
    PG_RETURN_VOID();
}
