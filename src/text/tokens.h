/*
 * src/text turns a text into what a method reads. visible.h removes markup, once, where a text
 * enters. One of two tokenizers then makes tokens, which keep their byte spans for explanations.
 *
 * words.h finds the words of sparse models. features.h makes 64-bit keys of them, vocabulary.h
 * numbers the keys, and names.h matches them with labels' names. subword/subwords.h finds the
 * subwords of neural models, and says how to add a step of tokenizer.json.
 *
 * A text may also be an object (object.h), which a model turns into fields (fields.h). Both
 * tokenizers read those too.
 *
 * A model holds hashes of words, so it must always read by the rules that it was trained with. To
 * add a rule of the word tokenizer:
 *
 * 1. Write it in words.c, or in folding.c if it is about a letter's forms. Mind that short ASCII
 *    words take a fast path, and that the stored MLC_STEP_FOLD of subwords calls folding.c too.
 * 2. Raise MLC_IMAGE_VERSION, unless no release has written this version yet.
 * 3. Keep the old way under a flag of MlcTokens that mlc_tokens_for sets from the model's version.
 *    unfolded is such a flag: copy yours wherever it is copied. test/stored_models checks this.
 */
#ifndef MLC_TEXT_TOKENS_H
#define MLC_TEXT_TOKENS_H

#include "base/image.h"

/* The most characters that any text may have once it is cut. Offsets then fit in 32 bits. */
#define MLC_MAX_CHARS 1000000

typedef struct MlcToken {
    uint64_t id;         /* a word's hash, or a subword's number */
    uint32_t start, end; /* bytes of the text */
    uint32_t spelling;   /* where the normalised form starts in MlcTokens.spellings */
    uint16_t spelling_length;
    bool unspaced;   /* one character of a script that is written without spaces */
    uint8_t accents; /* a hash of those that a Latin word was typed with, or 0 for none */
} MlcToken;

typedef enum MlcValueKind {
    MLC_VALUE_WORDS,
    MLC_VALUE_CATEGORY,
    MLC_VALUE_QUANTITY,
    MLC_VALUE_CODE, /* both of the last two */
    MLC_VALUE_EMBEDDING,
} MlcValueKind;

/* One value of a field: see fields.h. It has no padding, since its bytes are hashed. */
typedef struct MlcFieldValue {
    uint64_t field; /* by mlc_field_id */
    uint64_t exact; /* a hash of a value that is not words, or 0 to take theirs */
    uint32_t key, key_end, start, end; /* bytes of the text */
    uint32_t first_number, width;      /* an embedding's, in MlcTokens.numbers */
    uint64_t kind;                     /* an MlcValueKind */
    float weight, quantile;
} MlcFieldValue;

static inline uint32_t mlc_bin_of(float quantile, uint32_t bins)
{
    uint32_t bin = (uint32_t)(quantile * (float)bins);
    return bin < bins ? bin : bins - 1;
}

typedef struct MlcFieldTokens {
    MlcFieldValue value;
    uint32_t first, end; /* in the list; there is at least one */
} MlcFieldTokens;

typedef struct MlcSubwordBuffers MlcSubwordBuffers;

/* Start it as (MlcTokens){.arena = ...}, and reuse it from text to text. */
typedef struct MlcTokens {
    MlcArena *arena;
    bool unfolded; /* words keep their optional marks and letter forms: see mlc_tokens_for */
    MLC_VECTOR(MlcToken) list;
    MlcBytes spellings;
    /* Of the words of fields. A plain text has no fields, and a hash of 0. */
    MLC_VECTOR(MlcFieldTokens) fields;
    MLC_VECTOR(float) numbers;
    uint64_t field_hash; /* of what the tokens leave out: the keys, and the exact quantities */
    /* The tokenizers' working memory. */
    MlcIds edges;
    MlcSubwordBuffers *subword_buffers;
} MlcTokens;

/* A model of format 1 was trained on texts as they are, with no folding and with their markup. */
static inline bool mlc_reads_literally(const MlcImageReader *reader)
{
    return reader->version == 1;
}

/* Tokens that are read by a stored model's own rules. */
static inline MlcTokens mlc_tokens_for(MlcArena *arena, const MlcImageReader *reader)
{
    return (MlcTokens){.arena = arena, .unfolded = mlc_reads_literally(reader)};
}

static inline MlcText mlc_spelling(const MlcTokens *tokens, const MlcToken *token)
{
    return (MlcText){(const char *)tokens->spellings.items + token->spelling,
                     token->spelling_length};
}

#endif
