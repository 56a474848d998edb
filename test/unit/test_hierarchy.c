/* Hierarchies, and the scores that they give to ancestors, against brute force on random graphs. */
#include "lettered_labels.h"
#include "model/predict/answer.h"

enum {
    LABELS = 24,
    EDGES = 36,
    GRAPHS = 40
};

typedef struct Graph {
    MlcHierarchy hierarchy;
    bool is_within[LABELS][LABELS]; /* the first is the second, or one of its descendants */
} Graph;

/* Edges may repeat, and the labels' numbers say nothing of their depths. */
static Graph random_graph(MlcArena *arena, MlcRandom *random)
{
    Graph graph = {0};
    uint32_t order[LABELS];
    for (uint32_t i = 0; i < LABELS; i++) {
        order[i] = i;
        graph.is_within[i][i] = true;
    }
    mlc_shuffle(random, order, LABELS);
    MlcEdge edges[EDGES];
    for (int i = 0; i < EDGES; i++) {
        uint32_t place = 1 + mlc_random_below(random, LABELS - 1);
        edges[i] = (MlcEdge){order[place], order[mlc_random_below(random, place)]};
        graph.is_within[edges[i].label][edges[i].parent] = true;
    }
    for (int via = 0; via < LABELS; via++) {
        for (int low = 0; low < LABELS; low++) {
            for (int high = 0; high < LABELS; high++)
                graph.is_within[low][high] |=
                    graph.is_within[low][via] && graph.is_within[via][high];
        }
    }
    graph.hierarchy = build_hierarchy(arena, LABELS, edges, EDGES);
    return graph;
}

static void a_cycle_is_refused_with_its_members_alone(void **state)
{
    MlcArena *arena = *state;
    MlcDictionary labels = lettered_labels(arena, 5);
    MlcHierarchy hierarchy;
    const MlcEdge edges[] = {{0, 1}, {1, 2}, {2, 3}, {3, 1}, {4, 4}};
    assert_refused(arena->ctx, mlc_build_hierarchy(arena, &labels, edges, 4, &hierarchy),
                   MLC_BAD_DATA, "cycle: \"1\" under \"2\" under \"3\" under \"1\"");
    assert_refused(arena->ctx, mlc_build_hierarchy(arena, &labels, edges + 4, 1, &hierarchy),
                   MLC_BAD_DATA, "cycle: \"4\" under \"4\"");
}

static void a_chain_may_reach_the_depth_limit_but_not_pass_it(void **state)
{
    MlcArena *arena = *state;
    MlcEdge edges[MLC_MAX_DEPTH];
    for (uint32_t i = 0; i < MLC_MAX_DEPTH; i++)
        edges[i] = (MlcEdge){i, i + 1};
    MlcHierarchy hierarchy = build_hierarchy(arena, MLC_MAX_DEPTH, edges, MLC_MAX_DEPTH - 1);
    assert_int_equal(hierarchy.depths[0], MLC_MAX_DEPTH - 1);
    MlcDictionary labels = lettered_labels(arena, MLC_MAX_DEPTH + 1);
    assert_refused(arena->ctx,
                   mlc_build_hierarchy(arena, &labels, edges, MLC_MAX_DEPTH, &hierarchy),
                   MLC_TOO_LARGE, "label \"0\"");
}

static void lineages_and_descendants_match_brute_force(void **state)
{
    MlcArena *arena = *state;
    MlcRandom random = {1};
    MlcLineage lineage = {.arena = arena};
    for (int round = 0; round < GRAPHS; round++) {
        Graph graph = random_graph(arena, &random);
        uint32_t a = mlc_random_below(&random, LABELS), b = mlc_random_below(&random, LABELS);
        bool marked[LABELS] = {0};
        marked[a] = marked[b] = true;
        assert_ok(arena->ctx, mlc_mark_descendants(arena->ctx, &graph.hierarchy, marked) &&
                                  mlc_lineage_start(&lineage, &graph.hierarchy) &&
                                  mlc_lineage_add(&lineage, (MlcList){(uint32_t[]){a, b}, 2}));
        size_t members = 0;
        for (uint32_t label = 0; label < LABELS; label++) {
            assert_int_equal(marked[label], graph.is_within[label][a] || graph.is_within[label][b]);
            assert_int_equal(mlc_lineage_has(&lineage, label),
                             graph.is_within[a][label] || graph.is_within[b][label]);
            members += mlc_lineage_has(&lineage, label);
        }
        assert_int_equal(lineage.members.count, members);
    }
}

/* The best descendant's probability where rows carry ancestors, and otherwise that of any of them.
 */
static double subtree_probability(const Graph *graph, const double *probabilities, uint32_t top,
                                  bool carried)
{
    double best = 0, miss = 1;
    for (int label = 0; label < LABELS; label++) {
        double probability = graph->is_within[label][top] ? probabilities[label] : 0;
        best = fmax(best, probability);
        miss *= 1 - probability;
    }
    return carried ? best : 1 - miss;
}

static void an_ancestor_gets_its_subtrees_probability_and_comes_first(void **state)
{
    MlcArena *arena = *state;
    MlcRandom random = {2};
    MlcAnswerer answerer = {.arena = arena, .summed_labels = LABELS};
    for (int round = 0; round < GRAPHS; round++) {
        Graph graph = random_graph(arena, &random);
        answerer.hierarchy = &graph.hierarchy;
        answerer.rows_carry_ancestors = round % 2;
        double probabilities[LABELS] = {0};
        MlcCandidates labels = {0};
        for (uint32_t label = 0; label < LABELS; label += 1 + mlc_random_below(&random, 5)) {
            const float log_scores[] = {0, MLC_LOWEST_LOG_SCORE, -0.1F, -1, -3};
            MlcCandidate candidate = {label, log_scores[mlc_random_below(&random, 5)]};
            probabilities[label] = mlc_score(candidate);
            assert_ok(arena->ctx, MLC_PUSH(arena, &labels, candidate));
        }
        assert_ok(arena->ctx, mlc_add_ancestors(&answerer, &labels));
        bool has_come[LABELS] = {0};
        for (size_t i = 0; i < labels.count; i++) {
            uint32_t label = labels.items[i].id;
            assert_near(mlc_score(labels.items[i]),
                        subtree_probability(&graph, probabilities, label, round % 2), 1e-4);
            has_come[label] = true;
            for (int high = 0; high < LABELS; high++)
                assert_true(has_come[high] || !graph.is_within[label][high]);
        }
    }
}

static void labels_past_the_summed_ones_leave_an_ancestor_alone(void **state)
{
    MlcArena *arena = *state;
    const uint32_t starts[] = {0, 0, 1, 2, 3}, parents[] = {0, 0, 0};
    const uint8_t depths[] = {0, 1, 1, 1};
    MlcHierarchy three_children = {4, 3, starts, parents, depths};
    MlcAnswerer answerer = {.arena = arena, .hierarchy = &three_children, .summed_labels = 2};
    MlcCandidates labels = {0};
    for (uint32_t child = 1; child <= 3; child++)
        assert_ok(arena->ctx, MLC_PUSH(arena, &labels, (MlcCandidate){child, logf(0.5F)}));
    assert_ok(arena->ctx, mlc_add_ancestors(&answerer, &labels));
    assert_int_equal(labels.count, 4);
    assert_near(mlc_score(labels.items[0]), 0.75, 1e-4);
    assert_near(mlc_score(labels.items[3]), 0.5, 1e-4);
}

static void a_parent_gives_way_only_to_a_sure_descendant(void **state)
{
    MlcArena *arena = *state;
    MlcHierarchy hierarchy = build_hierarchy(arena, 5, (MlcEdge[]){{1, 0}, {2, 1}, {4, 3}}, 3);
    MlcAnswerer answerer = {.arena = arena, .hierarchy = &hierarchy};
    for (int drops_unsure = 0; drops_unsure < 2; drops_unsure++) {
        MlcCandidate items[] = {{0, logf(0.9F)}, {3, logf(0.8F)}, {2, logf(0.5F)}, {4, logf(0.3F)}};
        MlcCandidates labels = {items, 4, 4};
        assert_ok(arena->ctx, mlc_keep_specific_labels(&answerer, drops_unsure, &labels));
        assert_int_equal(labels.count, drops_unsure ? 2 : 3);
        assert_int_equal(items[0].id, 3);
        assert_int_equal(items[1].id, 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_cycle_is_refused_with_its_members_alone),
        TEST(a_chain_may_reach_the_depth_limit_but_not_pass_it),
        TEST(lineages_and_descendants_match_brute_force),
        TEST(an_ancestor_gets_its_subtrees_probability_and_comes_first),
        TEST(labels_past_the_summed_ones_leave_an_ancestor_alone),
        TEST(a_parent_gives_way_only_to_a_sure_descendant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
