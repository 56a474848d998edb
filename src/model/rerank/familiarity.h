/*
 * How like the training rows a text is. Held-out rows are all like them, so calibration knows
 * nothing of a text that is not, and its scores are lowered by how far it lies outside their range.
 *
 * The measure is the mean log frequency of the text's words among a sample of the rows. At the
 * other end of the range lies filler, such as "the and the": nothing but common words that tell of
 * no label. In a row of fields, the mean follows the fields' weights.
 */
#ifndef MLC_MODEL_RERANK_FAMILIARITY_H
#define MLC_MODEL_RERANK_FAMILIARITY_H

#include "base/image.h"
#include "model/data/label_space.h"
#include "model/data/near_duplicates.h"

/* The most rows in the sample. The highest level then fits its five bits. */
#define MLC_FAMILIAR_ROWS 2000

/* Only this many of a text's first words count. */
#define MLC_FAMILIAR_WORDS 200

/* The section "familiarity": where the sampled rows lie, each measured against the others. */
typedef struct MlcFamiliarRange {
    float mean, deviation; /* in levels */
    float words;           /* of the text for which the deviation holds */
    float edge;            /* in deviations from the mean; below it, scores fall */
    float slope;           /* what log scores fall by for each deviation below the mean */
} MlcFamiliarRange;

/*
 * A word's entry is 10 bits of its hash, a bit for filler, and its level from 1 to 31, which grows
 * with the logarithm of its rows. An empty entry is 0.
 */
#define MLC_WORD_BUCKET_SIZE 4
#define MLC_WORD_CHECK 0xFFC0U
#define MLC_WORD_IS_FILLER 0x20U
#define MLC_WORD_LEVEL 0x1FU
#define MLC_LEVELS_PER_NAT 4.0F

typedef struct MlcWordBucket {
    uint16_t entries[MLC_WORD_BUCKET_SIZE];
} MlcWordBucket;

typedef struct MlcFamiliarity {
    const MlcFamiliarRange *range;
    const MlcWordBucket *buckets; /* the section "familiarity.words" */
    size_t bucket_count;          /* a power of two */
} MlcFamiliarity;

static inline size_t mlc_word_bucket(const MlcFamiliarity *familiarity, uint64_t word)
{
    return (size_t)(word >> 16) & (familiarity->bucket_count - 1);
}

/* 0 for a word that the sample lacks. */
uint16_t mlc_word_entry(const MlcFamiliarity *familiarity, uint64_t word);

/* The mean level of a text's words, and how many words of equal weight would be as sure of it. */
typedef struct MlcMeanLevel {
    float level, words;
} MlcMeanLevel;

/* Sets the weights of the first count words in that mean. Those of a plain text are 1. */
void mlc_weigh_words(const MlcTokens *words, size_t count, float *weights);

/* count is at least 1. */
MlcMeanLevel mlc_mean_level(const uint8_t *levels, const float *weights, size_t count);

/* How far a mean level lies from the usual one. The mean of few words varies more. */
float mlc_level_distance(const MlcFamiliarRange *range, MlcMeanLevel mean);

/* In deviations below the rows' mean level, or NaN for filler. The tokens are mlc_read_words's. */
float mlc_word_novelty(const MlcFamiliarity *familiarity, const MlcTokens *words);

/* What the log scores of a text with this novelty fall by. */
float mlc_unfamiliarity(const MlcFamiliarRange *range, float novelty);

/* The result lives in arena. */
bool mlc_fit_familiarity(MlcArena *arena, MlcRowStore *store, const MlcNearDuplicates *duplicates,
                         const MlcLabelSpace *space, MlcFamiliarity *familiarity);

bool mlc_write_familiarity(MlcImageWriter *writer, const MlcFamiliarity *familiarity);
bool mlc_read_familiarity(const MlcImageReader *reader, MlcFamiliarity *familiarity);

#endif
