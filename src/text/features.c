#include "text/features.h"

#include "text/words.h"

#define MAX_KIND_WEIGHT 10.0F

_Static_assert(MLC_FEATURE_KINDS <= 4, "a key has two bits for its kind");

bool mlc_feature_spec_is_valid(const MlcFeatureSpec *spec)
{
    for (int kind = 0; kind < MLC_FEATURE_KINDS; kind++) {
        if (!(spec->weights[kind] >= 0 && spec->weights[kind] <= MAX_KIND_WEIGHT))
            return false;
    }
    return spec->prefix_chars >= 1 && spec->prefix_chars <= MLC_MAX_PREFIX_CHARS;
}

/* The kind is also stirred into the low bits, or a word and its leading twin would share slots. */
static inline uint64_t make_key(MlcFeatureKind kind, uint64_t hash)
{
    return (uint64_t)kind << 62 | (hash * (2 * (uint64_t)kind + 1)) >> 2;
}

uint64_t mlc_word_key(const MlcToken *word)
{
    return make_key(MLC_FEATURE_WORD, word->id);
}

static inline uint64_t hash_pair(const MlcToken *first)
{
    return mlc_mix(first[0].id * 3 + first[1].id);
}

static inline bool is_character_pair(const MlcToken *first)
{
    return first[0].unspaced && first[1].unspaced && first[1].start <= first[0].end;
}

/* False where the word is shorter than a prefix. */
static inline bool hash_prefix(const uint8_t *spelling, size_t length, size_t chars, uint64_t *hash)
{
    MlcShortWord prefix = mlc_load_short_word(spelling, MLC_MIN(length, chars));
    if (mlc_is_ascii_word(prefix)) {
        *hash = mlc_hash_short_word(prefix);
        return length >= chars;
    }
    MlcText word = {(const char *)spelling, length};
    *hash = mlc_hash_word(spelling, mlc_text_prefix(word, chars));
    return mlc_text_prefix(word, chars - 1) < length;
}

static uint64_t *add_words(const MlcToken *words, size_t count, uint64_t *key)
{
    for (size_t i = 0; i < count; i++) {
        *key++ = make_key(MLC_FEATURE_WORD, words[i].id);
        if (i + 1 < count && is_character_pair(&words[i]))
            *key++ = make_key(MLC_FEATURE_WORD, hash_pair(&words[i]));
    }
    return key;
}

static uint64_t *add_pairs(const MlcToken *words, size_t count, uint64_t *key)
{
    for (size_t i = 0; i + 1 < count; i++) {
        if (!is_character_pair(&words[i]))
            *key++ = make_key(MLC_FEATURE_PAIR, hash_pair(&words[i]));
    }
    return key;
}

static uint64_t *add_prefixes(const MlcTokens *tokens, size_t chars, uint64_t *key)
{
    const MlcToken *word = tokens->list.items;
    const uint8_t *spellings = tokens->spellings.items;
    for (size_t left = tokens->list.count; left > 0; left--, word++) {
        uint64_t hash;
        bool has_prefix =
            hash_prefix(spellings + word->spelling, word->spelling_length, chars, &hash);
        *key = make_key(MLC_FEATURE_PREFIX, hash);
        key += has_prefix && !word->unspaced;
    }
    return key;
}

static uint64_t *add_leading_words(const MlcToken *words, size_t count, uint64_t *key)
{
    for (size_t i = 0; i < count; i++)
        *key++ = make_key(MLC_FEATURE_LEADING, words[i].id);
    return key;
}

bool mlc_extract_features(MlcArena *arena, const MlcFeatureSpec *spec, const MlcTokens *tokens,
                          MlcFeatureKeys *features)
{
    const MlcToken *words = tokens->list.items;
    size_t count = tokens->list.count;
    if (!MLC_RESERVE(arena, &features->keys, count * MLC_FEATURE_KINDS + 1))
        return false;

    uint64_t *first = features->keys.items;
    uint64_t *key = add_words(words, count, first);
    features->kind_ends[MLC_FEATURE_WORD] = (size_t)(key - first);
    if (spec->weights[MLC_FEATURE_PAIR] > 0)
        key = add_pairs(words, count, key);
    features->kind_ends[MLC_FEATURE_PAIR] = (size_t)(key - first);
    if (spec->weights[MLC_FEATURE_PREFIX] > 0)
        key = add_prefixes(tokens, spec->prefix_chars, key);
    features->kind_ends[MLC_FEATURE_PREFIX] = (size_t)(key - first);
    if (spec->weights[MLC_FEATURE_LEADING] > 0)
        key = add_leading_words(words, MLC_MIN(count, spec->leading_words), key);
    features->kind_ends[MLC_FEATURE_LEADING] = (size_t)(key - first);
    features->keys.count = (size_t)(key - first);
    return true;
}
