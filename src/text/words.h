/*
 * Splits text into words, whatever the locale. A word is a run of letters, digits and marks, case
 * folded, in NFKD, and folded as folding.h says. "++", or a final "+" or "#", stays on its word.
 * Each character of a script without spaces, and each pictograph, is a token of its own. Invalid
 * bytes separate words.
 *
 * Stored models hold the hashes of these words, so see tokens.h before changing a rule.
 */
#ifndef MLC_TEXT_WORDS_H
#define MLC_TEXT_WORDS_H

#include "base/bits.h"
#include "base/hash.h"
#include "text/tokens.h"

/* A longer word is known by this many of its first characters. */
#define MLC_MAX_WORD_CHARS 64

/* Words up to this long are hashed with two loads. That many bytes can be read at any spelling. */
#define MLC_SHORT_WORD 16

/* text holds at most MLC_MAX_CHARS characters, and is read for no longer than the call. */
bool mlc_read_words(MlcTokens *tokens, MlcText text);

/* Whether a character is a token of its own. */
bool mlc_stands_alone(uint32_t code);

typedef struct MlcShortWord {
    uint64_t low, high;
} MlcShortWord;

static inline MlcShortWord mlc_load_short_word(const uint8_t *spelling, size_t length)
{
    static const uint64_t ones_then_zeros[4] = {UINT64_MAX, UINT64_MAX};
    const uint8_t *mask = (const uint8_t *)ones_then_zeros + MLC_SHORT_WORD - length;
    return (MlcShortWord){mlc_load64(spelling) & mlc_load64(mask),
                          mlc_load64(spelling + 8) & mlc_load64(mask + 8)};
}

static inline bool mlc_is_ascii_word(MlcShortWord word)
{
    return !((word.low | word.high) & 0x8080808080808080U);
}

static inline uint64_t mlc_hash_short_word(MlcShortWord word)
{
    return mlc_mix(word.low ^ mlc_mix(word.high));
}

static inline uint64_t mlc_hash_word(const uint8_t *spelling, size_t length)
{
    return length <= MLC_SHORT_WORD ? mlc_hash_short_word(mlc_load_short_word(spelling, length))
                                    : mlc_hash_bytes(spelling, length);
}

#define MLC_EDGE_BLOCK 64

/*
 * The first pass. It lower-cases ASCII in place, and lists the start and end of each run of ASCII
 * letters, digits and bytes above 127. length is a multiple of MLC_EDGE_BLOCK, and the last byte is
 * zero. edges has room for length entries. Returns how many it holds.
 */
size_t mlc_find_word_edges_portable(uint8_t *text, size_t length, uint32_t *edges);
size_t mlc_find_word_edges_avx2(uint8_t *text, size_t length, uint32_t *edges);

#endif
