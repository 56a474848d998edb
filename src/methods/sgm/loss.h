/* SGM's loss, with the true labels fed back at each step, and its validation score. */
#ifndef MLC_METHODS_SGM_LOSS_H
#define MLC_METHODS_SGM_LOSS_H

#include "methods/sgm/network.h"
#include "nn/train/training.h"

/* The lists and the weights go by the task's rows. */
typedef struct MlcSgmLossData {
    const MlcSgm *sgm;
    MlcLists words;   /* none is empty */
    MlcLists targets; /* the labels in the order to emit them, without the end */
    const float *weights;
    float word_dropout;   /* the fraction of words that training replaces with the unknown word */
    uint32_t label_count; /* the score counts these, and not the ancestors numbered after them */
} MlcSgmLossData;

/* For MlcTrainingTask.add_loss, with the loss data as context: each class's cross-entropy. */
bool mlc_add_sgm_loss(void *context, MlcGraph *graph, const MlcMicroBatch *micro);

#endif
