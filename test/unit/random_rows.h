/* Random sparse rows of length 1. */
#ifndef MLC_TEST_RANDOM_ROWS_H
#define MLC_TEST_RANDOM_ROWS_H

#include "harness.h"
#include "sparse/matrix.h"

/* count distinct columns below column_count, in no order, with values above 0. */
MlcSparseRow random_row(MlcArena *arena, MlcRandom *random, uint32_t count, uint32_t column_count);

void scale_to_length_one(MlcSparseRow row);

/* 0 where the row lacks the column. */
float value_at(MlcSparseRow row, uint32_t column);

#endif
