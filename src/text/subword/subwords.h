/*
 * The subword tokenizers of pretrained models: WordPiece, byte-level BPE and Unigram. They give
 * the ids that Hugging Face's tokenizers library gives for the same tokenizer.json.
 */
#ifndef MLC_TEXT_SUBWORD_SUBWORDS_H
#define MLC_TEXT_SUBWORD_SUBWORDS_H

#include "base/files.h"
#include "text/subword/charmap.h"
#include "text/subword/pair_table.h"
#include "text/subword/subword_rules.h"
#include "text/tokens.h"

/*
 * Adds the sections "subwords" and "subwords.*" to the writer's member, from tokenizer.json, or
 * else from vocab.txt and tokenizer_config.json.
 */
bool mlc_compile_subwords(MlcImageWriter *writer, const MlcFolder *folder);

/* The same for a vocab.txt of words that are folded as those of text/words.h. */
bool mlc_compile_word_list(MlcImageWriter *writer, MlcText words);

/* The writer borrows the reader's bytes. */
bool mlc_copy_subwords(const MlcImageReader *reader, MlcImageWriter *writer);

/* It points into an image, and threads may share it. */
typedef struct MlcSubwords {
    uint32_t size;            /* every id is below it */
    uint32_t unknown_id;      /* or MLC_NO_ID */
    uint32_t template_tokens; /* how many the template adds to a text's */

    const MlcSubwordRules *rules;
    const MlcStoredSubword *entries; /* [size] */
    const char *spellings;
    const double *scores; /* [size], for Unigram */
    MlcCharmap charmap;
    MlcPairTable trie, merges;
} MlcSubwords;

bool mlc_open_subwords(const MlcImageReader *reader, MlcSubwords *subwords);

/*
 * Replaces tokens with the first ones of text, inside the template: at most max_tokens in all,
 * but never less than the template, whose tokens have empty spans. A long text's tail is not read.
 * Invalid bytes are read as U+FFFD. text holds at most MLC_MAX_CHARS characters.
 */
bool mlc_read_subwords(const MlcSubwords *subwords, MlcText text, uint32_t max_tokens,
                       MlcTokens *tokens);

/* The same without the template. */
bool mlc_read_bare_subwords(const MlcSubwords *subwords, MlcText text, uint32_t max_tokens,
                            MlcTokens *tokens);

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
