/*
 * Rotary position embeddings (Su et al., 2021). Within each head, the columns i and i + half are
 * turned by the angle position / theta^(i / half).
 */
#ifndef MLC_NN_OPS_ROTARY_H
#define MLC_NN_OPS_ROTARY_H

#include "nn/autograd/graph.h"

/* [longest, head_width]: by position, the cosines and then the sines. head_width is even. */
MlcTensor *mlc_rotary_angles(MlcGraph *graph, uint32_t longest, uint32_t head_width, float theta);

/* Turns the first heads of each row, in place. No backward step may need x's former values. */
MlcTensor *mlc_rotate(MlcGraph *graph, MlcTensor *x, uint32_t heads, const MlcTensor *angles,
                      MlcSequences sequences);

#endif
