/* A trained model's paths, ancestors, subtrees and label names. */
#include "topics.h"

#include "model/predict/explain.h"
#include "model/predict/paths.h"

/* The first is too small for any later stage, and the second has them all. */
enum {
    SMALL,
    FULL,
    KINDS
};

static MlcModel *train_model(MlcArena *arena, int kind)
{
    Topics topics = make_named_topics(arena);
    if (kind == SMALL)
        topics.row_count = 2 * topics.label_count;
    MlcTrained trained = train(arena, &topics, "{" EVERY_STAGE "}");
    return open_trained(arena, &trained);
}

static bool is_parent(const MlcModel *model, uint32_t parent, uint32_t label)
{
    MlcList parents = mlc_model_label_parents(model, label);
    bool found = false;
    for (uint32_t i = 0; i < parents.count; i++)
        found |= parents.ids[i] == parent;
    return found;
}

/* -1 where the ranking lacks it. */
static double score_in(MlcRanking ranking, uint32_t label)
{
    for (size_t i = 0; i < ranking.count; i++) {
        if (ranking.items[i].id == label)
            return mlc_score(ranking.items[i]);
    }
    return -1;
}

static double score_of(const MlcModel *model, MlcRanking ranking, const char *label)
{
    return score_in(ranking, mlc_model_find_label(model, mlc_text(label)));
}

static void paths_lead_from_a_root_and_fall_in_score(void **state)
{
    MlcArena *arena = *state;
    for (int kind = 0; kind < KINDS; kind++) {
        MlcModel *model = train_model(arena, kind);
        for (uint32_t label = 0; label < 12; label++) {
            const char *body = format_text(arena, "t%04u %ux0 name%u", label, label, label);
            MlcRanking nodes = predict(arena, model, body, 20, "{\"ancestors\": \"add\"}");
            const MlcPath *paths;
            size_t count;
            assert_ok(arena->ctx, mlc_model_paths(model, mlc_text(body), 8, &(MlcCallOptions){0},
                                                  &paths, &count));
            assert_in_range(count, 2, 8);
            size_t reaching = 0;
            for (size_t i = 0; i < count; i++) {
                const uint32_t *ids = paths[i].labels.ids, end = ids[paths[i].labels.count - 1];
                assert_text_equal(mlc_model_label(model, ids[0]), "all");
                for (uint32_t j = 1; j < paths[i].labels.count; j++) {
                    assert_true(is_parent(model, ids[j - 1], ids[j]));
                    assert_true(score_in(nodes, ids[j - 1]) >= paths[i].score);
                }
                assert_true(i == 0 || paths[i].score <= paths[i - 1].score);
                reaching += end == mlc_model_find_label(model, (MlcText){body, 5});
            }
            assert_int_equal(reaching, label % 3 == 0 ? 2 : 1);
        }
    }
}

static void ancestors_come_as_they_did_in_the_rows_unless_asked(void **state)
{
    MlcArena *arena = *state;
    for (int carried = 0; carried < 2; carried++) {
        Topics topics = make_topics(arena, 48, 8, 1);
        for (uint32_t i = 0; i < topics.row_count; i++) {
            MlcText *labels = NEW(arena, MlcText, 2);
            labels[0] = mlc_text(format_text(arena, "f%u/t%u", i % 8 / 4, i % 8));
            labels[1] = (MlcText){labels[0].bytes, 2};
            topics.rows[i] = (MlcRow){.input.body = mlc_text(format_text(arena, "word%u", i % 8)),
                                      .labels = labels,
                                      .label_count = 1 + (size_t)carried,
                                      .weight = 1};
        }
        MlcTrained trained = train(arena, &topics, "{\"path_separator\": \"/\"}");
        MlcModel *model = open_trained(arena, &trained);
        const char *modes[] = {"auto", "add", "none"};
        const bool has_parent[] = {carried, true, false};
        for (size_t i = 0; i < MLC_COUNT_OF(modes); i++) {
            MlcRanking best = predict(arena, model, "word5", 2,
                                      format_text(arena, "{\"ancestors\": \"%s\"}", modes[i]));
            assert_true(score_of(model, best, "f1/t5") > 0.5);
            assert_int_equal(score_of(model, best, "f1") > 0, has_parent[i]);
        }
    }
}

static void under_gives_as_much_of_the_subtree_as_k_allows(void **state)
{
    MlcArena *arena = *state;
    for (int kind = 0; kind < KINDS; kind++) {
        MlcModel *model = train_model(arena, kind);
        uint32_t family = mlc_model_find_label(model, mlc_text("f2"));
        for (uint64_t k = 1; k <= 7; k++) {
            MlcRanking found = predict(arena, model, "t0001 1x0", k, "{\"under\": \"f2\"}");
            assert_int_equal(found.count, MLC_MIN(k, 5));
            for (size_t i = 0; i < found.count; i++)
                assert_true(found.items[i].id == family ||
                            is_parent(model, family, found.items[i].id));
        }
        assert_int_equal(predict(arena, model, "?!", 5, "{\"under\": \"f2\"}").count, 0);
        assert_int_equal(predict(arena, model, "?!", 5, "{\"allow\": \"f2\"}").count, 0);
        assert_refused(
            arena->ctx,
            mlc_model_parse_options(model, arena, "{\"under\": \"f9\"}", &(MlcCallOptions){0}),
            MLC_BAD_OPTION, "no label \"f9\"");
    }
}

static void a_label_without_rows_is_suggested_by_its_name(void **state)
{
    MlcArena *arena = *state;
    for (int kind = 0; kind < KINDS; kind++) {
        MlcModel *model = train_model(arena, kind);
        assert_true(score_of(model, predict(arena, model, "a quince", 1, NULL), "unused") > 0);
        assert_true(score_of(model, predict(arena, model, "t0001", 5, NULL), "unused") < 0);
    }
}

static void an_explanation_quotes_the_deciding_word_as_it_was_written(void **state)
{
    MlcArena *arena = *state;
    for (int kind = 0; kind < KINDS; kind++) {
        const MlcWordWeight *terms;
        size_t count;
        assert_ok(arena->ctx, mlc_model_explain(
                                  train_model(arena, kind), mlc_text("The zzqx T0005, t0005 t0009"),
                                  mlc_text("t0005"), 9, &(MlcCallOptions){0}, &terms, &count));
        assert_in_range(count, 1, 3);
        assert_text_equal(terms[0].text, "T0005");
        for (size_t i = 1; i < count; i++)
            assert_true(terms[i].weight > 0 && terms[i].weight <= terms[i - 1].weight);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(paths_lead_from_a_root_and_fall_in_score),
        TEST(ancestors_come_as_they_did_in_the_rows_unless_asked),
        TEST(under_gives_as_much_of_the_subtree_as_k_allows),
        TEST(a_label_without_rows_is_suggested_by_its_name),
        TEST(an_explanation_quotes_the_deciding_word_as_it_was_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
