/* Renaming, merging and retiring labels in a hierarchy. */
#include "labels/finder.h"
#include "labels/relabel.h"
#include "lettered_labels.h"

/* Three characters each: a label, "=" for a rename or ">" for a merge, and a label or "-". */
static MlcRelabellings parse(MlcArena *arena, const char *steps)
{
    size_t count = strlen(steps) / 3;
    MlcRelabelling *items = NEW(arena, MlcRelabelling, count);
    for (const char *at = steps; *at; at += 3)
        items[(at - steps) / 3] = (MlcRelabelling){{at, 1}, {at + 2, at[2] != '-'}, at[1] == '='};
    return (MlcRelabellings){items, count};
}

/* Each label, and its parents in brackets. */
static const char *describe(MlcArena *arena, const MlcRelabelled *labels)
{
    const char *text = "";
    for (uint32_t label = 0; label < labels->dictionary.count; label++) {
        MlcList parents = mlc_parents(&labels->hierarchy, label);
        text = format_text(arena, "%s%s%.*s", text, label ? " " : "",
                           MLC_QUOTE(mlc_dictionary_label(&labels->dictionary, label)));
        for (uint32_t i = 0; i < parents.count; i++)
            text =
                format_text(arena, "%s(%.*s)", text,
                            MLC_QUOTE(mlc_dictionary_label(&labels->dictionary, parents.ids[i])));
    }
    return text;
}

static bool relabel_tree(MlcArena *arena, const char *steps, MlcRelabelled *result)
{
    static const MlcEdge edges[] = {{1, 0}, {2, 1}, {3, 1}, {4, 2}};
    MlcDictionary dictionary = lettered_labels(arena, 6);
    MlcHierarchy hierarchy = build_hierarchy(arena, 6, edges, 4);
    return mlc_relabel(arena, &dictionary, &hierarchy, parse(arena, steps), NULL, 0, result);
}

static void links_follow_the_labels(void **state)
{
    static const char *const cases[][2] = {
        {"", "0 1(0) 2(1) 3(1) 4(2) 5"},    {"1=x", "0 2(x) 3(x) 4(2) 5 x(0)"},
        {"1>-", "0 2(0) 3(0) 4(2) 5"},      {"1>-0>-", "2 3 4(2) 5"},
        {"2>5", "0 1(0) 3(1) 4(5) 5"},      {"2>1", "0 1(0) 3(1) 4(1) 5"},
        {"1>2", "0 2(0) 3(2) 4(2) 5"},      {"1>4", "0 2(0) 3(4) 4(2) 5"},
        {"2=x3>x", "0 1(0) 4(x) 5 x(1)"},   {"4>33>5", "0 1(0) 2(1) 5"},
        {"y=z", "0 1(0) 2(1) 3(1) 4(2) 5"}, {"0>-1>-2>-3>-4>-5>-", ""},
    };
    MlcArena *arena = *state;
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        MlcRelabelled result;
        assert_ok(arena->ctx, relabel_tree(arena, cases[i][0], &result));
        assert_string_equal(describe(arena, &result), cases[i][1]);
    }
}

static void former_names_find_the_current_label(void **state)
{
    MlcArena *arena = *state;
    MlcRelabelled result;
    MlcFoundLabel found;
    assert_ok(arena->ctx, relabel_tree(arena, "2>33=x5>-", &result));
    MlcLabelFinder finder = mlc_label_finder(arena, &result.dictionary);
    assert_ok(arena->ctx, mlc_find_label(&finder, mlc_text("2"), &found));
    assert_text_equal(mlc_dictionary_label(&result.dictionary, found.label), "x");
    assert_int_equal(result.dictionary.support[found.label], 2);
    assert_ok(arena->ctx, mlc_find_label(&finder, mlc_text("5"), &found));
    assert_true(found.is_retired && found.label == MLC_NO_ID);
}

static void replacements_in_a_circle_are_refused(void **state)
{
    MlcArena *arena = *state;
    assert_refused(arena->ctx, relabel_tree(arena, "1>22>33>1", &(MlcRelabelled){0}), MLC_BAD_DATA,
                   "lead back to it");
}

static void any_relabelling_leaves_a_hierarchy_and_is_idempotent(void **state)
{
    enum {
        LABELS = 9,
        EDGES = 14
    };
    MlcRandom random = {1};
    for (int round = 0; round < 300; round++) {
        MLC_SCRATCH(arena, ((MlcArena *)*state)->ctx);
        MlcEdge edges[EDGES];
        for (int i = 0; i < EDGES; i++) {
            edges[i].label = 1 + mlc_random_below(&random, LABELS - 1);
            edges[i].parent = mlc_random_below(&random, edges[i].label);
        }
        /* Even labels become odd ones, so that no name is both former and current. */
        char steps[3 * 4 + 1] = "";
        for (size_t i = 0; i < 4; i++) {
            steps[3 * i] = "02468"[mlc_random_below(&random, 5)];
            steps[3 * i + 1] = "=>"[mlc_random_below(&random, 2)];
            steps[3 * i + 2] = "1357x-"[mlc_random_below(&random, 6)];
        }
        MlcDictionary dictionary = lettered_labels(&arena, LABELS);
        MlcHierarchy hierarchy = build_hierarchy(&arena, LABELS, edges, EDGES);
        MlcRelabellings list = parse(&arena, steps);
        MlcRelabelled once, twice;
        assert_ok(arena.ctx, mlc_relabel(&arena, &dictionary, &hierarchy, list, NULL, 0, &once));
        once.dictionary.former = NULL;
        assert_ok(arena.ctx,
                  mlc_relabel(&arena, &once.dictionary, &once.hierarchy, list, NULL, 0, &twice));
        assert_string_equal(describe(&arena, &once), describe(&arena, &twice));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(links_follow_the_labels),
        TEST(former_names_find_the_current_label),
        TEST(replacements_in_a_circle_are_refused),
        TEST(any_relabelling_leaves_a_hierarchy_and_is_idempotent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
