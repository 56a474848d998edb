#include "text/vocabulary.h"

#include "base/bits.h"
#include "base/cpu.h"

#define KEYS_PER_BUCKET 5

/*
 * A key lies at most this many buckets from its home, which bounds a look-up in a hostile image.
 * The table has that many spare buckets at its end, so that no look-up wraps around.
 */
#define MAX_PROBES 24

static inline uint32_t check_of(uint64_t key)
{
    return (uint32_t)key | 1;
}

static inline uint32_t home_of(const MlcVocabulary *vocabulary, uint64_t key)
{
    return mlc_scale32((uint32_t)(key >> 30), vocabulary->bucket_count - MAX_PROBES);
}

/* Only keys that were crafted to collide find no room. They stay unknown. */
static void insert(MlcBucket *bucket, uint32_t check, uint32_t feature)
{
    for (int probe = 0; probe < MAX_PROBES; probe++, bucket++) {
        int used = 0;
        for (int slot = 0; slot < MLC_BUCKET_SLOTS; slot++)
            used += bucket->checks[slot] != 0;
        if (used < MLC_BUCKET_SLOTS) {
            bucket->checks[used] = check;
            bucket->features[used] = feature;
            return;
        }
    }
}

bool mlc_build_vocabulary(MlcArena *arena, const uint64_t *keys, uint32_t count,
                          MlcVocabulary *vocabulary)
{
    uint32_t bucket_count = count / KEYS_PER_BUCKET + 1 + MAX_PROBES;
    MlcBucket *buckets = MLC_NEW(arena, MlcBucket, bucket_count);
    if (!buckets)
        return false;
    *vocabulary = (MlcVocabulary){buckets, bucket_count};
    for (uint32_t feature = 0; feature < count; feature++) {
        if (!mlc_poll_at(arena->ctx, feature))
            return false;
        insert(&buckets[home_of(vocabulary, keys[feature])], check_of(keys[feature]), feature);
    }
    return true;
}

bool mlc_write_vocabulary(MlcImageWriter *writer, const MlcVocabulary *vocabulary)
{
    return mlc_add_section(writer, "vocabulary", 0, vocabulary->buckets,
                           vocabulary->bucket_count * sizeof(MlcBucket));
}

bool mlc_read_vocabulary(const MlcImageReader *reader, uint32_t feature_count,
                         MlcVocabulary *vocabulary)
{
    size_t count;
    const MlcBucket *buckets = mlc_read_array(reader, "vocabulary", 0, sizeof(MlcBucket), &count);
    if (!buckets)
        return false;
    if (count <= MAX_PROBES || count > UINT32_MAX)
        return MLC_DAMAGED(reader->ctx, "vocabulary");
    for (size_t i = 0; reader->untrusted && i < count; i++) {
        if (!mlc_poll_at(reader->ctx, i))
            return false;
        for (int slot = 0; slot < MLC_BUCKET_SLOTS; slot++) {
            if (buckets[i].features[slot] >= feature_count)
                return MLC_DAMAGED(reader->ctx, "vocabulary");
        }
    }
    *vocabulary = (MlcVocabulary){buckets, (uint32_t)count};
    return true;
}

void mlc_prefetch_features(const MlcVocabulary *vocabulary, const uint64_t *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&vocabulary->buckets[home_of(vocabulary, keys[i])]);
}

/* matches gives a bit for each slot of a bucket that holds the check. */
MLC_INLINE size_t find_features(const MlcVocabulary *shared, const uint64_t *keys, size_t count,
                                uint32_t *features,
                                uint32_t (*matches)(const MlcBucket *, uint32_t))
{
    MlcVocabulary vocabulary = *shared;
    size_t known = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t check = check_of(keys[i]);
        const MlcBucket *bucket = &vocabulary.buckets[home_of(&vocabulary, keys[i])];
        const MlcBucket *last = bucket + MAX_PROBES - 1;
        uint32_t slots = matches(bucket, check);
        /* One test for both conditions: apart, each would be hard to predict. */
        while ((bucket->checks[MLC_BUCKET_SLOTS - 1] & (0U - (slots == 0))) && bucket < last)
            slots = matches(++bucket, check);
        features[known] = bucket->features[__builtin_ctz(slots | 1U << (MLC_BUCKET_SLOTS - 1))];
        known += slots != 0;
    }
    return known;
}

MLC_INLINE uint32_t matches_portable(const MlcBucket *bucket, uint32_t check)
{
    uint32_t slots = 0;
    for (int slot = 0; slot < MLC_BUCKET_SLOTS; slot++)
        slots |= (uint32_t)(bucket->checks[slot] == check) << slot;
    return slots;
}

size_t mlc_find_features_portable(const MlcVocabulary *vocabulary, const uint64_t *keys,
                                  size_t count, uint32_t *features)
{
    return find_features(vocabulary, keys, count, features, matches_portable);
}

#if MLC_HAVE_AVX2
#include <immintrin.h>

MLC_AVX2 static inline uint32_t matches_avx2(const MlcBucket *bucket, uint32_t check)
{
    __m256i checks = _mm256_loadu_si256((const __m256i *)bucket->checks);
    __m256i equal = _mm256_cmpeq_epi32(checks, _mm256_set1_epi32((int)check));
    return (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(equal));
}

MLC_AVX2 size_t mlc_find_features_avx2(const MlcVocabulary *vocabulary, const uint64_t *keys,
                                       size_t count, uint32_t *features)
{
    return find_features(vocabulary, keys, count, features, matches_avx2);
}
#endif
