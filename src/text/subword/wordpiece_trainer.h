/* Makes a WordPiece tokenizer from texts, for a neural model that is trained from scratch. */
#ifndef MLC_TEXT_SUBWORD_WORDPIECE_TRAINER_H
#define MLC_TEXT_SUBWORD_WORDPIECE_TRAINER_H

#include "text/subword/subwords.h"

/* The id of [SEP], with which the template ends. */
#define MLC_WORDPIECE_SEP_ID 2

typedef struct MlcWordpieceCorpus {
    const MlcText *texts;
    size_t text_count;
    size_t max_tokens; /* of each text */
    size_t most_words;

    /* Optional. The names' words come first, however rare. */
    const MlcText *names;
    size_t name_count;
    const char *marks; /* ASCII characters, each a token */
} MlcWordpieceCorpus;

/* image is set to one that holds the tokenizer's sections. */
bool mlc_train_wordpiece(MlcArena *arena, const MlcWordpieceCorpus *corpus, MlcImageReader *image,
                         MlcSubwords *subwords);

#endif
