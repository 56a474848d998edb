/* A folder with tokenizer.json, or with vocab.txt and its settings. */
#include "../unit/tiny_tokenizers.h"
#include "uses.h"

void make_seeds(Seeds *seeds)
{
    for (int kind = 0; kind < TINY_TOKENIZERS; kind++) {
        MlcMemoryFile file = {"tokenizer.json",
                              read_tokenizer_file(seeds->arena, tiny_tokenizer_names[kind])};
        add_seed(seeds, pack_folder(seeds->arena, &(MlcFolder){"", &file, 1}));
    }
    MlcMemoryFile older[] = {
        {"vocab.txt", mlc_text("[UNK]\n[CLS]\n[SEP]\nthe\nread\n##er\n")},
        {"tokenizer_config.json",
         mlc_text("{\"do_lower_case\":true,\"unk_token\":{\"content\":\"[UNK]\"},"
                  "\"added_tokens_decoder\":{\"6\":{\"content\":\"<mask>\",\"lstrip\":true}}}")},
    };
    add_seed(seeds, pack_folder(seeds->arena, &(MlcFolder){"", older, 2}));
    MlcMemoryFile composing[] = {
        {"tokenizer.json",
         mlc_text(
             "{\"normalizer\":{\"type\":\"NFKC\"},\"pre_tokenizer\":{\"type\":\"WhitespaceSplit\"},"
             "\"added_tokens\":[{\"id\":6,\"content\":\"<mask>\"}],"
             "\"model\":{\"type\":\"WordPiece\",\"unk_token\":\"?\",\"vocab\":{\"?\":0}}}")},
        older[1],
    };
    add_seed(seeds, pack_folder(seeds->arena, &(MlcFolder){"", composing, 2}));
}

bool try_input(MlcArena *arena, MlcText input)
{
    MlcFolder folder = unpack_folder(arena, input);
    MlcText image;
    if (!compile_tokenizer(arena, &folder, &image))
        return false;
    bool used = use_tokenizer(arena, image);
    /* Whatever compiles must pass verification. */
    REQUIRE(arena->ctx->error.status != MLC_BAD_IMAGE);
    return used;
}
