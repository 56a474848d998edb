#include "pg/support/server.h"

#include <math.h>

#include "model/predict/overlay.h"
#include "pg/cache/open_model.h"
#include "pg/catalog/access.h"
#include "pg/support/query.h"
#include "pg/support/subtransaction.h"
#include "pg/train/promotion.h"

/* It rewards the whole top of the ranking, so it is steadier than p@1 on few rows. */
#define DECIDING_METRIC "ndcg@5"

/* With a handful of labels, even a guess has a high ndcg@5. */
static const char *const watched_metrics[] = {DECIDING_METRIC, "p@1"};

/* A fall is clear if it passes both. The first is a fraction of the higher score. */
#define MIN_RELATIVE_FALL 0.1
#define MIN_STANDARD_ERRORS 2

/* A mean of values from 0 to 1. It is NaN if it was not measured. */
typedef struct Score {
    double mean, rows;
} Score;

typedef struct ActiveVersion {
    StoredImage stored;
    OpenModel *open;
    const uint8 *image;
    Jsonb *metrics;          /* from its own training */
    MlcMetrics on_test_rows; /* of the new version's query; empty if it has none */
} ActiveVersion;

static double metric(const MlcMetrics *metrics, const char *name)
{
    for (size_t i = 0; i < metrics->count; i++) {
        if (strcmp(metrics->items[i].name, name) == 0)
            return metrics->items[i].value;
    }
    return NAN;
}

static double stored_metric(Jsonb *metrics, const char *name)
{
    if (!JB_ROOT_IS_OBJECT(metrics))
        return NAN;
    const JsonbValue *value =
        getKeyJsonValueFromContainer(&metrics->root, name, (int)strlen(name), NULL);
    if (!value || value->type != jbvNumeric)
        return NAN;
    return DatumGetFloat8(
        DirectFunctionCall1(numeric_float8_no_overflow, NumericGetDatum(value->val.numeric)));
}

static void open_active_version(void *argument)
{
    ActiveVersion *active = argument;
    active->open = open_model(&active->stored, GetActiveSnapshot());
}

/* False if it is damaged, since training again is the remedy for that. */
static bool measure_active_version(const Candidate *candidate, int32 version, ActiveVersion *active)
{
    ModelReference model = candidate->request->model;
    model.version = version;
    push_statement_snapshot();
    active->stored = find_usable_image(&model, GetActiveSnapshot());
    active->metrics = (Jsonb *)catalog_metrics(&model, GetActiveSnapshot());
    ErrorData *error = try_in_subtransaction(open_active_version, active);
    if (error && error->sqlerrcode != ERRCODE_DATA_CORRUPTED)
        ReThrowError(error);
    PopActiveSnapshot();
    if (error)
        return false;

    /* This can take long, and would hold back vacuum. */
    InvalidateCatalogSnapshot();
    active->image = open_model_image(active->open);
    core_check(candidate->core, mlc_trainer_test(candidate->trainer, active->image,
                                                 active->stored.bytes, &active->on_test_rows));
    return true;
}

static const char *reason_if_no_better(const Candidate *candidate, const ActiveVersion *active)
{
    double new_score = metric(&candidate->trained->metrics, DECIDING_METRIC);
    double active_score = metric(&active->on_test_rows, DECIDING_METRIC);
    if (new_score > active_score)
        return NULL;
    return psprintf("On the test rows, its " DECIDING_METRIC " is %.4f, and version %d's is %.4f.",
                    new_score, active->stored.model.version, active_score);
}

typedef struct ModelSize {
    unsigned long long rows, labels;
    bool had_labelled_rows;
    bool has_lost_labels; /* by merging or retiring */
} ModelSize;

/* A taxonomy keeps its labels in the model, so only those that have rows count. */
static ModelSize size_of(const uint8 *image, size_t bytes, MlcRelabellings relabellings)
{
    Core *core = core_create();
    const MlcModel *stored = mlc_model_open(&core->arena, image, bytes);
    const MlcModel *model = mlc_model_open_relabelled(&core->arena, image, bytes, relabellings);
    core_check(core, stored && model);
    ModelSize size = {
        .rows = mlc_model_training_rows(model),
        .had_labelled_rows = mlc_model_had_labelled_rows(model),
        .has_lost_labels = mlc_model_label_count(model) < mlc_model_label_count(stored),
    };
    for (uint32 label = 0; label < mlc_model_label_count(model); label++)
        size.labels += mlc_model_label_support(model, label) > 0;

    /* The rows of a retired label may be gone from the query too. */
    for (size_t i = 0; i < relabellings.count; i++) {
        uint32 label = mlc_model_find_label(stored, relabellings.items[i].label);
        if (label != MLC_NO_ID && relabellings.items[i].new_label.length == 0)
            size.rows -= Min(size.rows, mlc_model_label_support(stored, label));
    }
    mlc_arena_release(&core->arena);
    return size;
}

static const char *reason_if_shrunk(const Candidate *candidate, const ActiveVersion *active,
                                    ModelSize before)
{
    ModelSize now =
        size_of(candidate->trained->image, candidate->trained->image_bytes, (MlcRelabellings){0});
    int32 version = active->stored.model.version;
    if (before.had_labelled_rows && !now.had_labelled_rows)
        return psprintf("It has no labelled row, and version %d had some.", version);
    if (2 * now.rows < before.rows)
        return psprintf("The training rows fell from %llu in version %d to %llu.", before.rows,
                        version, now.rows);
    if (2 * now.labels < before.labels)
        return psprintf("The labels with rows fell from %llu in version %d to %llu.", before.labels,
                        version, now.labels);
    return NULL;
}

/* Values from 0 to 1 vary most when each is one or the other. NaN makes it false. */
static bool is_clearly_below(Score low, Score high)
{
    double variance =
        low.mean * (1 - low.mean) / low.rows + high.mean * (1 - high.mean) / high.rows;
    double fall = high.mean - low.mean;
    return fall > MIN_RELATIVE_FALL * high.mean && fall > MIN_STANDARD_ERRORS * sqrt(variance);
}

static const char *reason_if_worse(const Candidate *candidate, const ActiveVersion *active,
                                   const char *name, bool has_lost_labels)
{
    const MlcMetrics *metrics = &candidate->trained->metrics;
    Score now = {metric(metrics, name), metric(metrics, "rows")};
    Score on_same_rows = {metric(&active->on_test_rows, name), now.rows};
    Score recorded = {stored_metric(active->metrics, name), stored_metric(active->metrics, "rows")};
    int32 version = active->stored.model.version;

    /* The active version may have learnt from today's test rows, so its own record must agree. */
    if (is_clearly_below(now, on_same_rows) &&
        !(now.mean >= (1 - MIN_RELATIVE_FALL) * recorded.mean))
        return psprintf("On the test rows, its %s is %.4f, and version %d's is %.4f.", name,
                        now.mean, version, on_same_rows.mean);

    /* Its record is of another task. */
    if (has_lost_labels)
        return NULL;

    /* Harder test rows lower both scores. If the labels are garbled, both collapse. */
    bool has_collapsed = 2 * now.mean < recorded.mean;
    if (is_clearly_below(now, recorded) && (isnan(on_same_rows.mean) || has_collapsed))
        return psprintf("On held-out rows, its %s is %.4f, and version %d's was %.4f.", name,
                        now.mean, version, recorded.mean);
    return NULL;
}

static const char *reason_if_shrunk_or_worse(const Candidate *candidate,
                                             const ActiveVersion *active)
{
    ModelSize before = size_of(active->image, active->stored.bytes, candidate->relabellings);
    const char *reason = reason_if_shrunk(candidate, active, before);
    for (size_t i = 0; !reason && i < lengthof(watched_metrics); i++)
        reason = reason_if_worse(candidate, active, watched_metrics[i], before.has_lost_labels);
    return reason;
}

const char *reason_not_to_promote(const Candidate *candidate, const ModelRow *row)
{
    const TrainingRequest *request = candidate->request;
    const char *name = request->model.name;
    MlcPromote promote = mlc_trainer_options(candidate->trainer)->promote;
    if (!row && promote == MLC_PROMOTE_NEVER)
        ereport(NOTICE,
                errmsg("version 1 of model \"%s\" is active, since it is the only one", name));
    if (!row || promote == MLC_PROMOTE_ALWAYS)
        return NULL;
    if (promote == MLC_PROMOTE_NEVER)
        return "The option \"promote\" is \"never\".";

    /* A new query may be meant for other rows and labels, so the default does not judge it. */
    if (!request->is_rerun && !recipe_has_option(&request->recipe, "promote"))
        return NULL;
    ActiveVersion active;
    if (!measure_active_version(candidate, row->active_version, &active))
        return NULL;

    bool must_be_better = promote == MLC_PROMOTE_IF_BETTER;
    const char *reason = must_be_better ? reason_if_no_better(candidate, &active)
                                        : reason_if_shrunk_or_worse(candidate, &active);
    if (reason)
        ereport(must_be_better ? NOTICE : WARNING,
                errmsg("version %d of model \"%s\" is %s than version %d, which stays active",
                       candidate->version, name, must_be_better ? "no better" : "worse",
                       row->active_version),
                errdetail("%s", reason),
                errhint("To use it all the same, call mlc_promote('%s@%d').", name,
                        candidate->version));
    return reason;
}
