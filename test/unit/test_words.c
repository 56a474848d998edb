/* The tokenizer. */
#include <utf8proc.h>

#include "harness.h"
#include "base/unicode.h"
#include "text/words.h"

static MlcTokens read_text(MlcArena *arena, const char *text)
{
    MlcTokens tokens = {.arena = arena};
    assert_ok(arena->ctx, mlc_read_words(&tokens, mlc_text(text)));
    return tokens;
}

/* The spellings, joined by spaces. */
static const char *spell(MlcArena *arena, const char *text)
{
    MlcTokens tokens = read_text(arena, text);
    const char *joined = "";
    for (size_t i = 0; i < tokens.list.count; i++) {
        MlcText word = mlc_spelling(&tokens, &tokens.list.items[i]);
        joined = format_text(arena, "%s%s%.*s", joined, i ? " " : "", (int)word.length, word.bytes);
    }
    return joined;
}

static void assert_same_words(MlcArena *arena, const char *left, const char *right)
{
    MLC_SCRATCH(scratch, arena->ctx);
    MlcTokens a = read_text(&scratch, left), b = read_text(&scratch, right);
    bool same = a.list.count == b.list.count;
    for (size_t i = 0; same && i < a.list.count; i++)
        same = a.list.items[i].id == b.list.items[i].id;
    assert_that(same, "\"%s\" reads as \"%s\", but \"%s\" as \"%s\"", left, spell(&scratch, left),
                right, spell(&scratch, right));
}

static void text_splits_into_these_words(void **state)
{
    const char *cases[][2] = {
        {"", ""},
        {" \t?! ", ""},
        {"Rye\r\nLOAF\n", "rye loaf"},
        {"cook's e-mail_2.0 5G", "cook s e mail 2 0 5g"},
        {"@AZ[`az{/09:", "az az 09"},
        {"C, C++, C# and GTK+.", "c c++ c# and gtk+"},
        {"a+b a#b c++11 +a", "a b a b c++ 11 a"},
        {"Stra\u00DFe \u041C\u0418\u0420", "strasse \u043C\u0438\u0440"},
        {"Caf\u00C9", "cafe"},
        {"\u0301a", "a"},
        {"烤面包ok。パン", "烤 面 包 ok \u30CF\u309A ン"},
        {"\u0E01\u0E34\u0E19", "\u0E01\u0E34 \u0E19"},
        {"go\U0001F6B2\U0001F35Enow", "go \U0001F6B2 \U0001F35E now"},
        {"Acme\u2122Widget", "acme tm widget"},
        {"a+\u00E9 c#\u00A0c#面", "a e c# c# 面"},
        {"rye\xFFloaf\xE2\x82 \xC0\xAFpan\xED\xA0\x80", "rye loaf pan"},
    };
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++)
        assert_string_equal(spell(*state, cases[i][0]), cases[i][1]);
}

static void tokens_point_at_their_bytes(void **state)
{
    MlcTokens tokens = read_text(*state, " Rye, C++ \u00C9t\u00E9\u00A0面包 \uFB01g#");
    const uint32_t spans[][2] = {{1, 4}, {6, 9}, {10, 15}, {17, 20}, {20, 23}, {24, 29}};
    assert_int_equal(tokens.list.count, MLC_COUNT_OF(spans));
    for (size_t i = 0; i < MLC_COUNT_OF(spans); i++) {
        assert_int_equal(tokens.list.items[i].start, spans[i][0]);
        assert_int_equal(tokens.list.items[i].end, spans[i][1]);
        assert_int_equal(tokens.list.items[i].unspaced, i == 3 || i == 4);
    }
}

static void equivalent_spellings_read_alike(void **state)
{
    const char *cases[][2] = {
        {"rye\u00A0loaf\u3000pan\u200Btin", "rye loaf pan tin"},
        {"\uFF32\uFF39\uFF25 \uFB01g", "rye fig"},
        {"sour\u00ADdough \uFEFFrye", "sourdough rye"},
        {"q\u0307\u0323", "q\u0323\u0307"},
        {"\u039F\u0394\u039F\u03A3", "\u03BF\u03B4\u03BF\u03C2"},
        {"\uBE75", "\u1108\u1161\u11BC"},
        {"\uFF8A\uFF9F\uFF9D", "パン"},
    };
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++)
        assert_same_words(*state, cases[i][0], cases[i][1]);
}

static void optional_marks_and_letter_forms_are_folded(void **state)
{
    const char *cases[][2] = {
        {"crédito ÜRÜN Việt", "credito urun viet"},
        {"Łódź smør Đà œuvre", "lodz smor da oeuvre"},
        {"İade KIRIK", "iade kırık"},
        {"ακύρωση", "ΑΚΥΡΩΣΗ"},
        {"ёлка за\u0301мок", "елка замок"},
        {"\u06A9\u06CC\u0641", "\u0643\u064A\u0641"},
        {"\u0633\u0640\u064E\u0627\u0639\u0629", "\u0633\u0627\u0639\u0647"},
        {"\u0623\u0645 \u0639\u0644\u0649", "\u0627\u0645 \u0639\u0644\u064A"},
        {"\u0664\u06F2 \u0640", "42"},
        {"\u05E9\u05B8\u05C1\u05DC\u05D5\u05B9\u05DD", "\u05E9\u05DC\u05D5\u05DD"},
    };
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++)
        assert_same_words(*state, cases[i][0], cases[i][1]);
}

static void marks_that_a_script_needs_count(void **state)
{
    const char *cases[][2] = {{"мой", "мои"},   {"їх", "іх"}, {"ќе", "ке"}, {"कुल", "कल"},
                              {"パン", "ハン"}, {"ไม้", "ไม่"}, {"பல்", "பல"}};
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++)
        assert_string_not_equal(spell(*state, cases[i][0]), spell(*state, cases[i][1]));
}

static void a_latin_word_remembers_its_accents(void **state)
{
    const MlcToken *words = read_text(*state, "má MÁ mà ma İade kırık").list.items;
    assert_int_equal(words[0].accents, words[1].accents);
    assert_int_not_equal(words[0].accents, words[2].accents);
    for (size_t i = 0; i < 6; i++)
        assert_int_equal(words[i].accents != 0, i < 3);
}

static void every_character_reads_like_its_decomposition(void **state)
{
    size_t compared = 0;
    for (int32_t c = 0x80; c < 0x3400; c++) {
        uint8_t composed[8] = "a";
        composed[1 + utf8proc_encode_char(c, composed + 1)] = 'b';
        char *decomposed = (char *)utf8proc_NFD(composed);
        if (strcmp(decomposed, (const char *)composed) != 0) {
            assert_same_words(*state, (const char *)composed, decomposed);
            compared++;
        }
        free(decomposed);
    }
    assert_true(compared > 500);
}

static void a_long_word_is_known_by_its_start(void **state)
{
    MlcArena *arena = *state;
    const char *longest = format_text(arena, "%0*d", MLC_MAX_WORD_CHARS, 1);
    const char *longer = format_text(arena, "%s%0500d", longest, 2);
    assert_string_equal(spell(arena, longer), longest);
    assert_int_equal(read_text(arena, longer).list.items[0].end, strlen(longer));
}

/* A soft hyphen is ignored, but sends its word down the Unicode path. */
static void the_ascii_path_equals_the_unicode_path(void **state)
{
    MlcRandom random = {1};
    for (int round = 0; round < 400; round++) {
        char plain[160] = "", hyphenated[480] = "", *next = hyphenated;
        bool was_letter = false;
        for (uint32_t i = 0, length = mlc_random_below(&random, 160); i < length; i++) {
            bool is_letter = mlc_random_below(&random, 2 + round % 20) > 0;
            plain[i] = (is_letter ? "azAZ09" : "++# .-")[mlc_random_below(&random, 6)];
            *next++ = plain[i];
            if (is_letter && was_letter) {
                next = stpcpy(next - 1, "\u00AD");
                *next++ = plain[i];
            }
            was_letter = is_letter;
        }
        assert_same_words(*state, plain, hyphenated);
    }
}

static size_t random_bytes(MlcRandom *random, uint8_t *bytes, size_t room)
{
    size_t length = 0;
    while (length + 4 <= room) {
        uint32_t kind = mlc_random_below(random, 4);
        if (kind < 2)
            bytes[length++] = (uint8_t)mlc_random_below(random, kind ? 256 : 128);
        else
            length += (size_t)utf8proc_encode_char(
                (int32_t)mlc_random_below(random, kind == 2 ? 0x3400 : 0x20000), bytes + length);
    }
    return length;
}

static void random_bytes_give_valid_tokens_in_order(void **state)
{
    MlcArena *arena = *state;
    MlcRandom random = {2};
    MlcTokens tokens = {.arena = arena};
    size_t seen = 0;
    for (size_t round = 0; round < 2000; round++) {
        uint8_t bytes[300];
        MlcText text = {(const char *)bytes, random_bytes(&random, bytes, round % sizeof(bytes))};
        assert_ok(arena->ctx, mlc_read_words(&tokens, text));
        for (size_t i = 0; i < tokens.list.count; i++, seen++) {
            const MlcToken *token = &tokens.list.items[i];
            MlcText word = mlc_spelling(&tokens, token);
            assert_true(word.length > 0 && mlc_is_valid_text(word));
            assert_true(token->start < token->end && token->end <= text.length);
            assert_true(i == 0 || token[-1].start <= token->start);
            assert_int_equal(token->id, mlc_hash_word((const uint8_t *)word.bytes, word.length));
        }
    }
    assert_true(seen > 10000);
}

static void a_prefix_counts_characters_and_bounds_bytes(void **state)
{
    const size_t lengths[] = {0, 1, 3, 6, 10, 10};
    for (size_t chars = 0; chars < MLC_COUNT_OF(lengths); chars++)
        assert_int_equal(mlc_text_prefix(mlc_text("a\u00E9面\U0001F35E"), chars), lengths[chars]);
    char continuations[100];
    memset(continuations, 0x80, sizeof(continuations));
    assert_int_equal(mlc_text_prefix((MlcText){continuations, sizeof(continuations)}, 5), 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(text_splits_into_these_words),
        TEST(tokens_point_at_their_bytes),
        TEST(equivalent_spellings_read_alike),
        TEST(optional_marks_and_letter_forms_are_folded),
        TEST(marks_that_a_script_needs_count),
        TEST(a_latin_word_remembers_its_accents),
        TEST(every_character_reads_like_its_decomposition),
        TEST(a_long_word_is_known_by_its_start),
        TEST(the_ascii_path_equals_the_unicode_path),
        TEST(random_bytes_give_valid_tokens_in_order),
        TEST(a_prefix_counts_characters_and_bounds_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
