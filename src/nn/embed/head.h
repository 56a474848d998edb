/*
 * What follows the pooling in a sentence-transformers model: Dense layers, and then perhaps scaling
 * to length 1. It is small, so it stays f32, and it is never tuned.
 */
#ifndef MLC_NN_EMBED_HEAD_H
#define MLC_NN_EMBED_HEAD_H

#include "nn/ops/layers.h"
#include "nn/ops/operations.h"

#define MLC_MAX_DENSE_LAYERS 4
#define MLC_NO_ACTIVATION UINT32_MAX

typedef struct MlcDenseShape {
    uint32_t outputs, has_bias;
    uint32_t activation; /* an MlcActivation, or MLC_NO_ACTIVATION */
} MlcDenseShape;

/* The section "embedding.head". The flags are 0 or 1. */
typedef struct MlcHeadShape {
    uint32_t layer_count, normalises;
    MlcDenseShape layers[MLC_MAX_DENSE_LAYERS];
} MlcHeadShape;

/* Start it with its weights' arena and the states' width. It must not move after that. */
typedef struct MlcEmbeddingHead {
    MlcWeights weights;
    uint32_t width; /* of its output */
    MlcHeadShape shape;
    MlcLinear layers[MLC_MAX_DENSE_LAYERS];
} MlcEmbeddingHead;

/* Declares one more layer, for which there must be room. */
bool mlc_add_dense_layer(MlcEmbeddingHead *head, MlcDenseShape shape);

/* Its sections are "embedding.head", and "weights" of index 2. */
bool mlc_open_embedding_head(const MlcImageReader *reader, MlcEmbeddingHead *head);
bool mlc_write_embedding_head(MlcImageWriter *writer, const MlcEmbeddingHead *head);

/* [rows, the states' width] to [rows, head->width]. It may overwrite pooled. */
MlcTensor *mlc_run_embedding_head(MlcGraph *graph, const MlcEmbeddingHead *head, MlcTensor *pooled);

#endif
