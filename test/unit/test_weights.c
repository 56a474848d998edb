/* Weights through an image and back, and projections by each of their forms. */
#include "harness.h"
#include "nn/weights.h"

typedef struct Network {
    MlcWeights weights;
    MlcWeight matrix, table, plain;
} Network;

static Network *declare(MlcArena *arena, uint32_t rows, uint32_t columns)
{
    Network *network = NEW(arena, Network, 1);
    network->weights.arena = arena;
    MlcWeight *members[] = {&network->matrix, &network->table, &network->plain};
    const MlcWeightRole roles[] = {MLC_ROLE_MATRIX, MLC_ROLE_TABLE, MLC_ROLE_PLAIN};
    for (size_t i = 0; i < MLC_COUNT_OF(members); i++) {
        MlcWeight shape = {.role = roles[i], .rows = rows, .columns = columns, .spread = 0.5F};
        assert_ok(arena->run, mlc_declare_weight(&network->weights, members[i], shape));
    }
    return network;
}

static Network *fresh(MlcArena *arena, uint32_t rows, uint32_t columns)
{
    Network *network = declare(arena, rows, columns);
    assert_ok(arena->run, mlc_initialise_weights(&network->weights, rows));
    return network;
}

static MlcImageReader store(MlcArena *arena, const Network *network, MlcPrecision precision)
{
    MlcImageWriter writer = {.arena = arena};
    assert_ok(arena->run, mlc_write_weights(&writer, 2, &network->weights, precision));
    size_t bytes;
    const uint8_t *image = mlc_finish_image(&writer, arena, &bytes);
    MlcImageReader reader;
    assert_ok(arena->run, image && mlc_open_image(arena->run, image, bytes, true, &reader));
    return reader;
}

static Network *reopen(MlcArena *arena, const Network *network, MlcPrecision precision)
{
    MlcImageReader reader = store(arena, network, precision);
    Network *opened = declare(arena, network->matrix.rows, network->matrix.columns);
    assert_ok(arena->run, mlc_read_weights(&reader, 2, &opened->weights, precision));
    return opened;
}

static float *values_of(MlcArena *arena, MlcWeight weight)
{
    assert_ok(arena->run, mlc_own_weight(arena, &weight));
    return weight.trained;
}

static void assert_weights_near(MlcArena *arena, MlcWeight a, MlcWeight b, double tolerance)
{
    const float *first = values_of(arena, a), *second = values_of(arena, b);
    for (size_t i = 0; i < mlc_weight_count(&a); i++)
        assert_near(first[i], second[i], tolerance);
}

static void test_weights_pass_between_all_forms(void **state)
{
    MlcArena *arena = *state;
    const Network *trained = fresh(arena, 37, 21);
    const Network *exact = reopen(arena, trained, MLC_PRECISION_F32);
    const Network *rounded = reopen(arena, exact, MLC_PRECISION_INT8);
    assert_null(exact->matrix.trained);
    assert_weights_near(arena, rounded->matrix, trained->matrix, 0.025);
    assert_weights_near(arena, rounded->table, trained->table, 0.0035);
    assert_weights_near(arena, rounded->plain, trained->plain, 0);

    const Network *same[][2] = {
        {trained, exact},
        {trained, reopen(arena, exact, MLC_PRECISION_F32)},
        {rounded, reopen(arena, rounded, MLC_PRECISION_F32)},
        {rounded, reopen(arena, rounded, MLC_PRECISION_INT8)},
    };
    for (size_t pair = 0; pair < MLC_COUNT_OF(same); pair++) {
        for (size_t i = 0; i < trained->weights.list.count; i++)
            assert_weights_near(arena, *same[pair][0]->weights.list.items[i],
                                *same[pair][1]->weights.list.items[i], 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_weights_pass_between_all_forms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
