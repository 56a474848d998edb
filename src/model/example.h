/* An example: a text with its labels, given to a model that is already in use. */
#ifndef MLC_MODEL_EXAMPLE_H
#define MLC_MODEL_EXAMPLE_H

#include "base/arena.h"

/* Numbers are from 0 to just below this. */
#define MLC_EXAMPLE_NUMBERS ((int64_t)1 << 40)

typedef struct MlcExample {
    int64_t
        number;   /* unique in its model. Of two examples with the same words, the higher counts */
    MlcText body; /* as a call would get it, markup included */
    const MlcText *labels; /* from mlc_model_prepare_example */
    size_t label_count;
    MlcText encoding; /* likewise, or empty */
} MlcExample;

typedef struct MlcLearntExamples {
    const MlcExample *items;
    size_t count;
} MlcLearntExamples;

/* Stored examples are untrusted. */
bool mlc_check_example(MlcContext *ctx, const MlcExample *example);

/* By this a version knows the examples that it was trained on. key is from mlc_exact_key. */
uint64_t mlc_example_hash(uint64_t key, const MlcExample *example);

#endif
