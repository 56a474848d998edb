/* What a method reads in a text: its tokens, and where each came from. */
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

typedef struct MlcSubwordBuffers MlcSubwordBuffers;

/* Start it as (MlcTokens){.arena = ...}, and reuse it from text to text. */
typedef struct MlcTokens {
    MlcArena *arena;
    bool unfolded; /* words keep their optional marks and letter forms: see mlc_tokens_for */
    MLC_VECTOR(MlcToken) list;
    MlcBytes spellings;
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
