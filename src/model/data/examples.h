/* The examples of a training. Each takes the place of the rows with its words, or is one more. */
#ifndef MLC_MODEL_DATA_EXAMPLES_H
#define MLC_MODEL_DATA_EXAMPLES_H

#include "model/data/row_store.h"
#include "model/example.h"

typedef struct MlcPendingExample {
    int64_t number;
    uint64_t hash;
    MlcText text;
    MlcList labels; /* numbers in the store's label set */
    bool has_row, is_learnt;
} MlcPendingExample;

/* Start it with the first member. */
typedef struct MlcPendingExamples {
    MlcRowStore *store;
    MlcKeyTable keys; /* an id is a place in examples */
    MLC_VECTOR(MlcPendingExample) examples;
    MLC_VECTOR(uint64_t)
    learnt; /* once they are stored: the hashes of all but test rows, ascending */
} MlcPendingExamples;

/* Copies what it needs. */
bool mlc_hold_example(MlcPendingExamples *pending, const MlcExample *example);

/*
 * After the rows are settled, since examples say nothing about how the query wrote its labels. A
 * row keeps its split and weight, so a test row is still not learnt.
 */
bool mlc_store_examples(MlcPendingExamples *pending);

#endif
