/*
 * Explains a label by deleting words: a word's weight is how far the label's log odds fall without
 * it. That passes through every stage, so it holds for any method and counts the names' part too.
 */
#ifndef MLC_MODEL_PREDICT_EXPLAIN_H
#define MLC_MODEL_PREDICT_EXPLAIN_H

#include "model/predict/call_options.h"

typedef struct MlcWordWeight {
    MlcText text;  /* part of the body, and in fields "key: " before it */
    double weight; /* how far the label's log odds fall without it; above 0 */
} MlcWordWeight;

/* At most k words that spoke for the label, weightiest first. */
bool mlc_model_explain(MlcModel *model, MlcText body, MlcText label, uint64_t k,
                       const MlcCallOptions *options, const MlcWordWeight **terms, size_t *count);

#endif
