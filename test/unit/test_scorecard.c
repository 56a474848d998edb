/* The tag and calibration metrics, against calculations by hand. */
#include "find_metric.h"
#include "lettered_labels.h"

#define TRUTH(...) ((MlcList){(uint32_t[]){__VA_ARGS__}, MLC_COUNT_OF(((uint32_t[]){__VA_ARGS__}))})

/* Labels 1 and 2 are under 0. Label 4 never occurs. */
static MlcMetricSums *make_card(MlcArena *arena)
{
    MlcDictionary *labels = NEW(arena, MlcDictionary, 1);
    MlcHierarchy *hierarchy = NEW(arena, MlcHierarchy, 1);
    *labels = lettered_labels(arena, 5);
    *hierarchy = build_hierarchy(arena, 5, (MlcEdge[]){{1, 0}, {2, 0}}, 2);
    MlcMetricSums *card =
        mlc_metric_sums_create(arena, labels, hierarchy, 100, (MlcIntegerList){0});
    assert_ok(arena->ctx, card);
    return card;
}

static void three_rows_give_the_figures_worked_out_by_hand(void **state)
{
    MlcArena *arena = *state;
    MlcMetricSums *card = make_card(arena);
    const MlcCandidate first[] = {{1, logf(0.95F)}, {2, logf(0.65F)}, {3, logf(0.25F)}};
    const MlcCandidate second[] = {{1, logf(0.91F)}};
    MlcMetrics metrics = {0};
    assert_ok(
        arena->ctx,
        mlc_metric_sums_add(card, TRUTH(1, 3), (MlcRanking){first, 3}, (MlcRanking){first, 2}) &&
            mlc_metric_sums_add(card, TRUTH(2, 5), (MlcRanking){second, 1},
                                (MlcRanking){second, 1}) &&
            mlc_metric_sums_add(card, (MlcList){0}, (MlcRanking){0}, (MlcRanking){0}) &&
            mlc_compute_metrics(card, arena, &metrics));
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
    MlcTagMetrics one = mlc_tag_metrics(mlc_label_counts(card, &count)[1]);
    assert_int_equal(count, 6);
    assert_near(one.precision, 0.5, 0);
    assert_near(one.recall, 1, 0);
}

static void with_no_row_every_ratio_is_undefined(void **state)
{
    MlcArena *arena = *state;
    MlcMetrics metrics = {0};
    assert_ok(arena->ctx, mlc_compute_metrics(make_card(arena), arena, &metrics));
    assert_near(metric(&metrics, "rows"), 0, 0);
    for (size_t i = 0; i < metrics.count; i++)
        assert_int_equal(isnan(metrics.items[i].value) != 0,
                         !strstr("rows unseen_labels", metrics.items[i].name));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(three_rows_give_the_figures_worked_out_by_hand),
        TEST(with_no_row_every_ratio_is_undefined),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
