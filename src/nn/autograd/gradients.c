#include "nn/autograd/gradients.h"

bool mlc_start_gradients(MlcArena *arena, const MlcWeights *weights, MlcGradients *gradients)
{
    *gradients = (MlcGradients){arena, MLC_NEW(arena, MlcGradient, weights->list.count)};
    for (uint32_t slot = 0; gradients->by_slot && slot < weights->list.count; slot++) {
        MlcWeight *weight = weights->list.items[slot];
        MlcGradient *gradient = &gradients->by_slot[slot];
        weight->slot = slot;
        if (weight->role == MLC_ROLE_TABLE)
            gradient->places = MLC_NEW(arena, uint32_t, weight->rows);
        if (!gradient->places && (weight->role == MLC_ROLE_TABLE ||
                                  !MLC_RESERVE(arena, &gradient->sums, mlc_weight_count(weight))))
            return false;
    }
    return gradients->by_slot != NULL;
}

float *mlc_row_gradients(MlcGradients *gradients, const MlcWeight *weight, uint32_t row)
{
    MlcGradient *gradient = &gradients->by_slot[weight->slot];
    if (weight->role != MLC_ROLE_TABLE)
        return gradient->sums.items + (size_t)row * weight->columns;
    if (!gradient->places[row]) {
        size_t values = (gradient->used.count + 1) * weight->columns;
        if (!MLC_RESERVE(gradients->arena, &gradient->sums, values) ||
            !MLC_PUSH(gradients->arena, &gradient->used, row))
            return NULL;
        gradient->places[row] = (uint32_t)gradient->used.count;
    }
    return gradient->sums.items + (size_t)(gradient->places[row] - 1) * weight->columns;
}

void mlc_forget_rows(MlcGradient *gradient)
{
    for (size_t i = 0; i < gradient->used.count; i++)
        gradient->places[gradient->used.items[i]] = 0;
    gradient->used.count = 0;
}
