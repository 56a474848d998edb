/* An image that holds a tokenizer's sections. */
#include "../unit/tiny_tokenizers.h"
#include "uses.h"

void make_seeds(Seeds *seeds)
{
    for (int kind = 0; kind < TINY_TOKENIZERS; kind++) {
        MlcText image, json = read_tokenizer_file(seeds->arena, tiny_tokenizer_names[kind]);
        REQUIRE(compile_tokenizer_json(seeds->arena, json, &image));
        add_seed(seeds, image);
    }
}

bool try_input(MlcArena *arena, MlcText input)
{
    return use_tokenizer(arena, input);
}
