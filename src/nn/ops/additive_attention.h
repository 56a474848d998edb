/* The attention of a recurrent decoder: one head, and one query for each hypothesis. */
#ifndef MLC_NN_OPS_ADDITIVE_ATTENTION_H
#define MLC_NN_OPS_ADDITIVE_ATTENTION_H

#include "nn/autograd/graph.h"

/* What the queries look at. No sequence is empty, and in training no tensor is a constant. */
typedef struct MlcAttentionMemory {
    MlcTensor *keys, *values; /* a row for each token; they may be one tensor */
    MlcSequences sequences;
    /* [1, key width]: a token scores score_vector . tanh(query + key). With NULL, it scores query .
     * key.
     */
    MlcTensor *score_vector;
} MlcAttentionMemory;

/* [queries, value width]: the values of sequence owners[row], weighted by the scores' softmax. */
MlcTensor *mlc_attend_additively(MlcGraph *graph, const MlcAttentionMemory *memory,
                                 MlcTensor *queries, const uint32_t *owners);

#endif
