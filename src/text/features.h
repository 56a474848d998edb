/*
 * Turns words into features. A feature is known by a 64-bit key, whose top bits give its kind.
 * methods/linear/pieces.c decides, in a training's first fit, whether pieces replace prefixes.
 */
#ifndef MLC_TEXT_FEATURES_H
#define MLC_TEXT_FEATURES_H

#include "text/tokens.h"

#define MLC_MAX_PREFIX_CHARS 8

/*
 * As prefix_chars, it asks for pieces: the n-grams of 3 to 5 characters of a word with a space at
 * each end (Bojanowski et al., "Enriching Word Vectors with Subword Information").
 */
#define MLC_PIECES 0

typedef enum MlcFeatureKind {
    MLC_FEATURE_WORD,    /* also a word with its accents, and two touching unspaced characters */
    MLC_FEATURE_PAIR,    /* two words in a row */
    MLC_FEATURE_PREFIX,  /* a word's first characters, or else all its pieces */
    MLC_FEATURE_LEADING, /* a word near the start, where titles are, or in a certain field */
    MLC_FEATURE_KINDS
} MlcFeatureKind;

/* Stored in the image. */
typedef struct MlcFeatureSpec {
    float weights[MLC_FEATURE_KINDS]; /* a kind with weight 0 is left out */
    uint32_t prefix_chars;
    uint32_t leading_words;
} MlcFeatureSpec;

/* Start it zeroed. */
typedef struct MlcFeatureKeys {
    MLC_VECTOR(uint64_t) keys; /* with repeats, kind after kind */
    size_t kind_ends[MLC_FEATURE_KINDS];
} MlcFeatureKeys;

static inline MlcFeatureKind mlc_feature_kind(uint64_t key)
{
    return (MlcFeatureKind)(key >> 62);
}

uint64_t mlc_word_key(const MlcToken *word);

bool mlc_feature_spec_is_valid(const MlcFeatureSpec *spec);

/* tokens come from mlc_read_words. */
bool mlc_extract_features(MlcArena *arena, const MlcFeatureSpec *spec, const MlcTokens *tokens,
                          MlcFeatureKeys *features);

/*
 * Fields have the features of their words, each field as a text of its own, and further ones that
 * are theirs alone. tokens->fields from first up to the result are the values of one field.
 */
size_t mlc_end_of_field(const MlcTokens *tokens, size_t first);

/* The words of one value as those of a plain text, which are none unless it is words. */
MlcTokens mlc_words_of_value(const MlcTokens *tokens, size_t value);

/* Adds a value's own keys. An embedding has one for each number, by its sign, in order. */
bool mlc_add_value_keys(MlcArena *arena, const MlcTokens *tokens, size_t value,
                        MlcFeatureKeys *features);

#endif
