/*
 * T5 (Raffel et al., 2020), both the original and the gated form of version 1.1 and Flan-T5.
 * Weights are finite, but hostile ones can still make results that are not.
 */
#ifndef MLC_NN_MODELS_T5_H
#define MLC_NN_MODELS_T5_H

#include "nn/hf/folder.h"
#include "nn/ops/prefix_attention.h"
#include "nn/ops/relative_bias.h"

/* The section "t5". The flags are 0 or 1. */
typedef struct MlcT5Shape {
    uint32_t precision, activation; /* MlcPrecision, MlcActivation */
    uint32_t is_gated;
    uint32_t rescales; /* the decoder's states by 1 / sqrt(width), before the output layer */
    uint32_t vocabulary;
    uint32_t outputs; /* of the output layer, or 0 where the embeddings serve as that */
    uint32_t start_id, end_id;
    uint32_t encoder_layers, decoder_layers;
    uint32_t width, heads, head_width;
    uint32_t inner_width;       /* of the feed-forward networks */
    uint32_t buckets, farthest; /* see MlcRelativeBias */
    float epsilon;
} MlcT5Shape;

typedef struct MlcT5Layer {
    MlcNorm self_norm;
    MlcLinear self_inputs, self_output; /* the first gives queries, keys and values */

    /* Only in the decoder. */
    MlcNorm cross_norm;
    MlcLinear cross_queries, cross_pairs, cross_output;

    MlcNorm feed_forward_norm;
    MlcLinear up, gate, down;
} MlcT5Layer;

typedef struct MlcT5Stack {
    MlcRelativeBias bias; /* of all its layers */
    MlcT5Layer *layers;
    MlcNorm final_norm;
} MlcT5Stack;

/* It must not move once it is made. Threads may share it. */
typedef struct MlcT5 {
    MlcT5Shape shape;
    float dropout; /* for the caller to set; it acts only in the tuned layers */

    MlcWeights weights; /* all of them, from the bottom up */
    MlcLinear embeddings;
    MlcT5Stack encoder, decoder;
    MlcLinear output;
} MlcT5;

/* A small T5 to train from scratch, once its outputs are set. The width is a multiple of 32. */
MlcT5Shape mlc_fresh_t5_shape(uint32_t vocabulary, uint32_t width, uint32_t layers);

/* Declares the weights, which hold nothing until mlc_initialise_weights(&t5->weights, seed). */
bool mlc_declare_t5(MlcArena *arena, MlcT5Shape shape, MlcT5 *t5);

bool mlc_load_t5(MlcArena *arena, MlcHfFolder *hf, MlcT5 *t5);

/* Its sections are "t5", and "weights" of index 0. */
bool mlc_open_t5(MlcArena *arena, const MlcImageReader *reader, MlcT5 *t5);
bool mlc_write_t5(MlcImageWriter *writer, const MlcT5 *t5, MlcPrecision precision);

/*
 * Makes thin a T5 that shares the weights of whole, but has at most this many of the decoder's
 * layers. They are evenly spaced, from the first to the last.
 */
bool mlc_thin_t5_decoder(MlcArena *arena, const MlcT5 *whole, uint32_t layers, MlcT5 *thin);

/*
 * Gives it an output layer of its own, which starts as the old one's rows for these tokens. If that
 * was narrowed too, old_tokens are its rows', and any other token starts from its embedding.
 */
bool mlc_narrow_t5_output(MlcT5 *t5, MlcList tokens, MlcList old_tokens);

/*
 * Adds to tuned the weights of the decoder and of this many top layers of the encoder; with more
 * layers than it has, all. Embeddings that serve as the output layer are tuned only with all.
 */
bool mlc_list_tuned_t5(MlcT5 *t5, uint32_t top_layers, MlcWeights *tuned);

/* Bounds on the bytes that one token adds to a graph that trains those. */
typedef struct MlcT5TokenBytes {
    size_t of_text, of_target;
} MlcT5TokenBytes;

MlcT5TokenBytes mlc_t5_token_bytes(const MlcT5Shape *shape, uint32_t top_layers, uint32_t longest);

/*
 * The encoder's last states: [tokens, width]. Every id is below the vocabulary. ids and the
 * sequences' starts must last until the backward pass.
 */
MlcTensor *mlc_t5_encode(MlcGraph *graph, const MlcT5 *t5, const uint32_t *ids,
                         MlcSequences sequences);

/* The texts as the decoder reads them. All of a text's hypotheses share it. */
typedef struct MlcT5Memory {
    MlcSequences texts;
    MlcTensor **pairs; /* by layer of the decoder: keys and values */
} MlcT5Memory;

bool mlc_t5_project_memory(MlcGraph *graph, const MlcT5 *t5, MlcTensor *encoded, MlcSequences texts,
                           MlcT5Memory *memory);

/* The decoder's tokens so far, by slot. Those from the slot first on are new. */
typedef struct MlcT5Tokens {
    const uint32_t *ids, *previous; /* see mlc_trace_chains */
    uint32_t first, count;
    MlcSequences by_text; /* divides the new tokens among the memory's texts */

    /* [count, mlc_t5_cache_stride], of which it fills the new tokens' part. NULL in training. */
    float *cache;
    MlcPathLoss *path_loss; /* or NULL */
} MlcT5Tokens;

static inline size_t mlc_t5_cache_stride(const MlcT5Shape *shape)
{
    return (size_t)shape->decoder_layers * 2 * shape->heads * shape->head_width;
}

/* The decoder's last states: [new tokens, width]. */
MlcTensor *mlc_t5_decode(MlcGraph *graph, const MlcT5 *t5, const MlcT5Memory *memory,
                         const MlcT5Tokens *tokens);

/* [rows, the outputs or else the vocabulary] */
MlcTensor *mlc_t5_logits(MlcGraph *graph, const MlcT5 *t5, MlcTensor *states);

#endif
