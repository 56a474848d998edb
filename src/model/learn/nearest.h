/* Finds the examples that are most like a text, and weighs them by a local regression. */
#ifndef MLC_MODEL_LEARN_NEAREST_H
#define MLC_MODEL_LEARN_NEAREST_H

#include "model/learn/example_set.h"
#include "sparse/local_ridge.h"

typedef struct MlcNearExample {
    const MlcHeldExample *example;
    float cosine;
} MlcNearExample;

typedef struct MlcNearestExamples {
    MlcNearExample items[MLC_LOCAL_ROWS]; /* the nearest first */
    float weights[MLC_LOCAL_ROWS];
    uint32_t count;
    float explained; /* from 0 to 1: the fraction of the text's variance that they account for */
} MlcNearestExamples;

/* Working memory. Start it zeroed. */
typedef struct MlcExampleSearch {
    MlcBagMaker maker;
    MlcIds sums; /* by slot; all zero between texts */
    MlcIds matched;
    MLC_VECTOR(uint64_t) keys;
    MLC_VECTOR(int16_t) query;
    MLC_VECTOR(int8_t) directions;
} MlcExampleSearch;

typedef struct MlcExampleQuery {
    const MlcTokens *words;
    const float *direction; /* [width of the kind], of any length; or NULL */
    MlcEmbeddingKind kind;
} MlcExampleQuery;

/* Among the examples that the version was not trained on. search grows in the set's arena. */
bool mlc_find_nearest_examples(MlcExampleSearch *search, const MlcExampleSet *set,
                               MlcExampleQuery query, MlcNearestExamples *nearest);

#endif
