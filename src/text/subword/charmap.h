/*
 * SentencePiece's precompiled character map: a u32 length, that many bytes of a double-array trie
 * over UTF-8, and then the replacements, each ended by a zero byte. Every step of a search is
 * checked, so any bytes are safe.
 */
#ifndef MLC_TEXT_SUBWORD_CHARMAP_H
#define MLC_TEXT_SUBWORD_CHARMAP_H

#include "text/subword/characters.h"

typedef struct MlcCharmap {
    const uint32_t *units;
    size_t unit_count;
    MlcText replacements;
} MlcCharmap;

/* False if the parts do not fit. No bytes at all make an empty map. bytes is aligned. */
bool mlc_open_charmap(const void *bytes, size_t length, MlcCharmap *map);

/* The replacement of the shortest start of key that has one. */
bool mlc_find_in_charmap(const MlcCharmap *map, const uint8_t *key, size_t length,
                         MlcText *replacement);

#endif
