/*
 * The xtransformer method: X-Transformer (Chang et al., KDD 2020). The labels are clustered, a
 * fine-tuned encoder matches a text to clusters, and linear rankers order the labels in those.
 */
#ifndef MLC_METHODS_XTRANSFORMER_XTRANSFORMER_H
#define MLC_METHODS_XTRANSFORMER_XTRANSFORMER_H

#include "methods/method.h"
#include "sparse/matrix.h"

/* The section "xtransformer". */
typedef struct MlcXtHeader {
    uint32_t max_tokens, beam;
    uint32_t pooling; /* MlcPooling */
    float embedding_weight, matcher_weight;
} MlcXtHeader;

extern const MlcMethod mlc_xtransformer_method;

bool mlc_fit_xtransformer(const MlcFitRequest *request, MlcImageWriter *writer);

/* Scales a TF-IDF row and a direction to lengths of 1 to weight, and together 1. */
void mlc_join_row(MlcSparseRow row, float *direction, uint32_t width, float weight);

#endif
