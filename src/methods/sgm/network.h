/*
 * SGM's network (Yang et al., "SGM: Sequence Generation Model for Multi-label Classification").
 * It reads words with a bidirectional LSTM, and emits one class a step: a label, or the end.
 */
#ifndef MLC_METHODS_SGM_NETWORK_H
#define MLC_METHODS_SGM_NETWORK_H

#include "labels/hierarchy.h"
#include "nn/ops/additive_attention.h"
#include "nn/ops/lstm.h"

#define MLC_SGM_MAX_LAYERS 4
#define MLC_SGM_MAX_SIZE 2048
#define MLC_SGM_MAX_WORDS 2000000
#define MLC_SGM_MAX_TOKENS 4096
#define MLC_SGM_MAX_LABELS 256

#define MLC_SGM_UNKNOWN_WORD 0

typedef enum MlcSgmAttention {
    MLC_SGM_ADDITIVE,
    MLC_SGM_BILINEAR,
} MlcSgmAttention;

/* The section "sgm". */
typedef struct MlcSgmShape {
    uint32_t word_count; /* with the unknown word */
    uint32_t node_count; /* the classes but the end, which is class node_count */
    uint32_t embedding_size, encoder_size, encoder_layers, decoder_size, decoder_layers;
    uint32_t attention, global_embedding, mask, constrained;
    uint32_t adds_ancestors; /* sequences have them, though the rows did not */
    uint32_t max_tokens, max_labels, beam, precision;
} MlcSgmShape;

typedef struct MlcSgm {
    MlcSgmShape shape;
    MlcHierarchy nodes; /* without edges unless it is constrained */
    float dropout;

    MlcWeights weights;
    MlcWeight words;
    MlcLstm forward[MLC_SGM_MAX_LAYERS], backward[MLC_SGM_MAX_LAYERS];
    MlcLinear bridge;
    MlcWeight start, classes; /* the embeddings of BOS, and of the labels and EOS */
    MlcLinear gate;
    MlcLstm decoder[MLC_SGM_MAX_LAYERS];
    MlcLinear query, key;
    MlcWeight score_vector;
    MlcLinear readout, output;
} MlcSgm;

/* The caller sets sgm->shape first. */
bool mlc_declare_sgm(MlcArena *arena, MlcSgm *sgm);

/* The decoder between two steps. Its tensors have a row for each hypothesis. */
typedef struct MlcSgmState {
    MlcAttentionMemory memory;
    const uint32_t *owners; /* the text that each hypothesis is about */
    MlcLstmState layers[MLC_SGM_MAX_LAYERS];
    MlcTensor *context;
    MlcTensor *logits; /* of the last step, with MLC_MASKED for what the masks forbid */
} MlcSgmState;

/* Reads texts, none of them empty. The state then has an empty hypothesis for each. */
bool mlc_sgm_encode(MlcGraph *graph, const MlcSgm *sgm, const uint32_t *words, MlcSequences texts,
                    MlcSgmState *state);

/* Hypothesis i of a step goes on from hypothesis from[i] of the step before. */
typedef struct MlcSgmStep {
    uint32_t count, length;
    uint32_t *from;   /* [count] */
    uint32_t *labels; /* [count, length]: all that each has emitted */
} MlcSgmStep;

/* Makes room for a step in the graph, for the caller to fill. */
bool mlc_sgm_plan_step(MlcGraph *graph, uint32_t count, uint32_t length, MlcSgmStep *step);

/* Moves the state on, so that its logits are those of each hypothesis's next class. */
bool mlc_sgm_decode(MlcGraph *graph, const MlcSgm *sgm, const MlcSgmStep *step, MlcSgmState *state);

#endif
