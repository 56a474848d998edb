/* Any bytes as text, through each kind of tokenizer. A limit must give the first of all tokens. */
#include "../unit/tiny_tokenizers.h"
#include "base/json_file.h"
#include "uses.h"

static MlcSubwords tokenizers[TINY_TOKENIZERS];

void make_seeds(Seeds *seeds)
{
    MlcArena *arena = seeds->arena;
    for (int kind = 0; kind < TINY_TOKENIZERS; kind++) {
        MlcText image, json = read_tokenizer_file(arena, tiny_tokenizer_names[kind]);
        REQUIRE(compile_tokenizer_json(arena, json, &image) &&
                open_tokenizer(arena->run, image, &tokenizers[kind]));
    }
    json_auto_t *expected = json_loads(read_tokenizer_file(arena, "expected").bytes, 0, NULL);
    const json_t *texts = json_object_get(expected, "texts");
    /* The spaces make each text cross the end of the first window that is read. */
    for (size_t i = 0; i < json_array_size(texts); i++) {
        MlcText text = mlc_json_text(json_array_get(texts, i));
        size_t spaces = 110;
        char *seed = MLC_NEW(arena, char, spaces + text.length);
        REQUIRE(seed);
        memset(seed, ' ', spaces);
        memcpy(seed + spaces, text.bytes, text.length);
        add_seed(seeds, (MlcText){seed, spaces + text.length});
    }
}

bool try_input(MlcArena *arena, MlcText input)
{
    MlcTokens all = {.arena = arena}, first = {.arena = arena};
    uint32_t limit = 1 + input.length % 8;
    for (const MlcSubwords *each = tokenizers; each < tokenizers + TINY_TOKENIZERS; each++) {
        REQUIRE(mlc_read_bare_subwords(each, input, UINT32_MAX, &all) &&
                mlc_read_bare_subwords(each, input, limit, &first));
        require_sound_tokens(each, input, &all);
        REQUIRE(first.list.count == MLC_MIN(limit, all.list.count));
        for (size_t i = 0; i < first.list.count; i++)
            REQUIRE(first.list.items[i].id == all.list.items[i].id);
    }
    return true;
}
