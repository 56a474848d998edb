/*
 * A file is a u64 length, a JSON header of that length, and the tensors' bytes. The header gives
 * each tensor's type, shape and range of those bytes.
 */
#include "nn/hf/safetensors.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/bits.h"
#include "base/json_file.h"

#define SINGLE_FILE "model.safetensors"
#define INDEX_FILE "model.safetensors.index.json"
#define MAX_HEADER_BYTES 100000000 /* as the format specifies */
#define MAX_SHARDS 1000
#define MAX_TENSORS 100000
#define VALUES_A_STEP ((size_t)1 << 18)
#define SHAPE_TEXT_BYTES (MLC_MAX_TENSOR_RANK * 24)

typedef struct Opening {
    MlcArena *arena;
    const MlcFolder *folder;
    MlcPool strings;
    MLC_VECTOR(MlcFileTensor) tensors;
} Opening;

/* 0 for a type that is not listed. Such a tensor does no harm until it is asked for. */
static size_t bytes_of_type(const char *type)
{
    static const struct {
        const char *name;
        size_t bytes;
    } types[] = {{"F32", 4}, {"F16", 2}, {"BF16", 2}, {"F64", 8}, {"I64", 8},
                 {"U64", 8}, {"I32", 4}, {"U32", 4},  {"I16", 2}, {"U16", 2},
                 {"I8", 1},  {"U8", 1},  {"BOOL", 1}};
    for (size_t i = 0; i < MLC_COUNT_OF(types); i++) {
        if (strcmp(type, types[i].name) == 0)
            return types[i].bytes;
    }
    return 0;
}

static const char *keep_string(Opening *opening, const char *string)
{
    return mlc_pool_copy(opening->arena, &opening->strings, string, strlen(string) + 1);
}

static bool read_shape(const json_t *sizes, MlcFileTensor *tensor)
{
    if (!json_is_array(sizes) || json_array_size(sizes) > MLC_MAX_TENSOR_RANK)
        return false;
    tensor->shape.rank = (uint32_t)json_array_size(sizes);
    tensor->count = 1;
    for (uint32_t i = 0; i < tensor->shape.rank; i++) {
        uint64_t *size = &tensor->shape.sizes[i];
        if (!mlc_json_whole(json_array_get(sizes, i), UINT64_MAX, size) ||
            __builtin_mul_overflow(tensor->count, *size, &tensor->count))
            return false;
    }
    return true;
}

static bool add_tensor(Opening *opening, const MlcFile *file, uint64_t data_start, const char *name,
                       const json_t *entry)
{
    MlcContext *ctx = opening->arena->ctx;
    MlcFileTensor tensor = {.file = file};
    const char *type = json_string_value(json_object_get(entry, "dtype"));
    const json_t *range = json_object_get(entry, "data_offsets");
    uint64_t begin, end, bytes;
    if (!type || !read_shape(json_object_get(entry, "shape"), &tensor) ||
        json_array_size(range) != 2 ||
        !mlc_json_whole(json_array_get(range, 1), UINT64_MAX, &end) ||
        !mlc_json_whole(json_array_get(range, 0), end, &begin))
        return MLC_BAD_FILE(ctx, file, "tensor \"%.100s\" has no valid type, shape and offsets",
                            name);
    if (end > file->length - data_start)
        return MLC_BAD_FILE(ctx, file, "it ends before tensor \"%.100s\" does", name);
    size_t width = bytes_of_type(type);
    if (width && (__builtin_mul_overflow(tensor.count, width, &bytes) || bytes != end - begin))
        return MLC_BAD_FILE(ctx, file, "the size of tensor \"%.100s\" disagrees with its shape",
                            name);
    if (opening->tensors.count == MAX_TENSORS)
        return MLC_FAIL(ctx, MLC_TOO_LARGE, "Use a smaller pretrained model.",
                        "file \"%.300s\" brings the number of tensors above %d", file->path,
                        MAX_TENSORS);
    tensor.name = keep_string(opening, name);
    tensor.type = keep_string(opening, type);
    tensor.offset = data_start + begin;
    tensor.bytes = end - begin;
    return tensor.name && tensor.type && MLC_PUSH(opening->arena, &opening->tensors, tensor);
}

static int compare_places(const void *left, const void *right)
{
    const MlcFileTensor *a = left, *b = right;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const MlcFileTensor *)left)->name, ((const MlcFileTensor *)right)->name);
}

static bool check_overlaps(MlcContext *ctx, MlcFileTensor *tensors, size_t count)
{
    qsort(tensors, count, sizeof(*tensors), compare_places);
    for (size_t i = 1; i < count; i++) {
        if (tensors[i].offset < tensors[i - 1].offset + tensors[i - 1].bytes)
            return MLC_BAD_FILE(ctx, tensors[i].file, "tensors \"%.100s\" and \"%.100s\" overlap",
                                tensors[i - 1].name, tensors[i].name);
    }
    return true;
}

static json_t *read_header(MlcContext *ctx, const MlcFile *file, uint64_t *data_start)
{
    uint64_t length;
    if (!mlc_read_file_part(ctx, file, 0, sizeof(length), &length))
        return NULL;
    if (length > MAX_HEADER_BYTES || length > file->length - sizeof(length)) {
        mlc_record_bad_file(ctx, file, "its header claims %" PRIu64 " bytes", length);
        return NULL;
    }
    *data_start = sizeof(length) + length;
    MLC_SCRATCH(scratch, ctx);
    char *text = MLC_NEW(&scratch, char, length);
    if (!text || !mlc_read_file_part(ctx, file, sizeof(length), length, text))
        return NULL;
    return mlc_parse_json(ctx, file, (MlcText){text, length});
}

/* Returns the file, or NULL. */
static const MlcFile *add_file(Opening *opening, const char *name)
{
    MlcArena *arena = opening->arena;
    MlcFile *file = MLC_NEW(arena, MlcFile, 1);
    if (!file || !mlc_find_file(arena, opening->folder, name, file))
        return NULL;
    uint64_t data_start;
    json_auto_t *header = read_header(arena->ctx, file, &data_start);
    if (!header)
        return NULL;
    size_t first = opening->tensors.count;
    const char *key;
    json_t *entry;
    json_object_foreach(header, key, entry)
    {
        if (strcmp(key, "__metadata__") != 0 && !add_tensor(opening, file, data_start, key, entry))
            return NULL;
    }
    size_t added = opening->tensors.count - first;
    return added == 0 || check_overlaps(arena->ctx, opening->tensors.items + first, added) ? file
                                                                                           : NULL;
}

static bool finish_opening(Opening *opening, const MlcFile *file, MlcSafetensors *tensors)
{
    MlcContext *ctx = opening->arena->ctx;
    if (!MLC_RESERVE(opening->arena, &opening->tensors, 1))
        return false;
    MlcFileTensor *list = opening->tensors.items;
    *tensors = (MlcSafetensors){ctx, file->path, list, opening->tensors.count};
    qsort(list, tensors->count, sizeof(*list), compare_names);
    for (size_t i = 1; i < tensors->count; i++) {
        if (compare_names(&list[i - 1], &list[i]) == 0)
            return MLC_BAD_FILE(ctx, file, "two shards hold tensor \"%.100s\"", list[i].name);
    }
    return true;
}

bool mlc_open_safetensors_file(MlcArena *arena, const MlcFolder *folder, const char *name,
                               MlcSafetensors *tensors)
{
    Opening opening = {.arena = arena, .folder = folder};
    const MlcFile *file = add_file(&opening, name);
    return file && finish_opening(&opening, file, tensors);
}

/* "." and ".." pass, but are then refused for not being regular files. */
static bool is_file_name(MlcText name)
{
    return name.length > 0 && strlen(name.bytes) == name.length && !strchr(name.bytes, '/');
}

static bool open_shards(MlcArena *arena, const MlcFolder *folder, MlcSafetensors *tensors)
{
    MlcContext *ctx = arena->ctx;
    MlcFile file;
    if (!mlc_find_file(arena, folder, INDEX_FILE, &file))
        return false;
    json_auto_t *index = mlc_read_json_file(ctx, &file, MAX_HEADER_BYTES);
    if (!index)
        return false;
    json_t *places = json_object_get(index, "weight_map"), *place;
    if (!json_is_object(places) || json_object_size(places) > MAX_TENSORS)
        return MLC_BAD_FILE(ctx, &file, "it has no valid \"weight_map\"");

    Opening opening = {.arena = arena, .folder = folder};
    const char *shards[MAX_SHARDS], *key;
    size_t shard_count = 0;
    json_object_foreach(places, key, place)
    {
        MlcText name = mlc_json_text(place);
        if (!is_file_name(name))
            return MLC_BAD_FILE(ctx, &file, "shard \"%.*s\" is not a file of its own folder",
                                MLC_QUOTE(name));
        size_t shard = 0;
        while (shard < shard_count && strcmp(shards[shard], name.bytes) != 0)
            shard++;
        if (shard == MAX_SHARDS)
            return MLC_BAD_FILE(ctx, &file, "it names more than %d shards", MAX_SHARDS);
        if (!mlc_poll(ctx) || (shard == shard_count && !add_file(&opening, name.bytes)))
            return false;
        shards[shard] = name.bytes;
        shard_count = MLC_MAX(shard_count, shard + 1);
    }
    return finish_opening(&opening, &file, tensors);
}

bool mlc_open_safetensors(MlcArena *arena, const MlcFolder *folder, MlcSafetensors *tensors)
{
    if (mlc_has_file(folder, SINGLE_FILE))
        return mlc_open_safetensors_file(arena, folder, SINGLE_FILE, tensors);
    if (mlc_has_file(folder, INDEX_FILE))
        return open_shards(arena, folder, tensors);
    if (mlc_has_file(folder, "pytorch_model.bin") ||
        mlc_has_file(folder, "pytorch_model.bin.index.json"))
        return MLC_FAIL(arena->ctx, MLC_UNSUPPORTED,
                        "A pickle can run code, so the server never opens one. Convert it in "
                        "Python: load the folder with transformers' from_pretrained, then call "
                        "save_pretrained on the model.",
                        "folder \"%.300s\" has its weights in pytorch_model.bin, not in %s",
                        folder->path, SINGLE_FILE);
    return mlc_check_folder(arena->ctx, folder) &&
           MLC_FAIL(arena->ctx, MLC_MISSING_FILE, "Download the model's safetensors files.",
                    "folder \"%.300s\" has no %s", folder->path, SINGLE_FILE);
}

const MlcFileTensor *mlc_find_tensor(const MlcSafetensors *tensors, const char *name)
{
    return bsearch(&(MlcFileTensor){.name = name}, tensors->tensors, tensors->count,
                   sizeof(MlcFileTensor), compare_names);
}

static const char *spell_shape(const MlcShape *shape, char text[SHAPE_TEXT_BYTES])
{
    size_t length = 0;
    text[0] = '\0';
    for (uint32_t i = 0; i < shape->rank; i++)
        length += (size_t)sprintf(text + length, "%s%" PRIu64, i ? ", " : "", shape->sizes[i]);
    return text;
}

const MlcFileTensor *mlc_expect_tensor(const MlcSafetensors *tensors, const char *name,
                                       MlcShape shape)
{
    const char *hint = "Check that the weights and config.json come from the same model.";
    const MlcFileTensor *tensor = mlc_find_tensor(tensors, name);
    if (!tensor) {
        mlc_record_error(tensors->ctx, MLC_BAD_DATA, hint,
                         "file \"%.300s\" has no tensor \"%.100s\"", tensors->path, name);
        return NULL;
    }
    if (tensor->shape.rank == shape.rank &&
        memcmp(tensor->shape.sizes, shape.sizes, shape.rank * sizeof(*shape.sizes)) == 0)
        return tensor;
    char found[SHAPE_TEXT_BYTES], wanted[SHAPE_TEXT_BYTES];
    mlc_record_error(tensors->ctx, MLC_BAD_DATA, hint,
                     "tensor \"%.100s\" in file \"%.300s\" has shape [%s], not [%s]", name,
                     tensor->file->path, spell_shape(&tensor->shape, found),
                     spell_shape(&shape, wanted));
    return NULL;
}

static float float_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof(value));
    return value;
}

static float widen_f16(uint32_t half)
{
    uint32_t exponent = half >> 10 & 31, fraction = half & 1023;
    float size =
        exponent == 0
            ? (float)fraction * 0x1p-24F
            : float_of_bits((exponent == 31 ? 255 : exponent + 127 - 15) << 23 | fraction << 13);
    return half >> 15 ? -size : size;
}

/* The 16-bit values lie at the start of values, so it works from the end. */
static void widen_in_place(float *values, size_t count, bool is_bf16)
{
    for (size_t i = count; i-- > 0;) {
        uint16_t half;
        memcpy(&half, (const uint8_t *)values + i * sizeof(half), sizeof(half));
        values[i] = is_bf16 ? float_of_bits((uint32_t)half << 16) : widen_f16(half);
    }
}

static bool check_type(MlcContext *ctx, const MlcFileTensor *tensor)
{
    const char *type = tensor->type;
    return strcmp(type, "F32") == 0 || strcmp(type, "F16") == 0 || strcmp(type, "BF16") == 0 ||
           MLC_FAIL(ctx, MLC_UNSUPPORTED, "Use a pretrained model in F32, F16 or BF16.",
                    "tensor \"%.100s\" in file \"%.300s\" has type %.20s", tensor->name,
                    tensor->file->path, type);
}

bool mlc_read_tensor(MlcContext *ctx, const MlcFileTensor *tensor, float *values)
{
    if (!check_type(ctx, tensor))
        return false;
    size_t width = bytes_of_type(tensor->type);
    for (size_t at = 0; at < tensor->count; at += VALUES_A_STEP) {
        size_t count = MLC_MIN(tensor->count - at, VALUES_A_STEP);
        if (!mlc_read_file_part(ctx, tensor->file, tensor->offset + at * width, count * width,
                                values + at))
            return false;
        if (width != sizeof(float))
            widen_in_place(values + at, count, strcmp(tensor->type, "BF16") == 0);
        if (!mlc_all_within(values + at, count, -FLT_MAX, FLT_MAX))
            return MLC_BAD_FILE(ctx, tensor->file,
                                "tensor \"%.100s\" holds a value that is not finite", tensor->name);
    }
    return true;
}
