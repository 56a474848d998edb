#include "text/features.h"

#include "text/words.h"

#define MAX_KIND_WEIGHT 10.0F

#define MIN_PIECE_CHARS 3
#define MAX_PIECE_CHARS 5
#define PIECE_LENGTHS (MAX_PIECE_CHARS - MIN_PIECE_CHARS + 1)

_Static_assert(MLC_FEATURE_KINDS <= 4, "a key has two bits for its kind");

bool mlc_feature_spec_is_valid(const MlcFeatureSpec *spec)
{
    for (int kind = 0; kind < MLC_FEATURE_KINDS; kind++) {
        if (!(spec->weights[kind] >= 0 && spec->weights[kind] <= MAX_KIND_WEIGHT))
            return false;
    }
    return spec->prefix_chars <= MLC_MAX_PREFIX_CHARS;
}

/* The kind is also stirred into the low bits, or one word's two keys would share slots. */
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
        if (words[i].accents)
            *key++ = make_key(MLC_FEATURE_WORD, mlc_mix(words[i].id + words[i].accents));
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
        if (word->unspaced)
            continue;
        uint64_t hash;
        bool has_prefix =
            hash_prefix(spellings + word->spelling, word->spelling_length, chars, &hash);
        *key = make_key(MLC_FEATURE_PREFIX, hash);
        key += has_prefix;
    }
    return key;
}

/* Each of a character's bytes is shifted in, which tells characters apart without decoding. */
static size_t split_characters(MlcText word, uint32_t *chars, size_t most)
{
    size_t count = 0;
    for (size_t at = 0; at < word.length && count < most; count++) {
        chars[count] = (uint8_t)word.bytes[at++];
        for (; at < word.length && (word.bytes[at] & 0xC0) == 0x80; at++)
            chars[count] = chars[count] << 8 | (uint8_t)word.bytes[at];
    }
    return count;
}

/* Adds at most PIECE_LENGTHS keys for each byte of the word. */
static uint64_t *add_pieces_of(MlcText word, uint64_t *key)
{
    uint32_t chars[MLC_MAX_WORD_CHARS + 2];
    size_t count = split_characters(word, chars + 1, MLC_MAX_WORD_CHARS) + 2;
    chars[0] = chars[count - 1] = ' ';
    for (size_t start = 0; start + MIN_PIECE_CHARS <= count; start++) {
        uint64_t hash = mlc_mix((uint64_t)chars[start] << 32 | chars[start + 1]);
        size_t end = MLC_MIN(start + MAX_PIECE_CHARS, count);
        for (size_t last = start + 2; last < end; last++) {
            hash = mlc_mix(hash + chars[last]);
            *key++ = make_key(MLC_FEATURE_PREFIX, hash);
        }
    }
    return key;
}

static uint64_t *add_pieces(const MlcTokens *tokens, uint64_t *key)
{
    for (size_t i = 0; i < tokens->list.count; i++) {
        if (!tokens->list.items[i].unspaced)
            key = add_pieces_of(mlc_spelling(tokens, &tokens->list.items[i]), key);
    }
    return key;
}

static size_t most_keys(const MlcFeatureSpec *spec, const MlcTokens *tokens)
{
    size_t most = tokens->list.count * (MLC_FEATURE_KINDS + 1) + 1;
    for (size_t i = 0; spec->prefix_chars == MLC_PIECES && i < tokens->list.count; i++)
        most += (size_t)tokens->list.items[i].spelling_length * PIECE_LENGTHS;
    return most;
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
    if (!MLC_RESERVE(arena, &features->keys, most_keys(spec, tokens)))
        return false;

    uint64_t *first = features->keys.items;
    uint64_t *key = add_words(words, count, first);
    features->kind_ends[MLC_FEATURE_WORD] = (size_t)(key - first);
    if (spec->weights[MLC_FEATURE_PAIR] > 0)
        key = add_pairs(words, count, key);
    features->kind_ends[MLC_FEATURE_PAIR] = (size_t)(key - first);
    if (spec->weights[MLC_FEATURE_PREFIX] > 0)
        key = spec->prefix_chars == MLC_PIECES ? add_pieces(tokens, key)
                                               : add_prefixes(tokens, spec->prefix_chars, key);
    features->kind_ends[MLC_FEATURE_PREFIX] = (size_t)(key - first);
    if (spec->weights[MLC_FEATURE_LEADING] > 0)
        key = add_leading_words(words, MLC_MIN(count, spec->leading_words), key);
    features->kind_ends[MLC_FEATURE_LEADING] = (size_t)(key - first);
    features->keys.count = (size_t)(key - first);
    return true;
}

size_t mlc_end_of_field(const MlcTokens *tokens, size_t first)
{
    const MlcFieldTokens *values = tokens->fields.items;
    size_t end = first + 1;
    while (end < tokens->fields.count && values[end].value.field == values[first].value.field)
        end++;
    return end;
}

MlcTokens mlc_words_of_value(const MlcTokens *tokens, size_t value)
{
    const MlcFieldTokens *own = &tokens->fields.items[value];
    MlcTokens words = {.spellings = tokens->spellings};
    words.list.items = tokens->list.items + own->first;
    words.list.count = own->value.kind == MLC_VALUE_WORDS ? own->end - own->first : 0;
    return words;
}

/* Their edges differ, so the nearer two quantities are, the more bins they share. */
static const uint32_t bin_counts[] = {2, 3, 5, 8, 13};

static uint64_t *add_bins(const MlcFieldValue *value, uint64_t *key)
{
    for (size_t i = 0; i < MLC_COUNT_OF(bin_counts); i++) {
        uint64_t bin = (i + 1) << 32 | mlc_bin_of(value->quantile, bin_counts[i]);
        *key++ = make_key(MLC_FEATURE_WORD, mlc_mix(value->field + bin));
    }
    return key;
}

bool mlc_add_value_keys(MlcArena *arena, const MlcTokens *tokens, size_t value,
                        MlcFeatureKeys *features)
{
    const MlcFieldTokens *own = &tokens->fields.items[value];
    const MlcToken *words = tokens->list.items;
    uint64_t field = own->value.field, kind = own->value.kind;
    size_t most = own->end - own->first + own->value.width + MLC_COUNT_OF(bin_counts);
    if (!MLC_RESERVE(arena, &features->keys, features->keys.count + most))
        return false;
    uint64_t *key = features->keys.items + features->keys.count;
    for (size_t i = own->first; kind == MLC_VALUE_WORDS && i < own->end; i++)
        *key++ = make_key(MLC_FEATURE_LEADING, mlc_mix(field + words[i].id));
    if (kind == MLC_VALUE_CATEGORY || kind == MLC_VALUE_CODE)
        *key++ = make_key(MLC_FEATURE_WORD, words[own->first].id);
    if (kind == MLC_VALUE_QUANTITY || kind == MLC_VALUE_CODE)
        key = add_bins(&own->value, key);
    for (uint64_t i = 0; kind == MLC_VALUE_EMBEDDING && i < own->value.width; i++) {
        bool is_negative = tokens->numbers.items[own->value.first_number + i] < 0;
        *key++ = make_key(MLC_FEATURE_WORD, mlc_mix(field + 2 * i + is_negative));
    }
    features->keys.count = (size_t)(key - features->keys.items);
    return true;
}
