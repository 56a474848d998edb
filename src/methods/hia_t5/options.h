#ifndef MLC_METHODS_HIA_T5_OPTIONS_H
#define MLC_METHODS_HIA_T5_OPTIONS_H

#include "nn/train/training.h"

#define MLC_HIA_MAX_TOKENS 2048
/* Each hypothesis adds keys and values for its tokens to a backend's memory. */
#define MLC_HIA_MAX_BEAM 32

typedef struct MlcHiaOptions {
    const char *pretrained;
    int64_t width, layers, vocabulary_size;
    int64_t tuned_layers;
    int64_t max_tokens, max_label_tokens;
    bool hierarchical, full_softmax, constrained;
    double pamm_weight;
    int64_t beam, audit_rows;
    MlcPrecision precision;
    MlcTrainingOptions training;
} MlcHiaOptions;

extern const MlcOption mlc_hia_options[];
extern const char mlc_hia_paper[];

const char *mlc_hia_preset(const void *options, uint32_t label_count);

#endif
