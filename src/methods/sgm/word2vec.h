/*
 * Word embeddings to start from: word2vec's continuous bag of words with negative sampling (Mikolov
 * et al., 2013), on the training texts. Words of one subject start near each other, so the network
 * need not learn a rare one from its few labelled rows alone.
 */
#ifndef MLC_METHODS_SGM_WORD2VEC_H
#define MLC_METHODS_SGM_WORD2VEC_H

#include "base/lists.h"
#include "nn/autograd/weights.h"

typedef struct MlcWord2vec {
    MlcLists texts; /* rows of the table; row 0, the unknown word, is passed over */
    uint32_t epochs;
    uint64_t seed;
    double deadline; /* by mlc_now, or 0 for none */
    MlcSpan span;
} MlcWord2vec;

/* Replaces the fresh values of a table that is trained. */
bool mlc_fit_word2vec(MlcContext *ctx, const MlcWord2vec *task, MlcWeight *table);

#endif
