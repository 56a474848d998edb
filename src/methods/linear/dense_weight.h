/*
 * Chooses the weight of the dense part. It should outweigh the words in short texts with few rows,
 * but not in long ones, or where labels go by particular words.
 */
#ifndef MLC_METHODS_LINEAR_DENSE_WEIGHT_H
#define MLC_METHODS_LINEAR_DENSE_WEIGHT_H

#include "sparse/ranker_fit.h"

typedef struct MlcWeightSearch {
    const MlcExamples *examples;
    uint32_t labelled_rows; /* the first ones, whose labels are people's */
    const MlcTree *tree;
    MlcRankerOptions options;
} MlcWeightSearch;

/* Halves *weight for as long as held-out rows gain. It rescales the examples' rows as it goes. */
bool mlc_choose_dense_weight(MlcContext *ctx, const MlcWeightSearch *search, MlcSpan span,
                             float *weight);

/* Gives the first rows' dense part this weight, whatever it had. */
bool mlc_weigh_dense_part(MlcContext *ctx, const MlcMatrix *matrix, uint32_t rows, float weight);

#endif
