/*
 * print_subwords FOLDER MAX_TOKENS prints a line of token ids for each text on its standard input.
 * A zero byte ends each text.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "../unit/tiny_tokenizers.h"

static bool print_ids(MlcArena *arena, const char *path, uint32_t max_tokens)
{
    MlcText image;
    MlcSubwords subwords;
    bool done = compile_tokenizer(arena, &(MlcFolder){.path = path}, &image) &&
                open_tokenizer(arena->ctx, image, &subwords);

    MlcTokens tokens = {.arena = arena};
    char *text = NULL;
    for (size_t capacity = 0; done && getdelim(&text, &capacity, '\0', stdin) > 0;) {
        done = mlc_read_subwords(&subwords, mlc_text(text), max_tokens, &tokens);
        for (size_t i = 0; done && i < tokens.list.count; i++)
            printf(" %" PRIu64, tokens.list.items[i].id);
        putchar('\n');
    }
    free(text);
    return done;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        (void)fputs("usage: print_subwords FOLDER MAX_TOKENS <TEXTS\n", stderr);
        return EXIT_FAILURE;
    }
    MlcContext ctx;
    mlc_context_init(&ctx, &(MlcHost){0});
    MLC_SCRATCH(arena, &ctx);
    if (print_ids(&arena, argv[1], (uint32_t)strtoul(argv[2], NULL, 10)))
        return EXIT_SUCCESS;
    (void)fprintf(stderr, "%s\n", ctx.error.message);
    return EXIT_FAILURE;
}
