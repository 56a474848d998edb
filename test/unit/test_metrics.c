/* The ranking, tag and calibration metrics, against calculations by hand. */
#include "find_metric.h"
#include "lettered_labels.h"

/* Three rows: hits at ranks 1 and 3 of three true labels; one miss; and no true label at all. */
static MlcRankingMetrics measure_three_rows(uint32_t k)
{
    MlcRankingSums sums = {.k = k};
    mlc_add_outcome(&sums, &(MlcOutcome){(double[]){1, 0, 4, 0}, 4, (double[]){4, 2, 1}, 3});
    mlc_add_outcome(&sums, &(MlcOutcome){(double[]){0}, 1, (double[]){3}, 1});
    mlc_add_outcome(&sums, &(MlcOutcome){(double[]){0, 0}, 2, NULL, 0});
    return mlc_ranking_metrics(&sums);
}

static void at_one_only_the_best_label_counts(void **state)
{
    MlcRankingMetrics metrics = measure_three_rows(1);
    assert_near(metrics.precision, 1.0 / 3, 1e-12);
    assert_near(metrics.recall, 1.0 / 3 / 2, 1e-12);
    assert_near(metrics.ndcg, 1.0 / 2, 1e-12);
    assert_near(metrics.propensity_precision, 1.0 / (4 + 3), 1e-12);
}

static void precision_divides_by_k_however_few_were_predicted(void **state)
{
    MlcRankingMetrics metrics = measure_three_rows(5);
    assert_near(metrics.precision, 2.0 / 15, 1e-12);
    assert_near(metrics.recall, 2.0 / 3 / 2, 1e-12);
    assert_near(metrics.ndcg, (1 + 0.5) / (1 + 1 / log2(3) + 0.5) / 2, 1e-12);
    assert_near(metrics.propensity_precision, (1.0 + 4) / (7 + 3), 1e-12);
}

static void an_undefined_ratio_is_nan(void **state)
{
    MlcRankingSums sums = {.k = 3};
    assert_true(isnan(mlc_ranking_metrics(&sums).precision));
    mlc_add_outcome(&sums, &(MlcOutcome){(double[]){0}, 1, NULL, 0});
    MlcRankingMetrics metrics = mlc_ranking_metrics(&sums);
    assert_near(metrics.precision, 0, 0);
    assert_true(isnan(metrics.recall) && isnan(metrics.ndcg) &&
                isnan(metrics.propensity_precision));
}

static void propensities_follow_the_published_model(void **state)
{
    double c = (log(10000) - 1) * pow(2.5, 0.55);
    assert_near(mlc_inverse_propensity(40, 10000), 1 + c * exp(-0.55 * log(41.5)), 1e-12);
    assert_near(mlc_inverse_propensity(1, 10000), log(10000), 1e-12);
    assert_near(mlc_inverse_propensity(1, 2), 1, 0);
}

#define TRUTH(...) ((MlcList){(uint32_t[]){__VA_ARGS__}, MLC_COUNT_OF(((uint32_t[]){__VA_ARGS__}))})

/* Labels 1 and 2 are under 0. Label 4 never occurs. */
static MlcMetricSums *make_sums(MlcArena *arena)
{
    MlcDictionary *labels = NEW(arena, MlcDictionary, 1);
    MlcHierarchy *hierarchy = NEW(arena, MlcHierarchy, 1);
    *labels = lettered_labels(arena, 5);
    *hierarchy = build_hierarchy(arena, 5, (MlcEdge[]){{1, 0}, {2, 0}}, 2);
    MlcMetricSums *sums =
        mlc_metric_sums_create(arena, labels, hierarchy, 100, (MlcIntegerList){0});
    assert_ok(arena->ctx, sums);
    return sums;
}

static void three_rows_give_the_figures_worked_out_by_hand(void **state)
{
    MlcArena *arena = *state;
    MlcMetricSums *sums = make_sums(arena);
    const MlcCandidate first[] = {{1, logf(0.95F)}, {2, logf(0.65F)}, {3, logf(0.25F)}};
    const MlcCandidate second[] = {{1, logf(0.91F)}};
    MlcMetrics metrics = {0};
    assert_ok(
        arena->ctx,
        mlc_metric_sums_add(sums, TRUTH(1, 3), (MlcRanking){first, 3}, (MlcRanking){first, 2}) &&
            mlc_metric_sums_add(sums, TRUTH(2, 5), (MlcRanking){second, 1},
                                (MlcRanking){second, 1}) &&
            mlc_metric_sums_add(sums, (MlcList){0}, (MlcRanking){0}, (MlcRanking){0}) &&
            mlc_compute_metrics(sums, arena, &metrics));
    const MlcMetric expected[] = {
        {"p@1", 1.0 / 3},
        {"r@3", 0.5},
        {"micro_precision", 1.0 / 3},
        {"micro_recall", 0.25},
        {"micro_f1", 2.0 / 7},
        {"macro_f1", 2.0 / 3 / 4}, /* label 1 alone has a hit, and four occur */
        {"hamming_loss", 5.0 / (6 * 3)},
        {"hierarchical_f1", 2.0 * 3 / (5 + 6)},
        {"calibration_error", ((0.95 + 0.91 - 1) + 0.65 + (1 - 0.25)) / 4},
        {"rows", 3},
        {"unseen_labels", 1},
    };
    for (size_t i = 0; i < MLC_COUNT_OF(expected); i++)
        assert_near(metric(&metrics, expected[i].name), expected[i].value, 1e-6);

    size_t count;
    MlcTagMetrics one = mlc_tag_metrics(mlc_label_counts(sums, &count)[1]);
    assert_int_equal(count, 6);
    assert_near(one.precision, 0.5, 0);
    assert_near(one.recall, 1, 0);
}

static void with_no_row_every_ratio_is_undefined(void **state)
{
    MlcArena *arena = *state;
    MlcMetrics metrics = {0};
    assert_ok(arena->ctx, mlc_compute_metrics(make_sums(arena), arena, &metrics));
    assert_near(metric(&metrics, "rows"), 0, 0);
    for (size_t i = 0; i < metrics.count; i++)
        assert_int_equal(isnan(metrics.items[i].value) != 0,
                         !strstr("rows unseen_labels", metrics.items[i].name));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(at_one_only_the_best_label_counts),
        TEST(precision_divides_by_k_however_few_were_predicted),
        TEST(an_undefined_ratio_is_nan),
        TEST(propensities_follow_the_published_model),
        TEST(three_rows_give_the_figures_worked_out_by_hand),
        TEST(with_no_row_every_ratio_is_undefined),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
