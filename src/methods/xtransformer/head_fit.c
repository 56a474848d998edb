#include "methods/xtransformer/head_fit.h"

#include "base/parallel.h"
#include "sparse/dense.h"

/* Keeps the weights moderate where all rows are alike. */
#define LEAST_STDDEV 1e-2

typedef struct Fitting {
    const MlcHeadProblem *problem;
    MlcContext *ctx;
    MlcLinear *head;
    MlcSolverRow *rows;
    const float **dense_rows;
    float scale;
} Fitting;

/* The solver is made for rows of about length 1 that have little in common. */
static bool standardise(MlcArena *scratch, Fitting *fitting)
{
    const MlcHeadProblem *problem = fitting->problem;
    uint32_t count = problem->targets.count, width = problem->embeddings.width;
    MlcDense dense = {mlc_alloc(scratch, count, width * sizeof(float)), width};
    fitting->rows = MLC_NEW(scratch, MlcSolverRow, count);
    fitting->dense_rows = MLC_NEW(scratch, const float *, count);
    if (!dense.values || !fitting->rows || !fitting->dense_rows)
        return false;
    double total = 0;
    for (uint32_t row = 0; row < count && mlc_poll_at(scratch->ctx, row); row++) {
        float *values = mlc_dense_row(dense, row);
        for (uint32_t i = 0; i < width; i++)
            values[i] = mlc_dense_row(problem->embeddings, row)[i] - problem->mean[i];
        total += mlc_dense_dot(values, values, width);
    }
    fitting->scale = (float)(1 / fmax(sqrt(total / count), LEAST_STDDEV));
    float bias = problem->solver.bias;
    for (uint32_t row = 0; row < count && mlc_poll_at(scratch->ctx, row); row++) {
        float *values = mlc_dense_row(dense, row);
        for (uint32_t i = 0; i < width; i++)
            values[i] *= fitting->scale;
        fitting->dense_rows[row] = values;
        fitting->rows[row] =
            (MlcSolverRow){.cost = problem->weights[row],
                           .squares = mlc_dense_dot(values, values, width) + bias * bias};
    }
    return mlc_poll(scratch->ctx);
}

/* Folds the standardising into the weights. */
static void store_lane(const Fitting *fitting, const MlcBlockProblem *solved, size_t lane,
                       size_t cluster)
{
    size_t width = solved->dense_width;
    float *weights = fitting->head->matrix.trained + cluster * width;
    for (size_t i = 0; i < width; i++)
        weights[i] = solved->dense_weights[i].of[lane] * fitting->scale;
    fitting->head->bias.trained[cluster] =
        solved->intercept.of[lane] - mlc_dense_dot(weights, fitting->problem->mean, width);
}

static bool fit_block(void *context, size_t block, int worker)
{
    (void)worker;
    const Fitting *fitting = context;
    const MlcHeadProblem *problem = fitting->problem;
    MLC_SCRATCH(scratch, fitting->ctx);
    uint32_t count = problem->targets.count, width = problem->embeddings.width;
    MlcTargets *targets = MLC_NEW(&scratch, MlcTargets, count);
    uint32_t *order = MLC_NEW(&scratch, uint32_t, count);
    MlcLanes *lanes = MLC_NEW(&scratch, MlcLanes, (size_t)width + count);
    if (!targets || !order || !lanes)
        return false;
    MlcRange clusters = mlc_batch(block, MLC_LANES, fitting->head->matrix.rows);
    for (uint32_t row = 0; row < count; row++) {
        MlcList own = mlc_list(&problem->targets, row);
        targets[row].trained = (uint16_t)((1U << (clusters.to - clusters.from)) - 1);
        for (uint32_t i = 0; i < own.count; i++)
            targets[row].positive |= (own.ids[i] / MLC_LANES == block) << own.ids[i] % MLC_LANES;
    }
    MlcBlockProblem solving = {.options = problem->solver,
                               .rows = fitting->rows,
                               .targets = targets,
                               .dense_rows = fitting->dense_rows,
                               .row_count = count,
                               .dense_width = width,
                               .weights = lanes,
                               .dense_weights = lanes,
                               .duals = lanes + width};
    if (!mlc_solve_block(scratch.ctx, &solving, mlc_derive_seed(problem->seed, block), order))
        return false;
    for (size_t cluster = clusters.from; cluster < clusters.to; cluster++)
        store_lane(fitting, &solving, cluster - clusters.from, cluster);
    mlc_advance(scratch.ctx, 1);
    return true;
}

bool mlc_fit_head(MlcArena *arena, const MlcHeadProblem *problem, MlcSpan span, MlcLinear *head)
{
    MLC_SCRATCH(scratch, arena->ctx);
    Fitting fitting = {.problem = problem, .ctx = arena->ctx, .head = head};
    size_t blocks = mlc_divide_up(head->matrix.rows, MLC_LANES);
    mlc_begin_phase(arena->ctx, "fitting the matcher's output layer", span, blocks);
    return mlc_make_trainable(arena, &head->matrix) && mlc_make_trainable(arena, &head->bias) &&
           standardise(&scratch, &fitting) && mlc_parallel(arena->ctx, blocks, fit_block, &fitting);
}
