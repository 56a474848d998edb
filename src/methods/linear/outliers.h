/*
 * Finds the unlabelled rows that are on none of the labels' subjects. Self-training would give them
 * labels all the same, and the model would then be sure of any text like them.
 */
#ifndef MLC_METHODS_LINEAR_OUTLIERS_H
#define MLC_METHODS_LINEAR_OUTLIERS_H

#include "sparse/matrix.h"

/*
 * cosines has each unlabelled row's cosine with the nearest labelled one, and graph links those
 * rows. Returns a flag for each, in arena. If there are many outliers, a notice says so.
 */
const bool *mlc_flag_outliers(MlcArena *arena, const MlcLists *graph, const float *cosines,
                              MlcDense labelled, uint32_t labelled_count);

#endif
