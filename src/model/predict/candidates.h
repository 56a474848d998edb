/* The first half of a prediction: read, score, combine, gather features, and find probabilities. */
#ifndef MLC_MODEL_PREDICT_CANDIDATES_H
#define MLC_MODEL_PREDICT_CANDIDATES_H

#include "model/predict/call_options.h"

/* How far down the first stage's ranking a search goes. */
typedef struct MlcDepth {
    uint64_t labels; /* eligible ones; at least the model's candidates */
    uint64_t used;   /* no more of the best than this will be looked at */
    bool needs_all;  /* labels that are not eligible will be too */
} MlcDepth;

/* Fills model->shortlist with the first stage's labels, and their features if it has an index. */
bool mlc_fill_shortlist(MlcModel *model, MlcText body, MlcDepth depth,
                        const MlcCallOptions *options);

/* Fills model->labels with the shortlist's probabilities, best first. Some may not be eligible. */
bool mlc_weigh_labels(MlcModel *model, MlcText body, MlcDepth depth, const MlcCallOptions *options);

#endif
