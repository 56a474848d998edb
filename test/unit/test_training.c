/* Training from rows to an image: options, repeatability, weights, splits and progress. */
#include "topics.h"

/* 30 labels then make a tree of three levels. */
#define SMALL_TREE "\"effort\": \"fast\", \"leaf_size\": 4, \"branching\": 3"

static MlcTrained train_with(MlcArena *arena, const Topics *topics, const char *more)
{
    return train(arena, topics, format_text(arena, "{" SMALL_TREE ", %s}", more));
}

static double precision_with(MlcArena *arena, const Topics *topics, const char *more)
{
    MlcTrained trained = train_with(arena, topics, more);
    return precision_at_one(arena, open_trained(arena, &trained), topics);
}

static void each_option_changes_the_model_and_still_learns(void **state)
{
    MlcArena *arena = *state;
    const char *pairs[][3] = {
        {"pair_weight", "0", "1"},
        {"prefix_weight", "0", "1"},
        {"leading_weight", "0", "1"},
        {"prefix_weight\": 1, \"prefix_chars", "4", "5"},
        {"leading_weight\": 1, \"leading_words", "2", "5"},
        {"min_word_rows", "1", "2"},
        {"pair_weight\": 1, \"min_pair_rows", "1", "3"},
        {"label_embedding", "\"pifa\"", "\"text\""},
        {"label_embedding\": \"blend\", \"alpha", "0.01", "0.99"},
        {"trees", "1", "2"},
        {"loss", "\"squared_hinge\"", "\"logistic\""},
        {"negatives", "\"teacher\"", "\"matcher\""},
        {"beam\": 1, \"negatives", "\"matcher\"", "\"both\""},
        {"cost", "0.5", "4"},
        {"tolerance", "0.01", "1"},
        {"max_passes", "2", "9"},
        {"min_weight", "0", "0.2"},
        {"seed", "1", "2"},
    };
    Topics topics = make_topics(arena, 180, 30, 1), unseen = make_topics(arena, 90, 30, 2);
    for (size_t i = 0; i < MLC_COUNT_OF(pairs); i++) {
        MlcTrained models[2];
        for (int side = 0; side < 2; side++) {
            const char *option = format_text(arena, "\"%s\": %s", pairs[i][0], pairs[i][1 + side]);
            models[side] = train_with(arena, &topics, option);
            double precision = precision_at_one(arena, open_trained(arena, &models[side]), &unseen);
            assert_that(precision > 0.85, "%s gives a precision of %g", option, precision);
        }
        assert_that(!same_image(&models[0], &models[1]), "\"%s\" changes nothing", pairs[i][0]);
    }
}

static void the_image_is_the_same_at_any_thread_count(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 700, 140, 1);
    const char *variants[] = {
        "\"effort\": \"balanced\"",
        "\"effort\": \"fast\", \"validation\": 0, \"trees\": 2, \"negatives\": \"both\", "
        "\"loss\": \"logistic\", \"label_embedding\": \"blend\", \"clustering\": \"plain\"",
    };
    const int thread_counts[] = {1, 2, 5};
    for (size_t variant = 0; variant < MLC_COUNT_OF(variants); variant++) {
        MlcTrained models[MLC_COUNT_OF(thread_counts)];
        for (size_t i = 0; i < MLC_COUNT_OF(thread_counts); i++) {
            models[i] = train(arena, &topics,
                              format_text(arena,
                                          "{\"leaf_size\": 6, \"branching\": 5, %s, "
                                          "\"threads\": %d}",
                                          variants[variant], thread_counts[i]));
            assert_int_equal(arena->ctx->threads, thread_counts[i]);
            assert_true(same_image(&models[0], &models[i]));
        }
    }
}

static void so_is_that_of_a_model_with_every_stage(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_named_topics(arena);
    MlcTrained alone = train(arena, &topics, "{" EVERY_STAGE ", \"threads\": 1}");
    MlcTrained shared = train(arena, &topics, "{" EVERY_STAGE ", \"threads\": 3}");
    assert_true(same_image(&alone, &shared));
}

static void the_portable_kernels_learn_as_well(void **state)
{
    MlcArena *arena = *state;
    arena->ctx->use_avx2 = false;
    Topics topics = make_topics(arena, 180, 30, 1);
    assert_true(precision_with(arena, &topics, "\"threads\": 1") > 0.95);
}

/* Verifying refuses any NaN or infinity. */
static void extreme_costs_and_weights_give_a_valid_model(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 40, 10, 1);
    for (uint32_t i = 0; i < topics.row_count; i++) {
        topics.rows[i].input.body =
            topics.rows[i - i % 2].input.body; /* pairs of rows that contradict */
        topics.rows[i].weight = i % 3 ? MLC_MAX_WEIGHT : 1e-300;
    }
    for (int i = 0; i < 4; i++) {
        MlcTrained trained =
            train_with(arena, &topics,
                       format_text(arena,
                                   "\"loss\": \"%s\", \"cost\": %s, \"max_passes\": 1000, "
                                   "\"tolerance\": 0.0001",
                                   i % 2 ? "logistic" : "squared_hinge", i / 2 ? "1000" : "0.001"));
        assert_ok(arena->ctx, mlc_model_verify(arena->ctx, trained.image, trained.image_bytes));
    }
}

static void the_heavier_of_two_equal_texts_wins(void **state)
{
    MlcArena *arena = *state;
    for (uint32_t heavy = 0; heavy < 2; heavy++) {
        Topics topics = make_topics(arena, 2, 2, 1);
        for (uint32_t i = 0; i < 2; i++)
            topics.rows[i] = (MlcRow){.input.body = mlc_text("rye loaf"),
                                      .labels = topics.rows[i].labels,
                                      .label_count = 1,
                                      .weight = i == heavy ? 5 : 1};
        MlcTrained trained = train_with(arena, &topics, "\"tolerance\": 0.01");
        Topics heavier = {.rows = &topics.rows[heavy], .row_count = 1};
        assert_near(precision_at_one(arena, open_trained(arena, &trained), &heavier), 1, 0);
    }
}

static void only_the_proportions_of_weights_count(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 90, 30, 1);
    MlcTrained plain = train_with(arena, &topics, "\"seed\": 1");
    for (uint32_t i = 0; i < topics.row_count; i++)
        topics.rows[i].weight = 1.0 / 1024;
    MlcTrained light = train_with(arena, &topics, "\"seed\": 1");
    assert_true(same_image(&plain, &light));
}

static void one_heavy_row_leaves_the_others_learnt(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 180, 30, 1);
    topics.rows[0].weight = MLC_MAX_WEIGHT;
    assert_true(precision_with(arena, &topics, "\"seed\": 1") > 0.85);
}

/* Every weight of such a label is small, so a fixed threshold would drop them all. */
static void labels_with_one_long_row_are_learnt(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 4, 4, 1);
    for (uint32_t i = 0; i < topics.row_count; i++) {
        char *text = NEW(arena, char, 20000), *end = text;
        for (int word = 0; word < 2000; word++)
            end += sprintf(end, "%ux%d ", i, word);
        topics.rows[i].input.body = mlc_text(text);
        topics.rows[i].label_count = 1;
    }
    assert_near(precision_with(arena, &topics, "\"leading_weight\": 0"), 1, 0);
}

static void useless_rows_are_skipped_and_bad_weights_refused(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 6, 2, 1);
    topics.rows[0].input.body = mlc_text("?! \xFF");
    topics.rows[1].weight = 0;
    topics.rows[2].label_count = 0;
    MlcTrained trained = train(arena, &topics, NULL);
    assert_int_equal(trained.rows, 4);
    assert_int_equal(trained.skipped, 2);

    topics.row_count = 3;
    assert_refused(arena->ctx, try_training(arena, &topics, NULL, &trained), MLC_BAD_DATA,
                   "3 rows read, 2 skipped");
    const double weights[] = {-1, NAN, INFINITY};
    for (size_t i = 0; i < MLC_COUNT_OF(weights); i++) {
        topics.rows[0].weight = weights[i];
        assert_false(try_training(arena, &topics, NULL, &trained));
        assert_true(mlc_is_valid_text(mlc_text(arena->ctx->error.message)));
        assert_refused(arena->ctx, false, MLC_BAD_DATA, "weight");
    }
}

static void held_out_rows_measure_the_model_and_lose_it_no_label(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 900, 900, 1);
    MlcTrained trained = train(arena, &topics, "{\"effort\": \"fast\", \"validation\": 0.3}");
    assert_string_equal(trained.measured_on, "validation");
    assert_true(trained.metrics.count > 0);
    assert_int_equal(trained.labels, 900);

    topics.rows[0].split = MLC_SPLIT_VALIDATION;
    assert_null(train(arena, &topics, "{\"effort\": \"fast\", \"validation\": 0}").measured_on);
}

static void test_rows_are_never_learnt(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 120, 30, 1);
    for (uint32_t i = 90; i < topics.row_count; i++)
        topics.rows[i].split = MLC_SPLIT_TEST;
    MlcTrained tested = train_with(arena, &topics, "\"validation\": 0");
    assert_string_equal(tested.measured_on, "test");
    topics.row_count = 90;
    MlcTrained untested = train_with(arena, &topics, "\"validation\": 0");
    assert_true(same_image(&tested, &untested));
}

static void threads_stay_within_the_hosts_limit(void **state)
{
    MlcArena *arena = *state;
    arena->ctx->host.thread_limit = 1;
    assert_ok(arena->ctx, mlc_trainer_create(arena, NULL, "{\"threads\": 0}"));
    assert_int_equal(arena->ctx->threads, 1);
    assert_refused(arena->ctx, mlc_trainer_create(arena, NULL, "{\"threads\": 2}"),
                   MLC_OVER_THREAD_LIMIT, "the limit is 1");
}

typedef struct Progress {
    double done;
    int rises, falls;
} Progress;

static void record_progress(void *context, const char *phase, double done)
{
    Progress *progress = context;
    progress->rises += done > progress->done;
    progress->falls += !(done >= progress->done - 1e-12); /* where spans meet, they round */
    progress->done = done;
}

static void progress_never_goes_back(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 300, 30, 1);
    const char *variants[] = {
        "\"validation\": 0, \"threads\": 1",
        "\"validation\": 0.2, \"threads\": 1, \"trees\": 3, \"negatives\": \"both\"",
        "\"validation\": 0.2, \"threads\": 3",
    };
    for (size_t i = 0; i < MLC_COUNT_OF(variants); i++) {
        Progress progress = {0};
        arena->ctx->host = (MlcHost){.progress = record_progress, .context = &progress};
        arena->ctx->phase = NULL;
        train_with(arena, &topics, variants[i]);
        assert_int_equal(progress.falls, 0);
        assert_true(progress.rises > 3);
        assert_near(progress.done, 0.9, 0.1 + 1e-12);
    }
    arena->ctx->host = (MlcHost){0};
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_option_changes_the_model_and_still_learns),
        TEST(the_image_is_the_same_at_any_thread_count),
        TEST(so_is_that_of_a_model_with_every_stage),
        TEST(the_portable_kernels_learn_as_well),
        TEST(extreme_costs_and_weights_give_a_valid_model),
        TEST(the_heavier_of_two_equal_texts_wins),
        TEST(only_the_proportions_of_weights_count),
        TEST(one_heavy_row_leaves_the_others_learnt),
        TEST(labels_with_one_long_row_are_learnt),
        TEST(useless_rows_are_skipped_and_bad_weights_refused),
        TEST(held_out_rows_measure_the_model_and_lose_it_no_label),
        TEST(test_rows_are_never_learnt),
        TEST(threads_stay_within_the_hosts_limit),
        TEST(progress_never_goes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
