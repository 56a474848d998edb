/*
 * The operations from which networks are built. This header has those that read no weights. Layers,
 * norms, attention, the LSTM and the losses each have their own.
 *
 * Operations are coarse, so that the tape costs next to nothing: an LSTM layer over a whole batch
 * is one, and so is multi-head attention. A tensor is [rows, columns], and a batch's sequences are
 * packed in its rows one after another, so no work goes to padding.
 *
 * An operation NAME makes its result with mlc_new_tensor, which polls for a cancel, and then gives
 * MLC_RECORD a function NAME_backward and what that will need. Arrays that it is given must
 * therefore last until the backward pass. The unit tests check each against finite differences.
 */
#ifndef MLC_NN_OPS_OPERATIONS_H
#define MLC_NN_OPS_OPERATIONS_H

#include "nn/autograd/graph.h"

/* Element by element, on tensors of one shape. */
MlcTensor *mlc_add(MlcGraph *graph, MlcTensor *a, MlcTensor *b);
MlcTensor *mlc_mul(MlcGraph *graph, MlcTensor *a, MlcTensor *b);
MlcTensor *mlc_scale(MlcGraph *graph, MlcTensor *x, float factor);

/* (1 - s) * a + s * b, where s = sigmoid(gate). */
MlcTensor *mlc_blend(MlcGraph *graph, MlcTensor *gate, MlcTensor *a, MlcTensor *b);

/* Returns x itself unless the graph records. */
MlcTensor *mlc_dropout(MlcGraph *graph, MlcTensor *x, float rate);

/* These numbers are part of the format. */
typedef enum MlcActivation {
    MLC_TANH,
    MLC_RELU,
    MLC_GELU,      /* with the error function */
    MLC_GELU_TANH, /* with its approximation by tanh */
    MLC_ACTIVATION_COUNT,
} MlcActivation;

/* Unless the graph records, it overwrites x. */
MlcTensor *mlc_activate(MlcGraph *graph, MlcActivation activation, MlcTensor *x);

/* Row by row. */
MlcTensor *mlc_softmax(MlcGraph *graph, MlcTensor *x);

/* a * b, or a * b' where transposes. */
MlcTensor *mlc_matmul(MlcGraph *graph, MlcTensor *a, MlcTensor *b, bool transposes);

/* Side by side. They have the same rows. */
MlcTensor *mlc_concat(MlcGraph *graph, MlcTensor *const *parts, uint32_t count);
#define MLC_CONCAT(graph, ...)                                                                     \
    mlc_concat(graph, (MlcTensor *[]){__VA_ARGS__},                                                \
               sizeof((MlcTensor *[]){__VA_ARGS__}) / sizeof(MlcTensor *))

/* [count, columns]. A row may be picked more than once. */
MlcTensor *mlc_gather_rows(MlcGraph *graph, MlcTensor *x, const uint32_t *rows, uint32_t count);

/* [sequences, columns]. An empty sequence gives zeros. */
MlcTensor *mlc_mean_rows(MlcGraph *graph, MlcTensor *x, MlcSequences sequences);

#endif
