/* The shapes of label trees. */
#include "harness.h"
#include "labels/dictionary.h"
#include "sparse/tree.h"

static MlcTree shape(MlcArena *arena, uint32_t labels, uint32_t leaf_size, uint32_t branching)
{
    MlcTree tree;
    assert_ok(arena->ctx, mlc_shape_tree(arena, labels, leaf_size, branching, &tree));
    return tree;
}

static void a_small_tree_equals_one_drawn_by_hand(void **state)
{
    MlcTree tree = shape(*state, 11, 3, 2);
    const uint32_t first_output[] = {1, 3, 5, 7, 9, 12, 15, 18}, level_starts[] = {0, 1, 3, 7};
    const uint32_t parents[] = {0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 4, 5, 5, 5, 6, 6, 6};
    assert_int_equal(tree.node_count, 7);
    assert_int_equal(tree.level_count, 3);
    assert_memory_equal(tree.first_output, first_output, sizeof(first_output));
    assert_memory_equal(tree.level_starts, level_starts, sizeof(level_starts));
    assert_memory_equal(mlc_tree_parents(*state, &tree), parents, sizeof(parents));
}

static void assert_even_and_minimal(const MlcTree *tree, uint32_t leaf_size, uint32_t branching)
{
    size_t below = tree->label_count, most = leaf_size;
    for (uint32_t level = tree->level_count; level-- > 0; most = branching) {
        uint32_t from = tree->level_starts[level], count = tree->level_starts[level + 1] - from;
        assert_int_equal(count, mlc_divide_up(below, most));
        assert_int_equal(count == 1, level == 0);
        assert_int_equal(tree->first_output[from + count] - tree->first_output[from], below);
        for (uint32_t node = from; node < from + count; node++)
            assert_in_range(mlc_tree_width(tree, node), below / count, mlc_divide_up(below, count));
        below = count;
    }
}

static void a_shallow_or_narrow_tree_has_the_fewest_nodes_evenly_filled(void **state)
{
    const uint32_t leaf_sizes[] = {2, 3, 16, MLC_MAX_LEAF_SIZE};
    const uint32_t branchings[] = {2, 3, 16, MLC_MAX_BRANCHING};
    for (uint32_t labels = 1; labels < 20000; labels += 1 + labels / 8) {
        for (size_t i = 0; i < 16; i++) {
            MlcTree tree = shape(*state, labels, leaf_sizes[i / 4], branchings[i % 4]);
            if (tree.level_count <= 3 || branchings[i % 4] <= 16)
                assert_even_and_minimal(&tree, leaf_sizes[i / 4], branchings[i % 4]);
        }
    }
}

static void a_deep_tree_has_sixteen_children_to_a_node_at_the_top(void **state)
{
    const uint32_t level_starts[] = {0, 1, 1 + 16, 17 + 256, 273 + 5209};
    MlcTree tree = shape(*state, 500000, 96, MLC_MAX_BRANCHING);
    assert_int_equal(tree.level_count, 4);
    assert_memory_equal(tree.level_starts, level_starts, sizeof(level_starts));
}

static void that_adds_no_level_and_overfills_no_node(void **state)
{
    for (uint32_t branching = 17; branching <= MLC_MAX_BRANCHING; branching += branching / 3) {
        for (uint32_t leaves = 2; leaves < 300000; leaves += 1 + leaves / 2) {
            MLC_SCRATCH(scratch, ((MlcArena *)*state)->ctx);
            MlcTree tree = shape(&scratch, 2 * leaves, 2, branching);
            uint32_t levels = 1, widest = 0, narrowest = UINT32_MAX;
            for (uint64_t reach = 1; reach < leaves; reach *= branching)
                levels++;
            for (uint32_t node = 0; node < mlc_first_leaf(&tree); node++) {
                widest = MLC_MAX(widest, mlc_tree_width(&tree, node));
                narrowest = MLC_MIN(narrowest, mlc_tree_width(&tree, node));
            }
            assert_int_equal(tree.level_count, levels);
            assert_int_equal(mlc_cluster_count(&tree), leaves);
            assert_true(narrowest >= 2 && widest <= branching);
        }
    }
}

static void the_most_labels_fit_without_overflow(void **state)
{
    MlcTree tree = shape(*state, MLC_MAX_LABELS, MLC_MAX_LEAF_SIZE, 2);
    assert_even_and_minimal(&tree, MLC_MAX_LEAF_SIZE, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_small_tree_equals_one_drawn_by_hand),
        TEST(a_shallow_or_narrow_tree_has_the_fewest_nodes_evenly_filled),
        TEST(a_deep_tree_has_sixteen_children_to_a_node_at_the_top),
        TEST(that_adds_no_level_and_overfills_no_node),
        TEST(the_most_labels_fit_without_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
