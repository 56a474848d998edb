/* Every AVX2 kernel against its portable variant. */
#include "base/cpu.h"
#include "random_rows.h"
#include "sparse/quantize.h"
#include "sparse/search_kernels.h"
#include "text/vocabulary.h"
#include "text/words.h"

/* Elsewhere the AVX2 names must still link, though every test is then skipped. */
#if MLC_HAVE_AVX2
#define AVX2(kernel) kernel##_avx2
#else
#define AVX2(kernel) kernel##_portable
#endif

static void require_avx2(void)
{
    if (!mlc_cpu_has_avx2())
        skip();
}

static void the_host_can_turn_avx2_off(void **state)
{
    require_avx2();
    MlcContext ctx;
    mlc_context_init(&ctx, &(MlcHost){0});
    assert_true(ctx.use_avx2);
    mlc_context_init(&ctx, &(MlcHost){.portable_kernels = true});
    assert_false(ctx.use_avx2);
}

static void word_edges_are_equal(void **state)
{
    require_avx2();
    MlcRandom random = {1};
    for (size_t round = 0; round < 300; round++) {
        uint8_t texts[2][4 * MLC_EDGE_BLOCK] = {0};
        uint32_t edges[2][4 * MLC_EDGE_BLOCK];
        size_t length = (1 + round % 4) * MLC_EDGE_BLOCK;
        for (size_t i = 0; i + 1 < length; i++) {
            bool is_gap = round % 3 == 0 && i % 2;
            texts[0][i] = texts[1][i] = is_gap ? ' ' : (uint8_t)random_bits(&random);
        }
        size_t count = mlc_find_word_edges_portable(texts[0], length, edges[0]);
        assert_int_equal(AVX2(mlc_find_word_edges)(texts[1], length, edges[1]), count);
        assert_memory_equal(texts[0], texts[1], length);
        assert_memory_equal(edges[0], edges[1], count * sizeof(uint32_t));
    }
}

static void found_features_are_equal(void **state)
{
    require_avx2();
    MlcArena *arena = *state;
    MlcRandom random = {2};
    uint64_t keys[4000];
    uint32_t found[2][4000];
    for (size_t i = 0; i < 4000; i++)
        keys[i] = random_bits(&random);
    MlcVocabulary vocabulary;
    assert_ok(arena->ctx, mlc_build_vocabulary(arena, keys + 1000, 2000, &vocabulary));
    assert_int_equal(mlc_find_features_portable(&vocabulary, keys, 4000, found[0]), 2000);
    assert_int_equal(AVX2(mlc_find_features)(&vocabulary, keys, 4000, found[1]), 2000);
    assert_memory_equal(found[0], found[1], 2000 * sizeof(uint32_t));
}

enum {
    ROWS = 60,
    FEATURES = 30
};

static MlcBlockProblem random_problem(MlcArena *arena, MlcLoss loss)
{
    MlcRandom random = {3};
    MlcSolverRow *rows = NEW(arena, MlcSolverRow, ROWS);
    MlcTargets *targets = NEW(arena, MlcTargets, ROWS);
    for (uint32_t i = 0; i < ROWS; i++) {
        MlcSparseRow row = random_row(arena, &random, 1 + i % 11, FEATURES);
        float own = random_between(&random, 0, 0.5F);
        rows[i] = (MlcSolverRow){row.entries, row.count, random_between(&random, 0.5F, 2),
                                 1.25F + own, own};
        uint16_t trained = i % 2 ? UINT16_MAX : (uint16_t)(1U << i / 2 % MLC_LANES);
        uint64_t bits = random_bits(&random);
        targets[i] = (MlcTargets){(uint16_t)(trained & bits & bits >> 16 & bits >> 32), trained};
    }
    return (MlcBlockProblem){
        .options = {.loss = loss, .tolerance = 1e-4F, .bias = 0.5F},
        .rows = rows,
        .targets = targets,
        .row_count = ROWS,
        .feature_count = FEATURES,
        .weights = NEW(arena, MlcLanes, FEATURES),
        .duals = NEW(arena, MlcLanes, ROWS),
    };
}

static void assert_lanes_near(const MlcLanes *a, const MlcLanes *b, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (int lane = 0; lane < MLC_LANES; lane++)
            assert_near(a[i].of[lane], b[i].of[lane], 1e-4);
    }
}

/* Only near, because one kernel fuses its multiply-adds. */
static void solver_sweeps_are_near(void **state)
{
    require_avx2();
    for (MlcLoss loss = 0; loss <= MLC_LOSS_LOGISTIC; loss++) {
        MlcBlockProblem plain = random_problem(*state, loss), fast = random_problem(*state, loss);
        uint32_t order[ROWS], kept[2][ROWS];
        for (uint32_t i = 0; i < ROWS; i++)
            order[i] = i * 7 % ROWS;
        MlcSweep expected = {0};
        for (int pass = 0; pass < 4; pass++) {
            expected = mlc_sweep_portable(&plain, order, ROWS, 0.01F, kept[0]);
            MlcSweep sweep = AVX2(mlc_sweep)(&fast, order, ROWS, 0.01F, kept[1]);
            assert_near(sweep.violation, expected.violation, 1e-4);
            assert_int_equal(sweep.kept, expected.kept);
            assert_memory_equal(kept[0], kept[1], sweep.kept * sizeof(uint32_t));
            assert_lanes_near(plain.weights, fast.weights, FEATURES);
            assert_lanes_near(plain.duals, fast.duals, ROWS);
            assert_lanes_near(&plain.intercept, &fast.intercept, 1);
        }
        assert_int_equal(expected.kept < ROWS, loss == MLC_LOSS_SQUARED_HINGE);
    }
}

static void wide_sweeps_agree_to_the_bit(void **state)
{
    if (!mlc_cpu_has_avx512())
        skip();
    for (MlcLoss loss = 0; loss <= MLC_LOSS_LOGISTIC; loss++) {
        MlcBlockProblem problems[2] = {random_problem(*state, loss), random_problem(*state, loss)};
        uint32_t order[ROWS];
        for (int i = 0; i < 2; i++) {
            MlcContext *ctx = ((MlcArena *)*state)->ctx;
            use_kernels(ctx, i ? AVX512_KERNELS : AVX2_KERNELS);
            problems[i].options.max_passes = 9;
            assert_ok(ctx, mlc_solve_block(ctx, &problems[i], 1, order));
        }
        assert_true(problems[0].intercept.of[0] != 0);
        assert_memory_equal(problems[0].weights, problems[1].weights, FEATURES * sizeof(MlcLanes));
        assert_memory_equal(&problems[0].intercept, &problems[1].intercept, sizeof(MlcLanes));
    }
}

static void quantized_weights_are_equal(void **state)
{
    require_avx2();
    MlcRandom random = {4};
    MlcLanes lanes[ROWS];
    MlcWeightSource sources[ROWS];
    for (uint32_t i = 0; i < ROWS; i++) {
        /* Lane 0 is all zeros, and the next few are all below the threshold. */
        for (int lane = 0; lane < MLC_LANES; lane++)
            lanes[i].of[lane] = random_between(&random, -0.01F, 0.01F) * (float)(lane * lane);
        sources[i] = (MlcWeightSource){i * 7 % ROWS, random_between(&random, 0, 1)};
    }
    int8_t weights[2][ROWS][MLC_LANES];
    uint16_t nonzero[2][ROWS];
    MlcQuantizing plain = {.lanes = lanes, .sources = sources, .count = ROWS, .threshold = 0.1F};
    MlcQuantizing fast = plain;
    plain.weights = weights[0];
    plain.nonzero = nonzero[0];
    fast.weights = weights[1];
    fast.nonzero = nonzero[1];
    mlc_quantize_portable(&plain);
    AVX2(mlc_quantize)(&fast);
    assert_memory_equal(weights[0], weights[1], sizeof(weights[0]));
    assert_memory_equal(nonzero[0], nonzero[1], sizeof(nonzero[0]));
    assert_memory_equal(plain.scales.of, fast.scales.of, sizeof(plain.scales.of));
}

/* Any bytes are a valid row, and a link that is not followed may lead anywhere. */
static MlcHits random_hits(MlcArena *arena, MlcRandom *random, size_t count, uint32_t width)
{
    uint8_t *records = NEW(arena, uint8_t, 2048);
    for (size_t i = 0; i < 2048; i++)
        records[i] = (uint8_t)random_bits(random);
    MlcHit *items = NEW(arena, MlcHit, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t form = mlc_random_below(random, 2 * MLC_MAX_THIN_WEIGHTS);
        uint64_t place = mlc_random_below(random, 1024) << MLC_FORM_BITS |
                         (form > MLC_MAX_THIN_WEIGHTS ? MLC_DENSE_FORM : form);
        items[i] = mlc_make_hit(place, (int16_t)random_bits(random));
    }
    return (MlcHits){records, items, count, width};
}

static void hit_sums_are_equal(void **state)
{
    require_avx2();
    MlcRandom random = {5};
    const size_t counts[] = {0, 1, 2, 7, 255, 256, 257, 600, 33};
    for (uint32_t width = 1; width <= MLC_MAX_LEAF_SIZE; width++) {
        MlcHits hits = random_hits(*state, &random, counts[width % MLC_COUNT_OF(counts)], width);
        int32_t sums[2][MLC_MAX_LEAF_SIZE];
        memset(sums, 0x55, sizeof(sums));
        mlc_sum_hits_portable(&hits, sums[0]);
        AVX2(mlc_sum_hits)(&hits, sums[1]);
        assert_memory_equal(sums[0], sums[1], width * sizeof(int32_t));
    }
}

static void descents_are_equal(void **state)
{
    require_avx2();
    MlcRandom random = {6};
    for (uint32_t width = 1; width <= MLC_MAX_BRANCHING; width++) {
        MlcHits hits = random_hits(*state, &random, 50, width);
        MlcHit below[2][50];
        for (uint32_t child = 0; child < width; child++) {
            size_t count = mlc_descend_portable(&hits, child, below[0]);
            assert_int_equal(AVX2(mlc_descend)(&hits, child, below[1]), count);
            assert_memory_equal(below[0], below[1], count * sizeof(MlcHit));
        }
    }
}

static void output_scores_are_equal(void **state)
{
    require_avx2();
    MlcRandom random = {7};
    int32_t sums[MLC_MAX_LEAF_SIZE];
    float scales[MLC_MAX_LEAF_SIZE], intercepts[MLC_MAX_LEAF_SIZE], scores[2][MLC_MAX_LEAF_SIZE];
    for (uint32_t width = 1; width <= MLC_MAX_LEAF_SIZE; width++) {
        for (size_t i = 0; i < MLC_MAX_LEAF_SIZE; i++) {
            sums[i] = (int32_t)random_between(&random, -3e6F, 3e6F);
            scales[i] = random_between(&random, 0, 0.05F);
            intercepts[i] = random_between(&random, -2, 1);
        }
        MlcLoss loss = width % 5 ? MLC_LOSS_SQUARED_HINGE : MLC_LOSS_LOGISTIC;
        MlcNodeSums node = {sums, scales, intercepts, width, loss, -0.25F};
        mlc_score_outputs_portable(&node, scores[0]);
        AVX2(mlc_score_outputs)(&node, scores[1]);
        assert_memory_equal(scores[0], scores[1],
                            mlc_round_up(width, MLC_SCORE_STEP) * sizeof(float));
    }
}

static void score_scans_are_equal(void **state)
{
    require_avx2();
    MlcRandom random = {8};
    const float values[] = {-INFINITY, -3, -2, -1, -0.5F};
    for (uint32_t round = 0; round < 64 * MLC_COUNT_OF(values); round++) {
        uint32_t count = 1 + round % 64;
        float scores[64];
        for (uint32_t i = 0; i < 64; i++)
            scores[i] = values[i < count ? mlc_random_below(&random, 1 + round / 64) : 0];
        assert_int_equal(AVX2(mlc_best_score)(scores, count),
                         mlc_best_score_portable(scores, count));
        for (size_t i = 0; i < MLC_COUNT_OF(values); i++)
            assert_int_equal(AVX2(mlc_scores_reaching)(scores, count, values[i]),
                             mlc_scores_reaching_portable(scores, count, values[i]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_host_can_turn_avx2_off),  TEST(word_edges_are_equal),
        TEST(found_features_are_equal),    TEST(solver_sweeps_are_near),
        TEST(quantized_weights_are_equal), TEST(hit_sums_are_equal),
        TEST(descents_are_equal),          TEST(output_scores_are_equal),
        TEST(score_scans_are_equal),       TEST(wide_sweeps_agree_to_the_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
