#include "random_grammar.h"

#define ROWS 12

const MlcPunctuation test_punctuation = {{1, 2, 3}, 4, 5, {10, 11, 12, 13, 14, 15, 16, 17, 18, 19}};

static MlcHierarchy random_nodes(MlcArena *arena, MlcRandom *random, uint32_t count)
{
    uint32_t order[MOST_GRAMMAR_NODES], edge_count = mlc_random_below(random, 2 * count - 1);
    MlcEdge edges[2 * MOST_GRAMMAR_NODES];
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    mlc_shuffle(random, order, count);
    for (uint32_t i = 0; i < edge_count; i++) {
        uint32_t place = 1 + mlc_random_below(random, count - 1);
        edges[i] = (MlcEdge){order[place], order[mlc_random_below(random, place)]};
    }
    return build_hierarchy(arena, count, edges, edge_count);
}

static MlcLists random_names(MlcArena *arena, MlcRandom *random, uint32_t count)
{
    static const uint32_t tokens[] = {6, 6, 6, 6, 7, 7, 8, 1, 2, 3, 4, 5, 12};
    MlcListBuilder names;
    assert_ok(arena->ctx, mlc_start_lists(arena, &names));
    for (uint32_t data_node = 0; data_node < count; data_node++) {
        uint32_t length = mlc_random_below(random, 30) ? mlc_random_below(random, 3) : 40;
        for (uint32_t i = 0; i < length; i++)
            assert_ok(arena->ctx, MLC_PUSH(arena, &names.ids,
                                           tokens[mlc_random_below(random, MLC_COUNT_OF(tokens))]));
        assert_ok(arena->ctx, mlc_end_list(arena, &names));
    }
    return mlc_built_lists(&names);
}

static MlcLists random_rows(MlcArena *arena, MlcRandom *random, uint32_t label_count)
{
    MlcListBuilder rows;
    assert_ok(arena->ctx, mlc_start_lists(arena, &rows));
    for (uint32_t row = 0; row < ROWS; row++) {
        for (uint32_t label = 0; row > 0 && label < label_count; label++) {
            if (label % (ROWS - 1) == row - 1 || mlc_random_below(random, 4) == 0)
                assert_ok(arena->ctx, MLC_PUSH(arena, &rows.ids, label));
        }
        assert_ok(arena->ctx, mlc_end_list(arena, &rows));
    }
    return mlc_built_lists(&rows);
}

RandomGrammar *random_grammar(MlcArena *arena, MlcRandom *random, uint32_t most_nodes,
                              uint32_t length_limit)
{
    RandomGrammar *made = NEW(arena, RandomGrammar, 1);
    uint32_t count = 1 + mlc_random_below(random, most_nodes);
    made->data_nodes = random_nodes(arena, random, count);
    made->plan = (MlcGrammarPlan){.data_nodes = &made->data_nodes,
                                  .label_count = count - mlc_random_below(random, count) / 3,
                                  .punctuation = test_punctuation,
                                  .length_limit = length_limit};
    made->plan.is_flat = mlc_random_below(random, 8) == 0;
    made->plan.names = random_names(arena, random, count);
    made->plan.rows = random_rows(arena, random, made->plan.label_count);
    assert_ok(arena->ctx, mlc_build_grammar(arena, &made->plan, &made->grammar));
    return made;
}

MlcList tokens_of(MlcArena *arena, const MlcGrammar *grammar, MlcList symbols)
{
    uint32_t *tokens = NEW(arena, uint32_t, symbols.count);
    for (uint32_t i = 0; i < symbols.count; i++)
        tokens[i] = grammar->tokens[symbols.ids[i]];
    return (MlcList){tokens, symbols.count};
}

MlcList read_valid_paths(MlcArena *arena, const MlcGrammar *grammar, MlcList tokens)
{
    MlcParsedSequence parsed = {.arena = arena};
    assert_ok(arena->ctx, mlc_parse_sequence(grammar, tokens, &parsed));
    assert_int_equal(parsed.invalid, 0);
    assert_int_equal(parsed.names, parsed.nodes.count);
    bool is_written[2 * MOST_GRAMMAR_NODES] = {0};
    for (size_t i = 0; i < parsed.nodes.count; i++) {
        MlcList parents = mlc_parents(&grammar->hierarchy, parsed.nodes.items[i]);
        for (uint32_t j = 0; j < parents.count; j++)
            assert_true(is_written[parents.ids[j]]);
        is_written[parsed.nodes.items[i]] = true;
    }
    return (MlcList){parsed.nodes.items, (uint32_t)parsed.nodes.count};
}
