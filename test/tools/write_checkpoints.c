/* write_checkpoints FOLDER [SEED] writes a tiny pretrained model of each model type to FOLDER/TYPE.
 */
#include <stdio.h>
#include <stdlib.h>

#include "../unit/tiny_pretrained.h"

static bool write_types(MlcArena *arena, const char *parent, const char *const *types,
                        uint64_t seed)
{
    for (; *types; types++) {
        char path[4096];
        (void)snprintf(path, sizeof(path), "%s/%s", parent, *types);
        MlcFolder folder = make_tiny_pretrained(
            arena, (TinyPretrained){.model_type = *types, .seed = seed, .has_prefix = true});
        if (!save_folder(&folder, path)) {
            perror(path);
            return false;
        }
    }
    return true;
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3) {
        (void)fputs("usage: write_checkpoints FOLDER [SEED]\n", stderr);
        return EXIT_FAILURE;
    }
    MlcContext ctx;
    mlc_context_init(&ctx, &(MlcHost){0});
    MLC_SCRATCH(arena, &ctx);
    uint64_t seed = argc == 3 ? strtoull(argv[2], NULL, 10) : 0;
    return write_types(&arena, argv[1], tiny_model_types, seed) &&
                   write_types(&arena, argv[1], tiny_t5_types, seed) &&
                   write_types(&arena, argv[1], (const char *[]){TINY_SENTENCE_TYPE, NULL}, seed)
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}
