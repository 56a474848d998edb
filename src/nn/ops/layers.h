/* The operations that read weights. */
#ifndef MLC_NN_OPS_LAYERS_H
#define MLC_NN_OPS_LAYERS_H

#include "nn/autograd/graph.h"

/* A layer without a bias leaves that weight zeroed. */
typedef struct MlcLinear {
    MlcWeight matrix, bias;
} MlcLinear;

/* Fresh values have a standard deviation of spread, or where that is 0, of 1 / sqrt(inputs). */
bool mlc_declare_linear(MlcWeights *weights, MlcLinear *layer, uint32_t inputs, uint32_t outputs,
                        bool has_bias, float stddev);

/* [rows, inputs] to [rows, outputs]. */
MlcTensor *mlc_linear(MlcGraph *graph, const MlcLinear *layer, MlcTensor *inputs);

/* For operations that are being written: mlc_project, with scratch memory from the graph. */
bool mlc_graph_project(MlcGraph *graph, MlcProjection projection);

/* The rows of a weight of any role: [count, columns]. Each id is below weight->rows. */
MlcTensor *mlc_embed(MlcGraph *graph, const MlcWeight *weight, const uint32_t *ids, uint32_t count);

/* Adds a weight of one row to every row. */
MlcTensor *mlc_add_bias(MlcGraph *graph, const MlcWeight *bias, MlcTensor *x);

/* A plain weight as a tensor, through which gradients reach it. */
MlcTensor *mlc_weight_tensor(MlcGraph *graph, const MlcWeight *weight);

#endif
