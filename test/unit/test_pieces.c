/* The choice of whether a model uses pieces of words. */
#include "coded_rows.h"
#include "harness.h"

static bool uses_pieces(MlcArena *arena, CodedRows kind)
{
    MlcDataset data = make_coded_rows(arena, kind);
    bool uses;
    assert_ok(arena->ctx, settle_pieces(arena, &data, &uses));
    return uses;
}

static void long_texts_get_pieces_only_for_a_gain(void **state)
{
    assert_true(uses_pieces(*state, (CodedRows){2000, .hides_label = true, .is_long = true}));
    assert_false(uses_pieces(*state, (CodedRows){2000, .is_long = true}));
}

static void few_rows_and_short_texts_need_no_gain(void **state)
{
    assert_true(uses_pieces(*state, (CodedRows){1999, .is_long = true}));
    assert_true(uses_pieces(*state, (CodedRows){2000, .is_long = false}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(long_texts_get_pieces_only_for_a_gain),
        TEST(few_rows_and_short_texts_need_no_gain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
