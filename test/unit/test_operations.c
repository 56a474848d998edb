/* The neural core's operations: values against plain formulas, and gradients against slopes. */
#include "gradient_check.h"
#include "nn/ops/losses.h"
#include "nn/ops/operations.h"

#define ROWS 5
#define COLUMNS 19

typedef struct Inputs {
    MlcWeights weights;
    MlcWeight a, b, c, tall, table;
    MlcLinear layer;
    int variant;
} Inputs;

static Inputs *declare_inputs(MlcArena *arena)
{
    Inputs *inputs = NEW(arena, Inputs, 1);
    MlcWeights *weights = &inputs->weights;
    weights->arena = arena;
    declare_input(weights, &inputs->a, ROWS, COLUMNS);
    declare_input(weights, &inputs->b, ROWS, COLUMNS);
    declare_input(weights, &inputs->c, ROWS, COLUMNS);
    declare_input(weights, &inputs->tall, COLUMNS, 3);
    MlcWeight table = {.role = MLC_ROLE_TABLE, .rows = 6, .columns = 4, .stddev = 1};
    assert_ok(arena->ctx, mlc_declare_weight(weights, &inputs->table, table) &&
                              mlc_declare_linear(weights, &inputs->layer, COLUMNS, 7, true, 0) &&
                              mlc_initialise_weights(weights, 2));
    return inputs;
}

static const uint32_t picks[] = {4, 0, 4, 2};
static const uint32_t starts[] = {0, 3, 3, ROWS};
static const float scales[ROWS] = {1, 0.5F, 2, 0, 1};

/* Each input is used a second time, so that gradients are both set and added to. */
static MlcTensor *operate(MlcGraph *graph, const Inputs *inputs, MlcTensor *a, MlcTensor *b)
{
    switch (inputs->variant) {
    case 0:
        return mlc_add(graph, mlc_add(graph, a, b), mlc_add(graph, a, a));
    case 1:
        return mlc_mul(graph, mlc_mul(graph, a, b), a);
    case 2:
        return mlc_dropout(graph, mlc_scale(graph, a, 3), 0.3F);
    case 3:
        return mlc_blend(graph, mlc_weight_tensor(graph, &inputs->c), a, b);
    case 4:
        return mlc_softmax(graph, a);
    case 5:
        return mlc_matmul(graph, a, b, true);
    case 6:
        return mlc_matmul(graph, a, mlc_weight_tensor(graph, &inputs->tall), false);
    case 7:
        return MLC_CONCAT(graph, a, b, a);
    case 8:
        return mlc_gather_rows(graph, a, picks, MLC_COUNT_OF(picks));
    case 9:
        return mlc_mean_rows(graph, a, (MlcSequences){starts, 3});
    case 10:
        return mlc_linear(graph, &inputs->layer, a);
    case 11:
        return mlc_embed(graph, &inputs->table, picks, MLC_COUNT_OF(picks));
    case 12:
        return mlc_embed(graph, &inputs->layer.matrix, picks, MLC_COUNT_OF(picks));
    default:
        return mlc_activate(graph, (MlcActivation)(inputs->variant - 13), a);
    }
}

#define VARIANTS (13 + MLC_ACTIVATION_COUNT)

static bool add_operation_loss(MlcGraph *graph, void *context)
{
    const Inputs *inputs = context;
    MlcTensor *a = mlc_weight_tensor(graph, &inputs->a), *b = mlc_weight_tensor(graph, &inputs->b);
    return add_probe_loss(graph, operate(graph, inputs, a, b)) &&
           add_probe_loss(graph, operate(graph, inputs, b, a));
}

static void every_operation_has_the_right_gradients(void **state)
{
    Inputs *inputs = declare_inputs(*state);
    for (inputs->variant = 0; inputs->variant < VARIANTS; inputs->variant++)
        check_gradients(&inputs->weights, add_operation_loss, inputs);
}

static bool add_both_losses(MlcGraph *graph, void *context)
{
    const Inputs *inputs = context;
    static const uint32_t targets[ROWS] = {0, 18, 3, 3, 7};
    const MlcList positives[ROWS] = {{picks, 2}, {0}, {targets, 3}, {picks, 1}, {targets + 4, 1}};
    return mlc_add_cross_entropy(graph, mlc_weight_tensor(graph, &inputs->a), targets, scales) &&
           mlc_add_squared_hinge(graph, mlc_weight_tensor(graph, &inputs->b), positives, scales);
}

static void the_losses_have_the_right_gradients(void **state)
{
    Inputs *inputs = declare_inputs(*state);
    check_gradients(&inputs->weights, add_both_losses, inputs);
}

static void the_losses_equal_sums_by_hand(void **state)
{
    MlcGraph graph = mlc_graph_in(*state);
    const float values[] = {2, -0.5F, MLC_MASKED};
    MlcTensor *row = mlc_constant(&graph, values, 1, 3);
    assert_true(mlc_add_cross_entropy(&graph, row, (uint32_t[]){1}, (float[]){2}));
    assert_near(graph.loss, 2 * log(1 + exp(2.5)), 1e-5);
    graph.loss = 0;
    assert_true(mlc_add_squared_hinge(&graph, row, &(MlcList){(uint32_t[]){1}, 1}, (float[]){2}));
    assert_near(graph.loss, 2 * (3 * 3 + 1.5 * 1.5), 1e-5);
}

static double plain_activation(MlcActivation activation, double x)
{
    const double values[] = {tanh(x), fmax(x, 0), x * (1 + erf(x / sqrt(2))) / 2,
                             x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2};
    return values[activation];
}

static void activations_agree_with_the_c_library(void **state)
{
    MlcGraph graph = mlc_graph_in(*state);
    bool has_avx2 = graph.ctx->use_avx2;
    for (int kind = 0; kind < MLC_ACTIVATION_COUNT * (1 + has_avx2); kind++) {
        MlcActivation activation = kind % MLC_ACTIVATION_COUNT;
        graph.ctx->use_avx2 = kind >= MLC_ACTIVATION_COUNT;
        float inputs[1001] = {NAN, 1e6F, -1e6F};
        for (int i = 3; i <= 1000; i++)
            inputs[i] = (float)(i - 500) / 40;
        MlcTensor *x = mlc_new_tensor(&graph, 1, 1001);
        memcpy(x->values, inputs, sizeof(inputs));
        const float *values = mlc_activate(&graph, activation, x)->values;
        assert_true(isnan(values[0]));
        for (int i = 1; i <= 1000; i++)
            assert_near(values[i], plain_activation(activation, inputs[i]),
                        5e-7 * fmax(1, fabsf(inputs[i])));
    }
    for (int i = -870; i <= 870; i++)
        assert_near(mlc_exp((float)i / 10) / exp((double)((float)i / 10)), 1, 3e-7);
}

static void dropout_drops_its_share_and_only_in_training(void **state)
{
    MlcGraph graph = mlc_graph_in(*state);
    MlcTensor *ones = mlc_new_tensor(&graph, 100, 200);
    for (size_t i = 0; i < mlc_value_count(ones); i++)
        ones->values[i] = 1;
    assert_ptr_equal(mlc_dropout(&graph, ones, 0.2F), ones);
    graph.records = true;
    const float *first = mlc_dropout(&graph, ones, 0.2F)->values;
    const float *second = mlc_dropout(&graph, ones, 0.2F)->values;
    double sum = 0, both_dropped = 0;
    for (size_t i = 0; i < mlc_value_count(ones); i++) {
        assert_true(first[i] == 0 || first[i] == 1.25F);
        sum += first[i];
        both_dropped += first[i] == 0 && second[i] == 0;
    }
    assert_near(sum / 20000, 1, 0.015);
    assert_near(both_dropped / 20000, 0.04, 0.006);
}

static void a_graph_reuses_its_memory(void **state)
{
    MlcGraph graph = mlc_graph_in(*state);
    size_t used = 0;
    for (int round = 0; round < 4; round++) {
        mlc_clear_graph(&graph);
        MlcMark mark = graph.next;
        MlcTensor *x = mlc_zeros(&graph, 100, 100);
        x->values[9999] = 1;
        for (int layer = 0; layer < 20; layer++)
            x = mlc_keep_only(&graph, mark, mlc_add(&graph, mlc_scale(&graph, x, 1), x));
        assert_near(x->values[9999], 1 << 20, 0);
        used = round == 1 ? graph.ctx->memory_used : used;
    }
    assert_int_equal(graph.ctx->memory_used, used);
    assert_true(used < 300000);
    assert_refused(graph.ctx, mlc_new_tensor(&graph, UINT32_MAX, UINT32_MAX), MLC_OUT_OF_MEMORY,
                   "cannot allocate");
}

/* A layer's outputs, and then the gradients of its inputs, matrix and bias, in one array. */
static float *run_wide_layer(MlcArena *arena, void *bf16_scratch, size_t *count)
{
    MlcWeights weights = {.arena = arena};
    MlcWeight input;
    MlcLinear layer;
    MlcGradients gradients;
    declare_input(&weights, &input, 70, 600);
    assert_ok(arena->ctx, mlc_declare_linear(&weights, &layer, 600, 70, true, 0));
    layer.bias.stddev = 1;
    assert_ok(arena->ctx, mlc_initialise_weights(&weights, 1) &&
                              mlc_start_gradients(arena, &weights, &gradients));
    MlcGraph graph = mlc_graph_in(arena);
    graph.records = true;
    graph.gradients = &gradients;
    graph.bf16_scratch = bf16_scratch;
    MlcTensor *outputs = mlc_linear(&graph, &layer, mlc_weight_tensor(&graph, &input));
    assert_ok(arena->ctx, add_probe_loss(&graph, outputs) && mlc_backward(&graph));
    float *all = NEW(arena, float, 100000);
    *count = mlc_value_count(outputs);
    memcpy(all, outputs->values, *count * sizeof(float));
    for (size_t i = 0; i < weights.list.count; i++) {
        const MlcWeight *weight = weights.list.items[i];
        memcpy(all + *count, mlc_weight_gradients(&gradients, weight),
               mlc_weight_count(weight) * sizeof(float));
        *count += mlc_weight_count(weight);
    }
    return all;
}

static void mixed_precision_changes_a_layer_only_by_rounding(void **state)
{
    MlcArena *arena = *state;
    if (!mlc_has_fast_bf16(arena->ctx))
        skip();
    size_t count, differing = 0;
    const float *exact = run_wide_layer(arena, NULL, &count);
    const float *mixed = run_wide_layer(arena, NEW(arena, uint8_t, MLC_BF16_SCRATCH_BYTES), &count);
    for (size_t i = 0; i < count; i++) {
        assert_near(mixed[i], exact[i], 0.08);
        differing += mixed[i] != exact[i];
    }
    assert_true(differing > count / 10 * 9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_operation_has_the_right_gradients),
        TEST(the_losses_have_the_right_gradients),
        TEST(the_losses_equal_sums_by_hand),
        TEST(activations_agree_with_the_c_library),
        TEST(dropout_drops_its_share_and_only_in_training),
        TEST(a_graph_reuses_its_memory),
        TEST(mixed_precision_changes_a_layer_only_by_rounding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
