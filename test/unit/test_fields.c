#include "model/data/near_duplicates.h"
#include "model/object_input.h"
#include "model/predict/predict.h"
#include "objects.h"
#include "text/words.h"

static double parsed(bool (*parse)(MlcText, double *), const char *text)
{
    double number;
    return parse(mlc_text(text), &number) ? number : NAN;
}

static void numbers_are_read_as_the_library_reads_them(void **state)
{
    (void)state;
    static const char *const numbers[] = {"0",
                                          "-0.0",
                                          "12.50",
                                          "+7",
                                          "1e-7",
                                          "-3.25E+20",
                                          "0.000000000000000000000001234",
                                          "1e-99",
                                          "5.0e0",
                                          "123456789012345678901234567890.5"};
    for (size_t i = 0; i < MLC_COUNT_OF(numbers); i++) {
        double expected = strtod(numbers[i], NULL);
        assert_near(parsed(mlc_parse_number, numbers[i]), expected, 1e-14 * fabs(expected));
    }
    assert_near(parsed(mlc_parse_number, "1e99999999999999999999"), 1e100, 0);
    assert_near(parsed(mlc_parse_number, "0e999"), 0, 0);
    static const char *const others[] = {"", "-", ".5", "1,5", "NaN", "1 2", "0x10"};
    for (size_t i = 0; i < MLC_COUNT_OF(others); i++)
        assert_true(isnan(parsed(mlc_parse_number, others[i])));
}

static void dates_are_seconds_in_any_zone(void **state)
{
    (void)state;
    double epoch = parsed(mlc_parse_date, "1970-01-01");
    assert_near(parsed(mlc_parse_date, "2024-03-01") - epoch, 1709251200, 0);
    assert_near(parsed(mlc_parse_date, "2024-02-29T23:59:59.9Z") - epoch, 1709251199, 0);
    assert_near(parsed(mlc_parse_date, "2024-03-01 05:30+05:30") - epoch, 1709251200, 0);
    assert_near(parsed(mlc_parse_date, "2024-02-29T16:00:00-08") - epoch, 1709251200, 0);
    static const char *const others[] = {"2024-13-01", "2024-01-01 was a Monday", "24-01-01"};
    for (size_t i = 0; i < MLC_COUNT_OF(others); i++)
        assert_true(isnan(parsed(mlc_parse_date, others[i])));
}

static uint64_t key_of(MlcArena *arena, const char *entries)
{
    MlcObjectReader reader = {arena, .max_chars = 100};
    MlcTokens tokens = {.arena = arena};
    MlcText fields;
    assert_ok(arena->ctx, mlc_read_fields(&reader, make_object(arena, entries), &fields) &&
                              mlc_read_words(&tokens, fields));
    return mlc_exact_key(&tokens);
}

static void objects_are_the_same_if_their_values_are(void **state)
{
    uint64_t key = key_of(*state, "sshop_name|rye loaf|nprice|2.5|");
    assert_int_equal(key_of(*state, "nPrice|2.50|0note||sshopName| Rye, <i>loaf</i>|"), key);
    assert_int_not_equal(key_of(*state, "sshop_name|rye loaf|nprice|2.6|"), key);
    assert_int_not_equal(key_of(*state, "sname|rye loaf|nprice|2.5|"), key);
}

static const MlcField *field_named(const MlcModel *model, const char *name)
{
    const MlcField *field = mlc_find_field(mlc_model_schema(model), mlc_field_id(mlc_text(name)));
    assert_that(field, "no field %s", name);
    return field;
}

static void training_finds_each_type_and_weight(void **state)
{
    Topics topics = make_object_topics(*state, 400, 8);
    MlcTrained trained = train(*state, &topics, "{\"threads\": 1, \"effort\": \"fast\"}");
    MlcModel *model = open_trained(*state, &trained);
    static const struct {
        const char *name;
        MlcFieldType type;
    } noise[] = {{"price", MLC_FIELD_QUANTITY},  {"day", MLC_FIELD_QUANTITY},
                 {"shop", MLC_FIELD_CODE},       {"is_new", MLC_FIELD_CATEGORIES},
                 {"tags", MLC_FIELD_CATEGORIES}, {"parts", MLC_FIELD_CATEGORIES},
                 {"vector", MLC_FIELD_EMBEDDING}};
    for (size_t i = 0; i < MLC_COUNT_OF(noise); i++) {
        assert_int_equal(field_named(model, noise[i].name)->type, noise[i].type);
        assert_true(field_named(model, noise[i].name)->weight < 0.5);
    }
    assert_near(field_named(model, "body")->weight, 1, 0);
    assert_near(field_named(model, "id")->weight, 0, 0);

    MlcText fields;
    MlcInput input = {.body = make_object(*state, "nid|4|nprice|3|sBody|a <b>loaf</b>|")};
    assert_true(mlc_model_input_text(model, &input, &fields));
    assert_text_equal(mlc_field_prose(fields), "body: a loaf");
    assert_int_equal(mlc_text_compare(mlc_field_source(fields), input.body), 0);

    MlcTrained again = train(*state, &topics, "{\"threads\": 3, \"effort\": \"fast\"}");
    assert_true(same_image(&trained, &again));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(numbers_are_read_as_the_library_reads_them),
        TEST(dates_are_seconds_in_any_zone),
        TEST(objects_are_the_same_if_their_values_are),
        TEST(training_finds_each_type_and_weight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
