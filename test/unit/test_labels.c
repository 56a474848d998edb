/* Cleaning labels, and numbering them. */
#include "harness.h"
#include "labels/dictionary.h"
#include "labels/spelling.h"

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
        assert_ok(arena->run, clean(arena, mlc_text(cases[i][0]), &label));
        assert_text_equal(label, cases[i][1]);
    }
}

static void invalid_and_overlong_labels_are_refused(void **state)
{
    MlcArena *arena = *state;
    MlcText label;
    assert_refused(arena->run, clean(arena, mlc_text("rye\xE9"), &label), MLC_BAD_DATA, "\"rye\"");
    assert_refused(arena->run, clean(arena, (MlcText){"a\0b", 3}, &label), MLC_BAD_DATA, "UTF-8");
    const char *too_long = format_text(arena, "%0*d", MLC_MAX_LABEL_BYTES + 1, 0);
    assert_ok(arena->run, clean(arena, mlc_text(too_long + 1), &label));
    assert_refused(arena->run, clean(arena, mlc_text(too_long), &label), MLC_TOO_LARGE, "limit");
    /* NFC spells this character with two, so the label outgrows the limit. */
    MlcText growing = mlc_text(format_text(arena, "%s\u0958", too_long + 4));
    assert_refused(arena->run, clean(arena, growing, &label), MLC_TOO_LARGE, "limit");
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
        assert_ok(arena->run, mlc_label_set_add(&set, label, &id));
        assert_int_equal(id, i % COUNT);
        wanted[id] = id % 3 != 0;
    }

    MlcDictionary dictionary;
    assert_ok(arena->run, mlc_build_dictionary(arena, &set, wanted, renumbered, &dictionary));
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_label_is_trimmed_and_composed_and_otherwise_kept),
        TEST(invalid_and_overlong_labels_are_refused),
        TEST(the_dictionary_holds_the_wanted_labels_in_byte_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
