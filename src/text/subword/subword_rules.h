/* The section "subwords": all that a tokenizer does, apart from its vocabulary. */
#ifndef MLC_TEXT_SUBWORD_SUBWORD_RULES_H
#define MLC_TEXT_SUBWORD_SUBWORD_RULES_H

#include <stdint.h>

#define MLC_MAX_SUBWORDS 2000000
#define MLC_MAX_SUBWORD_BYTES 1024 /* ModernBERT's longest; it bounds every walk of a trie */
#define MLC_MAX_SUBWORD_SCORE 1e30 /* so that no sum of scores overflows */
#define MLC_MAX_NORMAL_STEPS 16
#define MLC_MAX_PATTERN_CHARS 8
#define MLC_MAX_TEMPLATE_TOKENS 8
#define MLC_MAX_PROMPT_BYTES 4096

typedef enum MlcStepKind {
    MLC_STEP_CLEAN, /* drops control characters, and makes all white space plain */
    MLC_STEP_SPACE_IDEOGRAPHS,
    MLC_STEP_NFD,
    MLC_STEP_NFKD,
    MLC_STEP_DROP_NONSPACING_MARKS,
    MLC_STEP_DROP_MARKS,
    MLC_STEP_LOWERCASE,
    MLC_STEP_STRIP_LEFT,
    MLC_STEP_STRIP_RIGHT,
    MLC_STEP_REPLACE,
    MLC_STEP_REPLACE_RUNS, /* a match takes in further copies of the pattern's last character */
    MLC_STEP_CHARMAP,
    MLC_STEP_FOLD,    /* spells letters as text/words.h does */
    MLC_STEP_COMPOSE, /* turns NFD into NFC, and NFKD into NFKC */
    MLC_STEP_KINDS
} MlcStepKind;

typedef struct MlcShortText {
    uint32_t count;
    uint32_t codes[MLC_MAX_PATTERN_CHARS];
} MlcShortText;

typedef struct MlcNormalStep {
    uint32_t kind;
    MlcShortText pattern, replacement;
} MlcNormalStep;

typedef enum MlcSplitter {
    MLC_SPLIT_BERT,
    MLC_SPLIT_SPACES,
    MLC_SPLIT_MARKERS, /* a space becomes the marker, which starts a word */
    MLC_SPLIT_SPACES_AND_MARKERS,
    MLC_SPLIT_BYTE_LEVEL,
    MLC_SPLITTERS
} MlcSplitter;

/* When the marker is put before a word that lacks one. */
typedef enum MlcMarking {
    MLC_MARK_NEVER,
    MLC_MARK_FIRST, /* at the text's first byte */
    MLC_MARK_ALWAYS,
    MLC_MARKINGS
} MlcMarking;

typedef enum MlcSubwordModel {
    MLC_WORDPIECE,
    MLC_BYTE_PAIRS,
    MLC_UNIGRAM,
    MLC_SUBWORD_MODELS
} MlcSubwordModel;

/* The first nodes of "subwords.trie". */
typedef enum MlcTrieRoot {
    MLC_ROOT_VOCABULARY,
    MLC_ROOT_ADDED,            /* every added token, as it is spelled */
    MLC_ROOT_ADDED_RAW,        /* those that are looked for before normalising */
    MLC_ROOT_ADDED_NORMALISED, /* and after */
    MLC_ROOTS
} MlcTrieRoot;

/* An item of "subwords.entries". An id that has no token has an empty spelling. */
typedef struct MlcStoredSubword {
    uint32_t spelling; /* where it starts in "subwords.spellings" */
    uint16_t length, flags;
} MlcStoredSubword;

/* The flags, which only added tokens have. */
enum {
    MLC_SUBWORD_SPECIAL = 1,
    MLC_SUBWORD_STRIPS_LEFT = 2,
    MLC_SUBWORD_STRIPS_RIGHT = 4,
    MLC_SUBWORD_WHOLE_WORD = 8,
};

typedef struct MlcSubwordRules {
    uint32_t size, unknown_id;

    uint32_t longest_added;    /* in characters */
    uint8_t starts_added[256]; /* whether one starts with a character that has this low byte */

    uint32_t step_count;
    MlcNormalStep steps[MLC_MAX_NORMAL_STEPS];

    uint32_t splitter, marking;
    uint32_t marker; /* U+2581 as a rule; a space for MLC_SPLIT_BYTE_LEVEL */

    uint32_t model;
    uint32_t continuation;   /* WordPiece: the node that "##" leads to */
    uint32_t max_word_chars; /* WordPiece */
    uint32_t byte_ids[256];  /* BPE: MLC_NO_ID for a byte that is dropped */
    double unknown_score;    /* Unigram */

    uint32_t template_count;
    uint32_t text_place; /* how many of the template's tokens come before the text's */
    uint32_t template[MLC_MAX_TEMPLATE_TOKENS];
} MlcSubwordRules;

_Static_assert(sizeof(MlcSubwordRules) == 2584, "the stored layout is fixed");

#endif
