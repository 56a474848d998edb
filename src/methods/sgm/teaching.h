/* SGM's loss, with the true labels fed back at each step, and its validation score. */
#ifndef MLC_METHODS_SGM_TEACHING_H
#define MLC_METHODS_SGM_TEACHING_H

#include "methods/sgm/network.h"
#include "nn/train/training.h"

/* The lists and the weights go by the course's rows. */
typedef struct MlcSgmLessons {
    const MlcSgm *sgm;
    MlcLists words;   /* none is empty */
    MlcLists targets; /* the labels in the order to emit them, without the end */
    const float *weights;
    float word_dropout;   /* the share of words that training replaces with the unknown word */
    uint32_t label_count; /* the score counts these, and not the ancestors numbered after them */
} MlcSgmLessons;

/* An MlcCourse's add_loss, whose context is the lessons: the cross-entropy of each class. */
bool mlc_add_sgm_loss(void *context, MlcGraph *graph, const MlcPortion *portion);

#endif
