/*
 * Local learning (Bottou and Vapnik, 1992): a kernel ridge regression on the few rows that are
 * nearest to a text. Unlike a plain vote, it discounts rows that repeat each other, and what they
 * all have in common.
 */
#ifndef MLC_SPARSE_LOCAL_RIDGE_H
#define MLC_SPARSE_LOCAL_RIDGE_H

#include <stdint.h>

#define MLC_LOCAL_ROWS 16

/* Kernel values are from 0 to 1, and a row's with itself is 1. */
typedef struct MlcLocalRidge {
    uint32_t count;
    float with_text[MLC_LOCAL_ROWS];
    float between[MLC_LOCAL_ROWS][MLC_LOCAL_ROWS]; /* only below the diagonal */
} MlcLocalRidge;

/*
 * Sets weights [count], from -1 to 1, to how much each row's labels count for the text. Returns the
 * fraction of the text's variance that the rows explain. It overwrites between.
 */
float mlc_solve_local_ridge(MlcLocalRidge *problem, float ridge, float *weights);

#endif
