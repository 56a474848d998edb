/* One thread's sums of the weights' gradients. A table's are kept only for the rows in use. */
#ifndef MLC_NN_AUTOGRAD_GRADIENTS_H
#define MLC_NN_AUTOGRAD_GRADIENTS_H

#include "nn/autograd/weights.h"

typedef struct MlcGradient {
    MLC_VECTOR(float) sums; /* [rows, columns], or for a table [used.count, columns] */
    MlcIds used;            /* a table's rows, in order of first use */
    uint32_t *places;       /* [a table's rows]: 1 + its place in used, or 0 */
} MlcGradient;

typedef struct MlcGradients {
    MlcArena *arena;
    MlcGradient *by_slot;
} MlcGradients;

/* Makes zeroed sums for the listed weights, which are all trained, and sets their slots. */
bool mlc_start_gradients(MlcArena *arena, const MlcWeights *weights, MlcGradients *gradients);

/* The sums of a weight that is no table, row by row. NULL where it is frozen or absent. */
static inline float *mlc_weight_gradients(const MlcGradients *gradients, const MlcWeight *weight)
{
    return weight->trained ? gradients->by_slot[weight->slot].sums.items : NULL;
}

/* The sums of one row of any trained weight, valid until the next call. NULL on failure. */
float *mlc_row_gradients(MlcGradients *gradients, const MlcWeight *weight, uint32_t row);

/* Forgets a table's rows, whose sums the caller has zeroed. */
void mlc_forget_rows(MlcGradient *gradient);

#endif
