/* Measures a trained model, and tells the user what limits it. */
#include "model/train/trainer.h"

#include "model/eval/testing.h"
#include "model/predict/abilities.h"
#include "model/train/folds.h"

/* Training says so if no cut-off holds this precision. */
#define USUAL_PRECISION 0.9

bool mlc_trainer_measure(MlcTrainer *trainer, const void *verified_image, size_t bytes,
                         MlcMetrics *metrics)
{
    const MlcRelabellingList *list = &trainer->taxonomy.relabellings;
    *metrics = (MlcMetrics){0};
    return trainer->measured_rows == 0 ||
           mlc_measure_test_rows(
               &trainer->store, verified_image, bytes, (MlcRelabellings){list->items, list->count},
               mlc_trainer_next_span(trainer, trainer->step_times.testing), metrics);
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

static void report_hurry(const MlcTrainer *trainer)
{
    bool was_hurried = trainer->skipped_rows;
    for (uint32_t i = 0; i < trainer->plan.member_count; i++)
        was_hurried |= trainer->members[i].budget.was_hurried;
    if (was_hurried)
        mlc_notice(trainer->arena->ctx, "With more time, the model may be more accurate.",
                   "training was cut short, since max_seconds is %g",
                   trainer->plan.options.max_seconds);
}

static bool report_calibration(const MlcTrainer *trainer, const MlcCalibrated *calibrated,
                               MlcTrained *trained)
{
    MlcContext *ctx = trainer->arena->ctx;
    if (mlc_follows_paper(&trainer->plan))
        return true;
    if (trainer->has_only_names) {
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
    return mlc_trainer_measure(trainer, trained->image, trained->image_bytes, &trained->metrics);
}

bool mlc_trainer_report(MlcTrainer *trainer, const MlcCalibrated *calibrated, MlcTrained *trained)
{
    if (!note_abilities(trainer, trained))
        return false;
    report_hurry(trainer);
    return measure(trainer, calibrated, trained) &&
           report_calibration(trainer, calibrated, trained);
}
