/* Predicting and evaluating with a trained model. */
#include "find_metric.h"
#include "topics.h"

#include "model/predict/predict.h"

enum {
    LABELS = 30
};

static MlcModel *train_model(MlcArena *arena, const char *more_options)
{
    Topics topics = make_topics(arena, 150, LABELS, 1);
    MlcTrained trained =
        train(arena, &topics,
              format_text(arena, "{\"effort\": \"fast\", \"leaf_size\": 4, \"branching\": 3, %s}",
                          more_options));
    return open_trained(arena, &trained);
}

static void assert_same_ranking(MlcRanking a, MlcRanking b)
{
    assert_int_equal(a.count, b.count);
    assert_memory_equal(a.items, b.items, a.count * sizeof(MlcCandidate));
}

static void any_k_gives_distinct_labels_best_first(void **state)
{
    MlcArena *arena = *state;
    const uint64_t ks[] = {0, 1, 7, LABELS, (uint64_t)1 << 32, UINT64_MAX};
    for (int trees = 1; trees <= 2; trees++) {
        MlcModel *model = train_model(arena, format_text(arena, "\"trees\": %d", trees));
        for (size_t i = 0; i < MLC_COUNT_OF(ks); i++) {
            MlcRanking ranking = predict(arena, model, "t0007 7x0 1y1", ks[i], NULL);
            assert_int_equal(ranking.count, MLC_MIN(ks[i], LABELS));
            bool seen[LABELS] = {0};
            for (size_t rank = 0; rank < ranking.count; rank++) {
                MlcCandidate item = ranking.items[rank];
                assert_true(rank ? mlc_outranks(ranking.items[rank - 1], item) : item.id == 7);
                assert_near(mlc_score(item), 0.5, 0.5);
                assert_false(seen[item.id]);
                seen[item.id] = true;
            }
        }
    }
}

static void only_known_words_within_max_chars_count(void **state)
{
    MlcArena *arena = *state;
    MlcModel *model = train_model(arena, "\"max_chars\": 12");
    const char *unreadable[] = {"", "?!", "zzqx vlorp", "\xFF\xFE", "            t0007"};
    for (size_t i = 0; i < MLC_COUNT_OF(unreadable); i++)
        assert_int_equal(predict(arena, model, unreadable[i], 5, NULL).count, 0);
    assert_int_equal(predict(arena, model, "。。。。。。。t0007", 5, NULL).count, 5);
}

static void a_result_depends_on_no_earlier_call_and_no_kernel(void **state)
{
    MlcArena *arena = *state;
    MlcModel *model = train_model(arena, "\"trees\": 2");
    MlcRanking first = predict(arena, model, "the t0003 20x1", 5, NULL);
    predict(arena, model, "t0011 t0012 t0013 the the", LABELS, NULL);
    arena->ctx->use_avx2 = false;
    assert_same_ranking(predict(arena, model, "THE\u00A0t0003, 20x1", 5, NULL), first);
}

static void allow_and_deny_choose_the_labels(void **state)
{
    MlcArena *arena = *state;
    MlcModel *model = train_model(arena, "\"beam\": 1");
    MlcRanking ranking =
        predict(arena, model, "t0007", 5,
                "{\"allow\": [\"t0007\", \" t0029 \", \"unknown\"], \"deny\": \"t0007\"}");
    assert_int_equal(ranking.count, 1);
    assert_text_equal(mlc_model_label(model, ranking.items[0].id), "t0029");
    assert_int_equal(predict(arena, model, "t0007", 5, "{\"allow\": []}").count, 0);
    assert_int_equal(predict(arena, model, "t0007", 99, "{\"deny\": \"t0001\"}").count, LABELS - 1);
}

static void min_score_cuts_the_ranking(void **state)
{
    MlcArena *arena = *state;
    MlcModel *model = train_model(arena, "\"trees\": 1");
    MlcRanking all = predict(arena, model, "t0007 t0020", 5, NULL);
    double between = (mlc_score(all.items[1]) + mlc_score(all.items[2])) / 2;
    const char *options = format_text(arena, "{\"min_score\": %.17g}", between);
    assert_same_ranking(predict(arena, model, "t0007 t0020", 5, options),
                        (MlcRanking){all.items, 2});
}

static void clusters_share_out_the_labels_and_the_best_holds_the_answer(void **state)
{
    MlcArena *arena = *state;
    MlcModel *model = train_model(arena, "\"trees\": 1");
    MlcRanking clusters;
    assert_ok(arena->ctx, mlc_model_rank_clusters(model, mlc_text("t0007 7x0 1y1"), UINT64_MAX,
                                                  &(MlcCallOptions){0}, &clusters));
    int places[LABELS] = {0};
    for (size_t rank = 0; rank < clusters.count; rank++) {
        MlcList labels;
        assert_ok(arena->ctx, mlc_model_cluster_labels(model, clusters.items[rank].id,
                                                       &(MlcCallOptions){0}, &labels));
        for (size_t i = 0; i < labels.count; i++) {
            places[labels.ids[i]]++;
            assert_true(labels.ids[i] != 7 || rank == 0);
        }
    }
    for (size_t label = 0; label < LABELS; label++)
        assert_int_equal(places[label], 1);
}

static void evaluation_counts_an_unseen_label_as_a_miss_and_a_repeat_once(void **state)
{
    MlcArena *arena = *state;
    MlcEvaluation *evaluation = mlc_evaluation_create(
        arena, train_model(arena, "\"trees\": 1"), "{\"k\": [2, 1], \"label_separator\": \",\"}");
    MlcText labels[] = {mlc_text("t0007, new,t0007"), mlc_text("new")};
    MlcRow rows[] = {
        {.input.body = mlc_text("t0007 7x0"), .labels = &labels[0], .label_count = 1},
        {.input.body = mlc_text("t0008 8x0"), .labels = &labels[1], .label_count = 1},
    };
    MlcMetrics metrics;
    assert_ok(arena->ctx, evaluation && mlc_evaluation_add_row(evaluation, &rows[0]) &&
                              mlc_evaluation_add_row(evaluation, &rows[1]) &&
                              mlc_evaluation_finish(evaluation, &metrics));
    assert_near(metric(&metrics, "p@1"), 0.5, 1e-12);
    assert_near(metric(&metrics, "p@2"), 0.25, 1e-12);
    assert_near(metric(&metrics, "r@2"), 0.25, 1e-12);
    assert_near(metric(&metrics, "ndcg@2"), 1 / (1 + 1 / log2(3)) / 2, 1e-12);
    assert_near(metric(&metrics, "rows"), 2, 0);
    assert_near(metric(&metrics, "unseen_labels"), 1, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(any_k_gives_distinct_labels_best_first),
        TEST(only_known_words_within_max_chars_count),
        TEST(a_result_depends_on_no_earlier_call_and_no_kernel),
        TEST(allow_and_deny_choose_the_labels),
        TEST(min_score_cuts_the_ranking),
        TEST(clusters_share_out_the_labels_and_the_best_holds_the_answer),
        TEST(evaluation_counts_an_unseen_label_as_a_miss_and_a_repeat_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
