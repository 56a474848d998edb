/* Reads tokenizer.json: its model, normalizer, pre-tokenizer, added tokens and template. */
#ifndef MLC_TEXT_SUBWORD_TOKENIZER_JSON_H
#define MLC_TEXT_SUBWORD_TOKENIZER_JSON_H

#include "text/subword/subword_builder.h"

/* What BERT's WordPiece has, where no file says otherwise. */
#define MLC_WORDPIECE_PREFIX "##"
#define MLC_WORDPIECE_WORD_CHARS 100

#define MLC_MAX_TOKENIZER_BYTES ((size_t)64 << 20)

/*
 * Reads builder->file. settings is tokenizer_config.json, or NULL. transformers lets that override
 * parts of the tokenizer, mostly where it names the class of a particular model.
 */
bool mlc_read_tokenizer_json(MlcSubwordBuilder *builder, const json_t *settings);

/* The rest also serves for vocab.txt. */
bool mlc_read_added_token(MlcSubwordBuilder *builder, const json_t *token);

typedef struct MlcBertSteps {
    bool cleans, spaces_ideographs, strips_accents, lowercases;
} MlcBertSteps;

/* As tokenizer_config.json has them, or NULL. */
MlcBertSteps mlc_bert_steps_of(const json_t *settings);

bool mlc_add_bert_steps(MlcSubwordBuilder *builder, MlcBertSteps steps);

/* The template of BERT and RoBERTa, with one token on each side of the text. */
bool mlc_enclose_text(MlcSubwordBuilder *builder, uint32_t first_id, uint32_t last_id);

#endif
