/* A generating member's sequences, in the model's labels. */
#ifndef MLC_MODEL_PREDICT_GENERATE_H
#define MLC_MODEL_PREDICT_GENERATE_H

#include "model/predict/call_options.h"

/* Finds at most n label sequences. */
bool mlc_model_generate(MlcModel *model, MlcText body, uint64_t n, const MlcCallOptions *options,
                        size_t *count);

typedef struct MlcGenerated {
    MlcList labels;
    MlcText text; /* may be invalid UTF-8 */
    double log_prob;
} MlcGenerated;

/* One of those, where 0 is the best. It leaves the others valid. */
bool mlc_model_generated(MlcModel *model, size_t rank, const MlcCallOptions *options,
                         MlcGenerated *generated);

/* The labels of the best sequence, in its order and each with its probability. */
bool mlc_generate_tags(MlcModel *model, MlcText body, const MlcCallOptions *options,
                       MlcRanking *tags);

#endif
