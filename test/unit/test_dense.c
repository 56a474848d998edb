/* A dense part must give what the same values give as further sparse columns. */
#include "base/cpu.h"
#include "random_rows.h"
#include "sparse/cluster.h"
#include "sparse/dense.h"
#include "sparse/ranker_fit.h"
#include "sparse/search.h"

enum {
    ROWS = 120,
    LABELS = 24,
    COLUMNS = 20,
    ENTRIES = 4,
    WIDTH = 19
};

typedef struct TwoForms {
    MlcMatrix split, sparse;
    MlcExamples examples; /* without rows */
} TwoForms;

static TwoForms *random_forms(MlcArena *arena)
{
    MlcRandom random = {1};
    TwoForms *forms = NEW(arena, TwoForms, 1);
    MlcDense dense = {NEW(arena, float, (size_t)ROWS *WIDTH), WIDTH};
    forms->split = (MlcMatrix){NEW(arena, MlcSparseRow, ROWS), ROWS, COLUMNS, dense};
    forms->sparse = (MlcMatrix){NEW(arena, MlcSparseRow, ROWS), ROWS, COLUMNS + WIDTH, {0}};
    float *weights = NEW(arena, float, ROWS);
    size_t *starts = NEW(arena, size_t, ROWS + 1);
    uint32_t *labels = NEW(arena, uint32_t, ROWS);
    for (uint32_t row = 0; row < ROWS; row++) {
        MlcSparseRow whole = {NEW(arena, MlcEntry, ENTRIES + WIDTH), ENTRIES + WIDTH};
        memcpy(whole.entries, random_row(arena, &random, ENTRIES, COLUMNS).entries,
               ENTRIES * sizeof(MlcEntry));
        for (uint32_t i = 0; i < WIDTH; i++)
            whole.entries[ENTRIES + i] = (MlcEntry){COLUMNS + i, random_between(&random, -1, 1)};
        scale_to_length_one(whole);
        for (uint32_t i = 0; i < WIDTH; i++)
            mlc_dense_row(dense, row)[i] = whole.entries[ENTRIES + i].value;
        forms->sparse.rows[row] = whole;
        forms->split.rows[row] = (MlcSparseRow){whole.entries, ENTRIES};
        weights[row] = random_between(&random, 0.5F, 2);
        labels[row] = row % LABELS;
        starts[row + 1] = row + 1;
    }
    forms->examples = (MlcExamples){NULL, weights, {starts, labels, ROWS}, LABELS};
    return forms;
}

/* The first rows stand in for the labels' own features. */
static MlcMatrix embed(MlcArena *arena, MlcExamples examples, const MlcMatrix *rows)
{
    MlcMatrix embeddings;
    examples.rows = rows;
    assert_ok(arena->ctx,
              mlc_embed_labels(arena, &examples, rows, 0.7F, UINT32_MAX, WHOLE_SPAN, &embeddings));
    return embeddings;
}

static MlcTree cluster(MlcArena *arena, MlcExamples examples, const MlcMatrix *rows)
{
    MlcMatrix embeddings = embed(arena, examples, rows);
    MlcTree tree;
    assert_ok(arena->ctx,
              mlc_shape_tree(arena, LABELS, 3, 3, &tree) &&
                  mlc_cluster_labels(arena, &embeddings, NEW(arena, uint32_t, LABELS),
                                     &(MlcClusterOptions){.max_rounds = 20}, WHOLE_SPAN, &tree));
    return tree;
}

static void label_embeddings_and_clusters_agree(void **state)
{
    const TwoForms *forms = random_forms(*state);
    MlcMatrix split = embed(*state, forms->examples, &forms->split);
    MlcMatrix sparse = embed(*state, forms->examples, &forms->sparse);
    for (uint32_t label = 0; label < LABELS; label++) {
        for (uint32_t column = 0; column < COLUMNS + WIDTH; column++)
            assert_near(column < COLUMNS ? value_at(split.rows[label], column)
                                         : mlc_dense_row(split.dense, label)[column - COLUMNS],
                        value_at(sparse.rows[label], column), 1e-6);
    }
    assert_memory_equal(cluster(*state, forms->examples, &forms->split).labels,
                        cluster(*state, forms->examples, &forms->sparse).labels,
                        LABELS * sizeof(uint32_t));
}

static MlcRanker fit(MlcArena *arena, const TwoForms *forms, const MlcMatrix *rows,
                     MlcNegatives negatives, const MlcLists *matches)
{
    MlcExamples examples = forms->examples;
    examples.rows = rows;
    MlcRankerOptions options = {.solver = {.tolerance = 1e-3F, .max_passes = 200, .bias = 0.5F},
                                .cost = 1,
                                .negatives = negatives,
                                .matcher_beam = LABELS};
    MlcRanker ranker = {.tree = cluster(arena, examples, &forms->sparse)};
    assert_ok(arena->ctx, matches
                              ? mlc_fit_cluster_rankers(arena, &examples, matches, &options,
                                                        WHOLE_SPAN, &ranker)
                              : mlc_fit_ranker(arena, &examples, &options, WHOLE_SPAN, &ranker));
    return ranker;
}

/* By label, as minus the cube root of the penalty, which errs about as much as a margin does. */
static float *margins_of(MlcArena *arena, const MlcRanker *ranker, const MlcMatrix *rows,
                         uint32_t row)
{
    MlcSearcher searcher = {.arena = arena};
    MlcCandidates labels = {0};
    MlcSearchRequest request = {.k = LABELS, .beam = LABELS, .level = ranker->tree.level_count};
    request.dense = rows->dense.width ? mlc_dense_row(rows->dense, row) : NULL;
    assert_ok(arena->ctx, mlc_search(&searcher, ranker, rows->rows[row], &request, &labels));
    assert_int_equal(labels.count, LABELS);
    float *margins = NEW(arena, float, LABELS);
    for (size_t i = 0; i < labels.count; i++)
        margins[labels.items[i].id] = cbrtf(labels.items[i].log_score);
    return margins;
}

static void rankers_agree_with_either_kernel(void **state)
{
    MlcArena *arena = *state;
    const TwoForms *forms = random_forms(arena);
    for (int pass = 0; pass < 2; pass++, arena->ctx->use_avx2 = false) {
        MlcRanker split = fit(arena, forms, &forms->split, MLC_NEGATIVES_BOTH, NULL);
        MlcRanker sparse = fit(arena, forms, &forms->sparse, MLC_NEGATIVES_BOTH, NULL);
        for (uint32_t row = 0; row < ROWS; row += 7) {
            const float *found = margins_of(arena, &split, &forms->split, row);
            const float *expected = margins_of(arena, &sparse, &forms->sparse, row);
            for (uint32_t label = 0; label < LABELS; label++)
                assert_near(found[label], expected[label], 0.03);
        }
    }
}

static void the_sums_of_both_kernels_are_exact(void **state)
{
    enum {
        WIDEST = 70,
        OUTPUTS = 3
    };
    MlcRandom random = {2};
    int8_t weights[OUTPUTS * WIDEST];
    int16_t query[WIDEST];
    for (size_t i = 0; i < sizeof(weights); i++)
        weights[i] = (int8_t)random_bits(&random);
    for (size_t i = 0; i < WIDEST; i++)
        query[i] = (int16_t)random_bits(&random);
    for (size_t width = 1; width <= WIDEST; width++) {
        int32_t plain[OUTPUTS], fast[OUTPUTS], last = 0;
        for (size_t i = 0; i < width; i++)
            last += weights[(OUTPUTS - 1) * width + i] * query[i];
        mlc_sum_dense_portable(weights, query, width, OUTPUTS, plain);
        MLC_PICK_KERNEL(((MlcArena *)*state)->ctx, mlc_sum_dense_avx2, mlc_sum_dense_portable)
        (weights, query, width, OUTPUTS, fast);
        assert_int_equal(plain[OUTPUTS - 1], last);
        assert_memory_equal(plain, fast, sizeof(plain));
    }
}

static void a_row_without_a_direction_becomes_zeros(void **state)
{
    const float firsts[] = {0, 1e-30F, 1e30F, INFINITY, NAN};
    for (size_t i = 0; i < MLC_COUNT_OF(firsts); i++) {
        float values[] = {firsts[i], 0};
        mlc_scale_dense_to(values, 2, 1);
        assert_true(values[0] == 0 && values[1] == 0);
    }
    float values[] = {3, -4};
    mlc_scale_dense_to(values, 2, 10);
    assert_near(values[1], -8, 1e-6);
}

/* Sends row i to clusters i and i + 1, of 8. */
static MlcLists neighbouring_clusters(MlcArena *arena)
{
    size_t *starts = NEW(arena, size_t, ROWS + 1);
    uint32_t *ids = NEW(arena, uint32_t, 2 * (size_t)ROWS);
    for (uint32_t i = 0; i < 2 * ROWS; i++) {
        ids[i] = (i + 1) / 2 % 8;
        starts[i / 2 + 1] = i + 1;
    }
    return (MlcLists){starts, ids, ROWS};
}

static void the_callers_matches_are_the_negatives(void **state)
{
    const TwoForms *forms = random_forms(*state);
    MlcLists matches = neighbouring_clusters(*state), none = matches;
    none.starts = NEW(*state, size_t, ROWS + 1);
    MlcRanker taught = fit(*state, forms, &forms->split, MLC_NEGATIVES_TEACHER, NULL);
    size_t nodes = taught.tree.node_count, bytes = LABELS * sizeof(float);
    const float *expected = taught.intercepts + nodes;

    MlcRanker ranker = fit(*state, forms, &forms->split, MLC_NEGATIVES_TEACHER, &matches);
    assert_memory_equal(ranker.intercepts + nodes, expected, bytes);
    assert_true(mlc_all_within(ranker.scales, nodes, 0, 0));
    ranker = fit(*state, forms, &forms->split, MLC_NEGATIVES_BOTH, &none);
    assert_memory_equal(ranker.intercepts + nodes, expected, bytes);
    ranker = fit(*state, forms, &forms->split, MLC_NEGATIVES_BOTH, &matches);
    for (uint32_t slot = 0; slot < LABELS; slot++)
        assert_true(ranker.intercepts[nodes + slot] < expected[slot]);
}

static MlcCandidates search_clusters(MlcArena *arena, const MlcRanker *ranker,
                                     const TwoForms *forms, float step, MlcSearchRequest request)
{
    MlcCandidate clusters[8];
    for (uint32_t i = 0; i < 8; i++)
        clusters[i] = (MlcCandidate){7 - i, step * (float)i};
    MlcSearcher searcher = {.arena = arena};
    MlcCandidates labels = {0};
    request.dense = forms->split.dense.values;
    assert_ok(arena->ctx, mlc_search_clusters(&searcher, ranker, forms->split.rows[0],
                                              (MlcRanking){clusters, 8}, &request, &labels));
    return labels;
}

static uint32_t cluster_of(const MlcTree *tree, uint32_t label)
{
    uint32_t slot = 0;
    while (tree->labels[slot] != label)
        slot++;
    return slot / 3;
}

static void a_search_opens_the_callers_clusters_in_order(void **state)
{
    const TwoForms *forms = random_forms(*state);
    MlcLists matches = neighbouring_clusters(*state);
    MlcRanker ranker = fit(*state, forms, &forms->split, MLC_NEGATIVES_BOTH, &matches);
    MlcSearchRequest all = {.k = 100, .beam = 1};
    MlcCandidates plain = search_clusters(*state, &ranker, forms, 0, all);
    MlcCandidates weighed = search_clusters(*state, &ranker, forms, -100, all);
    assert_int_equal(plain.count, LABELS);
    assert_int_equal(plain.items[0].id, 0);
    for (size_t i = 0; i < LABELS; i++) {
        MlcCandidate label = weighed.items[i];
        const MlcCandidate *same = plain.items;
        while (same->id != label.id)
            same++;
        uint32_t place = 7 - cluster_of(&ranker.tree, label.id);
        assert_int_equal(place, i / 3);
        assert_near(label.log_score, same->log_score - 100.0 * place, 1e-3);
    }

    MlcCandidates narrow =
        search_clusters(*state, &ranker, forms, 0, (MlcSearchRequest){.k = 5, .beam = 2});
    assert_int_equal(narrow.count, 5);
    for (size_t i = 0; i < narrow.count; i++)
        assert_in_range(cluster_of(&ranker.tree, narrow.items[i].id), 6, 7);

    bool eligible[LABELS] = {0};
    eligible[ranker.tree.labels[0]] = true;
    MlcSearchRequest filtered = {.k = 2, .beam = 1, .eligible = eligible};
    narrow = search_clusters(*state, &ranker, forms, 0, filtered);
    assert_int_equal(narrow.count, 1);
    assert_int_equal(narrow.items[0].id, ranker.tree.labels[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(label_embeddings_and_clusters_agree),
        TEST(rankers_agree_with_either_kernel),
        TEST(the_sums_of_both_kernels_are_exact),
        TEST(a_row_without_a_direction_becomes_zeros),
        TEST(the_callers_matches_are_the_negatives),
        TEST(a_search_opens_the_callers_clusters_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
