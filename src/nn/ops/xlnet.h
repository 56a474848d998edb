/*
 * XLNet's relative attention. With R(d) the sinusoids of a distance, query i gives key j the score
 *
 *     (q + content_bias) . k[j] + (q + position_bias) . positions(R(i - j))
 *                               + (q + segment_bias) . segments[whether their segments differ]
 *
 * The summary token, which is the last, has a segment of its own.
 */
#ifndef MLC_NN_OPS_XLNET_H
#define MLC_NN_OPS_XLNET_H

#include "nn/ops/attention.h"
#include "nn/ops/layers.h"

typedef struct MlcRelativeWeights {
    MlcLinear positions;
    MlcWeight content_bias, position_bias, segment_bias; /* [1, width] */
    MlcWeight segments;                                  /* [2, width] */
} MlcRelativeWeights;

bool mlc_declare_relative(MlcWeights *weights, MlcRelativeWeights *relative, uint32_t width,
                          float stddev);

/* R(d) for d from longest - 1 down to 1 - longest: [2 * longest - 1, width]. width is even. */
MlcTensor *mlc_sinusoids(MlcGraph *graph, uint32_t longest, uint32_t width);

/* mlc_attend with those scores. The queries are a whole tensor. */
MlcTensor *mlc_attend_relatively(MlcGraph *graph, const MlcRelativeWeights *weights,
                                 MlcTensor *sinusoids, MlcAttention attention);

#endif
