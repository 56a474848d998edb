/* Trains all the outputs of one node, on rows that are gathered and renumbered once. */
#ifndef MLC_SPARSE_NODE_FIT_H
#define MLC_SPARSE_NODE_FIT_H

#include "base/lists.h"
#include "sparse/quantize.h"

typedef struct MlcNodeProblem {
    const MlcMatrix *matrix;
    const float *row_weights; /* [matrix rows] */
    MlcList rows;             /* negatives for every output, except where they are positives */
    MlcList positive_rows;    /* further rows, which count only where they are positives */

    const MlcLists *positives; /* by output; all are in one of the two lists above */
    uint32_t first_output, width;

    MlcSolverOptions solver;
    float cost;
    float threshold; /* smaller weights are dropped */
    uint64_t seed;
} MlcNodeProblem;

typedef struct MlcWeightRow {
    uint32_t feature;
    uint32_t offset; /* in the node's bytes: of its form, and then its row as in a ranker */
} MlcWeightRow;

/* The features that have a weight, in ascending order. */
typedef struct MlcNodeWeights {
    const MlcWeightRow *rows;
    size_t count;
    const uint8_t *bytes;
} MlcNodeWeights;

/* By output, as in a ranker. The last two are only for rows with a dense part. */
typedef struct MlcOutputWeights {
    float *scales, *intercepts;
    float *dense_scales;
    int8_t *dense;
} MlcOutputWeights;

/* Working memory for one thread. */
typedef struct MlcNodeFitter MlcNodeFitter;

MlcNodeFitter *mlc_node_fitter_create(MlcArena *scratch, const MlcMatrix *matrix);

/* weights live in arena. Of outputs, it sets this node's. */
bool mlc_fit_node(MlcNodeFitter *fitter, const MlcNodeProblem *problem, MlcArena *arena,
                  MlcNodeWeights *weights, const MlcOutputWeights *outputs);

#endif
