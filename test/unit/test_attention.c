/* Norms and attention, against plain loops and finite differences. */
#include "gradient_check.h"

#include "nn/ops/attention.h"
#include "nn/ops/norm.h"

#define HEADS 3
#define HEAD_WIDTH 5
#define WIDTH (HEADS * HEAD_WIDTH)
#define SEQUENCES 5
#define MOST_KEYS 19

/* They include a sequence without queries, one without keys, and one with too few to be causal. */
static const uint32_t query_starts[SEQUENCES + 1] = {0, 3, 3, 12, 14, 18};
static const uint32_t key_starts[SEQUENCES + 1] = {0, 19, 21, 30, 30, 32};

typedef struct Case {
    MlcWeight queries, pairs, bias; /* bias is [HEADS, MOST_KEYS], by key */
    MlcNorm layer_norm, rms_norm;
    bool is_causal;
    float dropout;
} Case;

static MlcWeights declare_case(MlcArena *arena, Case *test)
{
    MlcWeights weights = {.arena = arena};
    declare_input(&weights, &test->queries, query_starts[SEQUENCES], WIDTH);
    declare_input(&weights, &test->pairs, key_starts[SEQUENCES], 2 * WIDTH);
    declare_input(&weights, &test->bias, HEADS, MOST_KEYS);
    assert_ok(arena->ctx, mlc_initialise_weights(&weights, 1));
    return weights;
}

static void add_bias(MlcGraph *graph, const void *context, const MlcHead *head, float *scores)
{
    for (size_t i = 0; i < head->query_count; i++)
        mlc_add_scaled(scores + i * head->stride, mlc_row_of(context, head->index), 1,
                       head->key_count);
}

static void bias_backward(MlcGraph *graph, const void *context, const MlcHead *head,
                          const float *gradients)
{
    float *sums = mlc_gradients_of(graph, (MlcTensor *)context) + (size_t)head->index * MOST_KEYS;
    for (size_t i = 0; i < head->query_count; i++)
        mlc_add_scaled(sums, gradients + i * head->stride, 1, head->key_count);
}

static MlcTensor *attend(MlcGraph *graph, const Case *test)
{
    MlcTensor *pairs = mlc_weight_tensor(graph, &test->pairs);
    MlcAttention attention = {
        .queries = {mlc_weight_tensor(graph, &test->queries), 0},
        .keys = {pairs, 0},
        .values = {pairs, WIDTH},
        .query_sequences = {query_starts, SEQUENCES},
        .key_sequences = {key_starts, SEQUENCES},
        .heads = HEADS,
        .head_width = HEAD_WIDTH,
        .scale = 0.4F,
        .dropout = test->dropout,
        .is_causal = test->is_causal,
        .term = {add_bias, bias_backward, mlc_weight_tensor(graph, &test->bias)},
    };
    return mlc_attend(graph, &attention);
}

static double attend_plainly(const Case *test, size_t sequence, size_t row, size_t column)
{
    size_t head = column / HEAD_WIDTH, first = head * HEAD_WIDTH;
    size_t later_queries = test->is_causal ? query_starts[sequence + 1] - 1 - row : 0;
    double sum = 0, total = 0;
    for (size_t key = key_starts[sequence]; key + later_queries < key_starts[sequence + 1]; key++) {
        const float *pair = test->pairs.trained + key * 2 * (size_t)WIDTH;
        double score = test->bias.trained[head * MOST_KEYS + key - key_starts[sequence]];
        for (size_t i = first; i < first + HEAD_WIDTH; i++)
            score += (double)test->queries.trained[row * (size_t)WIDTH + i] * pair[i];
        total += exp(0.4 * score);
        sum += exp(0.4 * score) * pair[(size_t)WIDTH + column];
    }
    return total > 0 ? sum / total : 0;
}

static void attention_matches_plain_loops(void **state)
{
    MlcArena *arena = *state;
    Case test = {0};
    declare_case(arena, &test);
    for (int variant = 0; variant < 4; variant++) {
        test.is_causal = variant & 1;
        arena->ctx->use_avx2 = (variant & 2) && mlc_cpu_has_avx2();
        MlcGraph graph = mlc_graph_in(arena);
        const MlcTensor *result = attend(&graph, &test);
        assert_ok(arena->ctx, result);
        for (size_t sequence = 0; sequence < SEQUENCES; sequence++) {
            for (size_t row = query_starts[sequence]; row < query_starts[sequence + 1]; row++) {
                for (size_t column = 0; column < result->columns; column++)
                    assert_near(mlc_row_of(result, row)[column],
                                attend_plainly(&test, sequence, row, column), 1e-5);
            }
        }
    }
}

static bool probe_attention(MlcGraph *graph, void *context)
{
    return add_probe_loss(graph, attend(graph, context));
}

static void attention_has_the_right_gradients(void **state)
{
    for (int variant = 0; variant < 4; variant++) {
        Case test = {.is_causal = variant & 1, .dropout = variant & 2 ? 0.3F : 0};
        MlcWeights weights = declare_case(*state, &test);
        check_gradients(&weights, probe_attention, &test);
    }
}

static void norms_standardise_each_row(void **state)
{
    MlcArena *arena = *state;
    MlcWeights weights = {.arena = arena};
    MlcNorm layer_norm, rms_norm;
    assert_ok(arena->ctx, mlc_declare_layer_norm(&weights, &layer_norm, 2, 7) &&
                              mlc_declare_rms_norm(&weights, &rms_norm, 2, 11) &&
                              mlc_initialise_weights(&weights, 1));
    layer_norm.gain.trained[1] = rms_norm.gain.trained[1] = 2;
    layer_norm.bias.trained[0] = 10;

    MlcGraph graph = mlc_graph_in(arena);
    MlcTensor *residual = mlc_constant(&graph, (const float[]){1, 7}, 1, 2);
    MlcTensor *x = mlc_zeros(&graph, 1, 2);
    x->values[0] = x->values[1] = 1000;
    const MlcTensor *centred = mlc_add_and_norm(&graph, &layer_norm, residual, x, 0.5F);
    assert_near(centred->values[0], 10 - 3 / 4.0, 1e-6);
    assert_near(centred->values[1], 2 * 3 / 4.0, 1e-6);
    const MlcTensor *scaled = mlc_rms_norm(&graph, &rms_norm, residual);
    assert_near(scaled->values[0], 1 / 6.0, 1e-6);
    assert_near(scaled->values[1], 2 * 7 / 6.0, 1e-6);
}

/* Each input is used twice, so that gradients are added as well as set. */
static bool probe_norms(MlcGraph *graph, void *context)
{
    const Case *test = context;
    MlcTensor *x = mlc_weight_tensor(graph, &test->queries);
    MlcTensor *y = mlc_rms_norm(graph, &test->rms_norm, x);
    MlcTensor *sum = mlc_add_and_norm(graph, &test->layer_norm, x, y, test->dropout);
    return add_probe_loss(graph, mlc_add_and_norm(graph, &test->layer_norm, sum, y, 0));
}

static void norms_have_the_right_gradients(void **state)
{
    MlcArena *arena = *state;
    MlcWeights weights = {.arena = arena};
    Case test = {.dropout = 0.3F};
    declare_input(&weights, &test.queries, 3, 43);
    assert_ok(arena->ctx, mlc_declare_layer_norm(&weights, &test.layer_norm, 43, 0.1F) &&
                              mlc_declare_rms_norm(&weights, &test.rms_norm, 43, 0.1F));
    test.layer_norm.gain.stddev = test.layer_norm.bias.stddev = test.rms_norm.gain.stddev = 0.3F;
    check_gradients(&weights, probe_norms, &test);
}

#define REACH 5

static void mask_far_keys(MlcGraph *graph, const void *context, const MlcHead *head, float *scores)
{
    for (uint32_t i = 0; i < head->query_count; i++) {
        for (uint32_t j = 0; j < head->key_count; j++)
            scores[i * head->stride + j] -= abs((int)i - (int)j) > REACH ? INFINITY : 0;
    }
}

static void a_reach_in_blocks_equals_a_mask(void **state)
{
    enum {
        TOKENS = 196
    };
    MlcSequences sequences = {(uint32_t[]){0, 2, 2, 132, TOKENS}, 4};
    MlcTensor *inputs[2], *results[2];
    for (int has_reach = 0; has_reach < 2; has_reach++) {
        MlcGraph graph = mlc_graph_in(*state);
        graph.records = true;
        MlcTensor *x = inputs[has_reach] = mlc_new_tensor(&graph, TOKENS, 3 * (size_t)WIDTH);
        MlcRandom random = {1};
        for (size_t i = 0; i < mlc_value_count(x); i++)
            x->values[i] = random_between(&random, -1, 1);
        MlcAttention attention = {{x, 0},
                                  {x, WIDTH},
                                  {x, 2 * WIDTH},
                                  sequences,
                                  sequences,
                                  .heads = HEADS,
                                  .head_width = HEAD_WIDTH,
                                  .scale = 1,
                                  .term.add = has_reach ? NULL : mask_far_keys,
                                  .reach = has_reach ? REACH : 0};
        results[has_reach] = mlc_attend(&graph, &attention);
        assert_ok(graph.ctx, add_probe_loss(&graph, results[has_reach]) && mlc_backward(&graph));
    }
    for (size_t i = 0; i < mlc_value_count(results[0]); i++)
        assert_near(results[1]->values[i], results[0]->values[i], 1e-5);
    for (size_t i = 0; i < mlc_value_count(inputs[0]); i++)
        assert_near(inputs[1]->gradients[i], inputs[0]->gradients[i], 1e-4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_reach_in_blocks_equals_a_mask),   TEST(attention_matches_plain_loops),
        TEST(attention_has_the_right_gradients), TEST(norms_standardise_each_row),
        TEST(norms_have_the_right_gradients),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
