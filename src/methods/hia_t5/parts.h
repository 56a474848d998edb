/* The options and the parts of a model of the method hia_t5. */
#ifndef MLC_METHODS_HIA_T5_PARTS_H
#define MLC_METHODS_HIA_T5_PARTS_H

#include "methods/method.h"
#include "methods/hia_t5/prefixes.h"
#include "nn/embed/text_encoder.h"
#include "nn/train/training.h"

#define MLC_HIA_MAX_TOKENS 2048
/* Each hypothesis adds keys and values for its tokens to a backend's memory. */
#define MLC_HIA_MAX_BEAM 32

typedef struct MlcHiaOptions {
    const char *pretrained;
    int64_t width, layers, vocabulary_size;
    int64_t tuned_layers, decoder_layers;
    int64_t max_tokens, max_label_tokens;
    bool hierarchical, full_softmax, constrained;
    double pamm_weight, relative_rate;
    int64_t beam, audit_rows;
    MlcPrecision precision;
    MlcTrainingOptions training;
} MlcHiaOptions;

extern const MlcOption mlc_hia_options[];
extern const char mlc_hia_paper[];

MlcPresets mlc_hia_preset(const void *options, MlcDataSize size);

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
