/*
 * How much of a label's name a text holds. A word of the name can match whole, by its stem, or by
 * its ending, which finds it in a compound such as "Windkraftwerk".
 */
#ifndef MLC_TEXT_NAMES_H
#define MLC_TEXT_NAMES_H

#include "base/lists.h"
#include "text/tokens.h"

/* A name's word is stored as this many numbers: three hashes, then weight << 1 | ends the name. */
#define MLC_NAME_WORD_ITEMS 4

/* The most words that are kept of all of one label's names. */
#define MLC_MAX_NAME_WORDS 64

/* Appends one word. weight is its idf. */
bool mlc_add_name_word(MlcArena *arena, const MlcTokens *name, size_t word, float weight,
                       bool ends_name, MlcIds *items);

/* Only this many of a text's first words are searched. */
#define MLC_SEARCHED_WORDS 500
#define MLC_NAME_SLOTS 8192

/* Where each word of a text first stands. */
typedef struct MlcWordPlaces {
    uint32_t slots[MLC_NAME_SLOTS];
    uint32_t first_line_words;
} MlcWordPlaces;

/* words come from mlc_read_words of text. */
void mlc_place_words(MlcWordPlaces *places, MlcText text, const MlcTokens *words);

/* Of the label's best matching name. The fractions are of its weight. */
typedef struct MlcNameMatch {
    float whole, stem, ending; /* the fractions that match in each way */
    float in_first_line;
    float weight; /* of the words that match */
    float phrase; /* the fraction of its neighbouring words that are neighbours in the text */
    uint32_t words;
    uint32_t first_place; /* of any matching word; MLC_SEARCHED_WORDS where there is none */
    bool first_word, last_word;
} MlcNameMatch;

MlcNameMatch mlc_match_names(const MlcWordPlaces *places, MlcList names);

/* Whether the text has every word of one of the names. */
bool mlc_holds_whole_name(const MlcWordPlaces *places, MlcList names);

#endif
