#include "sparse/local_ridge.h"

#include <math.h>

/* By Cholesky's factorisation. The system is too small for a library call to pay. */
float mlc_solve_local_ridge(MlcLocalRidge *problem, float ridge, float *weights)
{
    float(*factor)[MLC_LOCAL_ROWS] = problem->between;
    float solution[MLC_LOCAL_ROWS], inverse[MLC_LOCAL_ROWS], explained = 0;
    for (uint32_t i = 0; i < problem->count; i++) {
        float pivot = 1 + ridge, rest = problem->with_text[i];
        for (uint32_t j = 0; j < i; j++) {
            float value = factor[i][j];
            for (uint32_t k = 0; k < j; k++)
                value -= factor[i][k] * factor[j][k];
            factor[i][j] = value *= inverse[j];
            pivot -= value * value;
            rest -= value * solution[j];
        }
        /* Clipped and rounded cosines need not be positive definite. */
        inverse[i] = 1 / sqrtf(fmaxf(pivot, ridge));
        solution[i] = rest * inverse[i];
        explained += solution[i] * solution[i];
    }
    for (uint32_t i = problem->count; i-- > 0;) {
        weights[i] = fmaxf(fminf(solution[i] * inverse[i], 1), -1);
        for (uint32_t j = 0; j < i; j++)
            solution[j] -= factor[i][j] * weights[i];
    }
    return fminf(explained, 1);
}
