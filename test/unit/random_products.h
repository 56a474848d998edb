/* Products of random values in random layouts, and the check of their results. */
#ifndef MLC_TEST_RANDOM_PRODUCTS_H
#define MLC_TEST_RANDOM_PRODUCTS_H

#include "harness.h"
#include "nn/kernels/gemm.h"

typedef struct RandomProduct {
    MlcGemm product;
    float *before; /* a copy of what the result held, with the gaps between its rows */
    size_t result_count;
} RandomProduct;

/* Only the shape's sizes count. Each array has a heap block that ends where it does. */
RandomProduct make_product(MlcRandom *random, MlcGemm shape);
void free_product(RandomProduct *made);

/* The result is near the sums in double, and the gaps between its rows are untouched. */
void assert_multiplied(const RandomProduct *made);

#endif
