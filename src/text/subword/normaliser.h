/* Runs a tokenizer's normalising steps. The characters keep their order of place in the text. */
#ifndef MLC_TEXT_SUBWORD_NORMALISER_H
#define MLC_TEXT_SUBWORD_NORMALISER_H

#include "text/subword/charmap.h"
#include "text/subword/subword_rules.h"

/* Start it zeroed, and always give it the same arena. */
typedef struct MlcNormalBuffers {
    MlcCharBuffer turns[2];
    MLC_VECTOR(uint64_t) marks;
} MlcNormalBuffers;

/* Replaces *chars with their normal form, which may point into buffers. */
bool mlc_normalise_chars(MlcArena *arena, const MlcSubwordRules *rules, const MlcCharmap *charmap,
                         MlcNormalBuffers *buffers, MlcChars *chars);

#endif
