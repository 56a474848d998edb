/*
 * Fills a tree's label slots by recursive balanced 2-means, as Parabel and PECOS do. The outputs of
 * a node are halved until each half is one child, so a B-ary level is several binary ones.
 */
#ifndef MLC_SPARSE_CLUSTER_H
#define MLC_SPARSE_CLUSTER_H

#include "sparse/matrix.h"
#include "sparse/tree.h"

typedef enum MlcClustering {
    MLC_CLUSTER_SPHERICAL, /* a centre is its half's sum, scaled to length 1 */
    MLC_CLUSTER_PLAIN,     /* a centre is its half's mean */
} MlcClustering;

typedef struct MlcClusterOptions {
    MlcClustering kind;
    uint32_t max_rounds;
    uint64_t seed;
    /*
     * Compares a label with its half's other members only. A sparse embedding resembles itself far
     * more than any other, which otherwise holds it in whichever half it started in.
     */
    bool leaves_self_out;
} MlcClusterOptions;

/* Sets tree->labels. Within a leaf, labels with more support come first. */
bool mlc_cluster_labels(MlcArena *arena, const MlcMatrix *embeddings, const uint32_t *support,
                        const MlcClusterOptions *options, MlcSpan span, MlcTree *tree);

#endif
