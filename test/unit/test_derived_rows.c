/* Unlabelled texts, the rows that are made from them or from names, and the folds of those. */
#include "model/data/derived_rows.h"
#include "model/data/sample.h"
#include "model/data/taxonomy.h"
#include "model/data/unlabelled.h"
#include "model/label_words.h"
#include "model/train/folds.h"
#include "topics.h"

static void labels_are_read_as_words(void **state)
{
    static const char *const cases[][2] = {
        {"card_arrival", "card arrival"},
        {"CardArrival", "Card Arrival"},
        {"ATMSupport", "ATM Support"},
        {"_top--up__", "top--up"},
        {"food/rye-bread", "food rye bread"},
        {"e-mail to MacGregor", "e-mail to MacGregor"},
        {"iPhone", "iPhone"},
        {"URLs", "URLs"},
        {".NET", ".NET"},
        {"v3.5", "v3.5"},
        {"__", "__"},
    };
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++) {
        MlcText words;
        assert_true(mlc_label_words(*state, mlc_text(cases[i][0]), &(MlcBytes){0}, &words));
        assert_text_equal(words, cases[i][1]);
    }
}

static MlcRowStore *new_store(MlcArena *arena, MlcPlan *plan)
{
    MlcRowStore *store = NEW(arena, MlcRowStore, 1);
    *plan = (MlcPlan){0};
    assert_ok(arena->ctx, mlc_make_plan(arena, NULL, NULL, (MlcDataSize){0}, plan) &&
                              mlc_init_row_store(arena, &plan->options, store));
    return store;
}

static void a_sample_takes_no_more_memory_for_more_rows(void **state)
{
    MlcArena *arena = *state;
    MlcPlan plan;
    MlcUnlabelled sample = {.store = new_store(arena, &plan), .limit = 10};
    size_t early_memory = 0;
    for (int i = 0; i < 20000; i++) {
        char text[16];
        (void)snprintf(text, sizeof(text), "text %05d", i);
        assert_true(
            mlc_offer_unlabelled(&sample, &(MlcRow){.input.body = mlc_text(text), .weight = 1}));
        early_memory = i == 100 ? arena->ctx->memory_used : early_memory;
    }
    assert_int_equal(arena->ctx->memory_used, early_memory);
    assert_true(mlc_finish_unlabelled(&sample));
    assert_int_equal(sample.store->unlabelled_count, 10);
}

static void a_derived_row_leaves_with_its_near_duplicate(void **state)
{
    enum {
        GIVEN = 60
    };
    MlcArena *arena = *state;
    MlcPlan plan;
    MlcRowStore *store = new_store(arena, &plan);
    MlcTaxonomy taxonomy = {.store = store};
    Topics topics = make_topics(arena, GIVEN, 6, 1);
    for (uint32_t i = 0; i < GIVEN; i++)
        assert_true(mlc_store_row(store, &topics.rows[i]));
    assert_true(mlc_settle_rows(&taxonomy));
    for (uint32_t i = 0; i <= GIVEN; i++) {
        MlcText own = i < GIVEN ? store->rows.items[i].text : mlc_text("like no other");
        MlcText text = mlc_text(format_text(arena, "%.*s!", (int)own.length, own.bytes));
        assert_true(mlc_append_row(store, MLC_FROM_TEACHER, text, (MlcList){&(uint32_t){0}, 1}));
    }

    MlcLabelSpace space = {0};
    MlcNearDuplicates duplicates;
    uint8_t folds;
    MlcSample sample;
    assert_ok(arena->ctx, mlc_settle_labels(&taxonomy, &space) &&
                              mlc_find_near_duplicates(arena, store, &duplicates) &&
                              mlc_choose_folds(store, &duplicates, &plan, &folds) &&
                              mlc_draw_sample(arena, store, &space, 0, true, &sample));
    const MlcStoredRow *given = store->rows.items, *derived = given + GIVEN;
    for (uint32_t i = 0; i < GIVEN; i++) {
        assert_true(given[i].fold < folds && !given[i].is_repeat && derived[i].is_repeat);
        assert_int_equal(derived[i].fold, given[i].fold);
    }
    assert_int_equal(derived[GIVEN].fold, MLC_NO_FOLD);
    assert_int_equal(sample.held_out->row_count, GIVEN - sample.given_count);
    assert_int_equal(sample.data.row_count, 2 * sample.given_count + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(labels_are_read_as_words),
        TEST(a_sample_takes_no_more_memory_for_more_rows),
        TEST(a_derived_row_leaves_with_its_near_duplicate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
