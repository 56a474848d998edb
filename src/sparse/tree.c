#include "sparse/tree.h"

#include "base/bits.h"
#include "sparse/solver.h"

#define MOST_SHALLOW_LEVELS 3

/* Each level starts at the first output of the level above. False if the chain is broken. */
static bool find_levels(MlcTree *tree)
{
    tree->level_starts[0] = 0;
    for (uint32_t level = 0; level < MLC_MAX_LEVELS; level++) {
        uint32_t start = tree->level_starts[level], next = tree->first_output[start];
        if (next <= start || next > tree->node_count)
            return false;
        tree->level_starts[level + 1] = next;
        tree->level_count = level + 1;
        if (next == tree->node_count)
            return true;
    }
    return false;
}

/*
 * Each level reads every row, and solves MLC_LANES children at a time. With the fewest nodes, a
 * deep tree would leave lanes idle at the top, and need many solves below on nodes too large for a
 * cache. So its upper nodes get one solve's worth of children, or as near to that as will do.
 */
static void spread_levels(size_t *sizes, int top)
{
    for (int level = 2; level < top; level++) {
        size_t count = mlc_divide_up(sizes[level - 1], MLC_LANES), filled = 1;
        for (int above = level; above < top && filled < count; above++)
            filled *= MLC_LANES;
        sizes[level] = MLC_MAX(sizes[level], MLC_MIN(count, filled));
    }
}

bool mlc_shape_tree(MlcArena *arena, uint32_t label_count, uint32_t leaf_size, uint32_t branching,
                    MlcTree *tree)
{
    /* From the bottom: the labels, the leaves, and so on up to the root. */
    size_t sizes[MLC_MAX_LEVELS + 1] = {label_count, mlc_divide_up(label_count, leaf_size)};
    int top = 1;
    for (; sizes[top] > 1; top++)
        sizes[top + 1] = mlc_divide_up(sizes[top], branching);
    if (top > MOST_SHALLOW_LEVELS && branching > MLC_LANES)
        spread_levels(sizes, top);
    size_t node_count = 0;
    for (int level = 1; level <= top; level++)
        node_count += sizes[level];
    uint32_t *first_output = MLC_NEW(arena, uint32_t, node_count + 1);
    if (!first_output)
        return false;

    size_t node = 0;
    for (int level = top; level > 0; level--) {
        size_t level_end = node + sizes[level];
        for (uint64_t i = 0; i < sizes[level]; i++)
            first_output[node++] = (uint32_t)(level_end + i * sizes[level - 1] / sizes[level]);
    }
    first_output[node_count] = (uint32_t)(node_count + label_count);
    *tree = (MlcTree){.first_output = first_output,
                      .node_count = (uint32_t)node_count,
                      .label_count = label_count};
    (void)find_levels(tree);
    return true;
}

uint32_t *mlc_tree_parents(MlcArena *arena, const MlcTree *tree)
{
    uint32_t *parents = MLC_NEW(arena, uint32_t, mlc_output_count(tree));
    for (uint32_t node = 0; parents && node < tree->node_count; node++) {
        for (uint32_t i = 0; i < mlc_tree_width(tree, node); i++)
            parents[tree->first_output[node] + i] = node;
    }
    return parents;
}

bool mlc_write_tree(MlcImageWriter *writer, uint32_t index, const MlcTree *tree)
{
    return mlc_add_section(writer, "tree.outputs", index, tree->first_output,
                           ((size_t)tree->node_count + 1) * sizeof(uint32_t)) &&
           mlc_add_section(writer, "tree.labels", index, tree->labels,
                           tree->label_count * sizeof(uint32_t));
}

static bool verify_widths(const MlcTree *tree)
{
    for (uint32_t node = 0; node < tree->node_count; node++) {
        uint32_t width = mlc_tree_width(tree, node);
        if (width == 0 ||
            width > (node < mlc_first_leaf(tree) ? MLC_MAX_BRANCHING : MLC_MAX_LEAF_SIZE))
            return false;
    }
    return true;
}

static bool verify_each_label_once(MlcContext *ctx, const MlcTree *tree)
{
    MLC_SCRATCH(scratch, ctx);
    bool *placed = MLC_NEW(&scratch, bool, tree->label_count);
    for (uint32_t slot = 0; placed && slot < tree->label_count; slot++) {
        uint32_t label = tree->labels[slot];
        if (label >= tree->label_count || placed[label])
            return MLC_DAMAGED(ctx, "tree.labels");
        placed[label] = true;
    }
    return placed != NULL;
}

bool mlc_read_tree(const MlcImageReader *reader, uint32_t index, uint32_t label_count,
                   MlcTree *tree)
{
    size_t count;
    tree->first_output = mlc_read_array(reader, "tree.outputs", index, sizeof(uint32_t), &count);
    tree->labels = mlc_read_exact(reader, "tree.labels", index, sizeof(uint32_t), label_count);
    if (!tree->first_output || !tree->labels)
        return false;
    /* The bound on nodes also keeps the sum of all widths from wrapping around. */
    if (count < 2 || count > UINT32_MAX / MLC_MAX_LEAF_SIZE)
        return MLC_DAMAGED(reader->ctx, "tree.outputs");
    tree->node_count = (uint32_t)count - 1;
    tree->label_count = label_count;
    if (tree->first_output[0] != 1 || tree->first_output[count - 1] != mlc_output_count(tree) ||
        !find_levels(tree) || (reader->untrusted && !verify_widths(tree)))
        return MLC_DAMAGED(reader->ctx, "tree.outputs");
    return !reader->untrusted || verify_each_label_once(reader->ctx, tree);
}
