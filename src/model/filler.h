/*
 * A text of nothing but common words that tell of no label, such as "the and the", would get the
 * commonest labels with confidence: it is unlike any held-out row, so calibration knows nothing of
 * it. Such a text is recognised, and its scores are lowered.
 */
#ifndef MLC_MODEL_FILLER_H
#define MLC_MODEL_FILLER_H

#include "model/row_store.h"

/* The hashes of the common words, ascending. None where real rows are made of them alone. */
typedef struct MlcFiller {
    const uint64_t *ids;
    size_t count;
} MlcFiller;

/* Reads a sample of the rows. The ids live in arena. */
bool mlc_find_filler(MlcArena *arena, const MlcRowStore *store, MlcFiller *filler);

/* The tokens are those of mlc_read_words. */
bool mlc_is_filler(const MlcFiller *filler, const MlcTokens *tokens);

#endif
