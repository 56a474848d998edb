/* Zero-shot classification: the label whose name has the embedding nearest to a text's. */
#ifndef MLC_MODEL_PREDICT_CLASSIFY_H
#define MLC_MODEL_PREDICT_CLASSIFY_H

#include "model/predict/model.h"

typedef struct MlcNearestLabel {
    size_t place; /* among the labels; the first of those that tie */
    double cosine;
    bool is_found; /* false if the text is blank, or every label is */
} MlcNearestLabel;

bool mlc_model_classify(MlcModel *model, MlcText body, const MlcText *labels, size_t count,
                        MlcNearestLabel *nearest);

#endif
