/*
 * Local learning (Bottou and Vapnik, 1992): a kernel ridge regression on the few examples that are
 * nearest to a text. Unlike a plain vote, it discounts examples that repeat each other, and the
 * words that they all share.
 */
#ifndef MLC_MODEL_LEARN_NEAREST_H
#define MLC_MODEL_LEARN_NEAREST_H

#include "model/learn/example_set.h"

#define MLC_NEAREST_EXAMPLES 16

typedef struct MlcNearExample {
    const MlcHeldExample *example;
    float cosine;
    float weight; /* of its labels in the regression's answer; may be below 0 */
} MlcNearExample;

typedef struct MlcNearestExamples {
    MlcNearExample items[MLC_NEAREST_EXAMPLES]; /* the nearest first */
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
