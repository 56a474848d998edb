/* Normalisation of each row. */
#ifndef MLC_NN_OPS_NORM_H
#define MLC_NN_OPS_NORM_H

#include "nn/autograd/graph.h"

typedef struct MlcNorm {
    MlcWeight gain, bias; /* [1, width]; an RMS norm has no bias */
    float epsilon;
} MlcNorm;

bool mlc_declare_layer_norm(MlcWeights *weights, MlcNorm *norm, uint32_t width, float epsilon);
bool mlc_declare_rms_norm(MlcWeights *weights, MlcNorm *norm, uint32_t width, float epsilon);

/*
 * gain * (s - mean(s)) / sqrt(variance(s) + epsilon) + bias, where s = residual + dropout(x).
 * Unless the graph records, it overwrites x.
 */
MlcTensor *mlc_add_and_norm(MlcGraph *graph, const MlcNorm *norm, MlcTensor *residual, MlcTensor *x,
                            float dropout);

/* The same for s = x, which it leaves as it is. The norm need not have a bias. */
MlcTensor *mlc_layer_norm(MlcGraph *graph, const MlcNorm *norm, MlcTensor *x);

/* gain * x / sqrt(mean(x * x) + epsilon) */
MlcTensor *mlc_rms_norm(MlcGraph *graph, const MlcNorm *norm, MlcTensor *x);

#endif
