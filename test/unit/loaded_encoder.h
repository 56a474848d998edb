/* Encoders from pretrained model folders. A failure ends the test. */
#ifndef MLC_TEST_LOADED_ENCODER_H
#define MLC_TEST_LOADED_ENCODER_H

#include "harness.h"
#include "nn/models/encoder.h"
#include "tiny_pretrained.h"

/* Reads all that still have a source. */
bool fetch_weights(const MlcWeights *weights);

/* The model type is one of tiny_model_types, or "xlm-roberta". The weights are f32 rows. */
MlcEncoder *load_encoder(MlcArena *arena, const MlcFolder *folder, const char *model_type);

/* A copy that has been written to an image and opened again. */
MlcEncoder *reopen_encoder(MlcArena *arena, const MlcEncoder *encoder, MlcPrecision precision);

/* The least cosine between a row of the tensor and the same row of expected. */
double least_cosine(const MlcTensor *tensor, const float *expected);

/* The last layer's token states. */
static inline MlcTensor *encode_ids(MlcGraph *graph, const MlcEncoder *encoder, const uint32_t *ids,
                                    MlcSequences sequences)
{
    MlcTensor *states = mlc_embed_tokens(graph, encoder, ids, sequences);
    return states ? mlc_run_layers(graph, encoder, states, sequences, 0, encoder->shape.layers)
                  : NULL;
}

static inline bool tune_encoder(MlcEncoder *encoder, uint32_t top_layers)
{
    MlcWeights tuned = {.arena = encoder->weights.arena};
    return mlc_list_tuned(encoder, top_layers, &tuned) &&
           mlc_make_all_trainable(tuned.arena, &tuned);
}

#endif
