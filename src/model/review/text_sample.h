/*
 * A bottom-k sample of texts with their ids: those with the smallest keys, each key once. It does
 * not depend on the order in which they come.
 */
#ifndef MLC_MODEL_REVIEW_TEXT_SAMPLE_H
#define MLC_MODEL_REVIEW_TEXT_SAMPLE_H

#include "base/key_table.h"

typedef struct MlcKeyedText {
    uint64_t key;
    MlcText text, id; /* the id may have no bytes */
} MlcKeyedText;

/* Start it with the first two members. The limit is at least 1. */
typedef struct MlcTextSample {
    MlcArena *arena;
    size_t limit;
    MLC_VECTOR(MlcKeyedText) texts;
    MlcKeyTable places;
    bool is_full; /* then no key above that of texts[limit - 1] can get in */
} MlcTextSample;

bool mlc_sample_may_take(const MlcTextSample *sample, uint64_t key);

/* Copies it. Of those with one key, that with the first id stays, or else the first text. */
bool mlc_offer_text(MlcTextSample *sample, MlcKeyedText offered);

/* Cuts the texts to the limit, and sorts them by key. */
bool mlc_trim_sample(MlcTextSample *sample);

#endif
