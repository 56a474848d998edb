/* Ranking metrics against calculations by hand. */
#include "harness.h"
#include "labels/metrics.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(at_one_only_the_best_label_counts),
        TEST(precision_divides_by_k_however_few_were_predicted),
        TEST(an_undefined_ratio_is_nan),
        TEST(propensities_follow_the_published_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
