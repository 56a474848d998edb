#include "model/train.h"

#include <inttypes.h>

#include "model/assemble.h"

/* For progress reports: the time of each other step, where one fit takes 1. */
#define HOLDING_OUT_TIME 0.1
#define TUNING_TIME 0.2
#define TESTING_TIME 0.1

/* Training says so if no cut-off holds this precision. */
#define USUAL_PRECISION 0.9

struct MlcTrainer {
    MlcArena *arena;
    char *options_json;
    MlcPlan plan;
    MlcRowStore store;
    MlcTaxonomy taxonomy;
    MlcLabelSpace space;

    double time_done, time_total;
};

MlcTrainer *mlc_trainer_create(MlcArena *arena, const char *method, const char *options_json)
{
    MlcTrainer *trainer = MLC_NEW(arena, MlcTrainer, 1);
    if (!trainer || !mlc_make_plan(arena, method, options_json, 0, &trainer->plan) ||
        !mlc_init_row_store(arena, &trainer->plan.options, &trainer->store))
        return NULL;
    trainer->arena = arena;
    if (options_json) {
        size_t json_bytes = strlen(options_json) + 1;
        trainer->options_json = mlc_alloc(arena, json_bytes, 1);
        if (!trainer->options_json)
            return NULL;
        memcpy(trainer->options_json, options_json, json_bytes);
    }
    trainer->taxonomy = (MlcTaxonomy){.store = &trainer->store,
                                      .path_separator = trainer->plan.options.path_separator};
    return trainer;
}

const MlcTrainOptions *mlc_trainer_options(const MlcTrainer *trainer)
{
    return &trainer->plan.options;
}

bool mlc_trainer_add_row(MlcTrainer *trainer, const MlcRow *row)
{
    return mlc_store_row(&trainer->store, row);
}

void mlc_trainer_skip_row(MlcTrainer *trainer)
{
    trainer->store.skipped++;
}

bool mlc_trainer_add_taxon(MlcTrainer *trainer, const MlcTaxon *taxon)
{
    return mlc_add_taxon(&trainer->taxonomy, taxon);
}

void mlc_trainer_read_labels_as_paths(MlcTrainer *trainer, const char *separator)
{
    if (!trainer->taxonomy.path_separator)
        trainer->taxonomy.path_separator = separator;
}

static MlcSpan next_span(MlcTrainer *trainer, double time)
{
    double from = trainer->time_done / trainer->time_total;
    trainer->time_done += time;
    return (MlcSpan){MLC_MIN(from, 1), MLC_MIN(trainer->time_done / trainer->time_total, 1)};
}

static bool evaluate_row(const MlcRowStore *store, size_t index, MlcText *label_buffer,
                         MlcEvaluation *evaluation)
{
    MlcList list = mlc_stored_labels(store, index);
    for (uint32_t i = 0; i < list.count; i++)
        label_buffer[i] = store->label_set.labels.items[list.ids[i]];
    MlcRow row = {
        .body = store->rows.items[index].text, .labels = label_buffer, .label_count = list.count};
    return mlc_evaluation_add_row(evaluation, &row);
}

uint32_t mlc_trainer_test_rows(const MlcTrainer *trainer)
{
    return trainer->store.split_counts[MLC_SPLIT_TEST];
}

bool mlc_trainer_test(MlcTrainer *trainer, const void *verified_image, size_t bytes,
                      MlcMetrics *metrics)
{
    *metrics = (MlcMetrics){0};
    if (mlc_trainer_test_rows(trainer) == 0)
        return true;
    MlcRun *run = trainer->arena->run;
    MLC_SCRATCH(scratch, run);
    const MlcRowStore *store = &trainer->store;
    MlcModel *model = mlc_model_open(&scratch, verified_image, bytes);
    MlcEvaluation *evaluation = model ? mlc_evaluation_create(&scratch, model, NULL) : NULL;
    MlcText *label_buffer = MLC_NEW(&scratch, MlcText, MLC_MAX_LABELS_PER_ROW);
    if (!evaluation || !label_buffer)
        return false;
    mlc_begin_phase(run, "measuring the model", next_span(trainer, TESTING_TIME),
                    mlc_trainer_test_rows(trainer));
    for (size_t i = 0; i < store->rows.count; i++) {
        if (store->rows.items[i].split != MLC_SPLIT_TEST)
            continue;
        if (!mlc_poll(run) || !evaluate_row(store, i, label_buffer, evaluation))
            return false;
        mlc_advance(run, 1);
    }
    MlcMetrics measured;
    if (!mlc_evaluation_finish(evaluation, &measured) ||
        !MLC_RESERVE(trainer->arena, metrics, measured.count))
        return false;
    memcpy(metrics->items, measured.items, measured.count * sizeof(MlcMetric));
    metrics->count = measured.count;
    return true;
}

/* Fits a model without one fold, runs it on that fold, and throws it away. */
static bool run_trial(MlcTrainer *trainer, uint8_t fold, MlcArena *arena, MlcHeldOutRows *rows,
                      MlcAssembly *final)
{
    MlcRun *run = arena->run;
    MLC_SCRATCH(scratch, run);
    MlcSpan fitting = next_span(trainer, 1), holding_out = next_span(trainer, HOLDING_OUT_TIME);
    if (!mlc_learns_a_label(&trainer->store, fold))
        return true;
    MlcAssembly trial = {
        .plan = &trainer->plan, .store = &trainer->store, .space = &trainer->space, .fold = fold};
    size_t bytes;
    const uint8_t *image = mlc_assemble(&scratch, &trial, fitting, &bytes);
    if (!image) {
        /* All the rows may be enough where these were not. If not, the final fit will say so. */
        if (run->error.status != MLC_BAD_DATA)
            return false;
        mlc_clear_error(run);
        return true;
    }
    if (!final->filler.ids) {
        MlcModel *model = mlc_model_open(&scratch, image, bytes);
        if (!model || !mlc_find_filler(trainer->arena, &trainer->store, &model->ensemble.members[0],
                                       &final->filler))
            return false;
    }
    return mlc_hold_out(arena, &trainer->store, &trainer->space, fold, image, bytes, holding_out,
                        rows);
}

static bool tune(MlcTrainer *trainer, uint8_t folds, MlcAssembly *final, MlcTuned *tuned)
{
    MLC_SCRATCH(scratch, trainer->arena->run);
    MlcHeldOutRows rows = {0};
    for (uint8_t fold = 0; fold < folds; fold++) {
        if (!run_trial(trainer, fold, &scratch, &rows, final))
            return false;
    }
    MlcSample all;
    return rows.count == 0 ||
           (mlc_draw_sample(&scratch, &trainer->store, &trainer->space, MLC_NO_FOLD, &all) &&
            mlc_tune(trainer->arena, &rows, &all, (uint64_t)trainer->plan.options.seed,
                     next_span(trainer, TUNING_TIME), tuned));
}

static bool report_calibration(const MlcTrainer *trainer, const MlcTuned *tuned,
                               MlcTrained *trained)
{
    MlcRun *run = trainer->arena->run;
    if (!tuned->calibration) {
        if (trainer->plan.options.validation > 0)
            mlc_notice(run,
                       "Scores still rank labels. Calibration takes a few hundred different texts.",
                       "too few rows can be held out, so the scores are not calibrated");
        return true;
    }
    double highest = mlc_highest_precision(tuned->calibration);
    if (highest < USUAL_PRECISION)
        mlc_notice(run, "With a higher min_precision, no tags are given.",
                   "on held-out rows, tags cannot be held to a precision above %.2f", highest);
    return MLC_PUSH(trainer->arena, &trained->metrics, (MlcMetric){"max_precision", highest});
}

bool mlc_trainer_finish(MlcTrainer *trainer, MlcTrained *trained)
{
    MlcRowStore *store = &trainer->store;
    *trained = (MlcTrained){
        .method = trainer->plan.method->name, .rows = store->rows.count, .skipped = store->skipped};
    uint64_t read = trained->rows + trained->skipped;
    if (!mlc_learns_a_label(store, MLC_NO_FOLD))
        return MLC_FAIL(
            trainer->arena->run, MLC_BAD_DATA,
            "Training needs a row, outside the test split, that has a word and a label. "
            "Rows with NULL text, NULL labels, no word or weight 0 are skipped.",
            "nothing to train on: %" PRIu64 " %s read, %" PRIu64 " skipped", read,
            read == 1 ? "row" : "rows", trained->skipped);
    uint8_t folds;
    if (!mlc_settle_labels(&trainer->taxonomy, &trainer->space) ||
        !mlc_make_plan(trainer->arena, trained->method, trainer->options_json,
                       trainer->space.learnt_count, &trainer->plan) ||
        !mlc_choose_folds(store, &trainer->plan.options, &folds))
        return false;
    bool tests = mlc_trainer_test_rows(trainer) > 0;
    trainer->time_total =
        1 + folds * (1 + HOLDING_OUT_TIME) + (folds > 0) * TUNING_TIME + tests * TESTING_TIME;

    MlcTuned tuned = {0};
    MlcAssembly final = {.plan = &trainer->plan,
                         .store = store,
                         .space = &trainer->space,
                         .fold = MLC_NO_FOLD,
                         .tuned = &tuned};
    if (!tune(trainer, folds, &final, &tuned))
        return false;
    trained->labels = trainer->space.dictionary.count;
    trained->image =
        mlc_assemble(trainer->arena, &final, next_span(trainer, 1), &trained->image_bytes);
    trained->metrics = tuned.metrics;
    if (tests || tuned.metrics.count > 0)
        trained->measured_on = tests ? "test" : "validation";
    return trained->image &&
           (!tests ||
            mlc_trainer_test(trainer, trained->image, trained->image_bytes, &trained->metrics)) &&
           report_calibration(trainer, &tuned, trained);
}
