/*
 * A sample of the rows that have a text but no labels.
 *
 * It is the texts with the smallest seeded hashes (a bottom-k sample), so it does not depend on the
 * rows' order, a repeat counts once, and no more texts than the limit are ever held.
 */
#ifndef MLC_MODEL_DATA_UNLABELLED_H
#define MLC_MODEL_DATA_UNLABELLED_H

#include "base/key_table.h"
#include "model/data/row_store.h"

typedef struct MlcSampledText {
    uint64_t key;
    char *bytes;
    size_t length;
} MlcSampledText;

/* Set the first three fields, and zero the rest. */
typedef struct MlcUnlabelled {
    MlcRowStore *store;
    size_t limit;
    uint64_t seed;
    MLC_VECTOR(MlcSampledText) heap; /* the largest key is on top */
    MlcKeyTable seen;                /* the heap's keys, and some that have left it */
} MlcUnlabelled;

/* The row's labels are ignored. It counts as skipped unless it is in the final sample. */
bool mlc_offer_unlabelled(MlcUnlabelled *sample, const MlcRow *row);

/* After the last row of either kind: gives the store the texts that no labelled row has. */
bool mlc_finish_unlabelled(MlcUnlabelled *sample);

#endif
