#include "model/train/train.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "model/data/examples.h"
#include "model/data/unlabelled.h"
#include "model/eval/testing.h"
#include "model/predict/abilities.h"
#include "model/train/assemble.h"
#include "model/train/folds.h"
#include "model/train/teacher.h"
#include "model/train/field_rows.h"

/* For progress reports and max_seconds: the time of each step, where the first fit takes 1. */
typedef struct StepTimes {
    double encoding; /* on top of the first fit */
    double holding_out, calibrating, final_fit, testing;
} StepTimes;

/* A neural model's time to predict a row, against that to learn it in all its epochs. */
#define NEURAL_PREDICTION_TIME 0.15

/* The teacher's part of the progress, by whether it is slower than its student. */
#define SLOW_TEACHER_FRACTION 0.7
#define QUICK_TEACHER_FRACTION 0.02

/* The time to encode the rows, against that of a linear fit. */
#define ENCODING_TIME 20

/* What a fit is given once the time is up, since 0 would mean no limit. */
#define NO_TIME_LEFT 1e-9

/* Training says so if no cut-off holds this precision. */
#define USUAL_PRECISION 0.9

struct MlcTrainer {
    MlcArena *arena;
    char *options_json;
    MlcPlan plan;
    MlcRowStore store;
    MlcUnlabelled unlabelled;
    MlcPendingExamples examples;
    MlcFieldRows fields;
    MlcTaxonomy taxonomy;
    MlcLabelSpace space;
    MlcNearDuplicates duplicates;
    MlcCountLevels count_levels;
    uint32_t measured_rows; /* the test rows that are new to the model */

    MlcMemberState members[MLC_MAX_MEMBERS];

    MlcTeacher teacher; /* its image may be NULL */

    MlcSpan fitting; /* the progress that follows the teacher's */
    StepTimes step_times;
    double time_done, time_total;
    double started; /* by mlc_now */
    bool skipped_folds;
};

static size_t unlabelled_limit(const MlcPlan *plan)
{
    return plan->options.teacher || plan->embeds_once ? (size_t)plan->options.max_unlabelled : 0;
}

MlcTrainer *mlc_trainer_create(MlcArena *arena, const char *method, const char *options_json)
{
    MlcTrainer *trainer = MLC_NEW(arena, MlcTrainer, 1);
    if (!trainer || !mlc_make_plan(arena, method, options_json, 0, &trainer->plan) ||
        !mlc_init_row_store(arena, &trainer->plan.options, &trainer->store))
        return NULL;
    trainer->arena = arena;
    trainer->fitting = (MlcSpan){0, 1};
    if (options_json) {
        size_t json_bytes = strlen(options_json) + 1;
        trainer->options_json = mlc_alloc(arena, json_bytes, 1);
        if (!trainer->options_json)
            return NULL;
        memcpy(trainer->options_json, options_json, json_bytes);
    }
    trainer->taxonomy = (MlcTaxonomy){.store = &trainer->store,
                                      .path_separator = trainer->plan.options.path_separator,
                                      .names_have_meaning = trainer->plan.embeds_once};
    trainer->examples.store = &trainer->store;
    trainer->unlabelled = (MlcUnlabelled){.store = &trainer->store,
                                          .limit = unlabelled_limit(&trainer->plan),
                                          .seed = (uint64_t)trainer->plan.options.seed};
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

bool mlc_trainer_takes_unlabelled(const MlcTrainer *trainer)
{
    return trainer->unlabelled.limit > 0;
}

bool mlc_trainer_add_unlabelled(MlcTrainer *trainer, const MlcRow *row)
{
    return mlc_offer_unlabelled(&trainer->unlabelled, row);
}

void mlc_trainer_skip_row(MlcTrainer *trainer)
{
    trainer->store.skipped++;
}

bool mlc_trainer_add_taxon(MlcTrainer *trainer, const MlcTaxon *taxon)
{
    return mlc_add_taxon(&trainer->taxonomy, taxon);
}

bool mlc_trainer_add_example(MlcTrainer *trainer, const MlcExample *example)
{
    return mlc_hold_example(&trainer->examples, example);
}

bool mlc_trainer_add_relabelling(MlcTrainer *trainer, MlcRelabelling relabelling)
{
    return mlc_add_relabelling(trainer->arena, &trainer->taxonomy.relabellings, relabelling);
}

void mlc_trainer_read_labels_as_paths(MlcTrainer *trainer, const char *separator)
{
    if (!trainer->taxonomy.path_separator)
        trainer->taxonomy.path_separator = separator;
}

bool mlc_trainer_is_neural(const MlcTrainer *trainer)
{
    return trainer->plan.is_neural;
}

uint32_t mlc_trainer_member_count(const MlcTrainer *trainer)
{
    return trainer->plan.member_count;
}

void mlc_trainer_save_to(MlcTrainer *trainer, uint32_t member, const char *path,
                         double interval_seconds)
{
    trainer->members[member].budget.checkpoint_path = path;
    trainer->members[member].budget.checkpoint_interval = interval_seconds;
}

const char *mlc_trainer_pretrained_name(const MlcTrainer *trainer, uint32_t member)
{
    return mlc_pretrained_name(&trainer->plan.members[member]);
}

bool mlc_trainer_start_from(MlcTrainer *trainer, uint32_t member, MlcStartingPoint start)
{
    trainer->members[member].pretrained_hash = start.hash;
    return mlc_find_pretrained(trainer->arena->ctx, &trainer->plan.members[member], start.image,
                               start.bytes, &trainer->members[member].pretrained);
}

void mlc_trainer_set_teacher(MlcTrainer *trainer, MlcTeacher teacher)
{
    trainer->teacher = teacher;
}

static MlcSpan next_span(MlcTrainer *trainer, double time)
{
    double from = trainer->time_done / trainer->time_total;
    trainer->time_done += time;
    return mlc_subspan(trainer->fitting, MLC_MIN(from, 1),
                       MLC_MIN(trainer->time_done / trainer->time_total, 1));
}

static void estimate_step_times(MlcTrainer *trainer, uint8_t folds)
{
    const MlcRowStore *store = &trainer->store;
    double test_rows = store->split_counts[MLC_SPLIT_TEST];
    double per_row = NEURAL_PREDICTION_TIME / ((double)store->rows.count - test_rows);
    StepTimes times = {.holding_out = 0.1, .calibrating = 0.2, .final_fit = 1, .testing = 0.1};
    if (trainer->plan.embeds_once)
        times.encoding = ENCODING_TIME;
    if (trainer->plan.is_neural)
        times = (StepTimes){.holding_out = per_row * mlc_fold_rows(store, 0),
                            .calibrating = 0.002,
                            .final_fit = folds > 0 ? 0.02 : 1,
                            .testing = per_row * test_rows};
    trainer->step_times = times;
    trainer->time_total = times.encoding + folds * (1 + times.holding_out) +
                          (folds > 0) * times.calibrating + times.final_fit +
                          (test_rows > 0) * times.testing;
}

static double seconds_left(const MlcTrainer *trainer)
{
    return trainer->plan.options.max_seconds - (mlc_now() - trainer->started);
}

/* The neural models' time does not depend on the clock, so that it is the same in a resumed run. */
static MlcRound next_round(MlcTrainer *trainer, bool is_final)
{
    const MlcPlan *plan = &trainer->plan;
    MlcRound round = {.plan = plan,
                      .states = trainer->members,
                      .trains_neural = plan->is_neural && trainer->time_done == 0};
    double encoding = trainer->time_done == 0 ? trainer->step_times.encoding : 0;
    round.span = next_span(trainer, encoding + (is_final ? trainer->step_times.final_fit : 1));
    if (round.trains_neural)
        round.max_seconds = plan->options.max_seconds * (round.span.to - round.span.from);
    else if (plan->options.max_seconds > 0)
        round.max_seconds = fmax(seconds_left(trainer) / (is_final ? 1 : 2), NO_TIME_LEFT);
    return round;
}

uint32_t mlc_trainer_test_rows(const MlcTrainer *trainer)
{
    return trainer->store.split_counts[MLC_SPLIT_TEST];
}

bool mlc_trainer_test(MlcTrainer *trainer, const void *verified_image, size_t bytes,
                      MlcMetrics *metrics)
{
    const MlcRelabellingList *list = &trainer->taxonomy.relabellings;
    *metrics = (MlcMetrics){0};
    return trainer->measured_rows == 0 ||
           mlc_measure_test_rows(&trainer->store, verified_image, bytes,
                                 (MlcRelabellings){list->items, list->count},
                                 next_span(trainer, trainer->step_times.testing), metrics);
}

/* Fits a model without one fold, runs it on that fold, and throws it away. */
static bool run_fold(MlcTrainer *trainer, uint8_t fold, MlcArena *arena, MlcHeldOutRows *rows)
{
    MlcContext *ctx = arena->ctx;
    MLC_SCRATCH(scratch, ctx);
    MlcAssembly fold_model = {.round = next_round(trainer, false),
                              .store = &trainer->store,
                              .space = &trainer->space,
                              .fold = fold,
                              .count_levels = &trainer->count_levels};
    MlcSpan holding_out = next_span(trainer, trainer->step_times.holding_out);
    if (!mlc_learns_a_label(&trainer->store, fold))
        return true;
    /* A neural model is trained once, so it keeps the texts of the final model. */
    if (!trainer->plan.is_neural && !mlc_weigh_fields_for_fold(&trainer->fields, fold))
        return false;
    size_t bytes;
    const uint8_t *image = mlc_assemble(&scratch, &fold_model, &bytes);
    if (!image) {
        /*
         * All the rows may be enough where these were not. If not, the final fit will say so.
         * A neural model or an encoder gets no second try, since its state is half made.
         */
        if (ctx->error.status != MLC_BAD_DATA || trainer->plan.is_neural ||
            trainer->plan.embeds_once)
            return false;
        mlc_clear_error(ctx);
        return true;
    }
    return mlc_hold_out(arena, &trainer->store, &trainer->space, fold, image, bytes, holding_out,
                        rows);
}

/* For another fold and the final fit, with half as much again to spare for the other steps. */
static bool has_time_for_fold(const MlcTrainer *trainer, uint8_t folds_done)
{
    if (folds_done == 0 || trainer->plan.options.max_seconds == 0)
        return true;
    double per_fold = (1 + trainer->step_times.holding_out) / trainer->time_done;
    return seconds_left(trainer) > 3 * (mlc_now() - trainer->started) * per_fold;
}

static bool cross_validate(MlcTrainer *trainer, uint8_t folds, MlcCalibrated *calibrated)
{
    MLC_SCRATCH(scratch, trainer->arena->ctx);
    MlcHeldOutRows rows = {0};
    for (uint8_t fold = 0; fold < folds; fold++) {
        trainer->skipped_folds |= !has_time_for_fold(trainer, fold);
        if (trainer->skipped_folds)
            (void)next_span(trainer, 1 + trainer->step_times.holding_out);
        else if (!run_fold(trainer, fold, &scratch, &rows))
            return false;
    }
    MlcSample all;
    return mlc_weigh_fields_for_fold(&trainer->fields, MLC_NO_FOLD) &&
           mlc_draw_sample(&scratch, &trainer->store, &trainer->space, MLC_NO_FOLD, false, &all) &&
           mlc_calibrate(trainer->arena, &rows, &all, &trainer->plan,
                         next_span(trainer, folds > 0 ? trainer->step_times.calibrating : 0),
                         calibrated);
}

static bool has_pretrained_member(const MlcPlan *plan)
{
    for (uint32_t i = 0; i < plan->member_count; i++) {
        if (mlc_pretrained_name(&plan->members[i]))
            return true;
    }
    return false;
}

static bool fit_final_model(MlcTrainer *trainer, const MlcCalibrated *calibrated,
                            MlcTrained *trained)
{
    MlcAssembly final = {.store = &trainer->store,
                         .space = &trainer->space,
                         .fold = MLC_NO_FOLD,
                         .count_levels = &trainer->count_levels,
                         .calibrated = calibrated};
    if (calibrated->calibration &&
        !mlc_fit_familiarity(trainer->arena, &trainer->store, &trainer->duplicates, &trainer->space,
                             &final.familiarity))
        return false;
    /* A pretrained model knows words that no row has. */
    if (calibrated->calibration && !has_pretrained_member(&trainer->plan) &&
        !mlc_fit_overlap(trainer->arena, &trainer->store, &trainer->space, &final.overlap))
        return false;
    if (!mlc_list_learnt_texts(trainer->arena, &trainer->store, &trainer->duplicates,
                               &trainer->space, &final.learnt))
        return false;
    final.learnt.examples = trainer->examples.learnt.items;
    final.learnt.example_count = trainer->examples.learnt.count;
    final.round = next_round(trainer, true);
    trained->image = mlc_assemble(trainer->arena, &final, &trained->image_bytes);
    return trained->image != NULL;
}

static bool fit(MlcTrainer *trainer, uint8_t folds, MlcCalibrated *calibrated, MlcTrained *trained)
{
    MLC_SCRATCH(warm_starts, trainer->arena->ctx);
    trained->member_count = trainer->plan.member_count;
    for (uint32_t i = 0; i < trained->member_count; i++) {
        MlcMemberState *member = &trainer->members[i];
        member->warm_start = (MlcWarmStart){.arena = &warm_starts};
        member->history.arena = trainer->arena;
        trained->histories[i] = &member->history;
    }
    bool is_fitted =
        cross_validate(trainer, folds, calibrated) && fit_final_model(trainer, calibrated, trained);
    for (uint32_t i = 0; i < trained->member_count; i++)
        trainer->members[i].warm_start = (MlcWarmStart){0};
    return is_fitted;
}

static void report_hurry(const MlcTrainer *trainer)
{
    bool was_hurried = trainer->skipped_folds;
    for (uint32_t i = 0; i < trainer->plan.member_count; i++)
        was_hurried |= trainer->members[i].budget.was_hurried;
    if (was_hurried)
        mlc_notice(trainer->arena->ctx, "With more time, the model may be more accurate.",
                   "training was cut short, since max_seconds is %g",
                   trainer->plan.options.max_seconds);
}

static bool has_only_names(const MlcRowStore *store)
{
    size_t row = 0;
    while (store->rows.items[row].split == MLC_SPLIT_TEST ||
           mlc_stored_labels(store, row).count == 0)
        row++;
    return store->rows.items[row].origin == MLC_FROM_NAME;
}

static bool report_calibration(const MlcTrainer *trainer, const MlcCalibrated *calibrated,
                               MlcTrained *trained)
{
    MlcContext *ctx = trainer->arena->ctx;
    if (mlc_follows_paper(&trainer->plan))
        return true;
    if (has_only_names(&trainer->store)) {
        mlc_notice(ctx, "Scores are estimates. Calibration takes a query with labelled rows.",
                   "the model has learnt from names alone, so the scores are not calibrated");
        return true;
    }
    if (!calibrated->calibration || calibrated->true_labels < MLC_FEWEST_HELD_OUT_LABELS) {
        if (trainer->plan.options.validation > 0)
            mlc_notice(
                ctx,
                trainer->plan.is_neural || !calibrated->calibration
                    ? "Scores still rank labels. Calibration takes a few hundred different texts."
                    : "Scores are estimates. Calibration takes a few dozen different texts, two or "
                      "more for a label.",
                "too few rows can be held out, so the scores are not calibrated");
        return true;
    }
    if (calibrated->is_flattered) {
        mlc_notice(ctx,
                   "Scores are estimates. To calibrate and measure, add rows that the teacher has "
                   "not learnt, with the split 'validation'.",
                   "the teacher has learnt the held-out rows, so they cannot measure the model");
        return true;
    }
    double highest = mlc_highest_precision(&calibrated->calibration->cut_offs);
    if (highest < USUAL_PRECISION)
        mlc_notice(ctx, "With a higher min_precision, no tags are given.",
                   "on held-out rows, tags cannot be held to a precision above %.2f", highest);
    return MLC_PUSH(trainer->arena, &trained->metrics, (MlcMetric){"max_precision", highest});
}

/* On the test rows if there are any, and else on the held-out ones. */
static bool measure(MlcTrainer *trainer, const MlcCalibrated *calibrated, MlcTrained *trained)
{
    /* A figure from a handful of rows that the user did not pick would only mislead. */
    if (calibrated->true_labels >= MLC_FEWEST_HELD_OUT_LABELS ||
        trainer->store.split_counts[MLC_SPLIT_VALIDATION] > 0)
        trained->metrics = calibrated->metrics;
    bool needs_tests =
        trained->metrics.count == 0 || trainer->plan.options.promote == MLC_PROMOTE_IF_BETTER;
    if (!mlc_mark_learnt_test_rows(&trainer->store, &trainer->duplicates, needs_tests,
                                   &trainer->measured_rows))
        return false;
    if (trainer->measured_rows == 0) {
        trained->measured_on = trained->metrics.count > 0 ? "validation" : NULL;
        return true;
    }
    trained->measured_on = "test";
    return mlc_trainer_test(trainer, trained->image, trained->image_bytes, &trained->metrics);
}

static bool check_for_labels(const MlcTrainer *trainer, uint64_t rows_read)
{
    const MlcRowStore *store = &trainer->store;
    bool has_no_rows = store->rows.count == store->split_counts[MLC_SPLIT_TEST];
    if ((trainer->taxonomy.has_labels && (has_no_rows || trainer->taxonomy.rests_on_names)) ||
        mlc_learns_a_label(store, MLC_NO_FOLD))
        return true;
    const char *hint =
        trainer->plan.options.teacher
            ? "The teacher gave no row a label. It needs rows with NULL labels that it would tag."
            : "Training needs a row, outside the test split, that has a word and a label. "
              "Rows with NULL text, NULL labels, no word or weight 0 are skipped.";
    return MLC_FAIL(trainer->arena->ctx, MLC_BAD_DATA, hint,
                    "nothing to train on: %" PRIu64 " %s read, %" PRIu64 " skipped", rows_read,
                    rows_read == 1 ? "row" : "rows", store->skipped);
}

static bool consult_teacher(MlcTrainer *trainer)
{
    MLC_SCRATCH(scratch, trainer->arena->ctx);
    if (!trainer->teacher.image)
        return MLC_FAIL(scratch.ctx, MLC_BAD_OPTION, NULL, "the teacher was not supplied");
    if (trainer->store.unlabelled_count == 0) {
        if (mlc_trainer_takes_unlabelled(trainer))
            mlc_notice(scratch.ctx, "Have the query return further texts, with NULL labels.",
                       "the teacher is not used, since there are no unlabelled rows");
        return true;
    }
    const MlcModel *teacher =
        mlc_model_open(&scratch, trainer->teacher.image, trainer->teacher.bytes);
    if (!teacher || !mlc_model_check_labels(teacher, scratch.ctx))
        return false;
    bool is_slowest = mlc_model_is_neural(teacher) && !trainer->plan.is_neural;
    trainer->fitting.from = is_slowest ? SLOW_TEACHER_FRACTION : QUICK_TEACHER_FRACTION;
    return mlc_teach(&trainer->store, &trainer->teacher, (MlcSpan){0, trainer->fitting.from});
}

/* Step 1. */
static bool settle_data(MlcTrainer *trainer, MlcTrained *trained)
{
    MlcRowStore *store = &trainer->store;
    uint64_t read = store->rows.count + store->skipped;
    *trained = (MlcTrained){.method = trainer->plan.method->name, .rows = store->rows.count};
    if (!mlc_settle_rows(&trainer->taxonomy))
        return false;
    uint64_t skipped = store->skipped;
    trainer->fields = (MlcFieldRows){store, &trainer->unlabelled, &trainer->examples,
                                     .options = &trainer->plan.options};
    if (!mlc_settle_fields(&trainer->fields))
        return false;
    size_t joined = store->rows.count;
    trained->rows -= store->skipped - skipped;
    trained->schema = &store->schema;
    trainer->taxonomy.rests_on_names = trainer->taxonomy.has_labels &&
                                       !trainer->plan.options.teacher &&
                                       !mlc_learns_a_label(store, MLC_NO_FOLD);
    size_t empty_rows = joined - store->split_counts[MLC_SPLIT_TEST];
    if (trainer->taxonomy.rests_on_names && empty_rows > 0)
        mlc_notice(trainer->arena->ctx, "Give NULL, not '{}', to rows that are only unlabelled.",
                   "no row has a label, and %zu of them teach that none fits", empty_rows);
    if (!mlc_store_examples(&trainer->examples) || !mlc_finish_unlabelled(&trainer->unlabelled))
        return false;
    trained->rows += store->rows.count - joined;
    if (trainer->plan.options.teacher && !consult_teacher(trainer))
        return false;
    if (!mlc_finish_field_rows(&trainer->fields))
        return false;
    trained->unlabelled = store->unlabelled_count + store->derived_count;
    trained->skipped = store->skipped;
    if (!check_for_labels(trainer, read) || !mlc_settle_labels(&trainer->taxonomy, &trainer->space))
        return false;
    /* Those that had only retired labels. */
    trained->rows -= MLC_MIN(trained->rows, store->skipped - trained->skipped);
    trained->skipped = store->skipped;
    trained->labels = trainer->space.dictionary.count;
    trainer->plan.has_fields = store->schema.count > 0;
    if (!mlc_make_plan(trainer->arena, trained->method, trainer->options_json,
                       trainer->space.learnt_count, &trainer->plan))
        return false;
    /* With names for rows, the reranker would count their words twice, against their meaning. */
    if ((trainer->taxonomy.rests_on_names || has_only_names(store)) && trainer->plan.embeds_once)
        trainer->plan.options.rescore = false;
    return true;
}

static bool note_abilities(const MlcTrainer *trainer, MlcTrained *trained)
{
    MLC_SCRATCH(scratch, trainer->arena->ctx);
    const MlcModel *model = mlc_model_open(&scratch, trained->image, trained->image_bytes);
    if (!model)
        return false;
    trained->runs_transformer = mlc_model_has_transformer(model) &&
                                !(trainer->plan.method->abilities & MLC_RUNS_TRANSFORMER);
    return true;
}

bool mlc_trainer_finish(MlcTrainer *trainer, MlcTrained *trained)
{
    MlcRowStore *store = &trainer->store;
    trainer->started = mlc_now();
    if (!settle_data(trainer, trained))
        return false;

    uint8_t folds;
    if (!mlc_find_near_duplicates(trainer->arena, store, &trainer->duplicates) ||
        !mlc_choose_folds(store, &trainer->duplicates, &trainer->plan, &folds) ||
        !mlc_find_count_levels(trainer->arena, store, folds, &trainer->count_levels))
        return false;
    estimate_step_times(trainer, folds);

    MlcCalibrated calibrated = {.is_flattered = !mlc_measure_apart_from_teacher(store, folds)};
    if (!fit(trainer, folds, &calibrated, trained) || !note_abilities(trainer, trained))
        return false;
    report_hurry(trainer);
    if (!measure(trainer, &calibrated, trained))
        return false;
    return report_calibration(trainer, &calibrated, trained);
}

const MlcRowStore *mlc_trainer_rows(const MlcTrainer *trainer)
{
    return &trainer->store;
}

bool mlc_trainer_predict_out_of_fold(MlcTrainer *trainer, MlcOutOfFold *result)
{
    *result = (MlcOutOfFold){&trainer->store, &trainer->space, &trainer->duplicates, NULL};
    return settle_data(trainer, &(MlcTrained){0}) &&
           mlc_find_near_duplicates(trainer->arena, &trainer->store, &trainer->duplicates) &&
           mlc_predict_out_of_fold(&trainer->plan, trainer->members, result);
}
