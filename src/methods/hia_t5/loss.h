/* The loss of hia_t5: the cross-entropy of the targets, and the path-adaptive mask loss. */
#ifndef MLC_METHODS_HIA_T5_LOSS_H
#define MLC_METHODS_HIA_T5_LOSS_H

#include "methods/hia_t5/parts.h"
#include "nn/train/training.h"

/* The lists are by row: the training rows, and then the held-out ones. */
typedef struct MlcHiaLossData {
    const MlcHia *hia;
    MlcLists texts; /* in tokens; none is empty */
    MlcLists nodes, symbols;
    const float *weights;

    /* Of a row's mask loss against the sum of its tokens' cross-entropies. 0 leaves it out. */
    float path_weight;
    double *off_path; /* NULL, or with one thread: gains the mask losses without any weight */
} MlcHiaLossData;

/*
 * For MlcTrainingTask.add_loss. The F1 sums count the names, each with the separator after it,
 * whose tokens are all the likeliest given the true ones before them. That takes no search.
 */
bool mlc_add_hia_loss(void *context, MlcGraph *graph, const MlcMicroBatch *micro);

#endif
