/* Opens a stored tokenizer, and looks up its vocabulary. */
#ifndef MLC_TEXT_SUBWORD_STORED_SUBWORDS_H
#define MLC_TEXT_SUBWORD_STORED_SUBWORDS_H

#include "text/subword/normaliser.h"
#include "text/subword/pair_table.h"
#include "text/subword/subword_rules.h"
#include "text/tokens.h"

/* The writer borrows the reader's bytes. */
bool mlc_copy_subwords(const MlcImageReader *reader, MlcImageWriter *writer);

/* It points into an image, and threads may share it. */
typedef struct MlcSubwords {
    uint32_t size;            /* every id is below it */
    uint32_t unknown_id;      /* or MLC_NO_ID */
    uint32_t template_tokens; /* how many the template adds to a text's */
    MlcText prompt;           /* read before every text; usually empty */

    const MlcSubwordRules *rules;
    const MlcStoredSubword *entries; /* [size] */
    const char *spellings;
    const double *scores; /* [size], for Unigram */
    MlcCharmap charmap;
    MlcPairTable trie, merges;
} MlcSubwords;

bool mlc_open_subwords(const MlcImageReader *reader, MlcSubwords *subwords);

/* As the vocabulary has it, in valid UTF-8. Empty for an id that has no token. */
MlcText mlc_subword_spelling(const MlcSubwords *subwords, uint32_t id);

/* The id with this spelling, or MLC_NO_ID. */
uint32_t mlc_find_subword(const MlcSubwords *subwords, MlcText spelling);

/* The length of the longest token that chars spell from a node of the trie, or 0 and no id. */
size_t mlc_longest_subword(const MlcSubwords *subwords, uint32_t node, MlcChars chars,
                           uint32_t *id);

bool mlc_is_special_subword(const MlcSubwords *subwords, uint32_t id);

/*
 * Appends the text that a Unigram or WordPiece tokenizer's ids spell, with a space between words.
 * Special tokens are spelled too, so leave out those that are not wanted.
 */
bool mlc_decode_subwords(const MlcSubwords *subwords, const uint32_t *ids, size_t count,
                         MlcArena *arena, MlcBytes *text);

#endif
