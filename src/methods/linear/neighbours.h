/* The k-nearest-neighbour graph of some embeddings, by exact search. */
#ifndef MLC_METHODS_LINEAR_NEIGHBOURS_H
#define MLC_METHODS_LINEAR_NEIGHBOURS_H

#include "sparse/matrix.h"

/*
 * Lists for each row its k nearest by cosine, and the rows that have it among theirs. The rows have
 * length 1. The graph lives in arena, and is the same at any thread count.
 */
bool mlc_link_neighbours(MlcArena *arena, MlcDense rows, uint32_t count, uint32_t k, MlcSpan span,
                         MlcLists *graph);

#endif
