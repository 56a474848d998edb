/* Checks backward passes against finite differences. */
#ifndef MLC_TEST_GRADIENT_CHECK_H
#define MLC_TEST_GRADIENT_CHECK_H

#include "harness.h"
#include "nn/ops/layers.h"

/* Adds a loss to the graph. Dropout draws the same masks on every call. */
typedef bool (*AddLoss)(MlcGraph *graph, void *context);

/*
 * Gives fresh values to the listed weights that hold none, and then compares up to a few dozen
 * gradients of each weight with central differences, on both kinds of kernel.
 */
void check_gradients(MlcWeights *weights, AddLoss add_loss, void *context);

/* Declares a plain weight with a spread of 1. mlc_weight_tensor makes it an operation's input. */
void declare_input(MlcWeights *weights, MlcWeight *input, uint32_t rows, uint32_t columns);

/* Adds a fixed random sum of the tensor's values to the loss. False for NULL. */
bool add_probe_loss(MlcGraph *graph, MlcTensor *tensor);

#endif
