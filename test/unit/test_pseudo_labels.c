/* The neighbour graph, and what linear learns through a pretrained model. */
#include "methods/linear/neighbours.h"
#include "base/random.h"
#include "methods/linear/outliers.h"
#include "model/predict/abilities.h"
#include "sparse/dense.h"
#include "topics.h"

static MlcDense random_directions(MlcArena *arena, uint32_t count, uint32_t width)
{
    MlcRandom random = {count};
    MlcDense rows = {NEW(arena, float, (size_t)count *width), width};
    for (size_t i = 0; i < (size_t)count * width; i++)
        rows.values[i] = (float)mlc_random_below(&random, 20001) - 10000;
    for (uint32_t row = 0; row < count; row++)
        mlc_scale_dense_to(mlc_dense_row(rows, row), width, 1);
    return rows;
}

static uint32_t count_nearer(MlcDense rows, uint32_t count, uint32_t row, uint32_t other)
{
    const float *own = mlc_dense_row(rows, row);
    float cosine = mlc_dense_dot(own, mlc_dense_row(rows, other), rows.width);
    uint32_t nearer = 0;
    for (uint32_t i = 0; i < count; i++)
        nearer += i != row && mlc_dense_dot(own, mlc_dense_row(rows, i), rows.width) > cosine;
    return nearer;
}

static void rows_are_linked_if_either_is_among_the_others_nearest(void **state)
{
    const uint32_t counts[] = {1, 2, 4, 260}, k = 3;
    for (size_t i = 0; i < MLC_COUNT_OF(counts); i++) {
        uint32_t count = counts[i];
        MlcDense rows = random_directions(*state, count, 7);
        MlcLists graph;
        assert_true(mlc_link_neighbours(*state, rows, count, k, (MlcSpan){0}, &graph));
        assert_int_equal(graph.starts[count], 2 * count * MLC_MIN(k, count - 1));
        for (uint32_t row = 0; row < count; row += 13) {
            for (uint32_t other = 0; other < count; other++) {
                bool is_near = other != row && (count_nearer(rows, count, row, other) < k ||
                                                count_nearer(rows, count, other, row) < k);
                assert_int_equal(mlc_list_has(mlc_list(&graph, row), other), is_near);
            }
        }
    }
}

/* Each is near one of the axes from first to first + axes. */
static void scatter(MlcDense rows, uint32_t from, uint32_t to, uint32_t first, uint32_t axes)
{
    for (uint32_t row = from; row < to; row++) {
        mlc_dense_row(rows, row)[first + row % axes] += 2;
        mlc_scale_dense_to(mlc_dense_row(rows, row), rows.width, 1);
    }
}

static void check_outliers(void **state, uint32_t related, uint32_t count)
{
    const uint32_t labelled_count = 6;
    MlcDense labelled = random_directions(*state, labelled_count, 64);
    MlcDense rows = random_directions(*state, count, 64);
    float *cosines = NEW(*state, float, count);
    MlcContext *ctx = ((MlcArena *)*state)->ctx;
    MlcLists graph;
    scatter(labelled, 0, labelled_count, 0, 3);
    scatter(rows, 0, related, 0, 3);
    scatter(rows, related, count, 3, 7);
    assert_true(mlc_link_neighbours(*state, rows, count, 4, (MlcSpan){0}, &graph));
    assert_true(
        mlc_raise_to_nearest(ctx, rows, count, labelled, labelled_count, (MlcSpan){0}, cosines));
    const bool *is_outlier = mlc_flag_outliers(*state, &graph, cosines, labelled, labelled_count);
    assert_non_null(is_outlier);
    for (uint32_t row = 0; row < count; row++)
        assert_int_equal(is_outlier[row], row >= related);
}

static void rows_on_other_subjects_are_outliers_even_if_they_are_most(void **state)
{
    check_outliers(state, 90, 300);
    check_outliers(state, 0, 300);
    check_outliers(state, 0, 1);
}

static Topics few_rows_and_many_texts(MlcArena *arena)
{
    Topics topics = make_topics(arena, 120, 6, 1), others = make_topics(arena, 300, 6, 2);
    add_pretrained(arena, &topics, "bert");
    topics.unlabelled = others.rows;
    topics.unlabelled_count = others.row_count;
    return topics;
}

static void the_model_is_the_same_at_any_thread_count(void **state)
{
    Topics topics = few_rows_and_many_texts(*state);
    const char *format =
        "{\"pretrained\": \"tiny\", \"max_tokens\": 8, \"validation\": 0, \"threads\": %d}";
    MlcTrained one = train(*state, &topics, format_text(*state, format, 1));
    MlcTrained three = train(*state, &topics, format_text(*state, format, 3));
    assert_true(same_image(&one, &three));
}

static void a_batch_changes_no_score_of_a_cascade(void **state)
{
    Topics topics = few_rows_and_many_texts(*state);
    MlcTrained trained =
        train(*state, &topics, "{\"pretrained\": \"tiny\", \"max_tokens\": 8, \"validation\": 0}");
    MlcModel *batched = open_trained(*state, &trained), *alone = open_trained(*state, &trained);
    MlcText texts[MLC_BATCH_TEXTS];
    for (size_t i = 0; i < MLC_BATCH_TEXTS; i++)
        texts[i] = i % 2 ? topics.rows[i].input.body : mlc_text(format_text(*state, "odd %zu", i));
    assert_true(mlc_model_encode_batch(batched, texts, MLC_BATCH_TEXTS));
    for (size_t i = 0; i < MLC_BATCH_TEXTS; i++) {
        const char *text = format_text(*state, "%.*s", (int)texts[i].length, texts[i].bytes);
        MlcRanking a = predict(*state, batched, text, 3, NULL),
                   b = predict(*state, alone, text, 3, NULL);
        assert_int_equal(a.count, 3);
        assert_memory_equal(a.items, b.items, a.count * sizeof(*a.items));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(rows_are_linked_if_either_is_among_the_others_nearest),
        TEST(rows_on_other_subjects_are_outliers_even_if_they_are_most),
        TEST(the_model_is_the_same_at_any_thread_count),
        TEST(a_batch_changes_no_score_of_a_cascade),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
