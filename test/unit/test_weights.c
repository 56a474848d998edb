/* Weights through an image and back, and projections by each of their forms. */
#include "harness.h"
#include "nn/kernels/int8.h"
#include "nn/autograd/weights.h"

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
        MlcWeight shape = {.role = roles[i], .rows = rows, .columns = columns, .stddev = 0.5F};
        assert_ok(arena->ctx, mlc_declare_weight(&network->weights, members[i], shape));
    }
    return network;
}

static Network *fresh(MlcArena *arena, uint32_t rows, uint32_t columns)
{
    Network *network = declare(arena, rows, columns);
    assert_ok(arena->ctx, mlc_initialise_weights(&network->weights, rows));
    return network;
}

static MlcImageReader store(MlcArena *arena, const Network *network, MlcPrecision precision)
{
    MlcImageWriter writer = {.arena = arena};
    assert_ok(arena->ctx, mlc_write_weights(&writer, 2, &network->weights, precision));
    size_t bytes;
    const uint8_t *image = mlc_finish_image(&writer, arena, &bytes);
    MlcImageReader reader;
    assert_ok(arena->ctx, image && mlc_open_image(arena->ctx, image, bytes, true, &reader));
    return reader;
}

static Network *reopen(MlcArena *arena, const Network *network, MlcPrecision precision)
{
    MlcImageReader reader = store(arena, network, precision);
    Network *opened = declare(arena, network->matrix.rows, network->matrix.columns);
    assert_ok(arena->ctx, mlc_read_weights(&reader, 2, &opened->weights, precision));
    return opened;
}

static float *values_of(MlcArena *arena, MlcWeight weight)
{
    assert_ok(arena->ctx, mlc_make_trainable(arena, &weight));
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

static void test_frozen_weights_are_rounded_as_they_will_be_stored(void **state)
{
    MlcArena *arena = *state;
    const Network *exact = reopen(arena, fresh(arena, 37, 21), MLC_PRECISION_F32);
    const Network *stored = reopen(arena, exact, MLC_PRECISION_INT8);
    Network *tuned = reopen(arena, exact, MLC_PRECISION_F32);
    assert_ok(arena->ctx, mlc_make_trainable(arena, &tuned->table) &&
                              mlc_round_frozen_weights(arena, &tuned->weights, MLC_PRECISION_INT8));
    assert_int_equal(tuned->matrix.form, MLC_WEIGHT_INT8_PANELS);
    assert_weights_near(arena, tuned->matrix, stored->matrix, 0);
    assert_weights_near(arena, tuned->table, exact->table, 0);
    assert_weights_near(arena, tuned->plain, exact->plain, 0);
}

static void test_fresh_values_have_their_centre_and_spread(void **state)
{
    MlcArena *arena = *state;
    Network *network = declare(arena, 100, 100);
    network->matrix.mean = 2;
    assert_ok(arena->ctx, mlc_make_trainable(arena, &network->plain));
    assert_ok(arena->ctx, mlc_initialise_weights(&network->weights, 1));
    double sum = 0, squares = 0, shared = 0, count = (double)mlc_weight_count(&network->matrix);
    for (size_t i = 0; i < mlc_weight_count(&network->matrix); i++) {
        double offset = network->matrix.trained[i] - 2;
        sum += offset;
        squares += offset * offset;
        shared += offset * network->table.trained[i];
        assert_true(network->plain.trained[i] == 0);
    }
    assert_near(sum / count, 0, 0.02);
    assert_near(sqrt(squares / count), 0.5, 0.01);
    assert_near(shared / count, 0, 0.01);
}

static void test_a_wild_value_is_not_written(void **state)
{
    MlcArena *arena = *state;
    const float wild[] = {NAN, INFINITY, -2e6F};
    for (size_t turn = 0; turn < 18; turn++) {
        Network *network = fresh(arena, 17, 3);
        network->weights.list.items[turn % 3]->trained[50] = wild[turn / 3 % 3];
        MlcImageWriter writer = {.arena = arena};
        assert_refused(arena->ctx, mlc_write_weights(&writer, 0, &network->weights, turn / 9),
                       MLC_BAD_DATA, "shape [17, 3]");
    }
}

static void test_a_section_must_match_the_shapes(void **state)
{
    MlcArena *arena = *state;
    const uint32_t shapes[][2] = {
        {33, 16}, {32, 17}, {0, 0}, {UINT32_MAX, UINT32_MAX}, {1U << 31, 1U << 31}};
    for (MlcPrecision precision = 0; precision <= MLC_PRECISION_INT8; precision++) {
        MlcImageReader reader = store(arena, fresh(arena, 32, 16), precision);
        for (size_t i = 0; i < MLC_COUNT_OF(shapes); i++) {
            Network *other = declare(arena, shapes[i][0], shapes[i][1]);
            assert_refused(arena->ctx, mlc_read_weights(&reader, 2, &other->weights, precision),
                           MLC_BAD_IMAGE, "weights");
        }
    }
}

static float *random_floats(MlcArena *arena, MlcRandom *random, size_t count)
{
    float *values = NEW(arena, float, count);
    for (size_t i = 0; i < count; i++)
        values[i] = random_between(random, -1, 1);
    return values;
}

/* Both the inputs and the results have gaps between their rows. */
static MlcProjection random_projection(MlcArena *arena, MlcRandom random, const MlcWeight *matrix,
                                       size_t rows)
{
    MlcProjection projection = {.rows = rows, .matrix = matrix};
    projection.input_stride = (size_t)matrix->columns + 1;
    projection.inputs = random_floats(arena, &random, rows * projection.input_stride);
    projection.bias =
        mlc_random_below(&random, 2) ? random_floats(arena, &random, matrix->rows) : NULL;
    projection.result_stride = (size_t)matrix->rows + 1;
    projection.result = random_floats(arena, &random, rows * projection.result_stride);
    projection.adds = mlc_random_below(&random, 2);
    return projection;
}

/* The scratch has a heap block of exactly its size, and starts out dirty. */
static void project(MlcContext *ctx, MlcProjection projection)
{
    size_t bytes = mlc_projection_scratch(projection.matrix, projection.rows);
    assert_that(posix_memalign(&projection.scratch, MLC_CACHE_LINE, bytes) == 0, "out of memory");
    memset(projection.scratch, 0xFF, bytes);
    mlc_project(ctx, NULL, &projection);
    free(projection.scratch);
}

/* In int8, an input may be off by half a step, and this row's inputs span at most span. */
static void assert_row_projected(const MlcProjection *done, const float *weights, size_t row,
                                 const float *before, double span)
{
    const MlcWeight *matrix = done->matrix;
    const float *inputs = done->inputs + row * done->input_stride;
    const float *result = done->result + row * done->result_stride;
    double slack = matrix->form == MLC_WEIGHT_INT8_PANELS ? span / 254 / 2 : 0;
    for (size_t j = 0; j < matrix->rows; j++, weights += matrix->columns) {
        double sum = (done->adds ? before[j] : 0) + (done->bias ? done->bias[j] : 0), size = 0;
        for (size_t k = 0; k < matrix->columns; k++) {
            sum += (double)inputs[k] * weights[k];
            size += fabsf(weights[k]);
        }
        assert_near(result[j], sum, 1e-6 + (slack + 1e-6) * size);
    }
    assert_true(result[matrix->rows] == before[matrix->rows]);
}

/* Checks the sums, and that each row comes out the same alone. Returns the results. */
static const float *check_projection(MlcArena *arena, const MlcWeight *matrix, size_t rows)
{
    MlcRandom random = {rows * matrix->rows};
    MlcProjection whole = random_projection(arena, random, matrix, rows);
    MlcProjection alone = random_projection(arena, random, matrix, rows);
    const float *weights = values_of(arena, *matrix);
    project(arena->ctx, whole);
    alone.rows = 1;
    for (size_t row = 0; row < rows; row++) {
        assert_row_projected(&whole, weights, row, alone.result, 2);
        project(arena->ctx, alone);
        assert_memory_equal(alone.result, whole.result + row * whole.result_stride,
                            matrix->rows * sizeof(float));
        alone.inputs += alone.input_stride;
        alone.result += alone.result_stride;
    }
    return whole.result;
}

static void check_all_forms(MlcContext *ctx, size_t rows, uint32_t outputs, uint32_t depth)
{
    MLC_SCRATCH(arena, ctx);
    const Network *trained = fresh(&arena, outputs, depth);
    const MlcWeight *exact = &reopen(&arena, trained, MLC_PRECISION_F32)->matrix;
    const MlcWeight *rounded = &reopen(&arena, trained, MLC_PRECISION_INT8)->matrix;
    const float *twins[KERNELS_COUNT];
    for (Kernels kernels = 0; kernels < KERNELS_COUNT; kernels++) {
        use_kernels(ctx, kernels);
        check_projection(&arena, &trained->matrix, rows);
        check_projection(&arena, exact, rows);
        twins[kernels] = check_projection(&arena, rounded, rows);
        assert_memory_equal(twins[0], twins[kernels], rows * (outputs + 1) * sizeof(float));
    }
}

static void test_every_form_projects_each_row_by_itself(void **state)
{
    MlcArena *arena = *state;
    MlcRandom random = {1};
    for (size_t turn = 0; turn < 90; turn++) {
        uint32_t outputs = 1 + mlc_random_below(&random, 150);
        check_all_forms(arena->ctx, turn % 15, outputs, 1 + mlc_random_below(&random, 50));
    }
    check_all_forms(arena->ctx, 270, 20, 9);
    check_all_forms(arena->ctx, 4, 4200, 3);
    check_all_forms(arena->ctx, 35, 3, 2100);
}

static MlcWeight pack(MlcArena *arena, MlcOperand values, uint32_t rows, uint32_t columns,
                      MlcPrecision precision)
{
    MlcWeight packed = {.rows = rows, .columns = columns};
    void *bytes = NEW(arena, uint8_t, mlc_packed_bytes(&packed, precision));
    mlc_pack_matrix(values, rows, columns, precision, bytes, &packed);
    return packed;
}

static void test_a_transposed_matrix_can_be_packed(void **state)
{
    MlcArena *arena = *state;
    const float *values = random_floats(arena, &(MlcRandom){1}, (size_t)7 * 35);
    for (MlcPrecision precision = 0; precision <= MLC_PRECISION_INT8; precision++) {
        const float *rows =
            values_of(arena, pack(arena, mlc_transposed(values, 35), 35, 7, precision));
        for (size_t i = 0; i < (size_t)35 * 7; i++)
            assert_near(rows[i], values[i % 7 * 35 + i / 7],
                        precision == MLC_PRECISION_INT8 ? 0.02 : 0);
    }
}

/* Weights of one sign against inputs at the top of their range make the largest 16-bit sums. */
static void test_int8_sums_never_saturate(void **state)
{
    MlcArena *arena = *state;
    MlcRandom random = {1};
    enum {
        OUTPUTS = 200,
        DEPTH = 64,
        COUNT = OUTPUTS * DEPTH
    };
    float *values = NEW(arena, float, COUNT), inputs[DEPTH], result[OUTPUTS + 1] = {0};
    for (size_t i = 0; i < COUNT; i++) {
        size_t output = i / DEPTH;
        values[i] =
            random_between(&random, (float)output / OUTPUTS, 1) * (output % 2 ? 1.0F : -1.0F);
    }
    for (size_t k = 0; k < DEPTH; k++)
        inputs[k] = k ? 1 : -1e-4F;
    MlcWeight matrix =
        pack(arena, mlc_row_major(values, DEPTH), OUTPUTS, DEPTH, MLC_PRECISION_INT8);
    MlcProjection projection = {.rows = 1, .inputs = inputs, .matrix = &matrix, .result = result};
    for (Kernels kernels = 0; kernels < KERNELS_COUNT; kernels++) {
        use_kernels(arena->ctx, kernels);
        project(arena->ctx, projection);
        assert_row_projected(&projection, values_of(arena, matrix), 0, result, 1);
    }
}

static void test_int8_takes_any_inputs(void **state)
{
    MlcArena *arena = *state;
    const float weights[] = {1, 0, 0, 0},
                odd[] = {0, 1e-44F, -1e-35F, 3e38F, -3e38F, NAN, -NAN, INFINITY, -INFINITY};
    MlcWeight matrix = pack(arena, mlc_row_major(weights, 2), 2, 2, MLC_PRECISION_INT8);
    for (size_t turn = 0; turn < KERNELS_COUNT * MLC_COUNT_OF(odd); turn++) {
        use_kernels(arena->ctx, turn % KERNELS_COUNT);
        float inputs[] = {odd[turn / KERNELS_COUNT], 0}, result[2];
        project(arena->ctx,
                (MlcProjection){.rows = 1, .inputs = inputs, .matrix = &matrix, .result = result});
        if (isfinite(inputs[0])) {
            assert_near(result[0], inputs[0], 0.004 * fabsf(inputs[0]) + 1e-30);
            assert_true(result[1] == 0);
        } else {
            assert_true(isnan(result[0]));
        }
    }
}

static void assert_gives_finite_values(MlcArena *arena, const Network *network)
{
    for (size_t i = 0; i < network->weights.list.count; i++) {
        MlcWeight weight = *network->weights.list.items[i];
        assert_true(
            mlc_all_within(values_of(arena, weight), mlc_weight_count(&weight), -2e8F, 2e8F));
    }
    MlcProjection projection = random_projection(arena, (MlcRandom){1}, &network->matrix, 4);
    project(arena->ctx, projection);
    assert_true(mlc_all_within(projection.result, 4 * projection.result_stride, -1e12F, 1e12F));
}

/* It overwrites each word in turn, and keeps the damage that is accepted. */
static void test_a_damaged_section_is_refused_or_harmless(void **state)
{
    MlcArena *arena = *state;
    const uint32_t patterns[] = {0xFFFFFFFF, 0x7F7F7F7F, 0x80808080};
    for (size_t turn = 0; turn < 2 * MLC_COUNT_OF(patterns); turn++) {
        MlcPrecision precision = turn % 2;
        MlcImageReader reader = store(arena, fresh(arena, 18, 20), precision);
        size_t count, refused = 0;
        uint32_t *words = (uint32_t *)mlc_read_array(&reader, "weights", 2, sizeof(*words), &count);
        Network *network = declare(arena, 18, 20);
        for (size_t i = 0; i < count; i++) {
            uint32_t former = words[i];
            words[i] = patterns[turn / 2];
            if (!mlc_read_weights(&reader, 2, &network->weights, precision)) {
                assert_refused(arena->ctx, false, MLC_BAD_IMAGE, "weights");
                words[i] = former;
                refused++;
            }
        }
        /* The last pattern is a tiny float. */
        assert_true((refused > 0) == (turn / 2 < 2));
        assert_ok(arena->ctx, mlc_read_weights(&reader, 2, &network->weights, precision));
        for (Kernels kernels = 0; kernels < KERNELS_COUNT; kernels++) {
            use_kernels(arena->ctx, kernels);
            assert_gives_finite_values(arena, network);
        }
    }
}

static void test_a_matrix_too_deep_for_int8_stays_f32(void **state)
{
    MlcArena *arena = *state;
    const Network *trained = fresh(arena, 1, MLC_INT8_MOST_DEPTH + 1);
    assert_weights_near(arena, reopen(arena, trained, MLC_PRECISION_INT8)->matrix, trained->matrix,
                        0);
}

/* Stored models depend on these places. */
static void test_the_stored_layout_is_fixed(void **state)
{
    MlcArena *arena = *state;
    Network *network = declare(arena, 18, 7);
    for (size_t i = 0; i < network->weights.list.count; i++) {
        assert_ok(arena->ctx, mlc_make_trainable(arena, network->weights.list.items[i]));
        network->weights.list.items[i]->trained[17 * 7 + 6] = -254;
    }
    MlcImageReader reader = store(arena, network, MLC_PRECISION_F32);
    const float *floats = mlc_read_exact(&reader, "weights", 2, sizeof(float), 224 + 128 + 128);
    assert_ok(arena->ctx, floats);
    assert_true(floats[112 + 6 * 16 + 1] == -254 && floats[224 + 125] == -254 &&
                floats[352 + 125] == -254);

    reader = store(arena, network, MLC_PRECISION_INT8);
    const int8_t *bytes = mlc_read_exact(&reader, "weights", 2, 1, 768 + 256 + 512);
    assert_ok(arena->ctx, bytes);
    floats = (const float *)bytes;
    assert_true(floats[96 + 1] == 2 && floats[96 + 16 + 1] == -127 &&
                bytes[384 + 128 + 64 + 4 + 2] == -127);
    assert_true(floats[192 + 17] == 2 && bytes[768 + 72 + 125] == -127);
    assert_true(floats[256 + 125] == -254);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_weights_pass_between_all_forms),
        TEST(test_frozen_weights_are_rounded_as_they_will_be_stored),
        TEST(test_fresh_values_have_their_centre_and_spread),
        TEST(test_a_wild_value_is_not_written),
        TEST(test_a_section_must_match_the_shapes),
        TEST(test_every_form_projects_each_row_by_itself),
        TEST(test_a_transposed_matrix_can_be_packed),
        TEST(test_int8_sums_never_saturate),
        TEST(test_int8_takes_any_inputs),
        TEST(test_a_damaged_section_is_refused_or_harmless),
        TEST(test_a_matrix_too_deep_for_int8_stays_f32),
        TEST(test_the_stored_layout_is_fixed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
