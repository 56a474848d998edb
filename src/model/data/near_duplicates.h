/*
 * Finds duplicate and near-duplicate rows, so that they stay on one side of every
 * split. Were one learnt and the other held out, the model would seem surer than it is on new text.
 */
#ifndef MLC_MODEL_DATA_NEAR_DUPLICATES_H
#define MLC_MODEL_DATA_NEAR_DUPLICATES_H

#include "model/data/row_store.h"

typedef struct MlcTextKeys {
    uint64_t exact;           /* a hash of the words, in order */
    uint64_t without_numbers; /* the same as exact where little else is left */
} MlcTextKeys;

/* The tokens of both are those of mlc_read_words. */
uint64_t mlc_exact_key(const MlcTokens *words);
MlcTextKeys mlc_text_keys(const MlcTokens *words);

/* By row. */
typedef struct MlcNearDuplicates {
    const MlcTextKeys *keys; /* both are the exact one for a row that fills in a template */
    const uint32_t *groups;  /* the first row among its duplicates and near-duplicates */
} MlcNearDuplicates;

/* The result lives in arena. */
bool mlc_find_near_duplicates(MlcArena *arena, MlcRowStore *store, MlcNearDuplicates *duplicates);

#endif
