/* The nearest neighbours of some embeddings, by exact search. */
#ifndef MLC_METHODS_LINEAR_NEIGHBOURS_H
#define MLC_METHODS_LINEAR_NEIGHBOURS_H

#include "sparse/matrix.h"

/*
 * Lists for each row its k nearest by cosine, and the rows that have it among theirs. The rows have
 * length 1. The graph lives in arena, and is the same at any thread count.
 */
bool mlc_link_neighbours(MlcArena *arena, MlcDense rows, uint32_t count, uint32_t k, MlcSpan span,
                         MlcLists *graph);

/* Raises each query's entry in cosines to its cosine with the nearest of some other rows. */
bool mlc_raise_to_nearest(MlcContext *ctx, MlcDense queries, uint32_t query_count, MlcDense rows,
                          uint32_t row_count, MlcSpan span, float *cosines);

#endif
