/* The dense part of rows: its arithmetic, and a ranker's int8 weights for it. */
#ifndef MLC_SPARSE_DENSE_H
#define MLC_SPARSE_DENSE_H

#include "sparse/solver.h"

/* Up to this width, no weights can overflow the sum for a query of length 1. */
#define MLC_MAX_DENSE_WIDTH 65536

/* These round alike on every CPU. */
float mlc_dense_dot(const float *a, const float *b, size_t width);
void mlc_dense_add(float *sums, const float *values, float factor, size_t width);

/* Zeros stay zeros, and a row with a value that is not finite becomes zeros. */
void mlc_scale_dense_to(float *values, size_t width, float length);

/* Sets direction, which may be embedding, to embedding - centre at length 1. All are [width]. */
void mlc_direction_from(const float *centre, const float *embedding, uint32_t width,
                        float *direction);

/* Makes a row of length 1 from two parts of length 1. The dense one is weight times the other. */
void mlc_join_parts(MlcSparseRow row, float *dense, size_t width, float weight);

/* Writes one lane of weights [width] as int8, and returns what one unit is worth. */
float mlc_quantize_dense(const MlcLanes *weights, size_t width, int lane, int8_t *quantized);

/*
 * A direction is compared in integers: stored as int8 of length INT8_MAX, and asked for as int16.
 * The units turn the sums below into cosines.
 */
#define MLC_DIRECTION_QUERY_ONE 4096
#define MLC_DIRECTION_QUERY_UNIT (1.0F / (INT8_MAX * MLC_DIRECTION_QUERY_ONE))
#define MLC_DIRECTION_PAIR_UNIT (1.0F / (INT8_MAX * INT8_MAX))

/* Of both, direction [width] is finite and of any length. */
void mlc_round_direction(const float *direction, size_t width, int8_t *rounded);
void mlc_direction_as_query(const float *direction, size_t width, int16_t *query);

/* A stored direction as a query, whose sums are in MLC_DIRECTION_PAIR_UNIT. */
void mlc_widen_direction(const int8_t *rounded, size_t width, int16_t *query);

/* Sets sums[i] to query . weights[i], where weights is [count, width]. */
void mlc_sum_dense_portable(const int8_t *weights, const int16_t *query, size_t width,
                            uint32_t count, int32_t *sums);
void mlc_sum_dense_avx2(const int8_t *weights, const int16_t *query, size_t width, uint32_t count,
                        int32_t *sums);

#endif
