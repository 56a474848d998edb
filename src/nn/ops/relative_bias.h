/*
 * T5's bias on attention scores: a weight for each head and each bucket of distances from the query
 * to the key. Near distances have a bucket each, and far ones share by their logarithm.
 */
#ifndef MLC_NN_OPS_RELATIVE_BIAS_H
#define MLC_NN_OPS_RELATIVE_BIAS_H

#include "nn/ops/attention.h"

typedef struct MlcRelativeBias {
    MlcWeight buckets; /* [buckets, heads]; there are at least 4 */
    uint32_t farthest; /* the distance from which all share a bucket; above half the buckets */
    bool looks_ahead;  /* half the buckets are for keys after the query */
} MlcRelativeBias;

/* offset is the key's position less the query's. */
uint32_t mlc_distance_bucket(const MlcRelativeBias *bias, int32_t offset);

/* [heads, 2 * longest - 1], by offset from 1 - longest up. longest is at least 1. */
MlcTensor *mlc_bias_by_offset(MlcGraph *graph, const MlcRelativeBias *bias, uint32_t longest);

/* Where that has a head's bias for the first key, seen from the query at this position. */
static inline size_t mlc_first_bias(const MlcTensor *by_offset, uint32_t head, uint32_t position)
{
    return (size_t)head * by_offset->columns + by_offset->columns / 2 - position;
}

/* The same as a term, for sequences that attend to themselves. */
MlcScoreTerm mlc_bias_term(MlcTensor *by_offset);

#endif
