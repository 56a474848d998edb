/*
 * The block solver and the node fitter against the primal problem, solved by plain gradient
 * descent in double precision.
 */
#include "random_rows.h"
#include "sparse/node_fit.h"
#include "sparse/ranker.h"

enum {
    ROWS = 40,
    SHARED_COLUMNS = 12,
    COLUMNS = SHARED_COLUMNS + ROWS, /* each row has a column of its own too */
    OUTPUTS = MLC_LANES + 3,
    NEGATIVE_ROWS = 32 /* later rows count only where they are positives */
};

typedef struct Problem {
    MlcSparseRow rows[ROWS];
    float costs[ROWS];
    int signs[OUTPUTS][ROWS]; /* 0 where the row does not count */
    MlcSolverOptions options;
} Problem;

static Problem *random_problem(MlcArena *arena, MlcLoss loss)
{
    MlcRandom random = {1};
    Problem *problem = NEW(arena, Problem, 1);
    problem->options = (MlcSolverOptions){
        .loss = loss, .tolerance = 1e-4F, .max_passes = 1000, .bias = 0.5F, .prior = -1};
    for (uint32_t i = 0; i < ROWS; i++) {
        MlcSparseRow row = random_row(arena, &random, 2 + i % 5, SHARED_COLUMNS);
        row.entries[row.count - 1].column = SHARED_COLUMNS + i;
        problem->rows[i] = row;
        problem->costs[i] = random_between(&random, 0.1F, 3);
        for (uint32_t output = 0; output < OUTPUTS; output++) {
            bool has_cue = value_at(row, output % SHARED_COLUMNS) > 0;
            bool is_positive = has_cue != (mlc_random_below(&random, 8) == 0);
            problem->signs[output][i] = is_positive ? 1 : -(i < NEGATIVE_ROWS);
        }
    }
    return problem;
}

typedef struct Solution {
    double weights[COLUMNS], intercept;
} Solution;

static double loss_slope(MlcLoss loss, double margin)
{
    return loss == MLC_LOSS_LOGISTIC ? -1 / (1 + exp(margin)) : -2 * fmax(1 - margin, 0);
}

static Solution descend_primal(const Problem *problem, uint32_t output)
{
    const MlcSolverOptions *options = &problem->options;
    Solution at = {.intercept = options->prior};
    for (double steepest = 1; steepest > 1e-5;) {
        Solution gradient = at;
        gradient.intercept -= options->prior;
        for (uint32_t i = 0; i < ROWS; i++) {
            MlcSparseRow row = problem->rows[i];
            double y = problem->signs[output][i], margin = at.intercept;
            for (uint32_t j = 0; j < row.count; j++)
                margin += at.weights[row.entries[j].column] * row.entries[j].value;
            double pull = problem->costs[i] * y * loss_slope(options->loss, y * margin);
            for (uint32_t j = 0; j < row.count; j++)
                gradient.weights[row.entries[j].column] += pull * row.entries[j].value;
            gradient.intercept += pull * options->bias * options->bias;
        }
        const double rate = 0.02;
        at.intercept -= rate * gradient.intercept;
        steepest = fabs(gradient.intercept);
        for (uint32_t column = 0; column < COLUMNS; column++) {
            at.weights[column] -= rate * gradient.weights[column];
            steepest = fmax(steepest, fabs(gradient.weights[column]));
        }
    }
    return at;
}

static MlcBlockProblem solve_block(MlcArena *arena, const Problem *problem)
{
    MlcSolverRow *rows = NEW(arena, MlcSolverRow, ROWS);
    MlcTargets *targets = NEW(arena, MlcTargets, ROWS);
    for (uint32_t i = 0; i < ROWS; i++) {
        MlcSparseRow row = problem->rows[i];
        float own = row.entries[row.count - 1].value, bias = problem->options.bias;
        rows[i] = (MlcSolverRow){row.entries, row.count - 1, problem->costs[i], 1 + bias * bias,
                                 own * own};
        for (int lane = 0; lane < MLC_LANES; lane++) {
            targets[i].positive |= (problem->signs[lane][i] > 0) << lane;
            targets[i].trained |= (problem->signs[lane][i] != 0) << lane;
        }
    }
    MlcBlockProblem block = {
        .options = problem->options,
        .rows = rows,
        .targets = targets,
        .row_count = ROWS,
        .feature_count = SHARED_COLUMNS,
        .weights = NEW(arena, MlcLanes, SHARED_COLUMNS),
        .duals = NEW(arena, MlcLanes, ROWS),
    };
    assert_ok(arena->ctx, mlc_solve_block(arena->ctx, &block, 1, NEW(arena, uint32_t, ROWS)));
    return block;
}

static void assert_block_is_optimal(MlcArena *arena, MlcLoss loss)
{
    const Problem *problem = random_problem(arena, loss);
    MlcBlockProblem blocks[2];
    blocks[0] = solve_block(arena, problem);
    arena->ctx->use_avx2 = false;
    blocks[1] = solve_block(arena, problem);
    for (uint32_t lane = 0; lane < MLC_LANES; lane++) {
        Solution optimum = descend_primal(problem, lane);
        for (const MlcBlockProblem *block = blocks; block < blocks + 2; block++) {
            assert_near(block->intercept.of[lane], optimum.intercept, 2e-3);
            for (uint32_t column = 0; column < SHARED_COLUMNS; column++)
                assert_near(block->weights[column].of[lane], optimum.weights[column], 2e-3);
            for (uint32_t i = 0; i < ROWS; i++) {
                uint32_t own = SHARED_COLUMNS + i;
                assert_near(block->duals[i].of[lane] * value_at(problem->rows[i], own),
                            optimum.weights[own], 2e-3);
            }
        }
    }
}

static void squared_hinge_reaches_the_optimum(void **state)
{
    assert_block_is_optimal(*state, MLC_LOSS_SQUARED_HINGE);
}

static void logistic_reaches_the_optimum(void **state)
{
    assert_block_is_optimal(*state, MLC_LOSS_LOGISTIC);
}

typedef struct Node {
    int8_t units[COLUMNS][OUTPUTS];
    float scales[OUTPUTS], intercepts[OUTPUTS];
} Node;

static MlcLists list_positives(MlcArena *arena, const Problem *problem)
{
    MlcListBuilder lists;
    assert_ok(arena->ctx, mlc_start_lists(arena, &lists));
    for (uint32_t output = 0; output < OUTPUTS; output++) {
        for (uint32_t i = 0; i < ROWS; i++)
            assert_ok(arena->ctx, problem->signs[output][i] <= 0 || MLC_PUSH(arena, &lists.ids, i));
        assert_ok(arena->ctx, mlc_end_list(arena, &lists));
    }
    return mlc_built_lists(&lists);
}

static Node fit_node(MlcArena *arena, Problem *problem, float threshold)
{
    MlcMatrix matrix = {problem->rows, ROWS, COLUMNS, {0}};
    MlcLists positives = list_positives(arena, problem);
    uint32_t ids[ROWS];
    float row_weights[ROWS];
    for (uint32_t i = 0; i < ROWS; i++) {
        ids[i] = i;
        row_weights[i] = problem->costs[i] / 2;
    }
    MlcNodeProblem request = {
        .matrix = &matrix,
        .row_weights = row_weights,
        .rows = {ids, NEGATIVE_ROWS},
        .positive_rows = {ids + NEGATIVE_ROWS, ROWS - NEGATIVE_ROWS},
        .positives = &positives,
        .width = OUTPUTS,
        .solver = problem->options,
        .cost = 2,
        .threshold = threshold,
    };
    Node node = {0};
    MlcNodeWeights weights;
    MlcNodeFitter *fitter = mlc_node_fitter_create(arena, &matrix);
    MlcOutputWeights outputs = {.scales = node.scales, .intercepts = node.intercepts};
    assert_ok(arena->ctx, fitter && mlc_fit_node(fitter, &request, arena, &weights, &outputs));
    for (const MlcWeightRow *row = weights.rows; row < weights.rows + weights.count; row++) {
        const uint8_t form = weights.bytes[row->offset], *bytes = weights.bytes + row->offset + 1;
        if (form == MLC_DENSE_FORM)
            memcpy(node.units[row->feature], bytes, OUTPUTS);
        for (size_t pair = 0; form != MLC_DENSE_FORM && pair < form; pair++)
            node.units[row->feature][bytes[2 * pair]] = (int8_t)bytes[2 * pair + 1];
    }
    return node;
}

static void a_node_stores_the_optimum_without_its_small_weights(void **state)
{
    Problem *problem = random_problem(*state, MLC_LOSS_SQUARED_HINGE);
    const float threshold = 0.3F;
    Node whole = fit_node(*state, problem, 0), pruned = fit_node(*state, problem, threshold);
    for (uint32_t output = 0; output < OUTPUTS; output++) {
        Solution optimum = descend_primal(problem, output);
        assert_near(whole.intercepts[output], optimum.intercept, 2e-3);
        for (uint32_t column = 0; column < COLUMNS; column++) {
            double weight = optimum.weights[column], scale = whole.scales[output];
            assert_near(whole.units[column][output] * scale, weight, scale / 2 + 2e-3);
            double cut = fmin(threshold, MLC_KEPT_FRACTION * INT8_MAX * scale);
            if (fabs(fabs(weight) - cut) > 2e-3)
                assert_int_equal(pruned.units[column][output],
                                 fabs(weight) > cut ? whole.units[column][output] : 0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(squared_hinge_reaches_the_optimum),
        TEST(logistic_reaches_the_optimum),
        TEST(a_node_stores_the_optimum_without_its_small_weights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
