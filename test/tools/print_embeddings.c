/*
 * print_embeddings FOLDER imports a pretrained model, and prints its peak memory in bytes. It then
 * prints a line for each text on its standard input, with what mlc_embed gives. A zero byte ends
 * each text.
 */
#include <stdio.h>
#include <stdlib.h>

#include "model/predict/abilities.h"
#include "model/train/import.h"

/* The default of mlcseq.max_training_memory. */
#define MEMORY_LIMIT ((size_t)2 << 30)

static bool print_embeddings(MlcArena *arena, const char *path)
{
    size_t bytes;
    const uint8_t *image = mlc_pretrained_image(arena, &(MlcFolder){.path = path}, &bytes);
    MlcModel *model = image ? mlc_model_open(arena, image, bytes) : NULL;
    bool done = model != NULL;
    printf("%zu\n", arena->ctx->memory_peak);

    char *text = NULL;
    for (size_t capacity = 0; done && getdelim(&text, &capacity, '\0', stdin) > 0;) {
        const float *values;
        size_t width;
        done = mlc_model_embed(model, mlc_text(text), &values, &width);
        for (size_t i = 0; done && i < width; i++)
            printf(" %.9g", values[i]);
        putchar('\n');
    }
    free(text);
    return done;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        (void)fputs("usage: print_embeddings FOLDER <TEXTS\n", stderr);
        return EXIT_FAILURE;
    }
    MlcContext ctx;
    mlc_context_init(&ctx, &(MlcHost){.memory_limit = MEMORY_LIMIT});
    MLC_SCRATCH(arena, &ctx);
    if (print_embeddings(&arena, argv[1]))
        return EXIT_SUCCESS;
    (void)fprintf(stderr, "%s\n", ctx.error.message);
    return EXIT_FAILURE;
}
