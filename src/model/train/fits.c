/* Runs the fit of each fold and the final one, and shares the time among them. */
#include "model/train/trainer.h"

#include <math.h>

#include "base/clock.h"
#include "model/train/folds.h"

/* A neural model's time to predict a row, against that to learn it in all its epochs. */
#define NEURAL_PREDICTION_TIME 0.15

/* Of a limit on time: what a neural plan keeps for the calibration and the final fit. */
#define LAST_STEPS_FRACTION 0.04

/* What a fit is given once the time is up, since 0 would mean no limit. */
#define NO_TIME_LEFT 1e-9

MlcSpan mlc_trainer_next_span(MlcTrainer *trainer, double time)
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
    MlcStepTimes times = {.holding_out = 0.1, .calibrating = 0.2, .final_fit = 1, .testing = 0.1};
    times.encoding = mlc_encoding_time(&trainer->plan);
    if (trainer->plan.is_neural)
        times = (MlcStepTimes){.holding_out = per_row * mlc_fold_rows(store, 0),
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
    round.span =
        mlc_trainer_next_span(trainer, encoding + (is_final ? trainer->step_times.final_fit : 1));
    if (round.trains_neural) {
        round.max_seconds = plan->options.max_seconds * (is_final ? 1 : 1 - LAST_STEPS_FRACTION);
        round.later_rows = trainer->store.split_counts[MLC_SPLIT_TEST] +
                           (is_final ? 0.0 : mlc_fold_rows(&trainer->store, 0));
    } else if (plan->options.max_seconds > 0) {
        round.max_seconds = fmax(seconds_left(trainer) / (is_final ? 1 : 2), NO_TIME_LEFT);
    }
    return round;
}

/* The test rows come later, at the same speed, and none of them may be skipped. */
static double holding_out_deadline(const MlcTrainer *trainer, uint8_t fold)
{
    double limit = trainer->plan.options.max_seconds, rows = mlc_fold_rows(&trainer->store, fold);
    if (limit == 0 || !trainer->plan.is_neural)
        return 0;
    return mlc_now() + fmax(seconds_left(trainer) - limit * LAST_STEPS_FRACTION / 2, 0) * rows /
                           fmax(rows + trainer->store.split_counts[MLC_SPLIT_TEST], 1);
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
    MlcSpan holding_out = mlc_trainer_next_span(trainer, trainer->step_times.holding_out);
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
    MlcHoldingOut request = {&trainer->store,
                             &trainer->space,
                             fold,
                             image,
                             bytes,
                             holding_out,
                             holding_out_deadline(trainer, fold)};
    return mlc_hold_out(arena, &request, rows, &trainer->skipped_rows);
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
        trainer->skipped_rows |= !has_time_for_fold(trainer, fold);
        if (trainer->skipped_rows)
            (void)mlc_trainer_next_span(trainer, 1 + trainer->step_times.holding_out);
        else if (!run_fold(trainer, fold, &scratch, &rows))
            return false;
    }
    MlcSample all;
    return mlc_weigh_fields_for_fold(&trainer->fields, MLC_NO_FOLD) &&
           mlc_draw_sample(&scratch, &trainer->store, &trainer->space, MLC_NO_FOLD, false, &all) &&
           mlc_calibrate(
               trainer->arena, &rows, &all, &trainer->plan,
               mlc_trainer_next_span(trainer, folds > 0 ? trainer->step_times.calibrating : 0),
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

bool mlc_trainer_fit(MlcTrainer *trainer, uint8_t folds, MlcCalibrated *calibrated,
                     MlcTrained *trained)
{
    MLC_SCRATCH(warm_starts, trainer->arena->ctx);
    estimate_step_times(trainer, folds);
    trained->member_count = trainer->plan.member_count;
    for (uint32_t i = 0; i < trained->member_count; i++)
        trained->histories[i] = &trainer->members[i].history;
    mlc_begin_fits(&trainer->plan, trainer->members, &warm_starts, trainer->arena);
    bool is_fitted =
        cross_validate(trainer, folds, calibrated) && fit_final_model(trainer, calibrated, trained);
    mlc_end_fits(&trainer->plan, trainer->members);
    return is_fitted;
}
