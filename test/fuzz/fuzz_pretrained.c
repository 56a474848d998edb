/*
 * A whole pretrained model folder. Or else a byte that picks a sound one, and then a config.json to
 * take the place of its own.
 */
#include "../unit/tiny_pretrained.h"
#include "uses.h"

static MLC_VECTOR(MlcFolder) folders;

static MlcText *config_of(const MlcFolder *folder)
{
    MlcMemoryFile *file = (MlcMemoryFile *)folder->files;
    while (strcmp(file->name, "config.json") != 0)
        file++;
    return &file->contents;
}

static void add_seeds_for(Seeds *seeds, const char *model_type)
{
    size_t index = folders.count;
    TinyPretrained tiny = {.model_type = model_type,
                           .storage = index % 2 ? "F16" : "BF16",
                           .is_sharded = index == 1,
                           .has_prefix = index == 2};
    MlcFolder folder = make_tiny_pretrained(seeds->arena, tiny);
    add_seed(seeds, pack_folder(seeds->arena, &folder));
    MlcBytes seed = {0};
    REQUIRE(MLC_PUSH(seeds->arena, &folders, folder) &&
            MLC_PUSH(seeds->arena, &seed, (uint8_t)index) &&
            mlc_append_text(seeds->arena, &seed, *config_of(&folder)));
    add_seed(seeds, (MlcText){(const char *)seed.items, seed.count});
}

void make_seeds(Seeds *seeds)
{
    for (size_t i = 0; tiny_model_types[i]; i++)
        add_seeds_for(seeds, tiny_model_types[i]);
    for (size_t i = 0; tiny_t5_types[i]; i++)
        add_seeds_for(seeds, tiny_t5_types[i]);
}

bool try_input(MlcArena *arena, MlcText input)
{
    MlcFolder folder = unpack_folder(arena, input);
    if (folder.file_count == 0 && input.length > 0) {
        folder = folders.items[(uint8_t)input.bytes[0] % folders.count];
        *config_of(&folder) = (MlcText){input.bytes + 1, input.length - 1};
    }
    return use_checkpoint(arena, &folder);
}
