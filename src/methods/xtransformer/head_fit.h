/* Fits the matcher's head to fixed embeddings, which is a job for the rankers' solver. */
#ifndef MLC_METHODS_XTRANSFORMER_HEAD_FIT_H
#define MLC_METHODS_XTRANSFORMER_HEAD_FIT_H

#include "base/lists.h"
#include "nn/ops/layers.h"
#include "sparse/solver.h"

typedef struct MlcHeadProblem {
    MlcDense embeddings;
    const float *mean;    /* [width]: of the rows' embeddings */
    const float *weights; /* [rows] */
    MlcLists targets;     /* by row: the clusters of its labels */
    MlcSolverOptions solver;
    uint64_t seed;
} MlcHeadProblem;

/* The head's weights are declared, and get values of their own in arena. */
bool mlc_fit_head(MlcArena *arena, const MlcHeadProblem *problem, MlcSpan span, MlcLinear *head);

#endif
