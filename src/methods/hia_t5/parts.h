/* The parts of a model of the method hia_t5. */
#ifndef MLC_METHODS_HIA_T5_PARTS_H
#define MLC_METHODS_HIA_T5_PARTS_H

#include "methods/hia_t5/prefixes.h"
#include "nn/embed/text_encoder.h"

/* The section "hia_t5". The flags are 0 or 1. */
typedef struct MlcHiaHeader {
    uint32_t max_tokens, beam;
    uint32_t constrained;  /* in training and in generation; scores always are */
    uint32_t full_softmax; /* the output layer is by token, and not by symbol */
} MlcHiaHeader;

/* It must not move once it is made. */
typedef struct MlcHia {
    MlcHiaHeader header;
    MlcSubwords subwords;
    MlcGrammar grammar;
    MlcT5 t5;
} MlcHia;

/* The template's token gives even an empty text something to encode. */
static inline bool mlc_hia_tokenizer_fits(const MlcHia *hia)
{
    return hia->subwords.size <= hia->t5.shape.vocabulary && hia->subwords.template_tokens >= 1;
}

static inline uint32_t mlc_output_of_symbol(const MlcHia *hia, uint32_t symbol)
{
    return hia->header.full_softmax ? hia->grammar.tokens[symbol] : symbol;
}

static inline uint32_t mlc_token_of_output(const MlcHia *hia, uint32_t output)
{
    return hia->header.full_softmax ? output : hia->grammar.tokens[output];
}

/* A constrained network starts from the labels' frequencies, and learns what a text adds. */
static inline float mlc_logit_offset(const MlcHia *hia, const MlcPrefix *choice)
{
    return hia->header.constrained ? logf(choice->prior) : 0;
}

#endif
