#include "gradient_check.h"

#define MOST_CHECKS 24
#define NUDGE 4e-3F

/* Of the weight's largest gradient. */
#define TOLERANCE 5e-3

/* The loss's rounding error, as a share of the loss. */
#define ROUNDING 3e-7

void declare_input(MlcWeights *weights, MlcWeight *input, uint32_t rows, uint32_t columns)
{
    MlcWeight shape = {.role = MLC_ROLE_PLAIN, .rows = rows, .columns = columns, .stddev = 1};
    assert_ok(weights->arena->ctx, mlc_declare_weight(weights, input, shape));
}

static float probe_factor(const MlcTensor *tensor, size_t index)
{
    return random_between(&(MlcRandom){mlc_derive_seed(tensor->columns, index)}, -1, 1);
}

static void probe_backward(MlcGraph *graph, const void *record)
{
    MlcTensor *tensor = *(MlcTensor *const *)record;
    float *gradients = mlc_gradients_of(graph, tensor);
    for (size_t i = 0; gradients && i < mlc_value_count(tensor); i++)
        gradients[i] += probe_factor(tensor, i);
}

bool add_probe_loss(MlcGraph *graph, MlcTensor *tensor)
{
    for (size_t i = 0; tensor && i < mlc_value_count(tensor); i++)
        graph->loss += (double)probe_factor(tensor, i) * tensor->values[i];
    return tensor && mlc_record_always(graph, probe_backward, &tensor, sizeof(MlcTensor *));
}

typedef struct Check {
    MlcGraph graph;
    AddLoss add_loss;
    void *context;
} Check;

static double find_loss(Check *check)
{
    mlc_clear_graph(&check->graph);
    check->graph.records = true;
    check->graph.random.state = 1;
    assert_ok(check->graph.ctx, check->add_loss(&check->graph, check->context));
    return check->graph.loss;
}

static double find_slope(Check *check, float *value, float nudge)
{
    float original = *value, above = original + nudge, below = original - nudge;
    *value = above;
    double rise = find_loss(check);
    *value = below;
    rise -= find_loss(check);
    *value = original;
    return rise / (above - below);
}

static double gradient_at(Check *check, const MlcWeight *weight, size_t index)
{
    uint32_t row = (uint32_t)(index / weight->columns);
    const float *gradients = mlc_row_gradients(check->graph.gradients, weight, row);
    assert_ok(check->graph.ctx, gradients);
    return gradients[index % weight->columns];
}

/* Returns the weight's largest gradient. */
static double check_weight(Check *check, const MlcWeight *weight, double loss)
{
    size_t count = mlc_weight_count(weight), largest_at = 0;
    double largest = 0;
    for (size_t i = 0; i < count; i++) {
        if (fabs(gradient_at(check, weight, i)) > largest) {
            largest = fabs(gradient_at(check, weight, i));
            largest_at = i;
        }
    }
    double tolerance = TOLERANCE * largest + ROUNDING * (1 + fabs(loss)) / NUDGE;
    for (size_t i = 0; i < MLC_MIN(count, MOST_CHECKS); i++) {
        size_t at = count <= MOST_CHECKS ? i : i == 0 ? largest_at : mlc_mix(i) % count;
        double expected = gradient_at(check, weight, at);
        double slope = find_slope(check, &weight->trained[at], NUDGE);
        /* The nudge may have straddled a kink, such as ReLU's. */
        if (!(fabs(slope - expected) <= tolerance))
            slope = find_slope(check, &weight->trained[at], NUDGE / 8);
        assert_that(fabs(slope - expected) <= tolerance,
                    "weight %u, value %zu: the gradient is %g, but the loss's slope is %g",
                    weight->slot, at, expected, slope);
    }
    return largest;
}

void check_gradients(MlcWeights *weights, AddLoss add_loss, void *context)
{
    MlcContext *ctx = weights->arena->ctx;
    assert_ok(ctx, mlc_initialise_weights(weights, 1));
    bool has_avx2 = ctx->use_avx2;
    for (int use_avx2 = 0; use_avx2 <= has_avx2; use_avx2++) {
        ctx->use_avx2 = use_avx2;
        MlcGradients gradients;
        Check check = {mlc_graph_in(weights->arena), add_loss, context};
        check.graph.gradients = &gradients;
        assert_ok(ctx, mlc_start_gradients(weights->arena, weights, &gradients));
        double loss = find_loss(&check), largest = 0;
        assert_ok(ctx, mlc_backward(&check.graph));
        for (size_t i = 0; i < weights->list.count; i++)
            largest = fmax(largest, check_weight(&check, weights->list.items[i], loss));
        assert_that(largest > 1e-3, "the loss hardly depends on the weights");
    }
}
