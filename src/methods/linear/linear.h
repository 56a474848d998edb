/*
 * The linear method: XR-Linear (Yu et al., PECOS, JMLR 2022) on TF-IDF features.
 *
 * fit.c adds a row for each label's name (name_rows.h), decides on character n-grams (pieces.h),
 * turns the texts into sparse rows, clusters the labels into a tree, and trains a ranker at each
 * node. linear.c vectorises a text and searches that tree. The algorithms are in sparse/.
 *
 * A pretrained model adds a dense part to the rows (dense_part.h, embedder.h), has the nearest rows
 * vote (kept_rows.h), and lets training learn from unlabelled rows too (pseudo_labels.h).
 *
 * The defaults allow 64 children to a node where PECOS has 16, so that a search has fewer levels
 * to go wrong on. Their tolerance is looser too, since the weights are rounded to 8 bits anyway.
 * They were chosen on held-out rows, and depend on nothing but the number of labels.
 */
#ifndef MLC_METHODS_LINEAR_LINEAR_H
#define MLC_METHODS_LINEAR_LINEAR_H

#include "methods/linear/dense_part.h"
#include "methods/linear/options.h"
#include "methods/method.h"

/* The section "linear". */
typedef struct MlcLinearHeader {
    uint32_t tree_count;
    uint32_t loss;
    uint32_t beam;
} MlcLinearHeader;

/* Of a ranker's sections. A model without a dense part counts as the first kind. */
static inline uint32_t mlc_ranker_index(MlcEmbeddingKind kind, uint32_t tree)
{
    return kind * MLC_MAX_TREES + tree;
}

extern const MlcMethod mlc_linear_method;

bool mlc_fit_linear(const MlcFitRequest *request, MlcImageWriter *writer);

#endif
