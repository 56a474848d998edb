/*
 * Embeds the texts of a training, and writes the sections of dense_part.h. It lasts through all the
 * fits and remembers every text, so none is encoded twice. The idf and the centres come from the
 * first fit's texts. They owe nothing to the labels, so the later folds may share them.
 */
#ifndef MLC_METHODS_LINEAR_EMBEDDER_H
#define MLC_METHODS_LINEAR_EMBEDDER_H

#include "methods/linear/dense_part.h"
#include "methods/linear/options.h"
#include "sparse/matrix.h"

typedef struct MlcEmbedder MlcEmbedder;

/* It lives in the warm start's arena. texts are the first fit's. */
MlcEmbedder *mlc_embedder_create(const MlcFitRequest *request, const MlcText *texts,
                                 uint32_t count);

/* The texts' centred embeddings, in arena. */
bool mlc_embed_texts(MlcEmbedder *embedder, MlcEmbeddingKind kind, const MlcText *texts,
                     uint32_t count, MlcSpan span, MlcArena *arena, MlcDense *directions);

/* Adds a kind's centre, and sets its width in the header. */
bool mlc_write_embedding_kind(const MlcEmbedder *embedder, MlcEmbeddingKind kind,
                              MlcEmbeddingHeader *header, MlcImageWriter *writer);

/* Adds what the header's kinds need to embed a text: any text, or else only the held-out ones. */
bool mlc_write_dense_part(MlcEmbedder *embedder, MlcDenseHeader *header, const MlcDataset *held_out,
                          MlcSpan span, MlcImageWriter *writer);

#endif
