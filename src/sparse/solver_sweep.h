/*
 * The body of the vector variants of mlc_sweep_portable. The including file first defines KERNEL,
 * Lanes and the operations on them. All variants round alike, and so train the same model.
 */
#ifndef MLC_SPARSE_SOLVER_SWEEP_H
#define MLC_SPARSE_SOLVER_SWEEP_H

/* The weights of this many features stay in a core's own cache, and need no prefetching. */
#define CACHED_FEATURES 12000

KERNEL Lanes dot(const MlcLanes *weights, const MlcSolverRow *row, Lanes start)
{
    /* Four running totals, so that no multiply-add waits for the one before. */
    Lanes a = start, b = {0}, c = {0}, d = {0};
    const MlcEntry *entry = row->entries;
    uint32_t left = row->count;
    for (; left >= 4; left -= 4, entry += 4) {
        a = add_scaled(a, entry[0].value, load(&weights[entry[0].column]));
        b = add_scaled(b, entry[1].value, load(&weights[entry[1].column]));
        c = add_scaled(c, entry[2].value, load(&weights[entry[2].column]));
        d = add_scaled(d, entry[3].value, load(&weights[entry[3].column]));
    }
    for (; left > 0; left--, entry++)
        b = add_scaled(b, entry->value, load(&weights[entry->column]));
    return add(add(a, c), add(b, d));
}

KERNEL void update(MlcLanes *weights, const MlcSolverRow *row, Lanes step)
{
    const MlcEntry *entry = row->entries; /* NULL for a row that is all dense */
#pragma GCC unroll 2
    for (uint32_t left = row->count; left > 0; left--, entry++) {
        MlcLanes *target = &weights[entry->column];
        store(target, add_scaled(load(target), entry->value, step));
    }
}

KERNEL Lanes dot_dense(const MlcLanes *weights, const float *values, size_t width, Lanes start)
{
    Lanes a = start, b = {0}, c = {0}, d = {0};
    size_t i = 0;
    for (; i + 4 <= width; i += 4) {
        a = add_scaled(a, values[i], load(&weights[i]));
        b = add_scaled(b, values[i + 1], load(&weights[i + 1]));
        c = add_scaled(c, values[i + 2], load(&weights[i + 2]));
        d = add_scaled(d, values[i + 3], load(&weights[i + 3]));
    }
    for (; i < width; i++)
        b = add_scaled(b, values[i], load(&weights[i]));
    return add(add(a, c), add(b, d));
}

KERNEL void update_dense(MlcLanes *weights, const float *values, size_t width, Lanes step)
{
#pragma GCC unroll 2
    for (size_t i = 0; i < width; i++)
        store(&weights[i], add_scaled(load(&weights[i]), values[i], step));
}

/*
 * The rows come in random order, so the hardware cannot foresee them. Each load needs the one
 * before: a row, then its entries, then their weights.
 */
KERNEL void prefetch_rows(const MlcBlockProblem *problem, const uint32_t *order, uint32_t left,
                          uint32_t dense_width)
{
    if (left < 6)
        return;
    __builtin_prefetch(&problem->rows[order[5]]);
    __builtin_prefetch(&problem->duals[order[3]]);
    __builtin_prefetch(&problem->targets[order[3]]);
    const MlcSolverRow *row = &problem->rows[order[3]];
    for (size_t line = 0; line < 4; line++)
        __builtin_prefetch((const void *)((uintptr_t)row->entries + line * 64));
    for (size_t i = 0; i < dense_width; i += 64 / sizeof(float))
        __builtin_prefetch(problem->dense_rows[order[1]] + i);
    if (problem->feature_count <= CACHED_FEATURES)
        return;
    for (size_t i = 32; i < row->count + 7; i += 8)
        __builtin_prefetch(row->entries + i);
    row = &problem->rows[order[1]];
#pragma GCC unroll 4
    for (uint32_t i = 0; i < row->count; i++)
        __builtin_prefetch(&problem->weights[row->entries[i].column]);
}

KERNEL MlcSweep sweep_rows(MlcBlockProblem *problem, const uint32_t *order, uint32_t count,
                           float slack, uint32_t *kept, uint32_t dense_width)
{
    MlcSweep sweep = {0};
    MlcSolverOptions options = problem->options;
    MlcLanes *weights = problem->weights;
    Lanes intercept = load(&problem->intercept);
    float negligible = MLC_NEGLIGIBLE_FRACTION * options.tolerance;
    for (uint32_t at = 0; at < count; at++) {
        prefetch_rows(problem, order + at, count - at, dense_width);
        uint32_t index = order[at];
        const MlcSolverRow *row = &problem->rows[index];
        MlcTargets targets = problem->targets[index];
        Lanes margins = dot(weights, row, intercept), duals = load(&problem->duals[index]), step;
        const float *dense = dense_width ? problem->dense_rows[index] : NULL;
        if (dense)
            margins = dot_dense(problem->dense_weights, dense, dense_width, margins);

        unsigned unsettled = options.loss == MLC_LOSS_LOGISTIC;
        float violation;
        if (options.loss == MLC_LOSS_LOGISTIC) {
            MlcLanes plain_margins, plain_step;
            store(&plain_margins, margins);
            violation = mlc_logistic_step(row, targets, &plain_margins, &problem->duals[index],
                                          &plain_step);
            step = load(&plain_step);
        } else {
            float diagonal = 0.5F / row->cost;
            step = hinge_step(targets, margins, duals, diagonal + row->own_squares,
                              1 / (row->squares + diagonal), slack, &unsettled);
            violation = largest_magnitude(step) * (row->squares + diagonal);
        }
        sweep.violation = MLC_MAX(sweep.violation, violation);
        kept[sweep.kept] = index;
        sweep.kept += unsettled != 0;
        if (violation > negligible) {
            store(&problem->duals[index], add_scaled(duals, 1, step));
            intercept = add_scaled(intercept, options.bias * options.bias, step);
            update(weights, row, step);
            if (dense)
                update_dense(problem->dense_weights, dense, dense_width, step);
        }
    }
    store(&problem->intercept, intercept);
    return sweep;
}

/* Compiled twice, so that rows without a dense part pay nothing for it. */
KERNEL MlcSweep sweep_any_rows(MlcBlockProblem *problem, const uint32_t *order, uint32_t count,
                               float slack, uint32_t *kept)
{
    return problem->dense_width == 0
               ? sweep_rows(problem, order, count, slack, kept, 0)
               : sweep_rows(problem, order, count, slack, kept, problem->dense_width);
}

#endif
