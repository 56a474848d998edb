/* What a score depends on, and the rows that it is calibrated with. */
#include "find_metric.h"
#include "topics.h"

static void neither_k_nor_a_filter_changes_a_labels_score(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_named_topics(arena);
    const char *variants[] = {
        "{" EVERY_STAGE ", \"candidates\": 8}",
        "{" EVERY_STAGE ", \"candidates\": 8, \"combine\": \"rank\"}",
        "{\"rescore\": false, \"members\": [{}, {}], \"combine\": \"rank\"}",
    };
    for (size_t i = 0; i < MLC_COUNT_OF(variants); i++) {
        MlcTrained trained = train(arena, &topics, variants[i]);
        MlcModel *model = open_trained(arena, &trained);
        const char *body = "t0003 3x1 name9";
        MlcRanking few = predict(arena, model, body, 3, NULL),
                   all = predict(arena, model, body, 99, NULL);
        assert_int_equal(all.count, topics.label_count);
        assert_int_equal(few.count, 3);
        for (size_t rank = 0; rank < all.count; rank++) {
            MlcText label = mlc_model_label(model, all.items[rank].id);
            MlcRanking alone = predict(
                arena, model, body, 1,
                format_text(arena, "{\"allow\": \"%.*s\"}", (int)label.length, label.bytes));
            for (size_t j = 0; j < few.count; j++) {
                if (few.items[j].id == all.items[rank].id)
                    assert_near(few.items[j].log_score, all.items[rank].log_score, 1e-4);
            }
            assert_int_equal(alone.count, 1);
            /* Past the first search, a label is held to the score of the one before it. */
            if (rank >= 8 && all.items[rank].log_score > all.items[rank - 1].log_score - 1e-4)
                assert_true(alone.items[0].log_score >= all.items[rank].log_score - 1e-4);
            else
                assert_near(alone.items[0].log_score, all.items[rank].log_score, 1e-4);
        }
    }
}

/* A narrow beam in small leaves misses labels that a deeper search finds. */
static void a_larger_k_only_lengthens_the_answer(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 600, 120, 1);
    const char *variants[] = {"", ", \"rescore\": false", ", \"preset\": \"paper\"",
                              ", \"trees\": 2", ", \"members\": [{}, {}], \"combine\": \"rank\""};
    const char *calls[] = {NULL, "{\"deny\": [\"t0001\", \"t0002\"]}", "{\"min_score\": 1e-4}"};
    for (size_t i = 0; i < MLC_COUNT_OF(variants); i++) {
        MlcTrained trained = train(
            arena, &topics,
            format_text(
                arena,
                "{\"leaf_size\": 3, \"beam\": 1, \"candidates\": 8, \"validation_rows\": 100%s}",
                variants[i]));
        MlcModel *model = open_trained(arena, &trained);
        for (uint32_t row = 0; row < 30; row++) {
            const char *body = topics.rows[row].input.body.bytes, *call = calls[row % 3];
            MlcRanking all = predict(arena, model, body, 999, call);
            for (uint64_t k = 1; k < 99; k += k / 2 + 1) {
                MlcRanking few = predict(arena, model, body, k, call);
                assert_int_equal(few.count, MLC_MIN(k, all.count));
                assert_memory_equal(few.items, all.items, few.count * sizeof(MlcCandidate));
            }
            for (size_t rank = 1; rank < all.count; rank++)
                assert_true(all.items[rank].log_score <= all.items[rank - 1].log_score);
        }
    }
}

static void common_words_are_filler_unless_they_tell_of_a_label(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 300, 2, 1);
    for (uint32_t i = 0; i < topics.row_count; i++) {
        bool is_rare = i % 5 == 0;
        MlcText *label = NEW(arena, MlcText, 1);
        *label = mlc_text(is_rare ? "borel" : "acme");
        topics.rows[i] = (MlcRow){.input.body = mlc_text(format_text(arena, "invoice %u from %s", i,
                                                                     is_rare ? "borel" : "")),
                                  .labels = label,
                                  .label_count = 1,
                                  .weight = 1};
    }
    MlcTrained trained = train(arena, &topics, "{\"validation\": 0.5}");
    MlcModel *model = open_trained(arena, &trained);
    assert_true(mlc_score(predict(arena, model, "invoice 7 from", 1, NULL).items[0]) > 0.5);
    assert_true(mlc_score(predict(arena, model, "invoice from", 1, NULL).items[0]) < 0.5);
    assert_true(mlc_score(predict(arena, model, "invoice from borel", 1, NULL).items[0]) > 0.5);
}

static void a_shared_footer_does_not_make_rows_copies(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 600, 6, 1);
    const char *footer = "";
    for (int word = 0; word < 60; word++)
        footer = format_text(arena, "%s w%d", footer, word);
    for (uint32_t i = 0; i < topics.row_count; i++)
        topics.rows[i].input.body =
            mlc_text(format_text(arena, "%s%s", topics.rows[i].input.body.bytes, footer));
    for (int seed = 0; seed < 3; seed++) {
        MlcTrained trained = train(
            arena, &topics,
            format_text(
                arena,
                "{\"effort\": \"fast\", \"validation\": 0.5, \"validation_rows\": 0, \"seed\": %d}",
                seed));
        assert_near(metric(&trained.metrics, "rows"), 300, 60);
    }
}

/* A text says nothing of its label, so only a copy among the learnt rows could predict it. */
static void copies_are_held_out_together(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 900, 10, 1);
    for (uint32_t i = 0; i < topics.row_count; i++) {
        topics.rows[i].label_count = 1;
        topics.rows[i].labels = topics.rows[i % 300].labels;
        topics.rows[i].input.body = mlc_text(format_text(arena, "the n%u", i % 300));
    }
    MlcTrained trained = train(arena, &topics, "{\"effort\": \"fast\", \"validation\": 0.5}");
    assert_true(metric(&trained.metrics, "p@1") < 0.3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(neither_k_nor_a_filter_changes_a_labels_score),
        TEST(a_larger_k_only_lengthens_the_answer),
        TEST(common_words_are_filler_unless_they_tell_of_a_label),
        TEST(a_shared_footer_does_not_make_rows_copies),
        TEST(copies_are_held_out_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
