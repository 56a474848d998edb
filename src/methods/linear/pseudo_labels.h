/*
 * Self-training. A ranker that has learnt the labelled rows scores the unlabelled ones. Label
 * propagation (Zhou et al., 2003) then averages each row's probabilities with its neighbours',
 * which outvotes many of the errors. The likeliest labels become the row's pseudo-labels, as many
 * in all as the labelled rows have on average.
 */
#ifndef MLC_METHODS_LINEAR_PSEUDO_LABELS_H
#define MLC_METHODS_LINEAR_PSEUDO_LABELS_H

#include "sparse/embedding.h"
#include "sparse/ranker.h"

typedef struct MlcSelfTraining {
    const MlcRanker *ranker;
    uint32_t beam;
    const MlcLists *graph;  /* of the unlabelled rows, which follow the labelled in their matrix */
    const bool *is_outlier; /* by unlabelled row; left out, unless the ranker gives it a label */
    uint32_t sampled_rows;  /* the first labelled ones, which show how common the labels are */
    float weight;           /* of a row whose pseudo-labels are certain */
    MlcSpan span;
} MlcSelfTraining;

/* Extends the examples' labels and weights over the unlabelled rows, in arena. */
bool mlc_add_pseudo_labels(MlcArena *arena, const MlcSelfTraining *training, MlcExamples *examples);

#endif
