/* Joining an import's relabellings with a model's own, and refusing damaged bytes. */
#include "harness.h"
#include "model/overlay_bytes.h"

/* Three characters each: a label, "=" for a rename or ">" for a merge, and a label or "-". */
static MlcRelabellings parse(MlcArena *arena, const char *steps)
{
    size_t count = strlen(steps) / 3;
    MlcRelabelling *items = NEW(arena, MlcRelabelling, count);
    for (const char *at = steps; *at; at += 3)
        items[(at - steps) / 3] = (MlcRelabelling){{at, 1}, {at + 2, at[2] != '-'}, at[1] == '='};
    return (MlcRelabellings){items, count};
}

static const char *join(MlcArena *arena, const char *newer, const char *older)
{
    MlcRelabellings joined;
    assert_ok(arena->ctx,
              mlc_join_relabellings(arena, parse(arena, newer), parse(arena, older), &joined));
    const char *text = "";
    for (const MlcRelabelling *each = joined.items; each < joined.items + joined.count; each++)
        text =
            format_text(arena, "%s%c%c%c", text, each->label.bytes[0], each->is_rename ? '=' : '>',
                        each->new_label.length > 0 ? each->new_label.bytes[0] : '-');
    return text;
}

static void the_newer_list_wins_and_chains_are_followed(void **state)
{
    assert_string_equal(join(*state, "a=b", "a=cd>e"), "a=bd>e");
    assert_string_equal(join(*state, "b=c", "a=b"), "b=ca=c");
    assert_string_equal(join(*state, "a=b", "b>-"), "a>-b>-");
    assert_string_equal(join(*state, "b=a", "a=b"), "b=a");
}

static void an_export_that_ends_early_is_refused(void **state)
{
    MlcArena *arena = *state;
    MlcBytes bytes = {0};
    MlcPackedExample given = {mlc_text("a loaf"), {"baking", 7}, mlc_text("abcd"), 42}, read;
    assert_ok(arena->ctx, mlc_export_example(arena, &bytes, &given));
    for (size_t length = 0; length < bytes.count; length++) {
        assert_false(
            mlc_import_example(arena->ctx, &(MlcText){(const char *)bytes.items, length}, &read));
        assert_int_equal(arena->ctx->error.status, MLC_BAD_IMAGE);
        mlc_clear_error(arena->ctx);
    }
    assert_ok(
        arena->ctx,
        mlc_import_example(arena->ctx, &(MlcText){(const char *)bytes.items, bytes.count}, &read));
    assert_int_equal(read.learnt_at, 42);
    assert_int_equal(mlc_text_compare(read.body, given.body), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_newer_list_wins_and_chains_are_followed),
        TEST(an_export_that_ends_early_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
