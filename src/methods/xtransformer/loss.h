/*
 * Fine-tunes the matcher. A row's loss is
 *
 *     (sum over clusters of max(0, 1 - sign * margin)^2 + label_text_weight * naming) / clusters
 *
 * where naming is the cross-entropy of one of its labels, under a softmax over the cosines between
 * the row's embedding and those that the untuned encoder gave to the labels' own texts. The first
 * term is the paper's. It cannot tell apart the labels of a cluster. The second can, and what it
 * teaches about one label carries over to the next, so it serves labels with a row or two.
 */
#ifndef MLC_METHODS_XTRANSFORMER_LOSS_H
#define MLC_METHODS_XTRANSFORMER_LOSS_H

#include "methods/xtransformer/matcher.h"
#include "nn/train/training.h"

typedef struct MlcXtLossData {
    const MlcFitRequest *request;
    const MlcXtMatcher *matcher;
    const MlcXtCorpus *corpus;
    MlcLists clusters; /* by row of the corpus */

    float label_text_weight; /* with 0, the next two are not read */
    MlcDense label_directions;
    const float *centre;
} MlcXtLossData;

/* The most tokens that are on a tape at once, unless one text has more. */
#define MLC_XT_MICRO_BATCH_TOKENS 512

/* With more labels, a micro-batch's softmax is over a random run of this many, and its own. */
#define MLC_XT_SOFTMAX_LABELS 16384

/* For MlcTrainingTask.add_loss. A held-out row's loss has only the first term. */
bool mlc_add_xt_loss(void *context, MlcGraph *graph, const MlcMicroBatch *micro);

#endif
