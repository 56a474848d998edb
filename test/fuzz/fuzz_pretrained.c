/*
 * A whole pretrained model folder. Or else a byte that picks a JSON file of a sound one, and then
 * the contents to take its place.
 */
#include "../unit/tiny_pretrained.h"
#include "uses.h"

typedef struct Subject {
    MlcFolder folder;
    MlcMemoryFile *file;
} Subject;

static MLC_VECTOR(Subject) subjects;

static void add_seeds_for(Seeds *seeds, MlcFolder folder)
{
    add_seed(seeds, pack_folder(seeds->arena, &folder));
    for (size_t i = 0; i < folder.file_count; i++) {
        MlcMemoryFile *file = (MlcMemoryFile *)&folder.files[i];
        if (!strstr(file->name, "config") && strcmp(file->name, "modules.json") != 0)
            continue;
        MlcBytes seed = {0};
        REQUIRE(MLC_PUSH(seeds->arena, &seed, (uint8_t)subjects.count) &&
                MLC_PUSH(seeds->arena, &subjects, (Subject){folder, file}) &&
                mlc_append_text(seeds->arena, &seed, file->contents));
        add_seed(seeds, (MlcText){(const char *)seed.items, seed.count});
    }
}

static MlcFolder tiny(MlcArena *arena, const char *model_type, size_t variant)
{
    return make_tiny_pretrained(arena, (TinyPretrained){.model_type = model_type,
                                                        .storage = variant % 2 ? "F16" : "BF16",
                                                        .is_sharded = variant == 1,
                                                        .has_prefix = variant == 2});
}

void make_seeds(Seeds *seeds)
{
    MlcArena *arena = seeds->arena;
    for (size_t i = 0; tiny_model_types[i]; i++)
        add_seeds_for(seeds, tiny(arena, tiny_model_types[i], i));
    for (size_t i = 0; tiny_t5_types[i]; i++)
        add_seeds_for(seeds, tiny(arena, tiny_t5_types[i], i));
    add_seeds_for(seeds, tiny(arena, TINY_SENTENCE_TYPE, 0));
    add_seeds_for(
        seeds, with_file(arena, tiny(arena, "modernbert", 0), "tokenizer_config.json",
                         "{'model_max_length': 9, 'add_prefix_space': true, 'cls_token': '<s>',"
                         " 'added_tokens_decoder': {'3': {'content': '<unk>', 'lstrip': true}}}"));
}

bool try_input(MlcArena *arena, MlcText input)
{
    MlcFolder folder = unpack_folder(arena, input);
    if (folder.file_count > 0 || input.length == 0)
        return use_checkpoint(arena, &folder);
    const Subject *subject = &subjects.items[(uint8_t)input.bytes[0] % subjects.count];
    MlcText sound = subject->file->contents;
    subject->file->contents = (MlcText){input.bytes + 1, input.length - 1};
    bool is_used = use_checkpoint(arena, &subject->folder);
    subject->file->contents = sound;
    return is_used;
}
