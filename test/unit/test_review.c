/* What the SQL tests of mlc_review and mlc_suspects cannot see: memory, samples and overlays. */
#include "model/review/text_sample.h"
#include "overlays.h"
#include "reviews.h"

static MlcModel *train_model(MlcArena *arena, const Topics *topics)
{
    MlcTrained trained = train(arena, topics, "{\"validation\": 0}");
    return open_trained(arena, &trained);
}

static void a_sample_holds_the_smallest_keys_in_any_order(void **state)
{
    enum {
        KEYS = 200,
        OFFERS = 3 * KEYS
    };
    uint32_t order[OFFERS];
    for (uint32_t i = 0; i < OFFERS; i++)
        order[i] = i;
    for (size_t limit = 1; limit < OFFERS; limit = 2 * limit + 1) {
        MlcTextSample sample = {.arena = *state, .limit = limit};
        mlc_shuffle(&(MlcRandom){limit}, order, OFFERS);
        for (uint32_t i = 0; i < OFFERS; i++) {
            MlcText id = mlc_text(format_text(*state, "%u", order[i]));
            assert_true(mlc_offer_text(&sample, (MlcKeyedText){order[i] % KEYS, id, id}));
        }
        assert_true(mlc_trim_sample(&sample));
        assert_int_equal(sample.texts.count, MLC_MIN(limit, KEYS));
        for (size_t i = 0; i < sample.texts.count; i++) {
            assert_text_equal(sample.texts.items[i].id, format_text(*state, "%zu", i));
            assert_text_equal(sample.texts.items[i].text, format_text(*state, "%zu", i));
        }
    }
}

static void more_unlabelled_rows_take_no_more_memory(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 40, 5, 1), others = make_topics(arena, 20000, 50, 2);
    MlcReview *review =
        mlc_review_create(arena, train_model(arena, &topics), 5, "{\"max_unlabelled\": 100}");
    size_t early = 0;
    assert_ok(arena->ctx, review);
    for (uint32_t i = 0; i < others.row_count; i++) {
        assert_ok(arena->ctx, mlc_review_add_unlabelled(review, &others.rows[i], mlc_text("id")));
        if (i == 1000)
            early = arena->ctx->memory_used;
    }
    assert_true(arena->ctx->memory_used < early + 20000);
}

static void an_example_is_not_picked(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 40, 5, 1);
    MlcModel *model = train_model(arena, &topics);
    const MlcRow rows[] = {{.input.body = mlc_text("Zebra crossing!"), .weight = 1},
                           {.input.body = mlc_text("quince jam"), .weight = 1}};
    topics.unlabelled = rows;
    topics.unlabelled_count = MLC_COUNT_OF(rows);
    Findings found;
    assert_ok(arena->ctx, try_review(arena, model, &topics, NULL, &found));
    assert_int_equal(found.count, 2);

    assert_ok(arena->ctx, learn(arena, model, 1, "zebra crossing", "zebra"));
    assert_ok(arena->ctx, try_review(arena, model, &topics, NULL, &found));
    assert_int_equal(found.count, 1);
    assert_text_equal(found.picks[0].id, "1");
}

/* A row of t0000 is given t0003, which is then renamed, and then retired. */
static void suspects_follow_relabellings(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 300, 6, 1);
    MlcModel *model = train_model(arena, &topics);
    MlcText label = mlc_text("t0003");
    topics.rows[0].labels = &label;
    topics.rows[0].label_count = 1;
    const char *const names[] = {"t0003", "renamed", NULL};
    for (size_t step = 0; step < MLC_COUNT_OF(names); step++) {
        if (step > 0)
            assert_ok(arena->ctx, relabel(arena, model, names[step - 1], names[step]));
        Findings found;
        assert_ok(arena->ctx, try_suspects(arena, model, &topics, NULL, &found));
        size_t wrong = 0;
        for (size_t i = 0; i < found.count; i++) {
            const MlcSuspect *suspect = &found.suspects[i];
            if (suspect->is_missing || suspect->id.bytes[0] != '0')
                continue;
            assert_non_null(names[step]);
            assert_text_equal(suspect->label, names[step]);
            wrong++;
        }
        assert_int_equal(wrong, names[step] != NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_sample_holds_the_smallest_keys_in_any_order),
        TEST(more_unlabelled_rows_take_no_more_memory),
        TEST(an_example_is_not_picked),
        TEST(suspects_follow_relabellings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
