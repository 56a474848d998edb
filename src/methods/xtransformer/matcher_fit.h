/* The first two stages, which are run once: clusters the labels and trains the matcher. */
#ifndef MLC_METHODS_XTRANSFORMER_MATCHER_FIT_H
#define MLC_METHODS_XTRANSFORMER_MATCHER_FIT_H

#include "methods/xtransformer/options.h"

/* All that the rankers need, in the first fit and in the second. */
typedef struct MlcXtFitted {
    MlcImageReader sections; /* the matcher's, as they are stored */
    MlcXtMatcher matcher;    /* opened from those */
    uint32_t max_tokens;
    MlcTree tree;

    /* From that matcher: of the rows, and of the held-out rows. */
    MlcDense embeddings;
    uint32_t *places; /* by a row's id: its row in embeddings */
    float *centre;
    MlcDense label_directions; /* of their own texts */
} MlcXtFitted;

/* The results live in arena. */
bool mlc_fit_xt_matcher(MlcArena *arena, const MlcFitRequest *request, MlcSpan span,
                        MlcXtFitted *fitted);

#endif
