/* A pruned model, and the stages that it keeps. */
#include "model/rerank/cooccurrence.h"
#include "sparse/packed.h"
#include "topics.h"

static MlcImageReader open_member(MlcArena *arena, const MlcTrained *trained, uint32_t member)
{
    MlcImageReader reader;
    assert_ok(arena->ctx,
              mlc_open_image(arena->ctx, trained->image, trained->image_bytes, false, &reader));
    reader.member = member;
    return reader;
}

static size_t feature_count(MlcArena *arena, const MlcTrained *trained)
{
    MlcImageReader reader = open_member(arena, trained, 1);
    size_t count = 0;
    assert_ok(arena->ctx, mlc_read_array(&reader, "idf", 0, sizeof(float), &count));
    return count;
}

static bool has_name(MlcArena *arena, const MlcTrained *trained, const char *label)
{
    MlcModel *model = open_trained(arena, trained);
    MlcImageReader reader = open_member(arena, trained, 0);
    MlcLists names;
    MlcListShape shape = {mlc_model_label_count(model), UINT32_MAX, UINT64_MAX};
    assert_ok(arena->ctx, mlc_read_lists(&reader, "evidence.names", shape, &names));
    return mlc_list(&names, mlc_model_find_label(model, mlc_text(label))).count > 0;
}

static void enough_rows_lose_the_features_without_a_weight(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 4000, 8, 1), others = make_topics(arena, 200, 8, 2);
    MlcTrained pruned = train(arena, &topics, NULL);
    MlcTrained whole = train(arena, &topics, "{\"prune\": false}");
    assert_true(feature_count(arena, &pruned) < feature_count(arena, &whole) / 2);
    assert_near(precision_at_one(arena, open_trained(arena, &pruned), &others), 1, 0);
}

static void names_do_not_make_up_for_missing_words(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_named_topics(arena);
    const char *options = "{\"min_word_rows\": 9999, \"min_pair_rows\": 9999, " SHARED_ROWS "}";
    assert_refused(arena->ctx, try_training(arena, &topics, options, &(MlcTrained){0}),
                   MLC_BAD_DATA, "no word is in");
}

static bool weighs_by_labels(MlcArena *arena, int padding)
{
    Topics topics = make_topics(arena, 2000, 8, 1);
    for (uint32_t i = 0; i < topics.row_count; i++) {
        MlcText *body = &topics.rows[i].input.body;
        *body = mlc_text(format_text(arena, "%s%*s", body->bytes, padding, "end"));
    }
    MlcTrained chosen = train(arena, &topics, "{\"effort\": \"fast\"}");
    MlcTrained by_idf =
        train(arena, &topics, "{\"effort\": \"fast\", \"term_weighting\": \"idf\"}");
    return !same_image(&chosen, &by_idf);
}

static void short_texts_with_few_labels_keep_plain_idf(void **state)
{
    assert_false(weighs_by_labels(*state, 10));
    assert_true(weighs_by_labels(*state, 100));
}

static void the_reranker_shares_a_pruned_model_s_features(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_named_topics(arena);
    pair_two_labels(&topics);
    MlcTrained pruned = train(arena, &topics, "{" SHARED_ROWS "}");
    MlcTrained whole = train(arena, &topics, "{\"name_weight\": 0}");
    MlcImageReader shared = open_member(arena, &pruned, 0), own = open_member(arena, &whole, 0);
    assert_true(mlc_has_section(&shared, "network") && mlc_has_section(&own, "network"));
    assert_true(!mlc_has_section(&shared, "features") && mlc_has_section(&own, "features"));
    assert_true(mlc_has_section(&shared, "evidence.text_features"));
    assert_true(mlc_has_section(&shared, "evidence.cooccurrence"));
}

/* With is_named, a validation row holds nothing but its label's name, which no other row has. */
static MlcTrained train_with_names(MlcArena *arena, bool is_named)
{
    Topics topics = make_topics(arena, 3200, 12, 1);
    add_taxonomy(arena, &topics);
    for (uint32_t i = 0; i < topics.row_count; i++) {
        MlcRow *row = &topics.rows[i];
        row->split = i < 2200 ? MLC_SPLIT_TRAIN : MLC_SPLIT_VALIDATION;
        const char *word = is_named && row->split == MLC_SPLIT_VALIDATION ? "name" : "word";
        row->input.body = mlc_text(format_text(arena, "The %s%u n%u", word, i % 12, i));
        row->label_count = 1;
    }
    return train(arena, &topics, "{\"name_weight\": 0, \"pieces\": \"never\"}");
}

static void common_labels_keep_their_names_only_for_a_gain(void **state)
{
    MlcArena *arena = *state;
    MlcTrained named = train_with_names(arena, true), plain = train_with_names(arena, false);
    assert_true(has_name(arena, &named, "t0007"));
    assert_false(has_name(arena, &plain, "t0007"));

    MlcModel *model = open_trained(arena, &plain);
    MlcRanking found = predict(arena, model, "a quince", 1, NULL);
    assert_text_equal(mlc_model_label(model, found.items[0].id), "unused");
}

/* Label 1 is in two of label 0's three rows, and label 2 in only one. */
static void cooccurrence_equals_a_count_by_hand(void **state)
{
    MlcArena *arena = *state;
    const uint32_t labels[] = {0, 1, 0, 1, 0, 2};
    const size_t starts[] = {0, 2, 4, 6};
    MlcImageWriter writer = {.arena = arena};
    MlcImageReader reader;
    MlcLists lists = {0};
    assert_ok(arena->ctx, mlc_write_cooccurrence(&writer, &(MlcLists){starts, labels, 3}, 3) &&
                              mlc_reopen_image(&writer, arena, &reader) &&
                              mlc_read_cooccurrence(&reader, 3, &lists));
    const uint32_t expected[] = {1 << 8 | mlc_pack_value(2.0F / 4), mlc_pack_value(2.0F / 3)};
    assert_int_equal(lists.starts[1], 1);
    assert_int_equal(lists.starts[3], 2);
    assert_memory_equal(lists.ids, expected, sizeof(expected));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(enough_rows_lose_the_features_without_a_weight),
        TEST(names_do_not_make_up_for_missing_words),
        TEST(short_texts_with_few_labels_keep_plain_idf),
        TEST(the_reranker_shares_a_pruned_model_s_features),
        TEST(common_labels_keep_their_names_only_for_a_gain),
        TEST(cooccurrence_equals_a_count_by_hand),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
