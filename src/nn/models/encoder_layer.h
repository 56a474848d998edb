/* One layer of an encoder, for the code that runs it and the code that loads it. */
#ifndef MLC_NN_MODELS_ENCODER_LAYER_H
#define MLC_NN_MODELS_ENCODER_LAYER_H

#include "nn/models/encoder.h"
#include "nn/ops/xlnet.h"

struct MlcEncoderLayer {
    MlcLinear queries, keys_and_values, output;
    MlcRelativeWeights relative; /* only XLNet's */
    MlcNorm attention_norm;
    MlcLinear widen, narrow;
    MlcNorm feed_forward_norm;
};

#define MLC_MAX_VOCABULARY (1U << 22)
#define MLC_MAX_POSITIONS (1U << 16)
#define MLC_MAX_LAYERS 128U
#define MLC_MAX_WIDTH (1U << 13)
#define MLC_MAX_INNER_WIDTH (1U << 15)
#define MLC_LEAST_EPSILON 1e-20F

#endif
