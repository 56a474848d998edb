/* The regression, the pooled counts and the cut-offs, on draws from known curves. */
#include "harness.h"
#include "model/rerank/calibration.h"
#include "model/rerank/regression.h"

enum {
    VERDICTS = 20000
};

static double sigmoid(double odds)
{
    return 1 / (1 + exp(-odds));
}

/* A score with the log odds x is right with the log odds slope * x + offset. */
static MlcScoredLabel *draw_verdicts(MlcArena *arena, uint64_t seed, double slope, double offset)
{
    MlcRandom random = {seed};
    MlcScoredLabel *verdicts = NEW(arena, MlcScoredLabel, VERDICTS);
    for (int i = 0; i < VERDICTS; i++) {
        float odds = random_between(&random, -6, 6);
        verdicts[i] =
            (MlcScoredLabel){mlc_log_score_of_odds(odds),
                             random_between(&random, 0, 1) < sigmoid(slope * odds + offset)};
    }
    return verdicts;
}

/* Groups in which one observation, or none, is right by the odds slope * x + offset. */
static MlcObservation *draw_groups(MlcArena *arena, int size, double slope, double offset)
{
    MlcRandom random = {(uint64_t)size};
    MlcObservation *all = NEW(arena, MlcObservation, VERDICTS);
    for (MlcObservation *group = all; group < all + VERDICTS; group += size) {
        double total = 1;
        for (int i = 0; i < size; i++) {
            group[i] = (MlcObservation){.covariates = {1, random_between(&random, -4, 2)},
                                        .ends_group = i + 1 == size};
            total += exp(slope * group[i].covariates[1] + offset);
        }
        double left = random_between(&random, 0, 1) * total;
        for (int i = 0; i < size && left >= 0; i++) {
            left -= exp(slope * group[i].covariates[1] + offset);
            group[i].is_right = left < 0;
        }
    }
    return all;
}

static const MlcPrior priors[] = {{0.5F, 3, -MLC_MAX_COEFFICIENT}, {1, 3, 0.1F}};

static void fit(MlcArena *arena, const MlcObservation *all, size_t count, float *coefficients)
{
    double gain;
    assert_ok(arena->ctx, mlc_fit_regression(arena->ctx, &(MlcRegression){all, count, priors, 2},
                                             coefficients, &gain));
    assert_true(gain >= 0);
}

static void known_coefficients_are_recovered(void **state)
{
    const double curves[][2] = {{1, 0}, {0.4, -1}, {2.5, 2}};
    for (size_t i = 0; i < 2 * MLC_COUNT_OF(curves); i++) {
        double slope = curves[i / 2][0], offset = curves[i / 2][1];
        float fitted[2];
        fit(*state, draw_groups(*state, i % 2 ? 4 : 1, slope, offset), VERDICTS, fitted);
        assert_near(fitted[0], offset, 0.2);
        assert_near(fitted[1], slope, 0.15);
    }
}

static void no_observation_leaves_the_prior(void **state)
{
    float fitted[2];
    fit(*state, NULL, 0, fitted);
    assert_near(fitted[0], 0.5, 0);
    assert_near(fitted[1], 1, 0);
}

static void hopeless_observations_keep_the_bounds(void **state)
{
    const double curves[][2] = {{-1, 0}, {0, 99}, {0, -99}, {150, 0}};
    for (size_t i = 0; i < MLC_COUNT_OF(curves); i++) {
        float fitted[2];
        fit(*state, draw_groups(*state, 1, curves[i][0], curves[i][1]), 500, fitted);
        assert_true(fitted[1] >= 0.1F && fitted[1] <= MLC_MAX_COEFFICIENT);
        assert_true(fabsf(fitted[0]) <= MLC_MAX_COEFFICIENT);
        if (curves[i][0] < 0)
            assert_near(fitted[1], 0.1, 1e-6);
    }
}

/* Labels with these many rows, dealt to ten folds in turn. */
static MlcCountLevels levels_of(MlcArena *arena, const uint32_t *counts, size_t label_count)
{
    MlcRowStore store;
    assert_ok(arena->ctx, mlc_init_row_store(arena, &(MlcTrainOptions){.max_chars = 9}, &store));
    for (size_t label = 0; label < label_count; label++) {
        MlcText name = mlc_text(format_text(arena, "label%zu", label));
        MlcRow row = {
            .input.body = mlc_text("word"), .labels = &name, .label_count = 1, .weight = 1};
        for (uint32_t i = 0; i < counts[label]; i++)
            assert_ok(arena->ctx, mlc_store_row(&store, &row));
    }
    for (size_t i = 0; i < store.rows.count; i++)
        store.rows.items[i].fold = (uint8_t)(i % 10);
    MlcCountLevels levels;
    assert_ok(arena->ctx, mlc_find_count_levels(arena, &store, 10, &levels));
    return levels;
}

static void a_count_that_holding_out_lowered_looks_like_the_others(void **state)
{
    const uint32_t counts[] = {7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 100, 400};
    MlcCountLevels levels = levels_of(*state, counts, MLC_COUNT_OF(counts));
    assert_int_equal(mlc_pooled_count(&levels, 6), mlc_pooled_count(&levels, 7));
    assert_int_equal(mlc_pooled_count(&levels, 100), 90);
    assert_int_equal(mlc_pooled_count(&levels, 400), 360);
    assert_int_equal(mlc_pooled_count(&levels, 0), 0);
}

static void a_cut_off_holds_its_precision_on_new_verdicts_with_little_to_spare(void **state)
{
    MlcArena *arena = *state;
    MlcCutOffs fitted = {0};
    assert_ok(arena->ctx, mlc_fit_cut_offs(arena->ctx, draw_verdicts(arena, 1, 1, 0), VERDICTS,
                                           VERDICTS / 2, &fitted));
    const MlcScoredLabel *fresh = draw_verdicts(arena, 2, 1, 0);
    for (int step = 70; step <= 95; step += 5) {
        double tags = 0, hits = 0;
        for (int i = 0; i < VERDICTS; i++) {
            bool is_tag = expf(fresh[i].log_score) >= fitted.for_precision[step];
            tags += is_tag;
            hits += is_tag && fresh[i].is_right;
        }
        assert_near(hits / tags, (double)step / MLC_PRECISION_STEPS + 0.01, 0.02);
    }
}

static void a_precision_that_chance_could_explain_is_not_promised(void **state)
{
    MlcArena *arena = *state;
    MlcCutOffs fitted = {0};
    assert_ok(arena->ctx,
              mlc_fit_cut_offs(arena->ctx, draw_verdicts(arena, 1, 0, 99), 5, 50, &fitted));
    assert_near(mlc_highest_precision(&fitted), 0.6, 0.2);
    assert_true(fitted.for_precision[90] > 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(known_coefficients_are_recovered),
        TEST(no_observation_leaves_the_prior),
        TEST(hopeless_observations_keep_the_bounds),
        TEST(a_count_that_holding_out_lowered_looks_like_the_others),
        TEST(a_cut_off_holds_its_precision_on_new_verdicts_with_little_to_spare),
        TEST(a_precision_that_chance_could_explain_is_not_promised),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
