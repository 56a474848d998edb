/* Feature keys, and the hash values that stored models depend on. */
#include "harness.h"
#include "text/features.h"
#include "text/words.h"

static const MlcFeatureSpec all_kinds = {{1, 1, 1, 1}, .prefix_chars = 4, .leading_words = 2};
static const MlcFeatureSpec with_pieces = {{1, 0, 1, 0}, .prefix_chars = MLC_PIECES};

static MlcFeatureKeys extract(MlcArena *arena, const MlcFeatureSpec *spec, const char *text)
{
    MlcTokens tokens = {.arena = arena};
    MlcFeatureKeys features = {0};
    assert_ok(arena->ctx, mlc_read_words(&tokens, mlc_text(text)) &&
                              mlc_extract_features(arena, spec, &tokens, &features));
    return features;
}

static uint64_t first_key(MlcArena *arena, MlcFeatureKind kind, const char *text)
{
    MlcFeatureKeys features = extract(arena, &all_kinds, text);
    size_t start = kind > 0 ? features.kind_ends[kind - 1] : 0;
    assert_that(start < features.kind_ends[kind], "\"%s\" has no feature of kind %d", text, kind);
    return features.keys.items[start];
}

/* counts has a digit for each kind: words, pairs, prefixes and leading words. */
static void assert_counts(MlcArena *arena, const MlcFeatureSpec *spec, const char *text,
                          const char *counts)
{
    MlcFeatureKeys features = extract(arena, spec, text);
    char found[MLC_FEATURE_KINDS + 1] = "";
    size_t at = 0;
    for (int kind = 0; kind < MLC_FEATURE_KINDS; kind++) {
        for (found[kind] = '0'; at < features.kind_ends[kind]; at++, found[kind]++)
            assert_int_equal(mlc_feature_kind(features.keys.items[at]), kind);
    }
    assert_int_equal(at, features.keys.count);
    assert_string_equal(found, counts);
}

static void each_kind_has_its_own_keys(void **state)
{
    assert_counts(*state, &all_kinds, "", "0000");
    assert_counts(*state, &all_kinds, "rye", "1001");
    assert_counts(*state, &all_kinds, "bake the loaves, bake", "4332");
    assert_counts(*state, &all_kinds, "дом хлеб", "2112");
}

static void touching_characters_pair_up_as_words(void **state)
{
    assert_counts(*state, &all_kinds, "烤面包", "5002");
    assert_counts(*state, &all_kinds, "烤，面包", "4102");
}

static void a_kind_of_weight_zero_is_left_out(void **state)
{
    const char *counts[] = {NULL, "3022", "3202", "3220"};
    for (int kind = MLC_FEATURE_PAIR; kind < MLC_FEATURE_KINDS; kind++) {
        MlcFeatureSpec spec = all_kinds;
        spec.weights[kind] = 0;
        assert_counts(*state, &spec, "bake the loaves", counts[kind]);
    }
}

static void a_pair_depends_on_its_order(void **state)
{
    uint64_t pair = first_key(*state, MLC_FEATURE_PAIR, "rye loaf");
    assert_int_equal(first_key(*state, MLC_FEATURE_PAIR, "Rye, LOAF tin"), pair);
    assert_int_not_equal(first_key(*state, MLC_FEATURE_PAIR, "loaf rye"), pair);
}

static void a_prefix_is_so_many_characters(void **state)
{
    const char *cases[][3] = {{"bake", "bakery", "baking"}, {"хлеб", "хлебный", "хлев"}};
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++) {
        uint64_t stem = first_key(*state, MLC_FEATURE_PREFIX, cases[i][0]);
        assert_int_equal(first_key(*state, MLC_FEATURE_PREFIX, cases[i][1]), stem);
        assert_int_not_equal(first_key(*state, MLC_FEATURE_PREFIX, cases[i][2]), stem);
    }
}

static size_t shared_keys(MlcArena *arena, const char *left, const char *right)
{
    MlcFeatureKeys a = extract(arena, &with_pieces, left), b = extract(arena, &with_pieces, right);
    size_t shared = 0;
    for (size_t i = 0; i < a.keys.count; i++) {
        for (size_t j = 0; j < b.keys.count; j++)
            shared += a.keys.items[i] == b.keys.items[j];
    }
    return shared;
}

static void pieces_are_three_to_five_characters(void **state)
{
    assert_counts(*state, &with_pieces, "a", "1010");
    assert_counts(*state, &with_pieces, "loaf", "1090");
    assert_counts(*state, &with_pieces, "хлеб", "1090");
    assert_counts(*state, &with_pieces, "面包", "3000");
    /* "loa", "oaf", "af ", "loaf", "oaf " and "loaf ". */
    assert_int_equal(shared_keys(*state, "loaf", "ryeloaf"), 6);
    assert_int_equal(shared_keys(*state, "loaf", "foal"), 0);
    const char *longest = format_text(*state, "%0200d++", 0);
    assert_int_equal(extract(*state, &with_pieces, longest).keys.count, 1 + 64 + 63 + 62);
}

static void a_spec_out_of_range_is_invalid(void **state)
{
    assert_true(mlc_feature_spec_is_valid(&all_kinds));
    const MlcFeatureSpec invalid[] = {
        {{1, NAN, 1, 1}, 4, 2},
        {{1, 1, -1, 1}, 4, 2},
        {{1, 1, 1, 1e30F}, 4, 2},
        {{1, 1, 1, 1}, MLC_MAX_PREFIX_CHARS + 1, 2},
    };
    for (size_t i = 0; i < MLC_COUNT_OF(invalid); i++)
        assert_false(mlc_feature_spec_is_valid(&invalid[i]));
}

/* A change to any of these makes stored models forget their words: it needs a new format. */
static void keys_have_these_fixed_values(void **state)
{
    const struct {
        MlcFeatureKind kind;
        const char *text;
        uint64_t key;
    } cases[] = {
        {MLC_FEATURE_WORD, "rye", 0x242197D3AD934900U},
        {MLC_FEATURE_WORD, "c++", 0x17D9AABF8B42EDBCU},
        {MLC_FEATURE_WORD, "sixteencharacter", 0x2C12F8350DF2EE91U},
        {MLC_FEATURE_WORD, "seventeencharacte", 0x192C0B5BB0A78DD1U},
        {MLC_FEATURE_WORD, "面", 0x21909C9C74AD7A08U},
        {MLC_FEATURE_PAIR, "rye loaf", 0x7567CDF4429FBEF9U},
        {MLC_FEATURE_PREFIX, "bakery", 0xA974FF6CFCD6AD55U},
        {MLC_FEATURE_PREFIX, "хлебный", 0x846F60A589379F1FU},
        {MLC_FEATURE_LEADING, "rye", 0xFCEB26C9BF06FF05U},
    };
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++)
        assert_int_equal(first_key(*state, cases[i].kind, cases[i].text), cases[i].key);
    assert_int_equal(extract(*state, &all_kinds, "面包").keys.items[1], 0x13BB88570C465F09U);
    assert_int_equal(extract(*state, &all_kinds, "Café").keys.items[1], 0x0F0857FEB3602DB8U);
    assert_int_equal(extract(*state, &with_pieces, "хлеб").keys.items[3], 0xB74E94CE3893C2DAU);

    MlcTokens old = mlc_tokens_for(*state, &(MlcImageReader){.version = 1});
    assert_true(mlc_read_words(&old, mlc_text("Café")));
    assert_int_equal(mlc_word_key(old.list.items), 0x18C5409195D0A818U);
    assert_int_equal(old.list.items[0].accents, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_kind_has_its_own_keys),          TEST(touching_characters_pair_up_as_words),
        TEST(a_kind_of_weight_zero_is_left_out),   TEST(a_pair_depends_on_its_order),
        TEST(a_prefix_is_so_many_characters),      TEST(a_spec_out_of_range_is_invalid),
        TEST(pieces_are_three_to_five_characters), TEST(keys_have_these_fixed_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
