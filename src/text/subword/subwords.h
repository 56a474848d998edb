/*
 * The subword tokenizers of pretrained models: WordPiece, byte-level BPE and Unigram. They give the
 * ids that Hugging Face's tokenizers library gives for the same tokenizer.json.
 *
 * A tokenizer is compiled once. tokenizer_json.c reads the file into the builder, which stores it
 * in the image as rules (subword_rules.h) and tries, so a model needs no file later. What is not
 * implemented is refused then, because a near miss would silently give the model the wrong ids. For
 * each text, subwords.c splits out the added tokens, runs the normaliser and the pre-tokenizer,
 * cuts each word by subword_models.c, and adds the template.
 *
 * To add a normaliser step or a pre-tokenizer:
 *
 * 1. Append it to MlcStepKind or MlcSplitter in subword_rules.h. The numbers are stored, so never
 *    reorder them or change what one does.
 * 2. Implement it in normaliser.c, with a row in its table of kinds, or in pre_tokenizer.c.
 * 3. Recognise its "type" in read_normalizer or read_one_splitter, in tokenizer_json.c.
 * 4. Add a case to test/reference/tiny_tokenizers.py, and see "Changing the format" in
 * docs/format.md.
 */
#ifndef MLC_TEXT_SUBWORD_SUBWORDS_H
#define MLC_TEXT_SUBWORD_SUBWORDS_H

#include "base/files.h"
#include "text/subword/stored_subwords.h"

/*
 * Adds the sections "subwords" and "subwords.*" to the writer's member, from tokenizer.json, or
 * else from vocab.txt, with what tokenizer_config.json overrides.
 */
bool mlc_compile_subwords(MlcImageWriter *writer, const MlcFolder *folder);

/* What sentence-transformers does to a text before the tokenizer has it. */
typedef struct MlcTextPreparation {
    MlcText prompt; /* valid text of at most MLC_MAX_PROMPT_BYTES, which the writer borrows */
    bool lowercases;
} MlcTextPreparation;

bool mlc_compile_prepared_subwords(MlcImageWriter *writer, const MlcFolder *folder,
                                   MlcTextPreparation preparation);

/* The same for a vocab.txt of words that are folded as those of text/words.h. */
bool mlc_compile_word_list(MlcImageWriter *writer, MlcText words);

/*
 * Replaces tokens with the first ones of text, inside the template: at most max_tokens in all,
 * but never less than the template, whose tokens have empty spans. A long text's tail is not read.
 * Any prompt is joined to the text's start, and its tokens have empty spans too.
 * Invalid bytes are read as U+FFFD. text holds at most MLC_MAX_CHARS characters.
 */
bool mlc_read_subwords(const MlcSubwords *subwords, MlcText text, uint32_t max_tokens,
                       MlcTokens *tokens);

/* The same without the template and the prompt. */
bool mlc_read_bare_subwords(const MlcSubwords *subwords, MlcText text, uint32_t max_tokens,
                            MlcTokens *tokens);

#endif
