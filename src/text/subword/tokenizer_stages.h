/* Reads the parts of tokenizer.json that surround its model. Each part may be NULL or null. */
#ifndef MLC_TEXT_SUBWORD_TOKENIZER_STAGES_H
#define MLC_TEXT_SUBWORD_TOKENIZER_STAGES_H

#include "text/subword/subword_builder.h"

bool mlc_read_normalizer(MlcSubwordBuilder *builder, const json_t *normalizer);
bool mlc_read_pre_tokenizer(MlcSubwordBuilder *builder, const json_t *pre_tokenizer);
bool mlc_read_post_processor(MlcSubwordBuilder *builder, const json_t *post_processor);
bool mlc_read_added_token(MlcSubwordBuilder *builder, const json_t *token);

typedef struct MlcBertSteps {
    bool cleans, spaces_ideographs, strips_accents, lowercases;
} MlcBertSteps;

bool mlc_add_bert_steps(MlcSubwordBuilder *builder, MlcBertSteps steps);

/* The template of BERT and RoBERTa, with one token on each side of the text. */
bool mlc_enclose_text(MlcSubwordBuilder *builder, uint32_t first_id, uint32_t last_id);

#endif
