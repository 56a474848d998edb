/* A whole checkpoint folder. */
#include "../unit/tiny_checkpoint.h"
#include "uses.h"

void make_seeds(Seeds *seeds)
{
    for (size_t i = 0; tiny_model_types[i]; i++) {
        TinyCheckpoint tiny = {.model_type = tiny_model_types[i],
                               .storage = i % 2 ? "F16" : "BF16",
                               .is_sharded = i == 1,
                               .has_prefix = i == 2};
        MlcFolder folder = make_tiny_checkpoint(seeds->arena, tiny);
        add_seed(seeds, pack_folder(seeds->arena, &folder));
    }
}

bool try_input(MlcArena *arena, MlcText input)
{
    MlcFolder folder = unpack_folder(arena, input);
    return use_checkpoint(arena, &folder);
}
