/*
 * Reads what sentence-transformers adds to a folder. Its modules.json lists a Transformer, a
 * Pooling, any Dense layers and perhaps a Normalize. Without that file, the library takes the mean
 * token state and ignores its other files, and so does this code.
 *
 * A setting that changes embeddings is either honoured or refused by name.
 */
#ifndef MLC_METHODS_PRETRAINED_MODULES_H
#define MLC_METHODS_PRETRAINED_MODULES_H

#include "nn/embed/text_encoder.h"
#include "text/subword/subwords.h"

/* The default prompt, which lives in arena, and do_lower_case. */
bool mlc_read_text_preparation(MlcArena *arena, const MlcFolder *folder,
                               MlcTextPreparation *preparation);

/* These two need text's tokenizer, transformer and width. This one sets max_tokens. */
bool mlc_read_token_limit(MlcArena *scratch, const MlcFolder *folder, MlcTextEncoder *text);

/* Sets the pooling, the head and the width. */
bool mlc_load_modules(MlcArena *arena, const MlcFolder *folder, MlcTextEncoder *text);

#endif
