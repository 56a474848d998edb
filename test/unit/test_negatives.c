/*
 * Which rows each kind of negatives shows to a leaf. Every row has a feature of its own, so a leaf
 * has a weight for that feature exactly where it was trained on the row.
 */
#include "harness.h"
#include "sparse/ranker_fit.h"
#include "sparse/search.h"

/* Labels 0 and 1 share the left leaf, and 2 and 3 the right one. Rows go by label in turn. */
enum {
    LABELS = 4,
    ROWS = 41,
    STRAY = ROWS - 1, /* has label 0, but the feature that marks the right leaf's rows */
    FIRST_OWN_FEATURE = 2
};

static MlcRanker fit(MlcArena *arena, MlcNegatives negatives)
{
    MlcEntry entries[ROWS][2];
    MlcSparseRow rows[ROWS];
    float weights[ROWS];
    size_t starts[ROWS + 1] = {0};
    uint32_t labels[ROWS];
    for (uint32_t i = 0; i < ROWS; i++) {
        labels[i] = i % LABELS;
        entries[i][0] = (MlcEntry){i == STRAY ? 1 : labels[i] / 2, 0.96F};
        entries[i][1] = (MlcEntry){FIRST_OWN_FEATURE + i, 0.28F};
        rows[i] = (MlcSparseRow){entries[i], 2};
        weights[i] = 1;
        starts[i + 1] = i + 1;
    }
    MlcMatrix matrix = {rows, ROWS, FIRST_OWN_FEATURE + ROWS, {0}};
    MlcExamples examples = {&matrix, weights, {starts, labels, ROWS}, LABELS};
    MlcRankerOptions options = {
        .solver = {.tolerance = 1e-3F, .max_passes = 200, .bias = 0.5F},
        .cost = 1,
        .negatives = negatives,
        .matcher_beam = 1,
    };
    static const uint32_t slots[LABELS] = {0, 1, 2, 3};
    MlcRanker ranker = {0};
    assert_ok(arena->ctx, mlc_shape_tree(arena, LABELS, 2, 2, &ranker.tree));
    ranker.tree.labels = slots;
    assert_ok(arena->ctx, mlc_fit_ranker(arena, &examples, &options, WHOLE_SPAN, &ranker));
    return ranker;
}

/* The sign of each label's weight for the row's own feature. */
static const char *signs_for(MlcArena *arena, const MlcRanker *ranker, uint32_t row)
{
    char *signs = NEW(arena, char, LABELS + 1);
    MlcHit at_root = mlc_make_hit(ranker->roots[FIRST_OWN_FEATURE + row], 1), at_leaf;
    for (uint32_t label = 0; label < LABELS; label++) {
        size_t count =
            mlc_descend_portable(&(MlcHits){ranker->records, &at_root, 1, 2}, label / 2, &at_leaf);
        int32_t sums[MLC_MAX_LEAF_SIZE];
        mlc_sum_hits_portable(&(MlcHits){ranker->records, &at_leaf, count, 2}, sums);
        signs[label] = "-0+"[1 + (sums[label % 2] > 0) - (sums[label % 2] < 0)];
    }
    return signs;
}

static void assert_stray_signs(MlcArena *arena, MlcNegatives negatives, const char *expected)
{
    MlcRanker ranker = fit(arena, negatives);
    assert_string_equal(signs_for(arena, &ranker, 1), "-+00");
    assert_string_equal(signs_for(arena, &ranker, 2), "00+-");
    assert_string_equal(signs_for(arena, &ranker, STRAY), expected);
}

static void the_teacher_shows_a_row_to_its_true_leaf(void **state)
{
    assert_stray_signs(*state, MLC_NEGATIVES_TEACHER, "+-00");
}

static void the_matcher_shows_it_to_the_predicted_leaf_and_its_own_labels(void **state)
{
    assert_stray_signs(*state, MLC_NEGATIVES_MATCHER, "+0--");
}

static void both_show_it_to_both_leaves(void **state)
{
    assert_stray_signs(*state, MLC_NEGATIVES_BOTH, "+---");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_teacher_shows_a_row_to_its_true_leaf),
        TEST(the_matcher_shows_it_to_the_predicted_leaf_and_its_own_labels),
        TEST(both_show_it_to_both_leaves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
