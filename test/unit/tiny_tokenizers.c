#include "tiny_tokenizers.h"

#include <stdio.h>
#include <stdlib.h>

const char *const tiny_tokenizer_names[TINY_TOKENIZERS] = {"wordpiece", "byte_pairs", "unigram",
                                                           "xlnet", "stripping"};

MlcText read_tokenizer_file(MlcArena *arena, const char *name)
{
    char file_name[64];
    (void)snprintf(file_name, sizeof(file_name), "%s.json", name);
    MlcFile file;
    char *bytes = NULL;
    if (mlc_find_file(arena, &(MlcFolder){.path = "test/unit/tokenizers"}, file_name, &file))
        bytes = MLC_NEW(arena, char, file.length + 1);
    if (bytes && mlc_read_file_part(arena->ctx, &file, 0, file.length, bytes))
        return mlc_text(bytes);
    (void)fprintf(stderr, "%s\n", arena->ctx->error.message);
    abort();
}

bool compile_tokenizer(MlcArena *arena, const MlcFolder *folder, MlcText *image)
{
    MLC_SCRATCH(scratch, arena->ctx);
    MlcImageWriter writer = {.arena = &scratch};
    if (!mlc_compile_subwords(&writer, folder))
        return false;
    image->bytes = (const char *)mlc_finish_image(&writer, arena, &image->length);
    return image->bytes != NULL;
}

bool compile_tokenizer_json(MlcArena *arena, MlcText json, MlcText *image)
{
    MlcMemoryFile file = {"tokenizer.json", json};
    return compile_tokenizer(arena, &(MlcFolder){"tiny", &file, 1}, image);
}

bool open_tokenizer(MlcContext *ctx, MlcText image, MlcSubwords *subwords)
{
    MlcImageReader reader;
    return mlc_open_image(ctx, image.bytes, image.length, true, &reader) &&
           mlc_open_subwords(&reader, subwords);
}
