/*
 * The transformers. This header has the encoders: BERT (Devlin et al., 2019), which covers MiniLM
 * and DistilBERT; RoBERTa (Liu et al., 2019), which covers XLM-R; XLNet's content stream (Yang et
 * al., 2019); MPNet (Song et al., 2020); and ModernBERT (Warner et al., 2024). t5.h has the
 * encoder-decoder. They work on token ids, and know nothing of labels.
 *
 * Each has three files. NAME_weights.c declares the weights from a shape, in the order in which
 * they are stored. NAME_import.c fills them from a Hugging Face folder. NAME.c is the forward pass,
 * for training and prediction alike. Fine-tuning copies only the top layers' weights. The others
 * stay in the image, and are kept off the tape.
 *
 * On a graph without blas, a sequence's states do not depend on the other sequences, to the bit.
 * Weights are finite, but hostile ones can still make states that are not.
 */
#ifndef MLC_NN_MODELS_ENCODER_H
#define MLC_NN_MODELS_ENCODER_H

#include "nn/hf/folder.h"
#include "nn/ops/relative_bias.h"
#include "nn/ops/xlnet.h"

/* Bounds on the shape of any transformer that is imported or opened. */
#define MLC_MAX_VOCABULARY (1U << 22)
#define MLC_MAX_POSITIONS (1U << 16)
#define MLC_MAX_LAYERS 128U
#define MLC_MAX_WIDTH (1U << 13)
#define MLC_MAX_INNER_WIDTH (1U << 15)
#define MLC_LEAST_EPSILON 1e-20F
#define MLC_MAX_THETA 1e12F

/* Where a head scores all pairs of tokens at once, memory grows with the square of this. */
#define MLC_LONGEST_SEQUENCE 2048U

/* These numbers are part of the format. */
typedef enum MlcFamily {
    MLC_BERT,
    MLC_DISTILBERT,
    MLC_ROBERTA,
    MLC_XLNET,
    MLC_MPNET,
    MLC_MODERNBERT,
    MLC_FAMILY_COUNT,
} MlcFamily;

/* The section "encoder". */
typedef struct MlcEncoderShape {
    uint32_t family, activation, precision; /* MlcFamily, MlcActivation, MlcPrecision */
    uint32_t vocabulary, positions;
    uint32_t padding_id; /* RoBERTa's and MPNet's positions start after it */
    uint32_t layers, width, heads;
    uint32_t inner_width; /* of the feed-forward networks */
    float epsilon;
} MlcEncoderShape;

/* The section "encoder.rotary", which only ModernBERT has. */
typedef struct MlcRotaryShape {
    uint32_t reach;                   /* of a local layer's attention, to either side */
    float thetas[2];                  /* of the global layers' angles, and of the local ones' */
    uint8_t is_local[MLC_MAX_LAYERS]; /* 0 or 1 */
} MlcRotaryShape;

/* ModernBERT's norms come before the parts that they are named for, and the others' after. */
typedef struct MlcEncoderLayer {
    MlcLinear queries, keys_and_values, output;
    MlcRelativeWeights relative; /* only XLNet's */
    MlcNorm attention_norm;
    MlcLinear up, gate, down; /* only ModernBERT has a gate */
    MlcNorm feed_forward_norm;
} MlcEncoderLayer;

/* It must not move once it is made. Threads may share it. */
typedef struct MlcEncoder {
    MlcEncoderShape shape;
    MlcRotaryShape rotary;
    float dropout; /* for the caller to set; it acts only in the tuned layers */

    MlcWeights weights; /* all of them, from the bottom up */
    MlcWeight tokens, positions, types;
    MlcNorm embedding_norm;
    MlcRelativeBias bias; /* only MPNet's, for all its layers */
    MlcEncoderLayer *layers;
    MlcNorm final_norm; /* only ModernBERT's; it counts as part of the last layer */
    MlcLinear pooler;
} MlcEncoder;

/* Give it the folder's arena. A pooler that the folder lacks gets fresh values. */
bool mlc_load_encoder(MlcArena *arena, MlcHfFolder *hf, MlcFamily family, MlcEncoder *encoder);

/* A step of that: sets the rotary shape, and finds all the declared weights but the pooler's. */
bool mlc_load_modernbert(MlcHfFolder *hf, MlcEncoder *encoder);

/* Its sections are "encoder", "encoder.*", and "weights" of index 0. */
bool mlc_open_encoder(MlcArena *arena, const MlcImageReader *reader, MlcEncoder *encoder);
bool mlc_write_encoder(MlcImageWriter *writer, const MlcEncoder *encoder, MlcPrecision precision);

/* The shape of a small BERT to train from scratch. The width is a multiple of 32. */
MlcEncoderShape mlc_fresh_shape(uint32_t vocabulary, uint32_t positions, uint32_t width,
                                uint32_t layers);

/* Declares the weights, which hold nothing until mlc_initialise_weights. rotary is left zeroed. */
bool mlc_declare_encoder(MlcArena *arena, MlcEncoderShape shape, MlcEncoder *encoder);

static inline bool mlc_counts_from_padding(const MlcEncoderShape *shape)
{
    return shape->family == MLC_ROBERTA || shape->family == MLC_MPNET;
}

/* The most tokens that a sequence may have, its special ones included. */
uint32_t mlc_longest_sequence(const MlcEncoderShape *shape);

/*
 * Adds to tuned the weights of the pooler and of this many top layers; with more layers than there
 * are, those of the embeddings too. It copies nothing, so memory can be estimated from the list.
 */
bool mlc_list_tuned(MlcEncoder *encoder, uint32_t top_layers, MlcWeights *tuned);

/* A bound on a graph's bytes for each token. With 0 top layers, it is that of prediction. */
size_t mlc_graph_bytes_per_token(const MlcEncoderShape *shape, uint32_t top_layers,
                                 uint32_t longest);

/*
 * The input of layer 0: [tokens, width]. A sequence has from 1 to mlc_longest_sequence tokens, and
 * starts with its summary token, or for XLNet ends with it. ids and the sequences' starts must last
 * until the backward pass.
 */
MlcTensor *mlc_embed_tokens(MlcGraph *graph, const MlcEncoder *encoder, const uint32_t *ids,
                            MlcSequences sequences);

/* Runs the layers from and up to, but not including, to. It does not change states. */
MlcTensor *mlc_run_layers(MlcGraph *graph, const MlcEncoder *encoder, MlcTensor *states,
                          MlcSequences sequences, uint32_t from, uint32_t to);

/*
 * Runs the layers from this one on, which may be none, and gives tanh(pooler(the summary token's
 * state)): [sequences, width]. The last layer works on that token alone, which saves most of it.
 */
MlcTensor *mlc_summarise(MlcGraph *graph, const MlcEncoder *encoder, MlcTensor *states,
                         MlcSequences sequences, uint32_t from);

#endif
