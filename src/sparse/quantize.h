/* Turns a solved block's weights into int8, with a scale for each lane. */
#ifndef MLC_SPARSE_QUANTIZE_H
#define MLC_SPARSE_QUANTIZE_H

#include "sparse/solver.h"

/*
 * A weight above this fraction of its lane's largest is always kept. A label with a few long rows
 * has only small weights, and would otherwise lose them all.
 */
#define MLC_KEPT_FRACTION 0.25F

/* Keeps the scale's inverse finite in a lane whose weights are all but zero. */
#define MLC_SMALLEST_PEAK 1e-20F

/* A feature's weights are lanes[source] times factor: its own, or its only row's duals. */
typedef struct MlcWeightSource {
    uint32_t source;
    float factor;
} MlcWeightSource;

typedef struct MlcQuantizing {
    const MlcLanes *lanes;
    const MlcWeightSource *sources; /* [count] */
    size_t count;
    float threshold; /* smaller magnitudes become 0, unless they are large for their lane */

    int8_t (*weights)[MLC_LANES]; /* [count] */
    uint16_t *nonzero;            /* [count]: a bit for each lane */
    MlcLanes scales;
} MlcQuantizing;

/* Each fills weights, nonzero and scales, with the same values. */
void mlc_quantize_portable(MlcQuantizing *job);
void mlc_quantize_avx2(MlcQuantizing *job);

#endif
