/* Label sequences: their spelling, their path masks, the constraint on them, and nodes'
 * probabilities. */
#include "methods/hia_t5/marginals.h"
#include "random_grammar.h"

#define LISTS(count, starts, ...)                                                                  \
    ((MlcLists){(const size_t[]){UNWRAP starts}, (const uint32_t[]){__VA_ARGS__}, count})
#define UNWRAP(...) __VA_ARGS__

/* A name's tokens are its characters, and so are the F1 sums. */
static MlcGrammar grammar_of(MlcArena *arena, const char *const *names,
                             const MlcHierarchy *data_nodes, MlcLists rows)
{
    MlcListBuilder tokens;
    assert_ok(arena->ctx, mlc_start_lists(arena, &tokens));
    for (uint32_t data_node = 0; data_node < data_nodes->label_count; data_node++) {
        for (const char *at = names[data_node]; *at; at++)
            assert_ok(arena->ctx, MLC_PUSH(arena, &tokens.ids, (uint32_t)*at));
        assert_ok(arena->ctx, mlc_end_list(arena, &tokens));
    }
    MlcGrammarPlan plan = {
        data_nodes,
        data_nodes->label_count,
        mlc_built_lists(&tokens),
        rows,
        {{'.', '_', '/'}, '-', '*', {'0', '1', '2', '3', '4', '5', '6', '7', '8', '9'}},
        .length_limit = 100};
    MlcGrammar grammar;
    assert_ok(arena->ctx, mlc_build_grammar(arena, &plan, &grammar));
    return grammar;
}

static MlcTargetSequences targets_of(MlcArena *arena, const MlcGrammar *grammar, MlcLists rows)
{
    MlcTargetSequences targets = {0};
    assert_ok(arena->ctx, mlc_add_targets(arena, grammar, &rows, &targets));
    return targets;
}

static MlcList row_of(const MlcListBuilder *builder, uint32_t row)
{
    MlcLists lists = mlc_built_lists(builder);
    return mlc_list(&lists, row);
}

static MlcText text_of(MlcArena *arena, const MlcGrammar *grammar, MlcList symbols)
{
    char *text = NEW(arena, char, symbols.count);
    for (uint32_t i = 0; i < symbols.count; i++)
        text[i] = (char)grammar->tokens[symbols.ids[i]];
    return (MlcText){text, symbols.count};
}

/* Each expected row has a "#" for an input on its path. */
static void check_mask(MlcArena *arena, const MlcGrammar *grammar, MlcLists row,
                       const char *sequence, const char *const *expected)
{
    MlcTargetSequences targets = targets_of(arena, grammar, row);
    MlcList symbols = row_of(&targets.symbols, 0);
    assert_text_equal(text_of(arena, grammar, symbols), sequence);
    size_t length = symbols.count;
    bool *on_path = NEW(arena, bool, length *length);
    mlc_mark_paths(grammar, row_of(&targets.nodes, 0), symbols.count, on_path);
    for (size_t i = 0; i < length; i++) {
        for (size_t j = 0; j < length; j++)
            assert_that(on_path[i * length + j] == (j <= i && expected[i][j] == '#'),
                        "input %zu, seen from %zu", j, i);
    }
}

static void the_papers_example_has_the_released_codes_mask(void **state)
{
    MlcArena *arena = *state;
    MlcHierarchy data_nodes = build_hierarchy(arena, 5, (MlcEdge[]){{1, 0}, {3, 2}, {4, 3}}, 3);
    MlcLists row = LISTS(1, (0, 5), 4, 3, 2, 1, 0);
    MlcGrammar grammar =
        grammar_of(arena, (const char *[]){"1", "2", "3", "4", "5"}, &data_nodes, row);
    check_mask(arena, &grammar, row, "1_3/2_4/5.",
               (const char *[]){"#", "##", "#.#", "#.##", "##..#", "##..##", "#.##..#", "#.##..##",
                                "#.##..###", "##########"});
    check_mask(arena, &grammar, LISTS(1, (0, 0), 0), ".", (const char *[]){"#"});
}

static void a_path_holds_every_token_of_every_parent(void **state)
{
    MlcArena *arena = *state;
    MlcHierarchy data_nodes = build_hierarchy(arena, 4, (MlcEdge[]){{3, 0}, {3, 2}}, 2);
    MlcLists row = LISTS(1, (0, 4), 0, 1, 2, 3);
    MlcGrammar grammar =
        grammar_of(arena, (const char *[]){"aa", "b", "c", "dd"}, &data_nodes, row);
    check_mask(arena, &grammar, row, "aa_b_c/dd.",
               (const char *[]){"#", "##", "###", "#..#", "#..##", "#....#", "#....##", "###..###",
                                "###..####", "##########"});
}

static void awkward_names_get_spellings_of_their_own(void **state)
{
    MlcArena *arena = *state;
    const char *names[] = {"b", "p", "x", "x", "a/b", "a_b", "", "a-b2", "ab"};
    MlcHierarchy data_nodes = build_hierarchy(arena, 9, (MlcEdge[]){{2, 0}, {3, 1}}, 2);
    MlcLists rows = LISTS(3, (0, 9, 10, 12), 0, 1, 2, 3, 4, 5, 6, 7, 8, 3, 1, 8);
    MlcGrammar grammar = grammar_of(arena, names, &data_nodes, rows);
    MlcTargetSequences targets = targets_of(arena, &grammar, rows);
    const char *expected[] = {"p_ab_b_a-b_a-b2_-_a-b22/px_p*_bx.", "p/px.", "p_ab/p*."};
    for (uint32_t row = 0; row < rows.count; row++)
        assert_text_equal(text_of(arena, &grammar, row_of(&targets.symbols, row)), expected[row]);
}

static void a_row_past_the_limit_loses_its_rarest_labels_whole(void **state)
{
    MlcArena *arena = *state;
    MlcHierarchy data_nodes = build_hierarchy(arena, 6, (MlcEdge[]){{3, 0}, {4, 1}, {5, 2}}, 3);
    MlcGrammar grammar = grammar_of(arena, (const char *[]){"a", "b", "c", "d", "e", "f"},
                                    &data_nodes, LISTS(3, (0, 3, 5, 6), 3, 4, 5, 5, 3, 5));
    const struct {
        uint32_t limit;
        const char *sequence;
    } cases[] = {{10, "c_a_b/f_d_e."}, {9, "c_a/f_d."}, {6, "c_a/f_d."}, {5, "c/f."}, {1, "."}};
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++) {
        grammar.header.length_limit = cases[i].limit;
        MlcTargetSequences targets = targets_of(arena, &grammar, LISTS(1, (0, 3), 3, 4, 5));
        assert_text_equal(text_of(arena, &grammar, row_of(&targets.symbols, 0)), cases[i].sequence);
        assert_int_equal(targets.cut_rows, i > 0);
    }
}

static void a_label_too_deep_for_the_limit_takes_no_other_with_it(void **state)
{
    MlcArena *arena = *state;
    MlcHierarchy data_nodes = build_hierarchy(arena, 3, (MlcEdge[]){{2, 0}}, 1);
    MlcGrammar grammar = grammar_of(arena, (const char *[]){"a", "b", "c"}, &data_nodes,
                                    LISTS(2, (0, 2, 3), 1, 2, 2));
    grammar.header.length_limit = 1;
    MlcTargetSequences targets = targets_of(arena, &grammar, LISTS(1, (0, 2), 1, 2));
    assert_text_equal(text_of(arena, &grammar, row_of(&targets.symbols, 0)), "b.");
}

static MlcPrefixTree *plant(MlcArena *arena, const MlcGrammar *grammar)
{
    MlcPrefixTree *tree = NEW(arena, MlcPrefixTree, 1);
    *tree = (MlcPrefixTree){.arena = arena, .grammar = grammar};
    assert_ok(arena->ctx, mlc_start_prefix_tree(tree));
    return tree;
}

static const char *choices_after(MlcPrefixTree *tree, const char *sequence)
{
    const uint32_t *tokens = tree->grammar->tokens;
    char *choices = NEW(tree->arena, char, 16);
    for (MlcPrefix *prefix = &tree->root;; sequence++) {
        assert_ok(tree->arena->ctx, mlc_expand_prefix(tree, prefix));
        memset(choices, 0, 16);
        for (uint32_t i = 0; i < prefix->choice_count; i++)
            choices[i] = (char)tokens[prefix->choices[i].symbol];
        if (!*sequence)
            return choices;
        assert_non_null(strchr(choices, *sequence));
        prefix = &prefix->choices[strchr(choices, *sequence) - choices];
    }
}

static void a_mere_ancestor_is_followed_by_a_child(void **state)
{
    MlcArena *arena = *state;
    MlcHierarchy data_nodes =
        build_hierarchy(arena, 6, (MlcEdge[]){{2, 0}, {3, 0}, {4, 1}, {5, 1}}, 4);
    MlcGrammar grammar = grammar_of(arena, (const char *[]){"a", "b", "c", "d", "e", "f"},
                                    &data_nodes, LISTS(1, (0, 4), 2, 3, 4, 5));
    MlcPrefixTree *tree = plant(arena, &grammar);
    assert_string_equal(choices_after(tree, "a"), "_/");
    assert_string_equal(choices_after(tree, "a_b"), "/");
    assert_string_equal(choices_after(tree, "a_b/"), "cda");
    assert_string_equal(choices_after(tree, "a_b/c"), "_");
    assert_string_equal(choices_after(tree, "a_b/c_"), "daefb");
    assert_string_equal(choices_after(tree, "a_b/c_e"), "_.");
}

/* Stored networks have learnt their logits on top of these. */
static void priors_are_those_of_independent_nodes(void **state)
{
    MlcArena *arena = *state;
    MlcGrammar grammar =
        grammar_of(arena, (const char *[]){"a", "b"}, &(MlcHierarchy){.label_count = 2},
                   LISTS(3, (0, 2, 3, 3), 0, 1, 0));
    MlcPrefixTree *tree = plant(arena, &grammar);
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
    MlcGrammar grammar = grammar_of(arena, names, &(MlcHierarchy){.label_count = LABELS}, row);
    assert_text_equal(text_of(arena, &grammar, mlc_list(&grammar.token_lists, LABELS - 1)),
                      "?30000");
}

static void a_free_sequence_is_read_for_what_it_holds(void **state)
{
    MlcArena *arena = *state;
    MlcHierarchy data_nodes = build_hierarchy(arena, 3, (MlcEdge[]){{2, 1}}, 1);
    MlcGrammar grammar =
        grammar_of(arena, (const char *[]){"a", "b", "c"}, &data_nodes, LISTS(1, (0, 3), 0, 1, 2));
    const uint32_t tokens[] = {'_', 'c', '_', '/', 'a', 'a', '/', 'a', '_', 'a', '.', 'b'};
    MlcParsedSequence parsed = {.arena = arena};
    assert_ok(arena->ctx,
              mlc_parse_sequence(&grammar, (MlcList){tokens, MLC_COUNT_OF(tokens)}, &parsed));
    assert_int_equal(parsed.nodes.count, 2);
    assert_memory_equal(parsed.nodes.items, ((uint32_t[]){2, 0}), 2 * sizeof(uint32_t));
    assert_int_equal(parsed.names, 4);
    assert_int_equal(parsed.invalid, 2);
}

static MlcPrefix *follow(MlcPrefixTree *tree, MlcList symbols)
{
    MlcPrefix *prefix = &tree->root;
    for (uint32_t i = 0; i < symbols.count; i++) {
        assert_ok(tree->arena->ctx, mlc_expand_prefix(tree, prefix));
        prefix = mlc_choice_of(prefix, symbols.ids[i]);
        assert_that(prefix, "the constraint bars letter %u of a target", i);
    }
    return prefix;
}

static uint32_t labels_of(const MlcGrammar *grammar, MlcList nodes)
{
    uint32_t bits = 0;
    for (uint32_t i = 0; i < nodes.count; i++)
        bits |= grammar->nodes[nodes.ids[i]].is_label << grammar->nodes[nodes.ids[i]].data_node;
    return bits;
}

static MlcGrammar reopen(MlcArena *arena, const RandomGrammar *made)
{
    MlcImageWriter writer = {.arena = arena};
    MlcImageReader reader;
    MlcGrammar grammar;
    size_t bytes;
    assert_ok(arena->ctx, mlc_write_grammar(&writer, &made->grammar));
    const uint8_t *image = mlc_finish_image(&writer, arena, &bytes);
    assert_ok(arena->ctx,
              image && mlc_open_image(arena->ctx, image, bytes, true, &reader) &&
                  mlc_read_grammar(&reader, made->plan.label_count, GRAMMAR_TOKENS, &grammar));
    return grammar;
}

static void every_row_comes_back_from_a_sequence_that_is_allowed(void **state)
{
    MlcRandom random = {1};
    for (int round = 0; round < 400; round++) {
        MLC_SCRATCH(arena, ((MlcArena *)*state)->ctx);
        uint32_t limit = round % 4 ? MLC_MAX_LENGTH_LIMIT : 1 + mlc_random_below(&random, 20);
        RandomGrammar *made = random_grammar(&arena, &random, MOST_GRAMMAR_NODES, limit);
        MlcGrammar grammar = reopen(&arena, made);
        MlcTargetSequences targets = targets_of(&arena, &grammar, made->plan.rows);
        MlcPrefixTree *tree = plant(&arena, &grammar);
        uint32_t changed_rows = 0;
        for (uint32_t row = 0; row < made->plan.rows.count; row++) {
            MlcList symbols = row_of(&targets.symbols, row),
                    labels = mlc_list(&made->plan.rows, row);
            assert_int_equal(follow(tree, symbols)->symbol, MLC_END);
            uint32_t given = 0,
                     read = labels_of(
                         &grammar,
                         read_valid_paths(&arena, &grammar, tokens_of(&arena, &grammar, symbols)));
            for (uint32_t i = 0; i < labels.count; i++)
                given |= 1U << labels.ids[i];
            assert_int_equal(read & ~given, 0);
            changed_rows += read != given;
        }
        assert_int_equal(changed_rows, targets.cut_rows);
        assert_true(limit < MLC_MAX_LENGTH_LIMIT || changed_rows == 0);
    }
}

/* A walk over every sequence of a grammar, which gives each choice a random probability. */
typedef struct Census {
    MlcArena *arena;
    MlcPrefixTree *tree;
    MlcRandom *random;
    const bool *is_allowed;
    uint32_t symbols[MLC_MAX_SEQUENCE];
    MlcPrefixes ends;
} Census;

static void count_end(Census *census, MlcPrefix *end, bool is_allowed)
{
    MLC_SCRATCH(arena, census->arena->ctx);
    const MlcGrammar *grammar = census->tree->grammar;
    MlcList nodes = read_valid_paths(
        &arena, grammar, tokens_of(&arena, grammar, (MlcList){census->symbols, end->length}));
    bool are_all_open = true;
    for (uint32_t i = 0; i < nodes.count; i++)
        are_all_open &= census->is_allowed[nodes.ids[i]];
    assert_int_equal(is_allowed, are_all_open);
    assert_ok(arena.ctx, mlc_list_prefix(census->arena, &census->ends, end));
}

static void visit(Census *census, MlcPrefix *prefix, bool is_allowed)
{
    assert_ok(census->arena->ctx, mlc_expand_prefix(census->tree, prefix));
    if (prefix->symbol == MLC_END) {
        count_end(census, prefix, is_allowed);
        return;
    }
    float total = 0, priors = 0;
    bool has_open_choice = false;
    for (uint32_t i = 0; i < prefix->choice_count; i++) {
        total += prefix->choices[i].prob = random_between(census->random, 0.1F, 1);
        priors += prefix->choices[i].prior;
        has_open_choice |= mlc_is_allowed_choice(&prefix->choices[i], census->is_allowed);
    }
    assert_near(priors, 1, 1e-4);
    assert_true(has_open_choice || !is_allowed);
    for (MlcPrefix *choice = prefix->choices; choice < prefix->choices + prefix->choice_count;
         choice++) {
        choice->prob /= total;
        census->symbols[prefix->length] = choice->symbol;
        visit(census, choice, is_allowed && mlc_is_allowed_choice(choice, census->is_allowed));
    }
}

static uint32_t count_closed_sets(const MlcGrammar *grammar)
{
    uint32_t count = 0;
    for (uint32_t set = 0; set < 1U << grammar->header.node_count; set++) {
        uint32_t above = 0, needy = 0;
        for (uint32_t node = 0; node < grammar->header.node_count; node++) {
            MlcList parents = mlc_parents(&grammar->hierarchy, node);
            for (uint32_t i = 0; i < parents.count; i++)
                above |= (set >> node & 1) << parents.ids[i];
            needy |= set & (uint32_t)grammar->nodes[node].needs_child << node;
        }
        count += (above & ~set) == 0 && (needy & ~above) == 0;
    }
    return count;
}

static void check_estimates(const Census *census, const MlcGrammar *grammar)
{
    MlcMarginals marginals = {.arena = census->arena, .grammar = grammar};
    for (size_t i = 0; i < census->ends.count; i++) {
        assert_ok(census->arena->ctx, mlc_start_marginals(&marginals) &&
                                          mlc_count_sequence(&marginals, census->ends.items[i], 1));
        mlc_finish_marginals(&marginals);
        for (uint32_t node = 0; node < grammar->header.node_count; node++) {
            double prob = marginals.nodes.items[node].prob;
            MlcList parents = mlc_parents(&grammar->hierarchy, node);
            assert_true(prob > 0 && prob <= 1);
            for (uint32_t j = 0; j < parents.count; j++)
                assert_true(prob <= marginals.nodes.items[parents.ids[j]].prob);
        }
    }
}

static void the_constraint_allows_each_set_of_paths_once_and_no_other(void **state)
{
    MlcRandom random = {2};
    for (int round = 0; round < 150; round++) {
        MLC_SCRATCH(arena, ((MlcArena *)*state)->ctx);
        const MlcGrammar *grammar = &random_grammar(&arena, &random, 6, 1000)->grammar;
        bool is_allowed[2 * MOST_GRAMMAR_NODES];
        for (uint32_t node = 0; node < grammar->header.node_count; node++)
            is_allowed[node] = grammar->nodes[node].is_label && mlc_random_below(&random, 3);
        mlc_allow_ancestors(grammar, is_allowed);
        Census census = {&arena, plant(&arena, grammar), &random, .is_allowed = is_allowed};
        visit(&census, &census.tree->root, true);
        assert_int_equal(census.ends.count, count_closed_sets(grammar));
        check_estimates(&census, grammar);
    }
}

/* The probability of a choice where each node, given its parent, applies with its own probability.
 */
static double independent_prob(const MlcGrammar *grammar, const MlcPrefix *choice,
                               const double *given)
{
    const MlcPrefix *branch = choice->parent, *within = mlc_choice_of(branch, MLC_SAME_LEVEL);
    const MlcPrefix *between = mlc_choice_of(branch, MLC_NEXT_LEVEL);
    const MlcPrefix *lists[] = {branch->matched ? within : branch, between};
    double none[] = {1, 1}, first = 0;
    for (int i = 0; i < 2; i++) {
        for (uint32_t j = 0; lists[i] && j < lists[i]->nodes.count; j++) {
            uint32_t node = lists[i]->nodes.ids[j];
            first += mlc_list(&grammar->token_lists, node).ids[0] == choice->symbol
                         ? none[i] * given[node]
                         : 0;
            none[i] *= 1 - given[node];
        }
    }
    if (choice->symbol >= MLC_SEPARATOR_COUNT)
        return first / (branch->parent ? 1 - none[0] : 1);
    return choice == within ? 1 - none[0] : none[0] * (choice == between ? 1 - none[1] : none[1]);
}

static void weigh_independently(MlcPrefixTree *tree, MlcPrefix *prefix, const double *given,
                                MlcPrefixes *ends)
{
    assert_ok(tree->arena->ctx,
              mlc_expand_prefix(tree, prefix) &&
                  (prefix->choices || mlc_list_prefix(tree->arena, ends, prefix)));
    for (uint32_t i = 0; i < prefix->choice_count; i++) {
        prefix->choices[i].prob =
            (float)independent_prob(tree->grammar, &prefix->choices[i], given);
        weigh_independently(tree, &prefix->choices[i], given, ends);
    }
}

static void one_sequence_gives_exact_chances_where_siblings_are_independent(void **state)
{
    MlcArena *arena = *state;
    MlcHierarchy data_nodes =
        build_hierarchy(arena, 7, (MlcEdge[]){{3, 0}, {4, 0}, {5, 2}, {6, 5}}, 4);
    MlcGrammar grammar = grammar_of(arena, (const char *[]){"a", "b", "c", "d", "e", "f", "g"},
                                    &data_nodes, LISTS(1, (0, 7), 0, 1, 2, 3, 4, 5, 6));
    const double given[] = {0.6, 0.3, 0.9, 0.2, 0.7, 0.5, 0.4};
    MlcPrefixTree *tree = plant(arena, &grammar);
    MlcPrefixes ends = {0};
    weigh_independently(tree, &tree->root, given, &ends);
    MlcMarginals marginals = {.arena = arena, .grammar = &grammar};
    for (size_t i = 0; i < ends.count; i++) {
        assert_ok(arena->ctx, mlc_start_marginals(&marginals) &&
                                  mlc_count_sequence(&marginals, ends.items[i], 0.25));
        mlc_finish_marginals(&marginals);
        bool is_written[7] = {0};
        for (const MlcWritten *at = ends.items[i]->written; at; at = at->previous)
            is_written[at->node] = true;
        for (uint32_t node = 0; node < 7; node++) {
            MlcList parents = mlc_parents(&grammar.hierarchy, node);
            double above = parents.count ? marginals.nodes.items[parents.ids[0]].prob : 1;
            bool was_offered = parents.count == 0 || is_written[parents.ids[0]];
            assert_near(marginals.nodes.items[node].prob,
                        above * (was_offered ? given[node] : grammar.nodes[node].frequency), 1e-5);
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
        TEST(priors_are_those_of_independent_nodes),
        TEST(equal_names_are_numbered_in_linear_time),
        TEST(a_free_sequence_is_read_for_what_it_holds),
        TEST(every_row_comes_back_from_a_sequence_that_is_allowed),
        TEST(the_constraint_allows_each_set_of_paths_once_and_no_other),
        TEST(one_sequence_gives_exact_chances_where_siblings_are_independent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
