/*
 * The label tree. Nodes are numbered level by level from the root, 0, and all leaves are on the
 * last level. Every node scores its outputs: an inner node's are its child nodes, and a leaf's are
 * label slots, which are numbered on from the last node.
 */
#ifndef MLC_SPARSE_TREE_H
#define MLC_SPARSE_TREE_H

#include "base/image.h"
#include "base/lists.h"

#define MLC_MAX_BRANCHING 64  /* a node's children fit in a 64-bit mask */
#define MLC_MAX_LEAF_SIZE 256 /* a node's outputs are numbered in a byte */
#define MLC_MAX_LEVELS 32

typedef struct MlcTree {
    const uint32_t *first_output; /* [node_count + 1] */
    const uint32_t *labels;       /* [label_count]: the label in each slot */
    uint32_t node_count, label_count;
    uint32_t level_count;
    uint32_t level_starts[MLC_MAX_LEVELS + 1]; /* the last is node_count */
} MlcTree;

static inline uint32_t mlc_tree_width(const MlcTree *tree, uint32_t node)
{
    return tree->first_output[node + 1] - tree->first_output[node];
}

static inline uint32_t mlc_first_leaf(const MlcTree *tree)
{
    return tree->level_starts[tree->level_count - 1];
}

static inline size_t mlc_output_count(const MlcTree *tree)
{
    return (size_t)tree->node_count + tree->label_count;
}

static inline const uint32_t *mlc_leaf_labels(const MlcTree *tree, uint32_t leaf)
{
    return tree->labels + (tree->first_output[leaf] - tree->node_count);
}

/* The slots of the labels under a node run from the first of these up to the second. */
static inline uint32_t mlc_first_slot(const MlcTree *tree, uint32_t node)
{
    while (node < tree->node_count)
        node = tree->first_output[node];
    return node - tree->node_count;
}

static inline uint32_t mlc_end_slot(const MlcTree *tree, uint32_t node)
{
    while (node < tree->node_count)
        node = tree->first_output[node + 1] - 1;
    return node + 1 - tree->node_count;
}

/* eligible is [labels]. */
static inline bool mlc_has_eligible_label(const MlcTree *tree, uint32_t node, const bool *eligible)
{
    for (uint32_t slot = mlc_first_slot(tree, node), end = mlc_end_slot(tree, node); slot < end;
         slot++) {
        if (eligible[tree->labels[slot]])
            return true;
    }
    return false;
}

/* The leaves are also called clusters, and then numbered from 0. */
static inline uint32_t mlc_cluster_count(const MlcTree *tree)
{
    return tree->node_count - mlc_first_leaf(tree);
}

static inline MlcList mlc_cluster_members(const MlcTree *tree, uint32_t cluster)
{
    uint32_t leaf = mlc_first_leaf(tree) + cluster;
    return (MlcList){mlc_leaf_labels(tree, leaf), mlc_tree_width(tree, leaf)};
}

/*
 * Lays out the fewest leaves that hold the labels, evenly filled, on as few levels as branching
 * allows: each level is one more for a search to pass, and to go wrong on. Unlike in PECOS, the
 * leaves need not number a power of two, so they stay nearly full and waste few of the solver's
 * lanes. It leaves tree->labels unset.
 */
bool mlc_shape_tree(MlcArena *arena, uint32_t label_count, uint32_t leaf_size, uint32_t branching,
                    MlcTree *tree);

/* For each output, the node that scores it. The root's own entry is 0. */
uint32_t *mlc_tree_parents(MlcArena *arena, const MlcTree *tree);

bool mlc_write_tree(MlcImageWriter *writer, uint32_t index, const MlcTree *tree);
bool mlc_read_tree(const MlcImageReader *reader, uint32_t index, uint32_t label_count,
                   MlcTree *tree);

#endif
