/* Label sequences: their spelling, their path masks, the constraint on them, and terms' chances. */
#include "methods/hia_t5/term_chances.h"
#include "random_outline.h"

#define LISTS(count, starts, ...)                                                                  \
    ((MlcLists){(const size_t[]){UNWRAP starts}, (const uint32_t[]){__VA_ARGS__}, count})
#define UNWRAP(...) __VA_ARGS__

/* A name's tokens are its characters, and so are the marks. */
static MlcOutline outline_of(MlcArena *arena, const char *const *names, const MlcHierarchy *nodes,
                             MlcLists rows)
{
    MlcListBuilder tokens;
    assert_ok(arena->ctx, mlc_start_lists(arena, &tokens));
    for (uint32_t node = 0; node < nodes->label_count; node++) {
        for (const char *at = names[node]; *at; at++)
            assert_ok(arena->ctx, MLC_PUSH(arena, &tokens.ids, (uint32_t)*at));
        assert_ok(arena->ctx, mlc_end_list(arena, &tokens));
    }
    MlcOutlinePlan plan = {
        nodes,
        nodes->label_count,
        mlc_built_lists(&tokens),
        rows,
        {{'.', '_', '/'}, '-', '*', {'0', '1', '2', '3', '4', '5', '6', '7', '8', '9'}},
        .length_limit = 100};
    MlcOutline outline;
    assert_ok(arena->ctx, mlc_build_outline(arena, &plan, &outline));
    return outline;
}

static MlcOutlineTargets targets_of(MlcArena *arena, const MlcOutline *outline, MlcLists rows)
{
    MlcOutlineTargets targets = {0};
    assert_ok(arena->ctx, mlc_add_targets(arena, outline, &rows, &targets));
    return targets;
}

static MlcList row_of(const MlcListBuilder *builder, uint32_t row)
{
    MlcLists lists = mlc_built_lists(builder);
    return mlc_list(&lists, row);
}

static MlcText text_of(MlcArena *arena, const MlcOutline *outline, MlcList letters)
{
    char *text = NEW(arena, char, letters.count);
    for (uint32_t i = 0; i < letters.count; i++)
        text[i] = (char)outline->tokens[letters.ids[i]];
    return (MlcText){text, letters.count};
}

/* Each expected row has a "#" for an input on its path. */
static void check_mask(MlcArena *arena, const MlcOutline *outline, MlcLists row,
                       const char *sequence, const char *const *expected)
{
    MlcOutlineTargets targets = targets_of(arena, outline, row);
    MlcList letters = row_of(&targets.letters, 0);
    assert_text_equal(text_of(arena, outline, letters), sequence);
    size_t length = letters.count;
    bool *on_path = NEW(arena, bool, length *length);
    mlc_mark_paths(outline, row_of(&targets.terms, 0), letters.count, on_path);
    for (size_t i = 0; i < length; i++) {
        for (size_t j = 0; j < length; j++)
            assert_that(on_path[i * length + j] == (j <= i && expected[i][j] == '#'),
                        "input %zu, seen from %zu", j, i);
    }
}

static void the_papers_example_has_the_released_codes_mask(void **state)
{
    MlcArena *arena = *state;
    MlcHierarchy nodes = build_hierarchy(arena, 5, (MlcEdge[]){{1, 0}, {3, 2}, {4, 3}}, 3);
    MlcLists row = LISTS(1, (0, 5), 4, 3, 2, 1, 0);
    MlcOutline outline = outline_of(arena, (const char *[]){"1", "2", "3", "4", "5"}, &nodes, row);
    check_mask(arena, &outline, row, "1_3/2_4/5.",
               (const char *[]){"#", "##", "#.#", "#.##", "##..#", "##..##", "#.##..#", "#.##..##",
                                "#.##..###", "##########"});
    check_mask(arena, &outline, LISTS(1, (0, 0), 0), ".", (const char *[]){"#"});
}

static void a_path_holds_every_token_of_every_parent(void **state)
{
    MlcArena *arena = *state;
    MlcHierarchy nodes = build_hierarchy(arena, 4, (MlcEdge[]){{3, 0}, {3, 2}}, 2);
    MlcLists row = LISTS(1, (0, 4), 0, 1, 2, 3);
    MlcOutline outline = outline_of(arena, (const char *[]){"aa", "b", "c", "dd"}, &nodes, row);
    check_mask(arena, &outline, row, "aa_b_c/dd.",
               (const char *[]){"#", "##", "###", "#..#", "#..##", "#....#", "#....##", "###..###",
                                "###..####", "##########"});
}

static void awkward_names_get_spellings_of_their_own(void **state)
{
    MlcArena *arena = *state;
    const char *names[] = {"b", "p", "x", "x", "a/b", "a_b", "", "a-b2", "ab"};
    MlcHierarchy nodes = build_hierarchy(arena, 9, (MlcEdge[]){{2, 0}, {3, 1}}, 2);
    MlcLists rows = LISTS(3, (0, 9, 10, 12), 0, 1, 2, 3, 4, 5, 6, 7, 8, 3, 1, 8);
    MlcOutline outline = outline_of(arena, names, &nodes, rows);
    MlcOutlineTargets targets = targets_of(arena, &outline, rows);
    const char *expected[] = {"p_ab_b_a-b_a-b2_-_a-b22/px_p*_bx.", "p/px.", "p_ab/p*."};
    for (uint32_t row = 0; row < rows.count; row++)
        assert_text_equal(text_of(arena, &outline, row_of(&targets.letters, row)), expected[row]);
}

static void a_row_past_the_limit_loses_its_rarest_labels_whole(void **state)
{
    MlcArena *arena = *state;
    MlcHierarchy nodes = build_hierarchy(arena, 6, (MlcEdge[]){{3, 0}, {4, 1}, {5, 2}}, 3);
    MlcOutline outline = outline_of(arena, (const char *[]){"a", "b", "c", "d", "e", "f"}, &nodes,
                                    LISTS(3, (0, 3, 5, 6), 3, 4, 5, 5, 3, 5));
    const struct {
        uint32_t limit;
        const char *sequence;
    } cases[] = {{10, "c_a_b/f_d_e."}, {9, "c_a/f_d."}, {6, "c_a/f_d."}, {5, "c/f."}, {1, "."}};
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++) {
        outline.header.length_limit = cases[i].limit;
        MlcOutlineTargets targets = targets_of(arena, &outline, LISTS(1, (0, 3), 3, 4, 5));
        assert_text_equal(text_of(arena, &outline, row_of(&targets.letters, 0)), cases[i].sequence);
        assert_int_equal(targets.cut_rows, i > 0);
    }
}

static void a_label_too_deep_for_the_limit_takes_no_other_with_it(void **state)
{
    MlcArena *arena = *state;
    MlcHierarchy nodes = build_hierarchy(arena, 3, (MlcEdge[]){{2, 0}}, 1);
    MlcOutline outline =
        outline_of(arena, (const char *[]){"a", "b", "c"}, &nodes, LISTS(2, (0, 2, 3), 1, 2, 2));
    outline.header.length_limit = 1;
    MlcOutlineTargets targets = targets_of(arena, &outline, LISTS(1, (0, 2), 1, 2));
    assert_text_equal(text_of(arena, &outline, row_of(&targets.letters, 0)), "b.");
}

static MlcPrefixTree *plant(MlcArena *arena, const MlcOutline *outline)
{
    MlcPrefixTree *tree = NEW(arena, MlcPrefixTree, 1);
    *tree = (MlcPrefixTree){.arena = arena, .outline = outline};
    assert_ok(arena->ctx, mlc_plant_prefixes(tree));
    return tree;
}

static const char *choices_after(MlcPrefixTree *tree, const char *sequence)
{
    const uint32_t *tokens = tree->outline->tokens;
    char *choices = NEW(tree->arena, char, 16);
    for (MlcPrefix *prefix = &tree->root;; sequence++) {
        assert_ok(tree->arena->ctx, mlc_expand_prefix(tree, prefix));
        memset(choices, 0, 16);
        for (uint32_t i = 0; i < prefix->choice_count; i++)
            choices[i] = (char)tokens[prefix->choices[i].letter];
        if (!*sequence)
            return choices;
        assert_non_null(strchr(choices, *sequence));
        prefix = &prefix->choices[strchr(choices, *sequence) - choices];
    }
}

static void a_mere_ancestor_is_followed_by_a_child(void **state)
{
    MlcArena *arena = *state;
    MlcHierarchy nodes = build_hierarchy(arena, 6, (MlcEdge[]){{2, 0}, {3, 0}, {4, 1}, {5, 1}}, 4);
    MlcOutline outline = outline_of(arena, (const char *[]){"a", "b", "c", "d", "e", "f"}, &nodes,
                                    LISTS(1, (0, 4), 2, 3, 4, 5));
    MlcPrefixTree *tree = plant(arena, &outline);
    assert_string_equal(choices_after(tree, "a"), "_/");
    assert_string_equal(choices_after(tree, "a_b"), "/");
    assert_string_equal(choices_after(tree, "a_b/"), "cda");
    assert_string_equal(choices_after(tree, "a_b/c"), "_");
    assert_string_equal(choices_after(tree, "a_b/c_"), "daefb");
    assert_string_equal(choices_after(tree, "a_b/c_e"), "_.");
}

/* Stored networks have learnt their logits on top of these. */
static void priors_are_those_of_independent_terms(void **state)
{
    MlcArena *arena = *state;
    MlcOutline outline =
        outline_of(arena, (const char *[]){"a", "b"}, &(MlcHierarchy){.label_count = 2},
                   LISTS(3, (0, 2, 3, 3), 0, 1, 0));
    MlcPrefixTree *tree = plant(arena, &outline);
    assert_string_equal(choices_after(tree, ""), "ab.");
    assert_string_equal(choices_after(tree, "a"), "_.");
    const double a = 2.5 / 4, b = 1.5 / 4;
    const MlcPrefix *first = tree->root.choices;
    assert_near(first[0].prior, a, 1e-6);
    assert_near(first[1].prior, (1 - a) * b, 1e-6);
    assert_near(first[2].prior, (1 - a) * (1 - b), 1e-6);
    assert_near(first[0].choices[0].prior, b, 1e-6);
}

static void equal_names_are_numbered_in_linear_time(void **state)
{
    MlcArena *arena = *state;
    enum {
        LABELS = 30000
    };
    const char **names = NEW(arena, const char *, LABELS);
    for (uint32_t i = 0; i < LABELS; i++)
        names[i] = "?";
    MlcLists row = LISTS(1, (0, 2), 0, LABELS - 1);
    MlcOutline outline = outline_of(arena, names, &(MlcHierarchy){.label_count = LABELS}, row);
    assert_text_equal(text_of(arena, &outline, mlc_list(&outline.spellings, LABELS - 1)), "?30000");
}

static void a_free_sequence_is_read_for_what_it_holds(void **state)
{
    MlcArena *arena = *state;
    MlcHierarchy nodes = build_hierarchy(arena, 3, (MlcEdge[]){{2, 1}}, 1);
    MlcOutline outline =
        outline_of(arena, (const char *[]){"a", "b", "c"}, &nodes, LISTS(1, (0, 3), 0, 1, 2));
    const uint32_t tokens[] = {'_', 'c', '_', '/', 'a', 'a', '/', 'a', '_', 'a', '.', 'b'};
    MlcReading reading = {.arena = arena};
    assert_ok(arena->ctx,
              mlc_read_sequence(&outline, (MlcList){tokens, MLC_COUNT_OF(tokens)}, &reading));
    assert_int_equal(reading.terms.count, 2);
    assert_memory_equal(reading.terms.items, ((uint32_t[]){2, 0}), 2 * sizeof(uint32_t));
    assert_int_equal(reading.names, 4);
    assert_int_equal(reading.invalid, 2);
}

static MlcPrefix *follow(MlcPrefixTree *tree, MlcList letters)
{
    MlcPrefix *prefix = &tree->root;
    for (uint32_t i = 0; i < letters.count; i++) {
        assert_ok(tree->arena->ctx, mlc_expand_prefix(tree, prefix));
        prefix = mlc_choice_of(prefix, letters.ids[i]);
        assert_that(prefix, "the constraint bars letter %u of a target", i);
    }
    return prefix;
}

static uint32_t labels_of(const MlcOutline *outline, MlcList terms)
{
    uint32_t bits = 0;
    for (uint32_t i = 0; i < terms.count; i++)
        bits |= outline->terms[terms.ids[i]].is_label << outline->terms[terms.ids[i]].node;
    return bits;
}

static MlcOutline reopen(MlcArena *arena, const RandomOutline *made)
{
    MlcImageWriter writer = {.arena = arena};
    MlcImageReader reader;
    MlcOutline outline;
    size_t bytes;
    assert_ok(arena->ctx, mlc_write_outline(&writer, &made->outline));
    const uint8_t *image = mlc_finish_image(&writer, arena, &bytes);
    assert_ok(arena->ctx,
              image && mlc_open_image(arena->ctx, image, bytes, true, &reader) &&
                  mlc_read_outline(&reader, made->plan.label_count, OUTLINE_TOKENS, &outline));
    return outline;
}

static void every_row_comes_back_from_a_sequence_that_is_allowed(void **state)
{
    MlcRandom random = {1};
    for (int round = 0; round < 400; round++) {
        MLC_SCRATCH(arena, ((MlcArena *)*state)->ctx);
        uint32_t limit = round % 4 ? MLC_MAX_LENGTH_LIMIT : 1 + mlc_random_below(&random, 20);
        RandomOutline *made = random_outline(&arena, &random, MOST_OUTLINE_NODES, limit);
        MlcOutline outline = reopen(&arena, made);
        MlcOutlineTargets targets = targets_of(&arena, &outline, made->plan.rows);
        MlcPrefixTree *tree = plant(&arena, &outline);
        uint32_t changed_rows = 0;
        for (uint32_t row = 0; row < made->plan.rows.count; row++) {
            MlcList letters = row_of(&targets.letters, row),
                    labels = mlc_list(&made->plan.rows, row);
            assert_int_equal(follow(tree, letters)->letter, MLC_END);
            uint32_t given = 0,
                     read = labels_of(
                         &outline,
                         read_valid_paths(&arena, &outline, tokens_of(&arena, &outline, letters)));
            for (uint32_t i = 0; i < labels.count; i++)
                given |= 1U << labels.ids[i];
            assert_int_equal(read & ~given, 0);
            changed_rows += read != given;
        }
        assert_int_equal(changed_rows, targets.cut_rows);
        assert_true(limit < MLC_MAX_LENGTH_LIMIT || changed_rows == 0);
    }
}

/* A walk over every sequence of an outline, which gives each choice a random chance. */
typedef struct Census {
    MlcArena *arena;
    MlcPrefixTree *tree;
    MlcRandom *random;
    const bool *is_open;
    uint32_t letters[MLC_MAX_SEQUENCE];
    MlcPrefixes ends;
} Census;

static void count_end(Census *census, MlcPrefix *end, bool is_open)
{
    MLC_SCRATCH(arena, census->arena->ctx);
    const MlcOutline *outline = census->tree->outline;
    MlcList terms = read_valid_paths(
        &arena, outline, tokens_of(&arena, outline, (MlcList){census->letters, end->length}));
    bool are_all_open = true;
    for (uint32_t i = 0; i < terms.count; i++)
        are_all_open &= census->is_open[terms.ids[i]];
    assert_int_equal(is_open, are_all_open);
    assert_ok(arena.ctx, mlc_list_prefix(census->arena, &census->ends, end));
}

static void visit(Census *census, MlcPrefix *prefix, bool is_open)
{
    assert_ok(census->arena->ctx, mlc_expand_prefix(census->tree, prefix));
    if (prefix->letter == MLC_END) {
        count_end(census, prefix, is_open);
        return;
    }
    float total = 0, priors = 0;
    bool has_open_choice = false;
    for (uint32_t i = 0; i < prefix->choice_count; i++) {
        total += prefix->choices[i].chance = random_between(census->random, 0.1F, 1);
        priors += prefix->choices[i].prior;
        has_open_choice |= mlc_is_open_choice(&prefix->choices[i], census->is_open);
    }
    assert_near(priors, 1, 1e-4);
    assert_true(has_open_choice || !is_open);
    for (MlcPrefix *choice = prefix->choices; choice < prefix->choices + prefix->choice_count;
         choice++) {
        choice->chance /= total;
        census->letters[prefix->length] = choice->letter;
        visit(census, choice, is_open && mlc_is_open_choice(choice, census->is_open));
    }
}

static uint32_t count_closed_sets(const MlcOutline *outline)
{
    uint32_t count = 0;
    for (uint32_t set = 0; set < 1U << outline->header.term_count; set++) {
        uint32_t above = 0, needy = 0;
        for (uint32_t term = 0; term < outline->header.term_count; term++) {
            MlcList parents = mlc_parents(&outline->hierarchy, term);
            for (uint32_t i = 0; i < parents.count; i++)
                above |= (set >> term & 1) << parents.ids[i];
            needy |= set & (uint32_t)outline->terms[term].needs_child << term;
        }
        count += (above & ~set) == 0 && (needy & ~above) == 0;
    }
    return count;
}

static void check_estimates(const Census *census, const MlcOutline *outline)
{
    MlcTermChances chances = {.arena = census->arena, .outline = outline};
    for (size_t i = 0; i < census->ends.count; i++) {
        assert_ok(census->arena->ctx, mlc_start_term_chances(&chances) &&
                                          mlc_count_sequence(&chances, census->ends.items[i], 1));
        mlc_settle_term_chances(&chances);
        for (uint32_t term = 0; term < outline->header.term_count; term++) {
            double chance = chances.terms.items[term].chance;
            MlcList parents = mlc_parents(&outline->hierarchy, term);
            assert_true(chance > 0 && chance <= 1);
            for (uint32_t j = 0; j < parents.count; j++)
                assert_true(chance <= chances.terms.items[parents.ids[j]].chance);
        }
    }
}

static void the_constraint_allows_each_set_of_paths_once_and_no_other(void **state)
{
    MlcRandom random = {2};
    for (int round = 0; round < 150; round++) {
        MLC_SCRATCH(arena, ((MlcArena *)*state)->ctx);
        const MlcOutline *outline = &random_outline(&arena, &random, 6, 1000)->outline;
        bool is_open[2 * MOST_OUTLINE_NODES];
        for (uint32_t term = 0; term < outline->header.term_count; term++)
            is_open[term] = outline->terms[term].is_label && mlc_random_below(&random, 3);
        mlc_open_ancestors(outline, is_open);
        Census census = {&arena, plant(&arena, outline), &random, .is_open = is_open};
        visit(&census, &census.tree->root, true);
        assert_int_equal(census.ends.count, count_closed_sets(outline));
        check_estimates(&census, outline);
    }
}

/* The chance of a choice where each term, given its parent, applies with its own chance. */
static double independent_chance(const MlcOutline *outline, const MlcPrefix *choice,
                                 const double *given)
{
    const MlcPrefix *fork = choice->parent, *within = mlc_choice_of(fork, MLC_WITHIN);
    const MlcPrefix *between = mlc_choice_of(fork, MLC_BETWEEN);
    const MlcPrefix *lists[] = {fork->spelt ? within : fork, between};
    double none[] = {1, 1}, first = 0;
    for (int i = 0; i < 2; i++) {
        for (uint32_t j = 0; lists[i] && j < lists[i]->terms.count; j++) {
            uint32_t term = lists[i]->terms.ids[j];
            first += mlc_list(&outline->spellings, term).ids[0] == choice->letter
                         ? none[i] * given[term]
                         : 0;
            none[i] *= 1 - given[term];
        }
    }
    if (choice->letter >= MLC_SEPARATOR_COUNT)
        return first / (fork->parent ? 1 - none[0] : 1);
    return choice == within ? 1 - none[0] : none[0] * (choice == between ? 1 - none[1] : none[1]);
}

static void weigh_independently(MlcPrefixTree *tree, MlcPrefix *prefix, const double *given,
                                MlcPrefixes *ends)
{
    assert_ok(tree->arena->ctx,
              mlc_expand_prefix(tree, prefix) &&
                  (prefix->choices || mlc_list_prefix(tree->arena, ends, prefix)));
    for (uint32_t i = 0; i < prefix->choice_count; i++) {
        prefix->choices[i].chance =
            (float)independent_chance(tree->outline, &prefix->choices[i], given);
        weigh_independently(tree, &prefix->choices[i], given, ends);
    }
}

static void one_sequence_gives_exact_chances_where_siblings_are_independent(void **state)
{
    MlcArena *arena = *state;
    MlcHierarchy nodes = build_hierarchy(arena, 7, (MlcEdge[]){{3, 0}, {4, 0}, {5, 2}, {6, 5}}, 4);
    MlcOutline outline = outline_of(arena, (const char *[]){"a", "b", "c", "d", "e", "f", "g"},
                                    &nodes, LISTS(1, (0, 7), 0, 1, 2, 3, 4, 5, 6));
    const double given[] = {0.6, 0.3, 0.9, 0.2, 0.7, 0.5, 0.4};
    MlcPrefixTree *tree = plant(arena, &outline);
    MlcPrefixes ends = {0};
    weigh_independently(tree, &tree->root, given, &ends);
    MlcTermChances chances = {.arena = arena, .outline = &outline};
    for (size_t i = 0; i < ends.count; i++) {
        assert_ok(arena->ctx, mlc_start_term_chances(&chances) &&
                                  mlc_count_sequence(&chances, ends.items[i], 0.25));
        mlc_settle_term_chances(&chances);
        bool is_written[7] = {0};
        for (const MlcWritten *at = ends.items[i]->written; at; at = at->previous)
            is_written[at->term] = true;
        for (uint32_t term = 0; term < 7; term++) {
            MlcList parents = mlc_parents(&outline.hierarchy, term);
            double above = parents.count ? chances.terms.items[parents.ids[0]].chance : 1;
            bool was_offered = parents.count == 0 || is_written[parents.ids[0]];
            assert_near(chances.terms.items[term].chance,
                        above * (was_offered ? given[term] : outline.terms[term].share), 1e-5);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_papers_example_has_the_released_codes_mask),
        TEST(a_path_holds_every_token_of_every_parent),
        TEST(awkward_names_get_spellings_of_their_own),
        TEST(a_row_past_the_limit_loses_its_rarest_labels_whole),
        TEST(a_label_too_deep_for_the_limit_takes_no_other_with_it),
        TEST(a_mere_ancestor_is_followed_by_a_child),
        TEST(priors_are_those_of_independent_terms),
        TEST(equal_names_are_numbered_in_linear_time),
        TEST(a_free_sequence_is_read_for_what_it_holds),
        TEST(every_row_comes_back_from_a_sequence_that_is_allowed),
        TEST(the_constraint_allows_each_set_of_paths_once_and_no_other),
        TEST(one_sequence_gives_exact_chances_where_siblings_are_independent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
