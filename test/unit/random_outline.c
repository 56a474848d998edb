#include "random_outline.h"

#define ROWS 12

const MlcPunctuation test_punctuation = {{1, 2, 3}, 4, 5, {10, 11, 12, 13, 14, 15, 16, 17, 18, 19}};

static MlcHierarchy random_nodes(MlcArena *arena, MlcRandom *random, uint32_t count)
{
    uint32_t order[MOST_OUTLINE_NODES], edge_count = mlc_random_below(random, 2 * count - 1);
    MlcEdge edges[2 * MOST_OUTLINE_NODES];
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
    for (uint32_t node = 0; node < count; node++) {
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

RandomOutline *random_outline(MlcArena *arena, MlcRandom *random, uint32_t most_nodes,
                              uint32_t length_limit)
{
    RandomOutline *made = NEW(arena, RandomOutline, 1);
    uint32_t count = 1 + mlc_random_below(random, most_nodes);
    made->nodes = random_nodes(arena, random, count);
    made->plan = (MlcOutlinePlan){.nodes = &made->nodes,
                                  .label_count = count - mlc_random_below(random, count) / 3,
                                  .punctuation = test_punctuation,
                                  .length_limit = length_limit};
    made->plan.is_flat = mlc_random_below(random, 8) == 0;
    made->plan.names = random_names(arena, random, count);
    made->plan.rows = random_rows(arena, random, made->plan.label_count);
    assert_ok(arena->ctx, mlc_build_outline(arena, &made->plan, &made->outline));
    return made;
}

MlcList tokens_of(MlcArena *arena, const MlcOutline *outline, MlcList letters)
{
    uint32_t *tokens = NEW(arena, uint32_t, letters.count);
    for (uint32_t i = 0; i < letters.count; i++)
        tokens[i] = outline->tokens[letters.ids[i]];
    return (MlcList){tokens, letters.count};
}

MlcList read_valid_paths(MlcArena *arena, const MlcOutline *outline, MlcList tokens)
{
    MlcReading reading = {.arena = arena};
    assert_ok(arena->ctx, mlc_read_sequence(outline, tokens, &reading));
    assert_int_equal(reading.invalid, 0);
    assert_int_equal(reading.names, reading.terms.count);
    bool is_written[2 * MOST_OUTLINE_NODES] = {0};
    for (size_t i = 0; i < reading.terms.count; i++) {
        MlcList parents = mlc_parents(&outline->hierarchy, reading.terms.items[i]);
        for (uint32_t j = 0; j < parents.count; j++)
            assert_true(is_written[parents.ids[j]]);
        is_written[reading.terms.items[i]] = true;
    }
    return (MlcList){reading.terms.items, (uint32_t)reading.terms.count};
}
