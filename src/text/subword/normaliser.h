/* Runs a tokenizer's normalising steps. The characters keep their order of place in the text. */
#ifndef MLC_TEXT_SUBWORD_NORMALISER_H
#define MLC_TEXT_SUBWORD_NORMALISER_H

#include "text/subword/characters.h"
#include "text/subword/subword_rules.h"

/*
 * SentencePiece's precompiled character map: a u32 length, that many bytes of a double-array trie
 * over UTF-8, and then the replacements, each ended by a zero byte. Every step of a search is
 * checked, so any bytes are safe.
 */
typedef struct MlcCharmap {
    const uint32_t *units;
    size_t unit_count;
    MlcText replacements;
} MlcCharmap;

/* False if the parts do not fit. No bytes at all make an empty map. bytes is aligned. */
bool mlc_open_charmap(const void *bytes, size_t length, MlcCharmap *map);

/* Start it zeroed, and always give it the same arena. */
typedef struct MlcNormalBuffers {
    MlcCharBuffer outputs[2];
    MLC_VECTOR(uint64_t) marks;
} MlcNormalBuffers;

/* Replaces *chars with their normal form, which may point into buffers. */
bool mlc_normalise_chars(MlcArena *arena, const MlcSubwordRules *rules, const MlcCharmap *charmap,
                         MlcNormalBuffers *buffers, MlcChars *chars);

#endif
