/* The LSTM and the recurrent decoder's attention, against their equations and against slopes. */
#include "gradient_check.h"
#include "nn/ops/additive_attention.h"
#include "nn/ops/lstm.h"

enum {
    SEQUENCES = 4,
    TOKENS = 11,
    INPUTS = 3,
    WIDTH = 9
};

/* Out of order, with an empty one. The longest is long enough for the matrix to be packed. */
static const uint32_t starts[SEQUENCES + 1] = {0, 2, 8, 8, TOKENS};

typedef struct Case {
    MlcWeights weights;
    MlcLstm lstm;
    MlcWeight inputs, hidden, cell;
    MlcSequences sequences;
    bool reverses;
} Case;

static Case *make_case(MlcArena *arena, MlcSequences sequences)
{
    Case *made = NEW(arena, Case, 1);
    *made = (Case){.weights.arena = arena, .sequences = sequences};
    declare_input(&made->weights, &made->inputs, sequences.starts[sequences.count], INPUTS);
    declare_input(&made->weights, &made->hidden, sequences.count, WIDTH);
    declare_input(&made->weights, &made->cell, sequences.count, WIDTH);
    assert_ok(arena->ctx, mlc_declare_lstm(&made->weights, &made->lstm, INPUTS, WIDTH));
    made->lstm.input.bias.stddev = 1;
    assert_ok(arena->ctx, mlc_initialise_weights(&made->weights, 3));
    return made;
}

static MlcTensor *run_case(MlcGraph *graph, const Case *given, MlcLstmState *state)
{
    *state = (MlcLstmState){mlc_weight_tensor(graph, &given->hidden),
                            mlc_weight_tensor(graph, &given->cell)};
    return mlc_run_lstm(graph, &given->lstm, mlc_weight_tensor(graph, &given->inputs),
                        given->sequences, given->reverses, state);
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static void step_plainly(const MlcLstm *lstm, const float *x, double *hidden, double *cell)
{
    double gates[4][WIDTH];
    for (size_t row = 0; row < 4 * (size_t)WIDTH; row++) {
        double sum = lstm->input.bias.trained[row];
        for (size_t j = 0; j < INPUTS; j++)
            sum += lstm->input.matrix.trained[row * INPUTS + j] * x[j];
        for (size_t j = 0; j < WIDTH; j++)
            sum += lstm->recurrent.trained[row * WIDTH + j] * hidden[j];
        gates[row / WIDTH][row % WIDTH] = sum;
    }
    for (size_t j = 0; j < WIDTH; j++) {
        cell[j] = sigmoid(gates[1][j]) * cell[j] + sigmoid(gates[0][j]) * tanh(gates[2][j]);
        hidden[j] = sigmoid(gates[3][j]) * tanh(cell[j]);
    }
}

static void assert_row_near(const MlcTensor *tensor, size_t row, const double *expected)
{
    for (size_t j = 0; j < tensor->columns; j++)
        assert_near(mlc_row_of(tensor, row)[j], expected[j], 2e-6);
}

static void assert_follows_equations(MlcArena *arena, const Case *given)
{
    MlcGraph graph = mlc_graph_in(arena);
    MlcLstmState last;
    const MlcTensor *outputs = run_case(&graph, given, &last);
    assert_ok(arena->ctx, outputs);
    for (size_t i = 0; i < SEQUENCES; i++) {
        double hidden[WIDTH], cell[WIDTH];
        for (size_t j = 0; j < WIDTH; j++) {
            hidden[j] = given->hidden.trained[i * WIDTH + j];
            cell[j] = given->cell.trained[i * WIDTH + j];
        }
        for (size_t step = 0; step < starts[i + 1] - starts[i]; step++) {
            size_t token = given->reverses ? starts[i + 1] - 1 - step : starts[i] + step;
            step_plainly(&given->lstm, given->inputs.trained + token * INPUTS, hidden, cell);
            assert_row_near(outputs, token, hidden);
        }
        assert_row_near(last.hidden, i, hidden);
        assert_row_near(last.cell, i, cell);
    }
}

static void an_lstm_follows_its_equations_in_both_directions(void **state)
{
    MlcArena *arena = *state;
    Case *given = make_case(arena, (MlcSequences){starts, SEQUENCES});
    for (int variant = 0; variant < 4; variant++) {
        given->reverses = variant % 2;
        arena->ctx->use_avx2 &= variant < 2;
        assert_follows_equations(arena, given);
    }
}

static bool add_lstm_loss(MlcGraph *graph, void *context)
{
    MlcLstmState last;
    return add_probe_loss(graph, run_case(graph, context, &last)) &&
           add_probe_loss(graph, last.hidden) && add_probe_loss(graph, last.cell);
}

static void an_lstm_has_the_right_gradients(void **state)
{
    static const uint32_t single_steps[] = {0, 1, 2};
    for (int variant = 0; variant < 3; variant++) {
        Case *given = make_case(*state, variant < 2 ? (MlcSequences){starts, SEQUENCES}
                                                    : (MlcSequences){single_steps, 2});
        given->reverses = variant == 1;
        check_gradients(&given->weights, add_lstm_loss, given);
    }
}

static const uint32_t owners[] = {1, 1, 3, 0, 1};

typedef struct Attention {
    MlcWeights weights;
    MlcWeight queries, keys, values, score_vector;
    bool is_additive;
} Attention;

static Attention *make_attention(MlcArena *arena, bool is_additive)
{
    Attention *made = NEW(arena, Attention, 1);
    *made = (Attention){.weights.arena = arena, .is_additive = is_additive};
    declare_input(&made->weights, &made->queries, MLC_COUNT_OF(owners), WIDTH);
    declare_input(&made->weights, &made->keys, TOKENS, WIDTH);
    declare_input(&made->weights, &made->values, TOKENS, INPUTS);
    declare_input(&made->weights, &made->score_vector, 1, WIDTH);
    assert_ok(arena->ctx, mlc_initialise_weights(&made->weights, 4));
    return made;
}

/* Without a score_vector, the keys are the values too, as in SGM. */
static MlcTensor *attend(MlcGraph *graph, const Attention *given)
{
    MlcTensor *keys = mlc_weight_tensor(graph, &given->keys);
    MlcAttentionMemory memory = {keys, keys, {starts, SEQUENCES}, NULL};
    if (given->is_additive) {
        memory.values = mlc_weight_tensor(graph, &given->values);
        memory.score_vector = mlc_weight_tensor(graph, &given->score_vector);
    }
    return mlc_attend_additively(graph, &memory, mlc_weight_tensor(graph, &given->queries), owners);
}

static double score_plainly(const Attention *given, size_t row, size_t token)
{
    double score = 0;
    for (size_t j = 0; j < WIDTH; j++) {
        double query = given->queries.trained[row * WIDTH + j];
        double key = given->keys.trained[token * WIDTH + j];
        score +=
            given->is_additive ? given->score_vector.trained[j] * tanh(query + key) : query * key;
    }
    return score;
}

static bool add_attention_loss(MlcGraph *graph, void *context)
{
    return add_probe_loss(graph, attend(graph, context));
}

static void both_attentions_have_the_right_values_and_gradients(void **state)
{
    for (int variant = 0; variant < 3; variant++) {
        bool is_additive = variant > 0;
        Attention *given = make_attention(*state, is_additive);
        /* Values that cancel, though their exponentials would be out of range. */
        if (variant == 2) {
            given->queries.trained[0] = 60;
            given->keys.trained[(size_t)starts[1] * WIDTH] = -60;
        }
        const MlcWeight *values = is_additive ? &given->values : &given->keys;
        MlcGraph graph = mlc_graph_in(*state);
        const MlcTensor *contexts = attend(&graph, given);
        for (size_t row = 0; row < MLC_COUNT_OF(owners); row++) {
            double expected[WIDTH] = {0}, total = 0;
            size_t from = starts[owners[row]], to = starts[owners[row] + 1];
            for (size_t token = from; token < to; token++)
                total += exp(score_plainly(given, row, token));
            for (size_t at = from * values->columns; at < to * values->columns; at++)
                expected[at % values->columns] +=
                    exp(score_plainly(given, row, at / values->columns)) / total *
                    values->trained[at];
            assert_row_near(contexts, row, expected);
        }
        check_gradients(&given->weights, add_attention_loss, given);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_lstm_follows_its_equations_in_both_directions),
        TEST(an_lstm_has_the_right_gradients),
        TEST(both_attentions_have_the_right_values_and_gradients),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
