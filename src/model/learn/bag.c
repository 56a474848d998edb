#include "model/learn/bag.h"

#include <math.h>

#include "sparse/packed.h"
#include "text/words.h"

#define PREFIX_CHARS 4
#define FEATURES_PER_WORD 3

/* Of a word with an idf of 1. A prefix of the rarest word then still fits a byte. */
#define UNIT_WEIGHT 48

typedef struct Gathered {
    uint8_t *spread;
    uint64_t keys[MLC_FAMILIAR_WORDS * FEATURES_PER_WORD];
    size_t count;
} Gathered;

void mlc_start_bag_maker(MlcBagMaker *maker, const MlcFamiliarity *familiarity,
                         uint64_t training_rows)
{
    float log_rows = logf(1 + (float)MLC_MIN(training_rows, MLC_FAMILIAR_ROWS));
    maker->familiarity = familiarity;
    for (size_t level = 0; level < sizeof(maker->weights); level++) {
        float idf = 1 + fmaxf(log_rows - (float)level / MLC_LEVELS_PER_NAT, 0);
        maker->weights[level] = (uint8_t)(UNIT_WEIGHT * sqrtf(idf));
    }
}

/* A feature counts once, however often it occurs. */
static inline void gather(Gathered *gathered, uint64_t hash, uint32_t weight)
{
    uint16_t feature = (uint16_t)(hash >> 32);
    uint8_t *held = &gathered->spread[feature];
    gathered->keys[gathered->count] = feature;
    if (*held == 0)
        gathered->count++;
    *held = (uint8_t)MLC_MAX(*held, weight);
}

static void gather_words(const MlcBagMaker *maker, const MlcTokens *words, Gathered *gathered)
{
    const MlcFamiliarity *familiarity = maker->familiarity;
    uint32_t last_weight = 0;
    for (size_t i = 0; i < MLC_MIN(words->list.count, MLC_FAMILIAR_WORDS); i++) {
        const MlcToken *word = &words->list.items[i];
        MlcText spelling = mlc_spelling(words, word);
        uint32_t level = familiarity->range ? mlc_word_entry(familiarity, word->id) : 0;
        uint32_t weight = maker->weights[level & MLC_WORD_LEVEL];
        uint64_t prefix =
            mlc_hash_word((const uint8_t *)spelling.bytes, mlc_text_prefix(spelling, PREFIX_CHARS));
        gather(gathered, word->id, weight);
        if (!word->unspaced)
            gather(gathered, prefix << 16, weight * 4 / 3);
        /* Two characters of a script without spaces are what a word is elsewhere. */
        if (i > 0)
            gather(gathered, mlc_mix(word[-1].id * 3 + word->id),
                   (last_weight + weight) / (word->unspaced ? 2 : 4));
        last_weight = weight;
    }
}

void mlc_make_bag(MlcBagMaker *maker, const MlcTokens *words, MlcBag *bag)
{
    Gathered gathered;
    uint64_t *keys = gathered.keys;
    gathered.spread = maker->spread;
    gathered.count = 0;
    gather_words(maker, words, &gathered);
    for (size_t i = 0; i < gathered.count; i++) {
        uint8_t *weight = &maker->spread[keys[i]];
        keys[i] |= (uint64_t)(UINT8_MAX - *weight) << 32;
        *weight = 0;
    }
    bag->count = (uint32_t)MLC_MIN(gathered.count, MLC_MOST_BAG_ENTRIES);
    if (gathered.count > bag->count)
        mlc_select_smallest(keys, gathered.count, bag->count);
    if (bag->count > MLC_KEY_BAG_ENTRIES)
        mlc_select_smallest(keys, bag->count, MLC_KEY_BAG_ENTRIES);

    uint32_t squares = 1;
    for (uint32_t i = 0; i < bag->count; i++) {
        uint32_t weight = UINT8_MAX - (uint32_t)(keys[i] >> 32);
        squares += weight * weight;
    }
    float scale = 1 / sqrtf((float)squares);
    for (uint32_t i = 0; i < bag->count; i++)
        bag->entries[i] =
            (uint32_t)keys[i] << 8 | mlc_pack_value(scale * (float)(UINT8_MAX - (keys[i] >> 32)));
}
