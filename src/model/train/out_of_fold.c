#include "model/train/out_of_fold.h"

#include "model/train/assemble.h"
#include "model/train/folds.h"

#define FOLDS 5

/* Shortlists are large, so they wait only until there are enough to calibrate on. */
#define FEWEST_CALIBRATION_ROWS 2000
#define MOST_CALIBRATION_ROWS 20000

/* For progress reports: the fit's part of a fold's time. */
#define FITTING_FRACTION 0.8

typedef struct Validator {
    const MlcPlan *plan;
    MlcMemberState *members;
    const MlcOutOfFold *data;
    MlcCountLevels count_levels;
    MlcHeldOutRows waiting;
    MlcArena *waiting_arena;
} Validator;

static MlcSpan span_of_fold(const MlcPlan *plan, uint8_t fold)
{
    double encoding = mlc_encoding_time(plan), total = encoding + FOLDS;
    return (MlcSpan){fold > 0 ? (encoding + fold) / total : 0, (encoding + fold + 1) / total};
}

static bool run_fold(Validator *validator, uint8_t fold, MlcSpan span)
{
    const MlcOutOfFold *data = validator->data;
    MLC_SCRATCH(scratch, data->store->arena->ctx);
    if (mlc_fold_rows(data->store, fold) == 0 || !mlc_learns_a_label(data->store, fold))
        return true;
    MlcAssembly assembly = {.round = {.plan = validator->plan,
                                      .states = validator->members,
                                      .span = mlc_subspan(span, 0, FITTING_FRACTION)},
                            .store = data->store,
                            .space = data->space,
                            .fold = fold,
                            .count_levels = &validator->count_levels};
    size_t bytes;
    const uint8_t *image = mlc_assemble(&scratch, &assembly, &bytes);
    MlcHoldingOut request = {data->store, data->space,
                             fold,        image,
                             bytes,       .span = mlc_subspan(span, FITTING_FRACTION, 1)};
    return image &&
           mlc_hold_out(validator->waiting_arena, &request, &validator->waiting, &(bool){false});
}

static bool calibrate(const Validator *validator, double progress, MlcCalibrated *calibrated)
{
    const MlcOutOfFold *data = validator->data;
    const MlcHeldOutRows *waiting = &validator->waiting;
    MLC_SCRATCH(scratch, data->store->arena->ctx);
    MlcHeldOutRows rows = {0};
    for (size_t i = 0; i < waiting->count; i += waiting->count / MOST_CALIBRATION_ROWS + 1) {
        if (!MLC_PUSH(&scratch, &rows, waiting->items[i]))
            return false;
    }
    MlcSample all;
    return mlc_draw_sample(&scratch, data->store, data->space, MLC_NO_FOLD, false, &all) &&
           mlc_calibrate(data->store->arena, &rows, &all, validator->plan,
                         (MlcSpan){progress, progress}, calibrated);
}

static bool run_folds(Validator *validator, MlcRanking *rankings)
{
    const MlcOutOfFold *data = validator->data;
    MlcCalibrated calibrated = {0};
    bool is_calibrated = false;
    for (uint8_t fold = 0; fold < FOLDS; fold++) {
        MlcSpan span = span_of_fold(validator->plan, fold);
        if (!run_fold(validator, fold, span))
            return false;
        if (!is_calibrated) {
            if (validator->waiting.count < FEWEST_CALIBRATION_ROWS && fold + 1 < FOLDS)
                continue;
            if (!calibrate(validator, span.to, &calibrated))
                return false;
            is_calibrated = true;
        }
        if (!mlc_score_held_out(data->store->arena, &validator->waiting, data->space,
                                validator->plan, &calibrated, rankings))
            return false;
        mlc_arena_release(validator->waiting_arena);
        validator->waiting = (MlcHeldOutRows){0};
    }
    return true;
}

bool mlc_predict_out_of_fold(const MlcPlan *plan, MlcMemberState *members, MlcOutOfFold *result)
{
    MlcRowStore *store = result->store;
    MLC_SCRATCH(scratch, store->arena->ctx);
    MLC_SCRATCH(waiting, store->arena->ctx);
    Validator validator = {plan, members, result, .waiting_arena = &waiting};
    MlcRanking *rankings = MLC_NEW(store->arena, MlcRanking, store->rows.count);
    result->rankings = rankings;
    if (!rankings || !mlc_fold_every_row(store, result->duplicates, plan, FOLDS) ||
        !mlc_find_count_levels(&scratch, store, FOLDS, &validator.count_levels))
        return false;
    mlc_begin_fits(plan, members, &scratch, store->arena);
    bool has_run = run_folds(&validator, rankings);
    mlc_end_fits(plan, members);
    return has_run;
}
