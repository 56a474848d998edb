/* Label embeddings against calculations by hand. */
#include "random_rows.h"
#include "sparse/embedding.h"

/* Label 0 is on rows 0 and 1, label 1 on rows 1 and 2, and label 2 on none. */
static MlcMatrix embed(MlcArena *arena, float alpha, uint32_t max_entries)
{
    MlcSparseRow rows[] = {
        {(MlcEntry[]){{0, 0.6F}, {1, 0.8F}}, 2},
        {(MlcEntry[]){{2, 0.6F}, {1, 0.8F}}, 2},
        {(MlcEntry[]){{3, 1}}, 1},
    };
    MlcSparseRow label_rows[] = {
        {(MlcEntry[]){{1, 0.8F}, {3, 0.6F}}, 2},
        {NULL, 0},
        {(MlcEntry[]){{0, 1}}, 1},
    };
    MlcExamples examples = {
        .rows = &(MlcMatrix){rows, 3, 4, {0}},
        .weights = (float[]){1, 3, 1},
        .labels = {(size_t[]){0, 1, 3, 4}, (uint32_t[]){0, 0, 1, 1}, 3},
        .label_count = 3,
    };
    MlcMatrix embeddings;
    assert_ok(arena->ctx, mlc_embed_labels(arena, &examples, &(MlcMatrix){label_rows, 3, 4, {0}},
                                           alpha, max_entries, WHOLE_SPAN, &embeddings));
    return embeddings;
}

/* Row 1 has weight 3 and two labels. */
#define ROW_1_FACTOR (3 / M_SQRT2)

static const double sums[3][4] = {
    {0.6, 0.8 + 0.8 * ROW_1_FACTOR, 0.6 * ROW_1_FACTOR, 0},
    {0, 0.8 * ROW_1_FACTOR, 0.6 * ROW_1_FACTOR, 1},
};

static const double label_features[3][4] = {{0, 0.8, 0, 0.6}, {0}, {1}};

static void assert_blend(MlcArena *arena, float alpha)
{
    MlcMatrix embeddings = embed(arena, alpha, 4);
    for (uint32_t label = 0; label < 3; label++) {
        const double *sum = sums[label];
        double length = hypot(hypot(sum[0], sum[1]), hypot(sum[2], sum[3]));
        for (uint32_t column = 0; column < 4; column++) {
            double pifa = length > 0 ? sum[column] / length : 0;
            assert_near(value_at(embeddings.rows[label], column),
                        alpha * pifa + (1 - alpha) * label_features[label][column], 1e-6);
        }
    }
}

static void pifa_is_the_weighted_sum_at_length_one(void **state)
{
    assert_blend(*state, 1);
}

static void alpha_zero_is_the_label_text(void **state)
{
    assert_blend(*state, 0);
}

static void a_blend_is_not_scaled_again(void **state)
{
    assert_blend(*state, 0.3F);
}

static void pifa_keeps_its_largest_values(void **state)
{
    MlcMatrix embeddings = embed(*state, 1, 2);
    for (uint32_t label = 0; label < 2; label++) {
        double length = hypot(sums[label][1], sums[label][2]);
        assert_int_equal(embeddings.rows[label].count, 2);
        assert_near(value_at(embeddings.rows[label], 1), sums[label][1] / length, 1e-6);
        assert_near(value_at(embeddings.rows[label], 2), sums[label][2] / length, 1e-6);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(pifa_is_the_weighted_sum_at_length_one),
        TEST(alpha_zero_is_the_label_text),
        TEST(a_blend_is_not_scaled_again),
        TEST(pifa_keeps_its_largest_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
