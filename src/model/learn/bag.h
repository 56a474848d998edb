/*
 * A text as a bag of hashed words, word pairs and prefixes, by which examples are compared. Unlike
 * a model's own features it needs no vocabulary, so the words of a new label count too.
 */
#ifndef MLC_MODEL_LEARN_BAG_H
#define MLC_MODEL_LEARN_BAG_H

#include "model/rerank/familiarity.h"

#define MLC_BAG_FEATURES 65536
#define MLC_MOST_BAG_ENTRIES 128

/* Of length 1, packed as in sparse/packed.h. The largest MLC_KEY_BAG_ENTRIES come first. */
typedef struct MlcBag {
    uint32_t entries[MLC_MOST_BAG_ENTRIES];
    uint32_t count;
} MlcBag;

#define MLC_KEY_BAG_ENTRIES 32

typedef struct MlcBagMaker {
    const MlcFamiliarity *familiarity;   /* which gives the idf. Without a range, all words tie */
    uint8_t weights[MLC_WORD_LEVEL + 1]; /* by a word's level */
    uint8_t spread[MLC_BAG_FEATURES];    /* all zero between calls */
} MlcBagMaker;

/* maker starts zeroed. */
void mlc_start_bag_maker(MlcBagMaker *maker, const MlcFamiliarity *familiarity,
                         uint64_t training_rows);

/* The tokens are those of mlc_read_words. */
void mlc_make_bag(MlcBagMaker *maker, const MlcTokens *words, MlcBag *bag);

#endif
