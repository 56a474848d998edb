#include "nn/hf/folder.h"

#include <stdarg.h>
#include <stdio.h>

#define NAME_BYTES 256
#define MAX_PARTS 3
#define BLOCK_OVERHEAD 768 /* more than its source, an arena and a section add to a weight */

static MlcHfFolder *new_folder(MlcArena *arena)
{
    MlcHfFolder *hf = MLC_NEW(arena, MlcHfFolder, 1);
    if (hf)
        *hf = (MlcHfFolder){.arena = arena, .prefix = ""};
    return hf;
}

MlcHfFolder *mlc_open_hf_folder(MlcArena *arena, const MlcFolder *folder)
{
    MlcHfFolder *hf = new_folder(arena);
    if (!hf || !mlc_check_folder(arena->ctx, folder) ||
        !mlc_open_config(arena, folder, "config.json", &hf->config))
        return NULL;
    if (mlc_open_safetensors(arena, folder, &hf->tensors))
        return hf;
    mlc_close_hf_folder(hf);
    return NULL;
}

MlcHfFolder *mlc_open_hf_subfolder(MlcArena *arena, const MlcFolder *folder, const char *name)
{
    char weights[NAME_BYTES], pickle[NAME_BYTES], config[NAME_BYTES];
    (void)snprintf(weights, sizeof(weights), "%s/model.safetensors", name);
    (void)snprintf(pickle, sizeof(pickle), "%s/pytorch_model.bin", name);
    (void)snprintf(config, sizeof(config), "%s/config.json", name);
    if (!mlc_has_file(folder, weights) && mlc_has_file(folder, pickle)) {
        mlc_record_error(arena->ctx, MLC_UNSUPPORTED,
                         "A pickle can run code, so the server never opens one. Convert it in "
                         "Python: load the folder with SentenceTransformer, then call save.",
                         "folder \"%.300s\" has weights in %s, not in %s", folder->path, pickle,
                         weights);
        return NULL;
    }
    MlcHfFolder *hf = new_folder(arena);
    if (!hf || !mlc_open_safetensors_file(arena, folder, weights, &hf->tensors))
        return NULL;
    return mlc_open_config(arena, folder, config, &hf->config) ? hf : NULL;
}

void mlc_close_hf_folder(MlcHfFolder *hf)
{
    mlc_close_config(&hf->config);
}

bool mlc_expect_weights(const MlcWeights *weights)
{
    size_t all = 0, largest_matrix = 0;
    for (size_t i = 0; i < weights->list.count; i++) {
        const MlcWeight *weight = weights->list.items[i];
        size_t bytes = mlc_weight_count(weight) * sizeof(float) + BLOCK_OVERHEAD;
        all += bytes;
        if (weight->role == MLC_ROLE_MATRIX)
            largest_matrix = MLC_MAX(largest_matrix, bytes);
    }
    /* A matrix is packed from a copy, which may be transposed from another. */
    mlc_expect_memory(weights->arena->ctx, all + 2 * largest_matrix);
    return mlc_require_memory(weights->arena->ctx, all);
}

void mlc_set_model_prefix(MlcHfFolder *hf, const char *prefix)
{
    hf->prefix = prefix;
}

void mlc_set_scope(MlcHfFolder *hf, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(hf->scope, sizeof(hf->scope), format, arguments);
    va_end(arguments);
}

/* Leaves the name without the prefix in spelling, for an error. */
static const MlcFileTensor *find_tensor(const MlcHfFolder *hf, const char *name, const char *suffix,
                                        char spelling[NAME_BYTES])
{
    (void)snprintf(spelling, NAME_BYTES, "%s%s%s%s", hf->prefix, hf->scope, name, suffix);
    const MlcFileTensor *tensor = mlc_find_tensor(&hf->tensors, spelling);
    (void)snprintf(spelling, NAME_BYTES, "%s%s%s", hf->scope, name, suffix);
    return tensor ? tensor : mlc_find_tensor(&hf->tensors, spelling);
}

bool mlc_folder_has_weight(MlcHfFolder *hf, const char *name)
{
    char spelling[NAME_BYTES];
    return find_tensor(hf, name, "", spelling) != NULL;
}

static const MlcFileTensor *find_matrix(const MlcHfFolder *hf, const char *name, const char *suffix,
                                        size_t rows, size_t columns)
{
    char spelling[NAME_BYTES];
    const MlcFileTensor *tensor = find_tensor(hf, name, suffix, spelling);
    if (tensor && tensor->count == rows * columns && (rows == 1 || tensor->shape.sizes[0] == rows))
        return tensor;
    return mlc_expect_tensor(&hf->tensors, tensor ? tensor->name : spelling,
                             rows == 1 ? MLC_SHAPE(columns) : MLC_SHAPE(rows, columns));
}

/* values is [rows, columns], and the tensor is [columns, rows]. */
static bool read_transposed(MlcContext *ctx, const MlcFileTensor *tensor, size_t rows,
                            size_t columns, float *values)
{
    MLC_SCRATCH(scratch, ctx);
    float *stored = MLC_NEW(&scratch, float, tensor->count);
    if (!stored || !mlc_read_tensor(ctx, tensor, stored))
        return false;
    for (size_t row = 0; row < rows && mlc_poll(ctx); row++) {
        for (size_t column = 0; column < columns; column++)
            values[row * columns + column] = stored[column * rows + row];
    }
    return mlc_poll(ctx);
}

typedef struct Source {
    MlcWeightOrigin base;
    MlcFileTensor parts[MAX_PARTS];
    size_t part_count, rows, columns; /* the shape is that of one part in the weight */
    bool transposes;
} Source;

static bool read_source(MlcContext *ctx, const MlcWeightOrigin *base, float *values)
{
    const Source *source = (const Source *)base;
    for (size_t i = 0; i < source->part_count; i++) {
        const MlcFileTensor *tensor = &source->parts[i];
        float *part = values + i * tensor->count;
        if (!(source->transposes ? read_transposed(ctx, tensor, source->rows, source->columns, part)
                                 : mlc_read_tensor(ctx, tensor, part)))
            return false;
    }
    return true;
}

static bool set_source(MlcHfFolder *hf, MlcWeight *weight, Source source)
{
    Source *kept = MLC_NEW(hf->arena, Source, 1);
    if (!kept)
        return false;
    *kept = source;
    kept->base.read = read_source;
    weight->source = &kept->base;
    return true;
}

static bool load(MlcHfFolder *hf, MlcWeight *weight, const char *const *names, const char *suffix,
                 bool transposes)
{
    size_t parts = 1, rows = weight->rows, columns = weight->columns;
    while (parts < MAX_PARTS && names[parts])
        parts++;
    *(rows == 1 ? &columns : &rows) /= parts;

    Source source = {
        .part_count = parts, .rows = rows, .columns = columns, .transposes = transposes};
    for (size_t i = 0; i < parts; i++) {
        const MlcFileTensor *tensor = find_matrix(hf, names[i], suffix, transposes ? columns : rows,
                                                  transposes ? rows : columns);
        if (!tensor)
            return false;
        source.parts[i] = *tensor;
    }
    return set_source(hf, weight, source);
}

bool mlc_load_slice(MlcHfFolder *hf, MlcWeight *weight, const char *name, uint32_t first_row,
                    uint32_t all_rows)
{
    const MlcFileTensor *tensor = find_matrix(hf, name, "", all_rows, weight->columns);
    if (!tensor)
        return false;
    MlcFileTensor slice = *tensor;
    slice.offset += tensor->bytes / all_rows * first_row;
    slice.bytes = tensor->bytes / all_rows * weight->rows;
    slice.count = mlc_weight_count(weight);
    return set_source(hf, weight, (Source){.parts = {slice}, .part_count = 1});
}

bool mlc_load_weight(MlcHfFolder *hf, MlcWeight *weight, const char *const *names)
{
    return load(hf, weight, names, "", false);
}

bool mlc_load_transposed(MlcHfFolder *hf, MlcWeight *weight, const char *const *names)
{
    return load(hf, weight, names, "", true);
}

bool mlc_load_linear(MlcHfFolder *hf, MlcLinear *layer, const char *const *names)
{
    return load(hf, &layer->matrix, names, ".weight", false) &&
           (!layer->bias.rows || load(hf, &layer->bias, names, ".bias", false));
}

bool mlc_load_norm(MlcHfFolder *hf, MlcNorm *norm, const char *name)
{
    /* Pretrained models that came from TensorFlow keep its names. */
    char spelling[NAME_BYTES];
    bool is_greek = find_tensor(hf, name, ".gamma", spelling) != NULL;
    return load(hf, &norm->gain, MLC_NAMES(name), is_greek ? ".gamma" : ".weight", false) &&
           (!norm->bias.rows ||
            load(hf, &norm->bias, MLC_NAMES(name), is_greek ? ".beta" : ".bias", false));
}
