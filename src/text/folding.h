/*
 * Evens out the ways in which one word is typed. Characters come decomposed and case folded.
 * Stored models depend on these rules, so see tokens.h before changing one.
 */
#ifndef MLC_TEXT_FOLDING_H
#define MLC_TEXT_FOLDING_H

#include <stdbool.h>
#include <stdint.h>

/* Whether writers may leave this character out after that letter, which is 0 if there is none. */
bool mlc_is_optional(uint32_t code, uint32_t letter);

typedef struct MlcFolded {
    uint32_t first, second; /* second is 0 except for a ligature */
} MlcFolded;

/* What is typed for a character on a keyboard that lacks it. Most characters give themselves. */
MlcFolded mlc_fold_letter(uint32_t code);

#endif
