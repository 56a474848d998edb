/* A folder of safetensors files, or only a header, which is given its length and some data. */
#include <float.h>

#include "../unit/case_file.h"
#include "base/bits.h"
#include "target.h"

#define DATA_BYTES 64

static const char *const headers[] = {
    "{\"__metadata__\":{},\"a\":{\"dtype\":\"F32\",\"shape\":[2,3],\"data_offsets\":[0,24]},"
    "\"b\":{\"dtype\":\"F16\",\"shape\":[4],\"data_offsets\":[24,32]}}",
    "{\"c\":{\"dtype\":\"BF16\",\"shape\":[],\"data_offsets\":[1,3]},"
    "\"d\":{\"dtype\":\"F32\",\"shape\":[0,9],\"data_offsets\":[3,3]}}",
};

static MlcMemoryFile file_with(MlcArena *arena, const char *name, MlcText header)
{
    uint64_t length = header.length;
    char *bytes = MLC_NEW(arena, char, sizeof(length) + length + DATA_BYTES);
    REQUIRE(bytes);
    memcpy(bytes, &length, sizeof(length));
    memcpy(bytes + sizeof(length), header.bytes, length);
    return (MlcMemoryFile){name, {bytes, sizeof(length) + length + DATA_BYTES}};
}

void make_seeds(Seeds *seeds)
{
    MlcMemoryFile files[] = {
        file_with(seeds->arena, "model.safetensors", mlc_text(headers[0])),
        file_with(seeds->arena, "1", mlc_text(headers[0])),
        file_with(seeds->arena, "2", mlc_text(headers[1])),
        {"model.safetensors.index.json",
         mlc_text("{\"weight_map\":{\"a\":\"1\",\"b\":\"1\",\"c\":\"2\",\"d\":\"2\"}}")},
    };
    add_seed(seeds, mlc_text(headers[0]));
    add_seed(seeds, mlc_text(headers[1]));
    add_seed(seeds, pack_folder(seeds->arena, &(MlcFolder){"", files, 1}));
    add_seed(seeds, pack_folder(seeds->arena, &(MlcFolder){"", files + 1, 3}));
}

bool try_input(MlcArena *arena, MlcText input)
{
    MlcMemoryFile file = file_with(arena, "model.safetensors", input);
    MlcFolder folder = unpack_folder(arena, input);
    if (folder.file_count == 0)
        folder = (MlcFolder){folder.path, &file, 1};
    MlcSafetensors tensors;
    if (!mlc_open_safetensors(arena, &folder, &tensors))
        return false;
    for (size_t i = 0; i < tensors.count; i++) {
        const MlcFileTensor *tensor = &tensors.tensors[i];
        REQUIRE(mlc_find_tensor(&tensors, tensor->name) == tensor);
        const float *values = load_tensor(arena, &tensors, tensor->name, tensor->shape);
        if (!values)
            return false;
        REQUIRE(mlc_all_within(values, tensor->count, -FLT_MAX, FLT_MAX));
    }
    return true;
}
