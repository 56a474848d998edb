/* Each adds the sum over rows of scales[row] * the row's loss to graph->loss. */
#ifndef MLC_NN_OPS_LOSSES_H
#define MLC_NN_OPS_LOSSES_H

#include "base/lists.h"
#include "nn/autograd/graph.h"

/* A logit whose probability is 0. It is finite, so that sums of logits stay numbers. */
#define MLC_MASKED (-1e30F)

/* -log softmax(logits)[targets[row]] */
bool mlc_add_cross_entropy(MlcGraph *graph, MlcTensor *logits, const uint32_t *targets,
                           const float *scales);

/* The sum over columns of max(0, 1 - sign * margin)^2, where the row's positives have sign +1. */
bool mlc_add_squared_hinge(MlcGraph *graph, MlcTensor *margins, const MlcList *positives,
                           const float *scales);

#endif
