/* Parsing JSON against an option table. */
#include "base/options.h"
#include "harness.h"

typedef struct Sample {
    int64_t count;
    double share;
    bool loud, extras;
    int colour;
    const char *title;
    MlcStringList names;
    MlcIntegerList ranks;
} Sample;

static const char *const colours[] = {"red", "green", "blue", NULL};

static const MlcOption table[] = {
    {MLC_OPTION(Sample, count, INTEGER), .initial = 3, .min = 1, .max = 10},
    {MLC_OPTION(Sample, share, NUMBER), .initial = 0.25, .min = 0, .max = 0.5},
    {MLC_OPTION(Sample, loud, BOOLEAN), .initial = 1},
    {MLC_OPTION(Sample, extras, OBJECT)},
    {MLC_OPTION(Sample, colour, CHOICE), .initial = 1, .choices = colours},
    {MLC_OPTION(Sample, title, STRING)},
    {MLC_OPTION(Sample, names, STRINGS)},
    {MLC_OPTION(Sample, ranks, INTEGERS), .min = 1, .max = 5},
    {0},
};

static bool parse(MlcArena *arena, const char *json, Sample *sample)
{
    memset(sample, 0x55, sizeof(*sample));
    MlcOptionGroup group = {table, sample};
    mlc_default_options(group);
    return mlc_parse_options(arena, json, &group, 1);
}

static void absent_and_null_mean_the_default(void **state)
{
    MlcArena *arena = *state;
    const char *inputs[] = {NULL, "null", "{}", "{\"count\": null, \"names\": null}"};
    for (size_t i = 0; i < MLC_COUNT_OF(inputs); i++) {
        Sample sample;
        assert_ok(arena->ctx, parse(arena, inputs[i], &sample));
        assert_int_equal(sample.count, 3);
        assert_near(sample.share, 0.25, 0);
        assert_int_equal(sample.colour, 1);
        assert_true(sample.loud && !sample.extras);
        assert_true(!sample.title && !sample.names.items && !sample.ranks.items);
    }
}

static void every_type_is_read(void **state)
{
    MlcArena *arena = *state;
    Sample sample;
    assert_ok(arena->ctx,
              parse(arena,
                    "{\"count\": 10.0, \"share\": 0, \"loud\": false, \"extras\": {\"a\": 1}, "
                    "\"colour\": \"blue\", \"title\": \"\\u00e9\", \"names\": [\"a\", \"bc\"], "
                    "\"ranks\": [5, 1]}",
                    &sample));
    assert_int_equal(sample.count, 10);
    assert_near(sample.share, 0, 0);
    assert_true(!sample.loud && sample.extras);
    assert_int_equal(sample.colour, 2);
    assert_string_equal(sample.title, "\u00e9");
    assert_int_equal(sample.names.count, 2);
    assert_text_equal(sample.names.items[1], "bc");
    assert_int_equal(sample.ranks.count, 2);
    assert_memory_equal(sample.ranks.items, ((int64_t[]){5, 1}), 2 * sizeof(int64_t));
}

static void one_value_is_a_list_and_an_empty_list_is_given(void **state)
{
    MlcArena *arena = *state;
    Sample sample;
    assert_ok(arena->ctx, parse(arena, "{\"ranks\": 4, \"names\": []}", &sample));
    assert_int_equal(sample.ranks.count, 1);
    assert_memory_equal(sample.ranks.items, &(int64_t){4}, sizeof(int64_t));
    assert_non_null(sample.names.items);
    assert_int_equal(sample.names.count, 0);
}

static void assert_all_refused(MlcArena *arena, const char *const (*cases)[2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        Sample sample;
        assert_refused(arena->ctx, parse(arena, cases[i][0], &sample), MLC_BAD_OPTION, cases[i][1]);
    }
}

static void a_bad_value_is_refused_with_what_is_accepted(void **state)
{
    const char *const cases[][2] = {
        {"{\"count\": 0}", "Use an integer from 1 to 10."},
        {"{\"count\": 11}", "option \"count\" cannot be 11"},
        {"{\"count\": 2.5}", "cannot be 2.5"},
        {"{\"count\": 1e30}", "cannot be 1e+30"},
        {"{\"count\": \"3\"}", "cannot be \"3\""},
        {"{\"share\": \"NaN\"}", "Use a number from 0 to 0.5."},
        {"{\"share\": -1e-9}", "cannot be -1e-09"},
        {"{\"share\": true}", "cannot be true"},
        {"{\"loud\": 1}", "Use true or false."},
        {"{\"extras\": []}", "cannot be a list"},
        {"{\"colour\": 1}", "Use \"red\", \"green\" or \"blue\"."},
        {"{\"title\": \"\"}", "not empty"},
        {"{\"title\": {}}", "cannot be an object"},
        {"{\"names\": [\"a\", null]}", "cannot be null"},
        {"{\"ranks\": [1, 6]}", "cannot be 6"},
    };
    assert_all_refused(*state, cases, MLC_COUNT_OF(cases));
}

static void a_misspelling_gets_the_nearest_name(void **state)
{
    const char *const cases[][2] = {
        {"{\"color\": 1}", "Did you mean \"colour\"?"},
        {"{\"cuont\": 1}", "Did you mean \"count\"?"},
        {"{\"RANKS\": 1}", "Did you mean \"ranks\"?"},
        {"{\"tittle\": null}", "unknown option \"tittle\""},
        {"{\"colour\": \"bleu\"}", "Did you mean \"blue\"?"},
    };
    assert_all_refused(*state, cases, MLC_COUNT_OF(cases));
}

static void anything_but_an_object_is_refused(void **state)
{
    const char *const cases[][2] = {
        {"[1]", "not a list"},
        {"7", "not 7"},
        {"{\"count\": ", "cannot be read"},
        {"{\"share\": 1e999}", "cannot be read"},
        {"{\"title\": \"\xFF\"}", "cannot be read"},
        {"{\"title\": \"a\\u0000b\"}", "cannot be read"},
    };
    assert_all_refused(*state, cases, MLC_COUNT_OF(cases));
}

static void huge_input_is_refused(void **state)
{
    MlcArena *arena = *state;
    Sample sample;
    assert_refused(arena->ctx, parse(arena, format_text(arena, "{\"%9000s\": 1}", "x"), &sample),
                   MLC_BAD_OPTION, "unknown option");
    assert_refused(arena->ctx, parse(arena, format_text(arena, "%5000000s", "{}"), &sample),
                   MLC_TOO_LARGE, "5000000 bytes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(absent_and_null_mean_the_default),
        TEST(every_type_is_read),
        TEST(one_value_is_a_list_and_an_empty_list_is_given),
        TEST(a_bad_value_is_refused_with_what_is_accepted),
        TEST(a_misspelling_gets_the_nearest_name),
        TEST(anything_but_an_object_is_refused),
        TEST(huge_input_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
