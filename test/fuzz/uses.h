/* Puts what a target has opened to use, and requires sound results. */
#ifndef MLC_FUZZ_USES_H
#define MLC_FUZZ_USES_H

#include "../unit/topics.h"
#include "target.h"
#include "text/subword/subwords.h"

/* Each token has a valid id and spelling, and a span within text. */
void require_sound_tokens(const MlcSubwords *subwords, MlcText text, const MlcTokens *tokens);

/* Opens the image as untrusted, and makes every kind of call on it. */
bool use_tokenizer(MlcArena *arena, MlcText image);

/* Imports the folder, verifies the result, and embeds a text. */
bool use_checkpoint(MlcArena *arena, const MlcFolder *folder);

/* Trains a model and opens it. Whatever training gives must pass verification. */
MlcModel *train_soundly(MlcArena *arena, const Topics *topics, const char *options);

#endif
