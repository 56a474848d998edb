#include "sparse/solver.h"

#include <math.h>

#include "base/clock.h"
#include "base/cpu.h"

#define ROWS_BETWEEN_POLLS 512

/* Under this tolerance, the rows that were set aside are checked again before a solve ends. */
#define LOOSE_TOLERANCE 0.25F

static inline float sign_of(MlcTargets targets, int lane)
{
    return (float)((targets.positive >> lane & 1) * 2 - 1) * (float)(targets.trained >> lane & 1);
}

/*
 * At the optimum a dual is cost * p, where p is the probability that the margin gives the wrong
 * class. The step goes as far that way as the loss's steepest curvature on the way allows.
 */
float mlc_logistic_step(const MlcSolverRow *row, MlcTargets targets, const MlcLanes *margins,
                        const MlcLanes *duals, MlcLanes *step)
{
    float violation = 0;
    for (int lane = 0; lane < MLC_LANES; lane++) {
        float y = sign_of(targets, lane);
        float margin = y * (margins->of[lane] + row->own_squares * duals->of[lane]);
        float wanted = 1 / (1 + expf(MLC_MIN(margin, 30)));
        float held = y * duals->of[lane] / row->cost;
        float low = MLC_MIN(held, wanted), high = MLC_MAX(held, wanted);
        float steepest = MLC_MIN(MLC_MAX(low, 0.5F), high);
        float gap = y * (wanted - held);
        step->of[lane] =
            row->cost * gap / (1 + row->squares * row->cost * steepest * (1 - steepest));
        violation = MLC_MAX(violation, 4 * fabsf(gap));
    }
    return violation;
}

/* settled says that no lane has a dual, and that all are clear of the hinge by more than slack. */
static float hinge_step(const MlcSolverRow *row, MlcTargets targets, const MlcLanes *margins,
                        const MlcLanes *duals, float slack, MlcLanes *step, bool *settled)
{
    float diagonal = 0.5F / row->cost, rate = 1 / (row->squares + diagonal), violation = 0;
    *settled = true;
    for (int lane = 0; lane < MLC_LANES; lane++) {
        float y = sign_of(targets, lane), dual = y * duals->of[lane];
        float gradient = y * margins->of[lane] - y * y + (diagonal + row->own_squares) * dual;
        float change = MLC_MAX(-dual, -gradient * rate);
        step->of[lane] = y * change;
        violation = MLC_MAX(violation, fabsf(change));
        *settled &= y == 0 || (dual == 0 && gradient > slack);
    }
    return violation / rate;
}

static inline void add_lanes(MlcLanes *sums, float factor, const MlcLanes *lanes)
{
    for (int lane = 0; lane < MLC_LANES; lane++)
        sums->of[lane] += factor * lanes->of[lane];
}

MlcSweep mlc_sweep_portable(MlcBlockProblem *problem, const uint32_t *order, uint32_t count,
                            float slack, uint32_t *kept)
{
    MlcSweep sweep = {0};
    float bias_squared = problem->options.bias * problem->options.bias;
    for (uint32_t at = 0; at < count; at++) {
        uint32_t index = order[at];
        const MlcSolverRow *row = &problem->rows[index];
        MlcLanes margins = problem->intercept, step, *duals = &problem->duals[index];
        for (uint32_t i = 0; i < row->count; i++)
            add_lanes(&margins, row->entries[i].value, &problem->weights[row->entries[i].column]);
        for (uint32_t i = 0; i < problem->dense_width; i++)
            add_lanes(&margins, problem->dense_rows[index][i], &problem->dense_weights[i]);

        bool settled = false;
        MlcTargets targets = problem->targets[index];
        float violation = problem->options.loss == MLC_LOSS_LOGISTIC
                              ? mlc_logistic_step(row, targets, &margins, duals, &step)
                              : hinge_step(row, targets, &margins, duals, slack, &step, &settled);
        sweep.violation = MLC_MAX(sweep.violation, violation);
        kept[sweep.kept] = index;
        sweep.kept += !settled;
        if (violation <= MLC_NEGLIGIBLE_FRACTION * problem->options.tolerance)
            continue;

        for (int lane = 0; lane < MLC_LANES; lane++) {
            duals->of[lane] += step.of[lane];
            problem->intercept.of[lane] += bias_squared * step.of[lane];
        }
        for (uint32_t i = 0; i < row->count; i++)
            add_lanes(&problem->weights[row->entries[i].column], row->entries[i].value, &step);
        for (uint32_t i = 0; i < problem->dense_width; i++)
            add_lanes(&problem->dense_weights[i], problem->dense_rows[index][i], &step);
    }
    return sweep;
}

/* One pass over the first *count rows of order, which it shortens to the rows that are kept. */
static bool run_pass(MlcContext *ctx, MlcBlockProblem *problem, uint32_t *order, uint32_t *count,
                     float slack, float *violation)
{
    uint32_t kept = 0;
    *violation = 0;
    for (uint32_t from = 0; from < *count; from += ROWS_BETWEEN_POLLS) {
        if (!mlc_poll(ctx))
            return false;
        MlcSweep sweep = MLC_PICK_WIDEST(ctx, mlc_sweep_avx512, mlc_sweep_avx2, mlc_sweep_portable)(
            problem, order + from, MLC_MIN(ROWS_BETWEEN_POLLS, *count - from), slack, order + kept);
        kept += sweep.kept;
        *violation = MLC_MAX(*violation, sweep.violation);
    }
    *count = kept;
    return true;
}

/* order has the windows' rows together. */
static void shuffle_windows(const MlcBlockProblem *problem, MlcRandom *random, uint32_t *order,
                            uint32_t count)
{
    uint64_t rows = problem->window_rows ? problem->window_rows : problem->row_count;
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        uint64_t limit = (order[first] / rows + 1) * rows;
        while (end < count && order[end] < limit)
            end++;
        mlc_shuffle(random, order + first, end - first);
    }
}

bool mlc_solve_block(MlcContext *ctx, MlcBlockProblem *problem, uint64_t seed, uint32_t *order)
{
    memset(problem->weights, 0, problem->feature_count * sizeof(MlcLanes));
    for (uint32_t i = 0; i < problem->dense_width; i++)
        problem->dense_weights[i] = (MlcLanes){0};
    memset(problem->duals, 0, problem->row_count * sizeof(MlcLanes));
    for (int lane = 0; lane < MLC_LANES; lane++)
        problem->intercept.of[lane] = problem->options.prior;
    MlcRandom random = {seed};
    MlcSolverOptions options = problem->options;
    uint32_t active = 0;
    float violation = 0;
    for (uint32_t pass = 0; pass < options.max_passes; pass++) {
        if (violation <= options.tolerance) {
            for (active = 0; active < problem->row_count; active++)
                order[active] = active;
            violation = INFINITY;
        }
        bool saw_all = active == problem->row_count;
        shuffle_windows(problem, &random, order, active);
        /* Gradients shrink from pass to pass, so few margins will move this far again. */
        if (!run_pass(ctx, problem, order, &active, violation / 2, &violation))
            return false;
        if (violation <= options.tolerance && (saw_all || options.tolerance >= LOOSE_TOLERANCE))
            break;
        if (pass > 0 && options.deadline > 0 && mlc_now() > options.deadline)
            break;
    }
    return true;
}
