/* A stored version with examples and relabellings, and a training that learns them. */
#include "base/bits.h"
#include "every_call.h"
#include "model/predict/predict.h"
#include "overlays.h"
#include "sparse/local_ridge.h"
#include "specimens.h"

static MlcTrained train_topics(MlcArena *arena, bool is_single_label)
{
    Topics topics = make_topics(arena, 160, 8, 1);
    for (uint32_t i = 0; is_single_label && i < topics.row_count; i++)
        topics.rows[i].label_count = 1;
    return train(arena, &topics, "{\"threads\": 1}");
}

/* Parted by commas. */
static const char *tags_of(MlcArena *arena, MlcModel *model, const char *body, const char *json)
{
    MlcCallOptions options;
    MlcRanking tags;
    const char *text = "";
    assert_ok(arena->ctx, mlc_model_parse_options(model, arena, json, &options) &&
                              mlc_model_tags(model, mlc_text(body), &options, &tags));
    for (size_t i = 0; i < tags.count; i++)
        text = format_text(arena, "%s%s%.*s", text, i ? "," : "",
                           MLC_QUOTE(mlc_model_label(model, tags.items[i].id)));
    return text;
}

static double score_of(MlcArena *arena, MlcModel *model, const char *body, const char *label)
{
    const char *filter = format_text(arena, "{\"allow\": \"%s\"}", label);
    return mlc_score(predict(arena, model, body, 1, filter).items[0]);
}

static uint64_t print_of(MlcArena *arena, MlcModel *model, const char *body)
{
    Calls calls = {arena->ctx, model, mlc_text(body), .k = 30};
    assert_ok(arena->ctx, make_every_call(&calls));
    return calls.print;
}

static void an_example_holds_and_moves_only_similar_texts(void **state)
{
    MlcArena *arena = *state;
    const char *text = "t0002 2x1 0y1 late parcel at the depot", *other = "t0005 5x0 1y0";
    for (int is_single_label = 0; is_single_label < 2; is_single_label++) {
        MlcTrained trained = train_topics(arena, is_single_label);
        MlcModel *model = open_trained(arena, &trained);
        uint64_t before = print_of(arena, model, text);
        double other_score = score_of(arena, model, other, "t0005");
        assert_string_equal(tags_of(arena, model, text, NULL), "t0002");

        assert_ok(arena->ctx, learn(arena, model, 1, text, "t0007"));
        assert_string_equal(
            tags_of(arena, model, "<p>T0002 2x1 0y1, late parcel at the depot!", NULL), "t0007");
        assert_string_equal(tags_of(arena, model, text, "{\"min_precision\": 1}"), "t0007");
        assert_string_equal(
            tags_of(arena, model, "t0002 2x1 0y1 late parcel at the depot again", NULL), "t0007");
        assert_near(score_of(arena, model, other, "t0005"), other_score, 1e-3);

        assert_ok(arena->ctx, learn(arena, model, 2, text, "fresh,t0001"));
        assert_string_equal(tags_of(arena, model, text, NULL), "fresh,t0001");
        assert_ok(arena->ctx, learn(arena, model, 3, text, ""));
        assert_string_equal(tags_of(arena, model, text, NULL), "");
        assert_int_equal(mlc_model_example_count(model), 1);
        assert_int_equal(mlc_model_find_label(model, mlc_text("fresh")), MLC_NO_ID);

        assert_ok(arena->ctx, forget(model, 2) && forget(model, 3));
        assert_string_equal(tags_of(arena, model, text, NULL), "t0007");
        assert_ok(arena->ctx, forget(model, 1));
        assert_int_equal(print_of(arena, model, text), before);
    }
}

static void examples_teach_a_label_in_unknown_words(void **state)
{
    MlcArena *arena = *state;
    const char *const texts[] = {"the zebra grazes on the plain", "a zebra foal has stripes",
                                 "stripes of a zebra herd"};
    for (int is_single_label = 0; is_single_label < 2; is_single_label++) {
        MlcTrained trained = train_topics(arena, is_single_label);
        MlcModel *model = open_trained(arena, &trained);
        for (int i = 0; i < 3; i++)
            assert_ok(arena->ctx, learn(arena, model, i, texts[i], "zebra"));
        assert_text_equal(
            mlc_model_label(model, predict(arena, model, "zebra stripes", 1, NULL).items[0].id),
            "zebra");
        assert_true(score_of(arena, model, "zebra stripes", "zebra") > 0.3);
        assert_string_equal(tags_of(arena, model, "The t0005 5x0 1y0", NULL), "t0005");
    }
}

/* Enough of them tie, and share words, for the search to cut its lists short. */
static void answers_do_not_depend_on_the_order_of_changes(void **state)
{
    enum {
        EXAMPLES = 700
    };
    MlcArena *arena = *state;
    MlcTrained trained = train_topics(arena, true);
    MlcModel *models[] = {open_trained(arena, &trained), open_trained(arena, &trained)};
    Topics rows = make_topics(arena, EXAMPLES, 12, 2), probes = make_topics(arena, 40, 12, 3);
    for (int which = 0; which < 2; which++) {
        for (int step = 0; step < EXAMPLES; step++) {
            int i = which ? step * 331 % EXAMPLES : step;
            const MlcRow *row = &rows.rows[i];
            if (which || i % 5)
                assert_ok(arena->ctx, learn(arena, models[which], i, row->input.body.bytes,
                                            row->labels[1].bytes));
        }
        for (int i = 0; i < EXAMPLES; i += 5)
            assert_ok(arena->ctx, forget(models[which], i));
    }
    for (uint32_t i = 0; i < probes.row_count; i++) {
        const char *body = probes.rows[i].input.body.bytes;
        assert_int_equal(print_of(arena, models[0], body), print_of(arena, models[1], body));
        MlcRanking all = predict(arena, models[0], body, 20, NULL);
        double total = 0;
        for (size_t j = 0; j < all.count; j++)
            total += mlc_score(all.items[j]);
        assert_true(total <= 1.001);
        const char *third =
            format_text(arena, "%.*s", MLC_QUOTE(mlc_model_label(models[0], all.items[2].id)));
        assert_near(score_of(arena, models[0], body, third), mlc_score(all.items[2]), 1e-6);
    }
}

static void merged_labels_share_a_score(void **state)
{
    MlcArena *arena = *state;
    MlcTrained trained = train_topics(arena, true);
    MlcModel *model = open_trained(arena, &trained);
    const char *text = "2x1 3x1 0y1";
    double sum = score_of(arena, model, text, "t0002") + score_of(arena, model, text, "t0003");
    assert_ok(arena->ctx,
              relabel(arena, model, "t0002", "t0003") && relabel(arena, model, "t0003", "both"));
    assert_near(score_of(arena, model, text, "both"), sum, 1e-5);
    assert_near(score_of(arena, model, text, "t0002"), sum, 1e-5);
    assert_refused(arena->ctx, relabel(arena, model, "t0002", "x"), MLC_BAD_OPTION,
                   "has become \"both\"");
    assert_refused(arena->ctx, relabel(arena, model, "t0001", "t0002"), MLC_BAD_OPTION,
                   "has become");
    assert_refused(arena->ctx, relabel(arena, model, "T0001", "x"), MLC_BAD_OPTION,
                   "differs only in case");
    assert_refused(arena->ctx, relabel(arena, model, "t0001", " "), MLC_BAD_OPTION, "blank");

    assert_ok(arena->ctx,
              relabel(arena, model, "both", "t0003") && relabel(arena, model, "t0002", "t0002"));
    assert_string_equal(tags_of(arena, model, "t0002 2x1", NULL), "t0002");
    assert_ok(arena->ctx, relabel(arena, model, "t0002", NULL));
    assert_int_equal(mlc_model_label_count(model), 7);
    assert_string_not_equal(tags_of(arena, model, "t0002 2x1", NULL), "t0002");
}

static void paths_move_with_their_parent(void **state)
{
    MlcArena *arena = *state;
    const MlcText paths[] = {mlc_text("a / b / c"), mlc_text("a / b / d"), mlc_text("e / f")};
    Topics topics = make_topics(arena, 12, 3, 1);
    for (uint32_t i = 0; i < topics.row_count; i++)
        topics.rows[i] = (MlcRow){topics.rows[i].input, &paths[i % 3], 1, .weight = 1};
    MlcTrained trained = train(arena, &topics, "{\"path_separator\": \"/\"}");
    MlcModel *model = open_trained(arena, &trained);
    const char *add = "{\"ancestors\": \"add\"}";
    assert_refused(arena->ctx, relabel(arena, model, "a", "a/z"), MLC_BAD_OPTION, "under itself");
    assert_ok(arena->ctx,
              relabel(arena, model, "a/b", "e/g/h") && learn(arena, model, 1, "hay", "e/x/y"));
    assert_string_equal(tags_of(arena, model, "t0000 0x0", add), "e,e / g,e / g / h,e / g / h / c");
    assert_string_equal(tags_of(arena, model, "hay", add), "e,e / x,e / x / y");
}

static void every_method_follows_its_examples(void **state)
{
    for (const Specimen *each = specimens; each < specimens + SPECIMENS; each++) {
        if (!each->options)
            continue;
        MLC_SCRATCH(arena, ((MlcArena *)*state)->ctx);
        MlcText image = make_specimen(&arena, each);
        MlcModel *model = mlc_model_open(&arena, image.bytes, image.length);
        assert_ok(arena.ctx, model && change_model(&arena, model, SPECIMEN_TEXT));
        assert_string_equal(tags_of(&arena, model, SPECIMEN_TEXT " w0", NULL), "zebra");
        assert_true(score_of(&arena, model, SPECIMEN_TEXT " w0 w5", "zebra") > 0.1);
        (void)print_of(&arena, model, SPECIMEN_TEXT);

        /* One that another version's encoder has encoded goes by its words. */
        MlcText label = mlc_text("yak");
        MlcExample foreign = {20, mlc_text(SPECIMEN_TEXT " w7 w8"), &label, 1, mlc_text("other")};
        assert_ok(arena.ctx, mlc_model_add_example(model, &foreign) && mlc_model_settle(model));
        assert_true(score_of(&arena, model, SPECIMEN_TEXT " w7 w8 w9", "yak") > 0.1);
    }
}

static void a_training_learns_examples_in_place_of_rows(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 40, 4, 1);
    const MlcText fresh = mlc_text("fresh");
    topics.rows[1].split = MLC_SPLIT_TEST;
    for (uint32_t i = 0; i < topics.row_count; i++)
        topics.rows[i].label_count = 1;
    const MlcExample examples[] = {{1, topics.rows[0].input.body, &fresh, 1, {0}},
                                   {2, topics.rows[1].input.body, &fresh, 1, {0}},
                                   {3, mlc_text("zebra stripes"), &fresh, 1, {0}}};
    const MlcRelabelling relabellings[] = {{mlc_text("t0002"), mlc_text("two"), true},
                                           {.label = mlc_text("t0003")}};
    topics.examples = examples;
    topics.example_count = MLC_COUNT_OF(examples);
    topics.relabellings = (MlcRelabellings){relabellings, MLC_COUNT_OF(relabellings)};
    MlcTrained trained = train(arena, &topics, NULL);
    assert_int_equal(trained.rows, 31);
    assert_int_equal(trained.skipped, 10);

    MlcModel *model = open_trained(arena, &trained);
    const char *const labels[] = {"fresh", "t0000", "t0001", "two"};
    const uint32_t support[] = {2, 9, 9, 10};
    assert_int_equal(mlc_model_label_count(model), 4);
    for (uint32_t i = 0; i < 4; i++) {
        assert_text_equal(mlc_model_label(model, i), labels[i]);
        assert_int_equal(mlc_model_label_support(model, i), support[i]);
    }
    for (size_t i = 0; i < MLC_COUNT_OF(examples); i++)
        assert_ok(arena->ctx,
                  mlc_model_add_example(model, &examples[i]) && mlc_model_settle(model));
    assert_int_equal(mlc_model_new_example_count(model), 1);
}

static void replacing_examples_takes_no_more_memory(void **state)
{
    MlcArena *arena = *state;
    MlcTrained trained = train_topics(arena, true);
    MlcModel *model = open_trained(arena, &trained);
    assert_ok(arena->ctx, learn(arena, model, 1, "given twice", "t0001") &&
                              learn(arena, model, 0, "given twice", "t0002"));
    size_t early = 0;
    for (int number = 2; number < 4000; number++) {
        MlcExample example = {.number = number, .body = mlc_text("late parcel")};
        assert_ok(arena->ctx, mlc_model_add_example(model, &example) && forget(model, number));
        early = number == 100 ? arena->ctx->memory_used : early;
    }
    assert_int_equal(arena->ctx->memory_used, early);
    assert_string_equal(tags_of(arena, model, "given twice", NULL), "t0001");
    assert_ok(arena->ctx, forget(model, 1));
    assert_string_equal(tags_of(arena, model, "given twice", NULL), "t0002");
}

static void the_local_regression_solves_its_system(void **state)
{
    (void)state;
    MlcRandom random = {1};
    MlcLocalRidge problem = {.count = MLC_LOCAL_ROWS}, given;
    float points[MLC_LOCAL_ROWS], weights[MLC_LOCAL_ROWS];
    for (int i = 0; i < MLC_LOCAL_ROWS; i++) {
        points[i] = random_between(&random, -2, 2);
        problem.with_text[i] = expf(-fabsf(points[i]));
        for (int j = 0; j < i; j++)
            problem.between[i][j] = expf(-fabsf(points[i] - points[j]));
    }
    given = problem;
    float explained = mlc_solve_local_ridge(&problem, 0.2F, weights), expected = 0;
    for (int i = 0; i < MLC_LOCAL_ROWS; i++) {
        float sum = 0.2F * weights[i];
        for (int j = 0; j < MLC_LOCAL_ROWS; j++)
            sum += expf(-fabsf(points[i] - points[j])) * weights[j];
        assert_near(sum, given.with_text[i], 1e-5);
        expected += weights[i] * given.with_text[i];
    }
    assert_near(explained, expected, 1e-5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_example_holds_and_moves_only_similar_texts),
        TEST(examples_teach_a_label_in_unknown_words),
        TEST(answers_do_not_depend_on_the_order_of_changes),
        TEST(merged_labels_share_a_score),
        TEST(paths_move_with_their_parent),
        TEST(every_method_follows_its_examples),
        TEST(a_training_learns_examples_in_place_of_rows),
        TEST(replacing_examples_takes_no_more_memory),
        TEST(the_local_regression_solves_its_system),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
