/* A byte that picks a sound checkpoint, and then a config.json to take the place of its own. */
#include "../unit/tiny_checkpoint.h"
#include "uses.h"

static MLC_VECTOR(MlcFolder) folders;

static MlcText *config_of(const MlcFolder *folder)
{
    MlcMemoryFile *file = (MlcMemoryFile *)folder->files;
    while (strcmp(file->name, "config.json") != 0)
        file++;
    return &file->contents;
}

void make_seeds(Seeds *seeds)
{
    for (size_t i = 0; tiny_model_types[i]; i++) {
        MlcFolder folder =
            make_tiny_checkpoint(seeds->arena, (TinyCheckpoint){.model_type = tiny_model_types[i]});
        MlcText config = *config_of(&folder);
        char *seed = MLC_NEW(seeds->arena, char, 1 + config.length);
        REQUIRE(seed && MLC_PUSH(seeds->arena, &folders, folder));
        seed[0] = (char)i;
        memcpy(seed + 1, config.bytes, config.length);
        add_seed(seeds, (MlcText){seed, 1 + config.length});
    }
}

bool try_input(MlcArena *arena, MlcText input)
{
    if (input.length == 0)
        return true;
    const MlcFolder *folder = &folders.items[(uint8_t)input.bytes[0] % folders.count];
    *config_of(folder) = (MlcText){input.bytes + 1, input.length - 1};
    return use_checkpoint(arena, folder);
}
