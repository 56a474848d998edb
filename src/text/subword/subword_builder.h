/* Gathers a tokenizer from either kind of file, and writes its sections. */
#ifndef MLC_TEXT_SUBWORD_SUBWORD_BUILDER_H
#define MLC_TEXT_SUBWORD_SUBWORD_BUILDER_H

#include "base/json_file.h"
#include "text/subword/normaliser.h"
#include "text/subword/stored_subwords.h"

typedef struct MlcSubwordBuilder {
    MlcContext *ctx;
    MlcImageWriter *writer; /* its arena holds all that becomes a section as it stands */
    MlcArena *scratch;
    const MlcFile *file; /* the one that errors name */

    MlcSubwordRules *rules;
    MLC_VECTOR(MlcStoredSubword) entries;
    MlcBytes spellings, charmap;
    MLC_VECTOR(double) scores;
    MlcPairBuilder trie, merges;

    MlcCharBuffer chars;
    MlcNormalBuffers normal;
} MlcSubwordBuilder;

bool mlc_start_subwords(MlcSubwordBuilder *builder, MlcImageWriter *writer, MlcArena *scratch);
bool mlc_finish_subwords(MlcSubwordBuilder *builder);

/* Records MLC_UNSUPPORTED: that the file uses what format describes. */
void mlc_record_unsupported(MlcSubwordBuilder *builder, const char *format, ...) MLC_PRINTF(2, 3);
#define MLC_UNSUPPORTED_RULE(...) (mlc_record_unsupported(__VA_ARGS__), false)

/* Of two with one spelling, the later is the one that texts get. */
bool mlc_define_subword(MlcSubwordBuilder *builder, MlcText spelling, uint64_t id);

/* The id of a spelling that has been defined, or MLC_NO_ID. */
uint32_t mlc_defined_id(const MlcSubwordBuilder *builder, MlcText spelling);

/* The same where the file is damaged if there is none. */
bool mlc_expect_defined(MlcSubwordBuilder *builder, MlcText spelling, uint32_t *id);

/* These two come after the vocabulary and the normalising steps. */
bool mlc_use_wordpiece(MlcSubwordBuilder *builder, MlcText unknown, MlcText prefix,
                       uint32_t max_word_chars);
bool mlc_define_added_token(MlcSubwordBuilder *builder, MlcText spelling, uint16_t flags,
                            bool normalised);

bool mlc_add_normal_step(MlcSubwordBuilder *builder, MlcNormalStep step);
bool mlc_add_template_token(MlcSubwordBuilder *builder, uint32_t id);

#endif
