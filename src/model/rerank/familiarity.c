#include "model/rerank/familiarity.h"

#include <math.h>

#include "base/bits.h"
#include "text/features.h"

/*
 * What log scores fall by, in the deviations past the edge. Their cube root soon ends any
 * certainty, and yet leaves a text that is just outside its likely tags. Their square takes those
 * too.
 */
#define FALL_PER_ROOT 0.45F
#define FALL_PER_SQUARE 0.03F
#define FARTHEST 15.0F
#define FILLER_FALL 2.3F

static inline uint16_t find_entry(const MlcFamiliarity *familiarity, uint64_t word)
{
    _Static_assert(sizeof(MlcWordBucket) == sizeof(uint64_t), "a bucket is compared at once");
    const uint64_t ones = 0x0001000100010001U, tops = ones << 15;
    uint64_t entries = mlc_load64(&familiarity->buckets[mlc_word_bucket(familiarity, word)]);
    uint64_t differences = (entries ^ (uint16_t)word * ones) & MLC_WORD_CHECK * ones;
    /* A borrow can mark a later entry wrongly, but never the first. */
    uint64_t matches = (differences - ones) & ~differences & tops;
    return (uint16_t)(entries >> (__builtin_ctzll(matches | (uint64_t)1 << 63) - 15)) &
           (uint16_t)(0U - (matches != 0));
}

uint16_t mlc_word_entry(const MlcFamiliarity *familiarity, uint64_t word)
{
    return find_entry(familiarity, word);
}

/* As in TF-IDF, a field counts by its weight and by the root of its length. */
void mlc_weigh_words(const MlcTokens *words, size_t count, float *weights)
{
    const MlcFieldTokens *values = words->fields.items;
    for (size_t i = 0; i < count; i++)
        weights[i] = 1;
    for (size_t first = 0, next; first < words->fields.count; first = next) {
        next = mlc_end_of_field(words, first);
        size_t start = values[first].first, end = MLC_MIN(values[next - 1].end, count);
        for (size_t i = start; i < end; i++)
            weights[i] = values[first].value.weight / sqrtf((float)(end - start));
    }
}

MlcMeanLevel mlc_mean_level(const uint8_t *levels, const float *weights, size_t count)
{
    float sum = 0, total = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        sum += weights[i] * (float)levels[i];
        total += weights[i];
        squares += weights[i] * weights[i];
    }
    return (MlcMeanLevel){sum / total, total * total / squares};
}

float mlc_level_distance(const MlcFamiliarRange *range, MlcMeanLevel mean)
{
    return (mean.level - range->mean) / sqrtf((1 + range->words / mean.words) / 2);
}

float mlc_word_novelty(const MlcFamiliarity *familiarity, const MlcTokens *words)
{
    size_t count = MLC_MIN(words->list.count, MLC_FAMILIAR_WORDS);
    uint8_t levels[MLC_FAMILIAR_WORDS];
    uint32_t sum = 0, is_filler = MLC_WORD_IS_FILLER;
    if (count == 0)
        return 0;
    for (size_t i = 0; i < count; i++) {
        uint16_t entry = find_entry(familiarity, words->list.items[i].id);
        levels[i] = entry & MLC_WORD_LEVEL;
        sum += levels[i];
        is_filler &= entry;
    }
    for (size_t i = count; is_filler && i < words->list.count; i++)
        is_filler &= mlc_word_entry(familiarity, words->list.items[i].id);
    if (is_filler)
        return NAN;
    MlcMeanLevel mean = {(float)sum / (float)count, (float)count};
    if (words->fields.count > 0) {
        float weights[MLC_FAMILIAR_WORDS];
        mlc_weigh_words(words, count, weights);
        mean = mlc_mean_level(levels, weights, count);
    }
    return -mlc_level_distance(familiarity->range, mean) / familiarity->range->deviation;
}

float mlc_unfamiliarity(const MlcFamiliarRange *range, float novelty)
{
    if (isnan(novelty))
        return FILLER_FALL;
    float below = MLC_MIN(MLC_MAX(novelty, 0), FARTHEST);
    float outside = below + range->edge, fall = range->slope * below;
    if (outside > 0)
        fall += FALL_PER_ROOT * cbrtf(outside) + FALL_PER_SQUARE * outside * outside;
    return fall;
}

bool mlc_write_familiarity(MlcImageWriter *writer, const MlcFamiliarity *familiarity)
{
    return mlc_add_section(writer, "familiarity", 0, familiarity->range,
                           sizeof(MlcFamiliarRange)) &&
           mlc_add_section(writer, "familiarity.words", 0, familiarity->buckets,
                           familiarity->bucket_count * sizeof(MlcWordBucket));
}

bool mlc_read_familiarity(const MlcImageReader *reader, MlcFamiliarity *familiarity)
{
    const MlcFamiliarRange *range = mlc_read_exact(reader, "familiarity", 0, sizeof(*range), 1);
    size_t count = 0;
    familiarity->range = range;
    familiarity->buckets =
        mlc_read_array(reader, "familiarity.words", 0, sizeof(MlcWordBucket), &count);
    familiarity->bucket_count = count;
    if (!range || !familiarity->buckets)
        return false;
    return (count > 0 && (count & (count - 1)) == 0 &&
            mlc_all_within(&range->mean, 1, 0, MLC_WORD_LEVEL) &&
            mlc_all_within(&range->deviation, 1, 1, 2 * MLC_WORD_LEVEL) &&
            mlc_all_within(&range->words, 1, 0, MLC_FAMILIAR_WORDS) &&
            mlc_all_within(&range->slope, 1, 0, 1) &&
            mlc_all_within(&range->edge, 1, -2 * (float)MLC_WORD_LEVEL, 0)) ||
           MLC_DAMAGED(reader->ctx, "familiarity");
}
