/*
 * The method xtransformer: X-Transformer (Chang et al., KDD 2020). Training has three stages.
 *
 *  1. The labels are embedded and clustered (indexing.h).
 *  2. The matcher, a text encoder with a linear head, is tuned to pick a row's clusters
 *     (matcher_fit.h, loss.h). It is trained once, and kept as the warm start for the second fit.
 *  3. A linear ranker for each label learns from TF-IDF joined to the tuned embedding (fit.c). The
 *     rankers share their solver, storage and search with the method linear.
 *
 * Prediction (xtransformer.c) embeds the text, and ranks the labels of the matcher's best clusters.
 *
 * The defaults depart from the paper for a small encoder on a few cores: options.c says how. Under
 * the paper's preset these differences remain. A margin v scores exp(-max(0, 1 - v)^3), where the
 * released matcher squares. The clusters need not number a power of two. Labels are embedded by the
 * member's own untuned encoder, not by XLNet, and PIFA over TF-IDF keeps only its largest values.
 * With the matcher's negatives alone, a label keeps the positives that the matcher missed. The
 * rankers' weights are int8.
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

#endif
