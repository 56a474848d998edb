/* Cleaning labels, and numbering them. */
#include "harness.h"
#include "labels/finder.h"
#include "labels/list_text.h"

static bool clean(MlcArena *arena, MlcText given, MlcText *label)
{
    return mlc_clean_label(arena, given, &(MlcUnicodeBuffer){0}, label);
}

static void a_label_is_trimmed_and_composed_and_otherwise_kept(void **state)
{
    MlcArena *arena = *state;
    const char *cases[][2] = {
        {" New  York\t\n", "New  York"},
        {"\uFEFF\u00A0面包\u3000", "面包"},
        {"cafe\u0301", "caf\u00E9"},
        {"\uFB01g", "\uFB01g"},
        {" \u2003 ", ""},
    };
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++) {
        MlcText label;
        assert_ok(arena->ctx, clean(arena, mlc_text(cases[i][0]), &label));
        assert_text_equal(label, cases[i][1]);
    }
}

static void invalid_and_overlong_labels_are_refused(void **state)
{
    MlcArena *arena = *state;
    MlcText label;
    assert_refused(arena->ctx, clean(arena, mlc_text("rye\xE9"), &label), MLC_BAD_DATA, "\"rye\"");
    assert_refused(arena->ctx, clean(arena, (MlcText){"a\0b", 3}, &label), MLC_BAD_DATA, "UTF-8");
    const char *too_long = format_text(arena, "%0*d", MLC_MAX_LABEL_BYTES + 1, 0);
    assert_ok(arena->ctx, clean(arena, mlc_text(too_long + 1), &label));
    assert_refused(arena->ctx, clean(arena, mlc_text(too_long), &label), MLC_TOO_LARGE, "limit");
    /* NFC spells this character with two, so the label outgrows the limit. */
    MlcText growing = mlc_text(format_text(arena, "%s\u0958", too_long + 4));
    assert_refused(arena->ctx, clean(arena, growing, &label), MLC_TOO_LARGE, "limit");
}

static void the_dictionary_holds_the_wanted_labels_in_byte_order(void **state)
{
    MlcArena *arena = *state;
    enum {
        COUNT = 333
    };
    MlcLabelSet set = {.arena = arena};
    uint32_t renumbered[COUNT], id;
    uint8_t wanted[COUNT];
    for (uint32_t i = 0; i < 2 * COUNT; i++) {
        MlcText label =
            mlc_text(format_text(arena, "%s%u", i % COUNT % 2 ? "\u00E9" : "", i % COUNT));
        assert_ok(arena->ctx, mlc_label_set_add(&set, label, &id));
        assert_int_equal(id, i % COUNT);
        wanted[id] = id % 3 != 0;
    }

    MlcDictionary dictionary;
    assert_ok(arena->ctx, mlc_build_dictionary(arena, &set, wanted, renumbered, &dictionary));
    assert_int_equal(dictionary.count, COUNT / 3 * 2);
    for (id = 0; id < COUNT; id++) {
        uint32_t label = mlc_dictionary_find(&dictionary, set.labels.items[id]);
        assert_int_equal(label, renumbered[id]);
        assert_int_equal(label != MLC_NO_ID, wanted[id]);
    }
    for (uint32_t label = 1; label < dictionary.count; label++)
        assert_true(mlc_text_compare(mlc_dictionary_label(&dictionary, label - 1),
                                     mlc_dictionary_label(&dictionary, label)) < 0);
}

static void tidying_drops_only_what_cannot_be_seen(void **state)
{
    MlcArena *arena = *state;
    const char *cases[][2] = {
        {"fast \u00A0\tfood\u200B", "fast food"},
        {"\u200Efast\r\nfo\uFEFFo\u00ADd \u2060", "fast food"},
        {"e\u200B\u0301", "\u00E9"},
        {"a\u200Db\uFE0F\x1A", "ab"},
        {"\u9762\u200C\u5305\u200D", "\u9762\u5305"},
        {"\u0645\u06CC\u200C", "\u0645\u06CC"},
        /* Persian's half space, a Malayalam chillu, and emoji. */
        {"\u0645\u06CC\u200C\u0631", NULL},
        {"\u0D28\u0D4D\u200D", NULL},
        {"\u2764\uFE0F\u200D\U0001F525", NULL},
        {"1\uFE0F\u20E3", NULL},
        {"\U0001F3F4\U000E0067\U000E0062\U000E007F", NULL},
    };
    MlcTidier tidier = {.arena = arena};
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++) {
        MlcText tidy;
        assert_ok(arena->ctx, mlc_tidy_label(&tidier, mlc_text(cases[i][0]), &tidy));
        assert_text_equal(tidy, cases[i][1] ? cases[i][1] : cases[i][0]);
    }
}

static void lists_saved_as_text_are_read_whole_or_not_at_all(void **state)
{
    MlcArena *arena = *state;
    const char *cases[][2] = {
        {"[\"a\\\"b\", 1.50, [true, null], \"\\u00e9\\ud83d\\ude00\"]",
         "a\"b|1.50|true|\u00E9\U0001F600|"},
        {"['a, b', \"it's\", u'\\xe9', None, False, np.str_('c'), np.int64(7)]",
         "a, b|it's|\u00E9|false|c|7|"},
        {"['a' 'b'\n 'c']", "a|b|c|"},
        {"('a',)", "a|"},
        {"{'a', 'b'}", "a|b|"},
        {"{ a b ,\"c\\\"d\",null,\"NULL\",{e\\,f}}", "a b|c\"d|NULL|e,f|"},
        {"{'tis,cook's}", "'tis|cook's|"},
        {"[\u201Ca, b\u201D, \u2018it\u2019s\u2019 , \"c\"]", "a, b|it\u2019s|c|"},
        {"{\u201Ea\u201C,\u201Cb\"}", "a|b|"},
        {"[\u201Ca]", NULL},
        {" [] ", ""},
        {"set()", ""},
        {"[draft]", NULL},
        {"[18-25]", NULL},
        {"(0, 10)", NULL},
        {"['a', 'b'", NULL},
        {"['a'] or b", NULL},
        {"{\"a\": 1}", NULL},
        {"[\"\\ud83d\"]", NULL},
        {"[\"\\u0000\"]", NULL},
        {"[[[[[[[[[1]]]]]]]]]", NULL},
    };
    MlcParsedList list = {0};
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++) {
        assert_ok(arena->ctx, mlc_parse_list(arena, mlc_text(cases[i][0]), &list));
        assert_that(list.is_list == (cases[i][1] != NULL), "%s", cases[i][0]);
        const char *items = "";
        for (size_t j = 0; j < list.items.count; j++)
            items = format_text(arena, "%s%.*s|", items, MLC_QUOTE(list.items.items[j]));
        assert_string_equal(items, cases[i][1] ? cases[i][1] : "");
    }
}

static void labels_are_found_as_release_1_stored_them(void **state)
{
    MlcArena *arena = *state;
    const uint64_t starts[] = {0, 4, 7, 11, 16};
    MlcDictionary dictionary = {.count = 4, .starts = starts, .bytes = "a  ba bc\u200B{x,y}"};
    const struct {
        const char *given;
        uint32_t label;
    } cases[] = {{"a  b", 0}, {" a b", 1}, {"c\u200B", 2}, {"c", 2}, {"{x,y}", 3}};
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++) {
        MlcText given = mlc_text(cases[i].given);
        bool marks[4] = {0};
        assert_ok(arena->ctx, mlc_mark_labels(arena->ctx, &dictionary, (MlcStringList){&given, 1},
                                              true, true, marks));
        for (uint32_t label = 0; label < 4; label++)
            assert_int_equal(marks[label], label == cases[i].label);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_label_is_trimmed_and_composed_and_otherwise_kept),
        TEST(tidying_drops_only_what_cannot_be_seen),
        TEST(lists_saved_as_text_are_read_whole_or_not_at_all),
        TEST(labels_are_found_as_release_1_stored_them),
        TEST(invalid_and_overlong_labels_are_refused),
        TEST(the_dictionary_holds_the_wanted_labels_in_byte_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
