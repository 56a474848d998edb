/*
 * A decoder's attention to its own tokens. These form a forest: each has a slot, and attends to
 * itself and the tokens that lead up to it. Targets in training are chains. In a search, hypotheses
 * share the slots of their common prefix, so no keys or values are ever copied between them, and
 * one step can try several continuations.
 *
 * It can add the path-adaptive mask loss of Huang et al. (2021): the fraction of each token's
 * attention that is off its path, averaged over the heads.
 */
#ifndef MLC_NN_OPS_PREFIX_ATTENTION_H
#define MLC_NN_OPS_PREFIX_ATTENTION_H

#include "base/key_table.h"
#include "base/lists.h"
#include "nn/autograd/graph.h"

/* What the new tokens attend to, which is the same in every layer. */
typedef struct MlcChains {
    MlcLists slots; /* by new token: from its first forerunner's to its own */
    uint32_t longest;
} MlcChains;

/*
 * The new tokens are those from first_slot to slot_count. previous gives each slot a lower one, or
 * MLC_NO_ID for the first of a sequence.
 */
bool mlc_trace_chains(MlcGraph *graph, const uint32_t *previous, uint32_t first_slot,
                      uint32_t slot_count, MlcChains *chains);

/* The arrays are by new token. */
typedef struct MlcPathLoss {
    const bool *const *on_path; /* by position in its chain */
    const float *scales;        /* of its loss */
    double off_path;            /* gains the losses without their scales */
} MlcPathLoss;

typedef struct MlcPrefixAttention {
    MlcTensor *projected; /* [new tokens, 3 * heads * head_width]: queries, keys and values */
    MlcChains chains;
    MlcTensor *bias; /* from mlc_bias_by_offset, for the longest chain */
    uint32_t heads, head_width;
    float dropout;

    /*
     * Each slot's keys and values, cache_stride apart, to which the new tokens' are added.
     * It is NULL on a graph that records, and wherever every token is new.
     */
    float *cache;
    size_t cache_stride;

    MlcPathLoss *path_loss; /* or NULL */
} MlcPrefixAttention;

/* [new tokens, heads * head_width]. The scores are not scaled. */
MlcTensor *mlc_attend_to_prefixes(MlcGraph *graph, const MlcPrefixAttention *attention);

#endif
