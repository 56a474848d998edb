/*
 * TF-IDF rows. A feature's value is (1 + ln count) * idf. Each kind of feature is scaled to its
 * weight, so that a few leading words hold their own in a long text, and then the row to length 1.
 * Pairs and prefixes fall short of their weight where they are shorter than the words.
 *
 * A row of fields is the weighted sum of a row for each, so a long description does not drown a
 * name. An embedding is two features for each dimension, since the stages after it take no negative
 * value.
 */
#ifndef MLC_SPARSE_TFIDF_H
#define MLC_SPARSE_TFIDF_H

#include <math.h>

#include "base/bits.h"
#include "sparse/row_sum.h"
#include "text/features.h"
#include "text/vocabulary.h"

#define MLC_MAX_FEATURES ((uint32_t)1 << 30)

typedef struct MlcTfidf {
    const MlcFeatureSpec *spec;
    MlcVocabulary vocabulary;
    const float *idf; /* [feature_count]; features are numbered from the commonest down */
    uint32_t feature_count;
} MlcTfidf;

bool mlc_write_tfidf(MlcImageWriter *writer, const MlcTfidf *tfidf);
bool mlc_read_tfidf(const MlcImageReader *reader, MlcTfidf *tfidf);

/* Working memory for one thread. Start it as (MlcVectorizer){.arena = ...}. */
typedef struct MlcVectorizer {
    MlcArena *arena;
    const void *needed_next; /* NULL, or a table of 8 bytes a feature that the caller will read */
    bool shares_all_words;   /* a field's words count only as words, which takes half the time */
    MlcFeatureKeys features;
    MlcIds ids;
    MlcBytes counts; /* by feature; all zero between rows */
    MLC_VECTOR(MlcEntry) entries;
    MlcFeatureKeys value_features;
    MlcRowSum sum;
} MlcVectorizer;

/* row is valid until the next call. It is empty where the text has no known feature, or only a
 * stray piece. */
bool mlc_vectorize(MlcVectorizer *vectorizer, const MlcTfidf *tfidf, const MlcTokens *tokens,
                   MlcSparseRow *row);

/* Adds the row of one field, by its first value, to vectorizer->sum. Its length is about weight. */
bool mlc_add_field_row(MlcVectorizer *vectorizer, const MlcTfidf *tfidf, const MlcTokens *tokens,
                       size_t first, float weight);

/*
 * The steps that fitting shares with mlc_vectorize.
 */

/* Extracts the keys, and makes room for as many ids and entries. Fields' come in no order. */
bool mlc_start_row(MlcVectorizer *vectorizer, const MlcFeatureSpec *spec, const MlcTokens *tokens);

/* Leaves the distinct ids at the front, and returns how many. The caller zeroes their counts. */
uint32_t mlc_count_features(uint32_t *ids, size_t id_count, uint8_t *counts);

static inline float mlc_term_frequency(uint8_t count)
{
    /* 1 + ln count, for the counts that nearly all features have. */
    static const float small[] = {1.0000000F, 1.0000000F, 1.6931472F, 2.0986123F,
                                  2.3862944F, 2.6094379F, 2.7917595F, 2.9459101F,
                                  3.0794415F, 3.1972246F, 3.3025851F, 3.3978953F,
                                  3.4849066F, 3.5649494F, 3.6390573F, 3.7080502F};
    return count < MLC_COUNT_OF(small) ? small[count] : 1 + logf(count);
}

/* Applies the idf and both scalings to entries that run kind after kind. Returns the words' length
 * before those. */
float mlc_weigh_row(const MlcTfidf *tfidf, MlcEntry *entries,
                    const uint32_t kind_ends[MLC_FEATURE_KINDS]);

#endif
