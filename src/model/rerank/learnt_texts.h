/*
 * What a model keeps about the very texts that it learnt: short hashes, by which an evaluation
 * tells them from new ones, and how often each answer was given where a text had several.
 */
#ifndef MLC_MODEL_RERANK_LEARNT_TEXTS_H
#define MLC_MODEL_RERANK_LEARNT_TEXTS_H

#include "base/candidate.h"
#include "base/image.h"
#include "model/data/label_space.h"
#include "model/data/near_duplicates.h"

/* For that text, the label's probability is fraction + rest times the model's own. */
typedef struct MlcLabelFraction {
    uint64_t text; /* its exact key */
    uint32_t label;
    uint16_t fraction, rest; /* in 65,535ths */
} MlcLabelFraction;

typedef struct MlcLearntTexts {
    const uint32_t *hashes; /* the section "learnt.texts", ascending */
    size_t hash_count;
    const MlcLabelFraction *fractions; /* the section "learnt.answers", ascending by text */
    size_t fraction_count;
    const uint64_t *examples; /* the section "learnt.examples": from mlc_example_hash, ascending */
    size_t example_count;
} MlcLearntTexts;

/* The result lives in arena. */
bool mlc_list_learnt_texts(MlcArena *arena, const MlcRowStore *store,
                           const MlcNearDuplicates *duplicates, const MlcLabelSpace *space,
                           MlcLearntTexts *learnt);

bool mlc_write_learnt_texts(MlcImageWriter *writer, const MlcLearntTexts *learnt);

/* A model without the sections has learnt none. */
bool mlc_read_learnt_texts(const MlcImageReader *reader, uint32_t label_count,
                           MlcLearntTexts *learnt);

/* Whether it learnt these words, give or take a number or a prefix such as "Re:". */
bool mlc_has_learnt(const MlcLearntTexts *learnt, MlcText text, const MlcTokens *words);

bool mlc_has_learnt_example(const MlcLearntTexts *learnt, uint64_t hash);

/* Moves the scores towards the text's answers, if it had several. labels stay best first. */
bool mlc_weigh_in_answers(MlcArena *arena, const MlcLearntTexts *learnt, const MlcTokens *words,
                          MlcCandidates *labels);

#endif
