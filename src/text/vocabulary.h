/*
 * Maps feature keys to feature numbers. It is a hash table whose buckets are cache lines, and it
 * keeps 32 bits of each key, so about one unknown key in 400 million passes for a known one.
 */
#ifndef MLC_TEXT_VOCABULARY_H
#define MLC_TEXT_VOCABULARY_H

#include "base/image.h"

#define MLC_BUCKET_SLOTS 8

typedef struct MlcBucket {
    uint32_t checks[MLC_BUCKET_SLOTS]; /* filled from the front; 0 in an empty slot */
    uint32_t features[MLC_BUCKET_SLOTS];
} MlcBucket;

typedef struct MlcVocabulary {
    const MlcBucket *buckets;
    uint32_t bucket_count;
} MlcVocabulary;

/* Feature i has keys[i]. Earlier features are found sooner, so put the common ones first. */
bool mlc_build_vocabulary(MlcArena *arena, const uint64_t *keys, uint32_t count,
                          MlcVocabulary *vocabulary);

bool mlc_write_vocabulary(MlcImageWriter *writer, const MlcVocabulary *vocabulary);
bool mlc_read_vocabulary(const MlcImageReader *reader, uint32_t feature_count,
                         MlcVocabulary *vocabulary);

/* Writes the numbers of the known keys, in order, and returns how many. features is [count]. */
size_t mlc_find_features_portable(const MlcVocabulary *vocabulary, const uint64_t *keys,
                                  size_t count, uint32_t *features);
size_t mlc_find_features_avx2(const MlcVocabulary *vocabulary, const uint64_t *keys, size_t count,
                              uint32_t *features);

/* Starts the loads that a look-up of these keys will wait for. */
void mlc_prefetch_features(const MlcVocabulary *vocabulary, const uint64_t *keys, size_t count);

#endif
