/* The files that test/reference/tiny_tokenizers.py writes, and the way from files to a tokenizer.
 */
#ifndef MLC_TEST_TINY_TOKENIZERS_H
#define MLC_TEST_TINY_TOKENIZERS_H

#include "text/subword/subwords.h"

#define TINY_TOKENIZERS 5
extern const char *const tiny_tokenizer_names[TINY_TOKENIZERS];

/* The contents of test/unit/tokenizers/NAME.json, terminated. A failure ends the program. */
MlcText read_tokenizer_file(MlcArena *arena, const char *name);

bool compile_tokenizer(MlcArena *arena, const MlcFolder *folder, MlcText *image);

/* From the contents of a tokenizer.json. */
bool compile_tokenizer_json(MlcArena *arena, MlcText json, MlcText *image);

/* As an untrusted image. */
bool open_tokenizer(MlcContext *ctx, MlcText image, MlcSubwords *subwords);

#endif
