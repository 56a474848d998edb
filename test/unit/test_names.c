/* How much of a label's name a text holds. */
#include "harness.h"
#include "text/names.h"
#include "text/words.h"

/* names ends with NULL. A word weighs as much as it has bytes. */
static MlcNameMatch match(MlcArena *arena, MlcWordPlaces *places, const char *text,
                          const char *const *names)
{
    MlcTokens words = {.arena = arena};
    MlcIds items = {0};
    for (; *names; names++) {
        assert_ok(arena->ctx, mlc_read_words(&words, mlc_text(*names)));
        for (size_t i = 0; i < words.list.count; i++)
            assert_ok(arena->ctx,
                      mlc_add_name_word(arena, &words, i, words.list.items[i].spelling_length,
                                        i + 1 == words.list.count, &items));
    }
    assert_ok(arena->ctx, mlc_read_words(&words, mlc_text(text)));
    mlc_place_words(places, mlc_text(text), &words);
    MlcList list = {items.items, (uint32_t)items.count};
    MlcNameMatch found = mlc_match_names(places, list);
    assert_int_equal(mlc_holds_whole_name(places, list), found.whole > 0.999F);
    return found;
}

/* The places are reused, so each case also checks that the last text is forgotten. */
#define MATCH(text, ...) match(*state, places, text, (const char *[]){__VA_ARGS__, NULL})

static void fractions_go_by_weight(void **state)
{
    MlcWordPlaces *places = NEW(*state, MlcWordPlaces, 1);
    MlcNameMatch found = MATCH("Some RYE\nand a fresh bread", "rye bread");
    assert_near(found.whole, 1, 1e-6);
    assert_near(found.in_first_line, 3.0 / 8, 0.01);
    assert_near(found.phrase, 0, 0);
    assert_int_equal(found.first_place, 1);
    assert_near(MATCH("my rye bread", "rye bread").phrase, 1, 0);

    found = MATCH("white bread", "rye bread");
    assert_near(found.whole, 5.0 / 8, 0.01);
    assert_true(!found.first_word && found.last_word);
    found = MATCH("", "rye bread");
    assert_near(found.whole + found.stem + found.ending, 0, 0);
    assert_int_equal(found.first_place, MLC_SEARCHED_WORDS);
}

static void stems_and_endings_match_where_the_word_does_not(void **state)
{
    MlcWordPlaces *places = NEW(*state, MlcWordPlaces, 1);
    const char *stems[][2] = {{"cats", "cat"}, {"gardening", "gardens"}, {"история", "истории"}};
    for (size_t i = 0; i < MLC_COUNT_OF(stems); i++) {
        MlcNameMatch found = MATCH(stems[i][0], stems[i][1]);
        assert_near(found.whole, 0, 0);
        assert_near(found.stem, 1, 1e-6);
    }
    MlcNameMatch found = MATCH("Windkraftwerk", "Kraftwerk");
    assert_near(found.stem, 0, 0);
    assert_near(found.ending, 1, 1e-6);
}

static void the_best_alias_counts(void **state)
{
    MlcWordPlaces *places = NEW(*state, MlcWordPlaces, 1);
    MlcNameMatch found = MATCH("a bike", "bike repair shop", "bike", "cycle");
    assert_near(found.whole, 1, 1e-6);
    assert_int_equal(found.words, 1);
}

static void only_the_first_words_are_searched(void **state)
{
    MlcWordPlaces *places = NEW(*state, MlcWordPlaces, 1);
    const char *text = "rye bread";
    for (int i = 1; i < MLC_SEARCHED_WORDS; i++)
        text = format_text(*state, "a %s", text);
    assert_int_equal(MATCH(text, "rye").first_place, MLC_SEARCHED_WORDS - 1);
    assert_near(MATCH(text, "bread").stem, 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(fractions_go_by_weight),
        TEST(stems_and_endings_match_where_the_word_does_not),
        TEST(the_best_alias_counts),
        TEST(only_the_first_words_are_searched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
