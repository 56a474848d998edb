#include "nn/hf/folder.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/json_file.h"
#include "nn/hf/safetensors.h"

#define MAX_CONFIG_BYTES ((size_t)16 << 20)
#define NAME_BYTES 256
#define BLOCK_OVERHEAD 256 /* more than an arena or a section adds to a weight */

struct MlcHfFolder {
    MlcArena *arena;
    MlcFile config_file;
    json_t *config;
    MlcSafetensors tensors;
    const char *prefix;
    char scope[NAME_BYTES / 2];
};

MlcHfFolder *mlc_open_hf_folder(MlcArena *arena, const MlcFolder *folder)
{
    MlcHfFolder *checkpoint = MLC_NEW(arena, MlcHfFolder, 1);
    if (!checkpoint || !mlc_check_folder(arena->ctx, folder) ||
        !mlc_find_file(arena, folder, "config.json", &checkpoint->config_file) ||
        !mlc_open_safetensors(arena, folder, &checkpoint->tensors))
        return NULL;
    checkpoint->arena = arena;
    checkpoint->prefix = "";
    checkpoint->config = mlc_read_json_file(arena->ctx, &checkpoint->config_file, MAX_CONFIG_BYTES);
    return checkpoint->config ? checkpoint : NULL;
}

void mlc_close_hf_folder(MlcHfFolder *checkpoint)
{
    json_decref(checkpoint->config);
}

/* NULL where it is missing or null. */
static const json_t *setting_of(const MlcHfFolder *checkpoint, const char *key)
{
    const json_t *setting = json_object_get(checkpoint->config, key);
    return json_is_null(setting) ? NULL : setting;
}

/* The format describes the values that would do. Returns false. */
static MLC_PRINTF(3, 4) bool refuse_setting(const MlcHfFolder *checkpoint, const char *key,
                                            const char *format, ...)
{
    MlcContext *ctx = checkpoint->arena->ctx;
    const json_t *setting = setting_of(checkpoint, key);
    if (!setting)
        return MLC_BAD_FILE(ctx, &checkpoint->config_file, "it has no \"%s\"", key);

    char wanted[NAME_BYTES], hint[2 * NAME_BYTES], found[61] = "";
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(wanted, sizeof(wanted), format, arguments);
    va_end(arguments);
    (void)snprintf(hint, sizeof(hint), "Use a checkpoint in which it is %s.", wanted);
    if (json_is_number(setting))
        (void)snprintf(found, sizeof(found), "%.10g", json_number_value(setting));
    else
        (void)json_dumpb(setting, found, sizeof(found) - 1, JSON_ENCODE_ANY);
    return MLC_FAIL(ctx, MLC_UNSUPPORTED, hint, "%s %s in file \"%.300s\" is not supported", key,
                    found, checkpoint->config_file.path);
}

bool mlc_config_count(MlcHfFolder *checkpoint, const char *key, uint32_t least, uint32_t most,
                      uint32_t *value)
{
    const json_t *setting = setting_of(checkpoint, key);
    uint64_t count = *value;
    if ((setting && !mlc_json_whole(setting, most, &count)) || count < least)
        return refuse_setting(checkpoint, key, "a whole number from %u to %u", least, most);
    *value = (uint32_t)count;
    return true;
}

bool mlc_config_number(MlcHfFolder *checkpoint, const char *key, float least, float most,
                       float *value)
{
    const json_t *setting = setting_of(checkpoint, key);
    if (!setting)
        return true;
    double number = json_number_value(setting);
    if (!json_is_number(setting) || number < least || number > most)
        return refuse_setting(checkpoint, key, "a number from %g to %g", least, most);
    *value = (float)number;
    return true;
}

bool mlc_config_flag(MlcHfFolder *checkpoint, const char *key, bool *value)
{
    const json_t *setting = setting_of(checkpoint, key);
    if (setting && !json_is_boolean(setting))
        return refuse_setting(checkpoint, key, "true or false");
    *value = setting ? json_is_true(setting) : *value;
    return true;
}

bool mlc_config_forbid(MlcHfFolder *checkpoint, const char *key)
{
    const json_t *setting = setting_of(checkpoint, key);
    return !setting || json_is_false(setting) || refuse_setting(checkpoint, key, "false");
}

bool mlc_config_choice(MlcHfFolder *checkpoint, const char *key, const char *const *choices,
                       uint32_t *value)
{
    const json_t *setting = setting_of(checkpoint, key);
    char list[NAME_BYTES] = "";
    for (uint32_t i = 0; choices[i]; i++) {
        if (setting ? mlc_json_is(setting, choices[i]) : i == *value) {
            *value = i;
            return true;
        }
        const char *separator = choices[i + 1] ? ", " : " or ";
        size_t length = strlen(list);
        (void)snprintf(list + length, sizeof(list) - length, "%s\"%s\"", i ? separator : "",
                       choices[i]);
    }
    return refuse_setting(checkpoint, key, "%s", list);
}

bool mlc_expect_weights(const MlcWeights *weights)
{
    size_t bytes = 0;
    for (size_t i = 0; i < weights->list.count; i++)
        bytes += mlc_weight_count(weights->list.items[i]) * sizeof(float) + BLOCK_OVERHEAD;
    /* The section is held first beside the loaded weights, and then beside the image. */
    return mlc_expect_memory(weights->arena->ctx, 2 * bytes);
}

void mlc_set_model_prefix(MlcHfFolder *checkpoint, const char *prefix)
{
    checkpoint->prefix = prefix;
}

void mlc_set_scope(MlcHfFolder *checkpoint, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(checkpoint->scope, sizeof(checkpoint->scope), format, arguments);
    va_end(arguments);
}

/* Leaves the name without the prefix in spelling, for an error. */
static const MlcFileTensor *find_tensor(const MlcHfFolder *checkpoint, const char *name,
                                        const char *suffix, char spelling[NAME_BYTES])
{
    (void)snprintf(spelling, NAME_BYTES, "%s%s%s%s", checkpoint->prefix, checkpoint->scope, name,
                   suffix);
    const MlcFileTensor *tensor = mlc_find_tensor(&checkpoint->tensors, spelling);
    (void)snprintf(spelling, NAME_BYTES, "%s%s%s", checkpoint->scope, name, suffix);
    return tensor ? tensor : mlc_find_tensor(&checkpoint->tensors, spelling);
}

bool mlc_folder_has_weight(MlcHfFolder *checkpoint, const char *name)
{
    char spelling[NAME_BYTES];
    return find_tensor(checkpoint, name, "", spelling) != NULL;
}

static const MlcFileTensor *find_matrix(const MlcHfFolder *checkpoint, const char *name,
                                        const char *suffix, size_t rows, size_t columns)
{
    char spelling[NAME_BYTES];
    const MlcFileTensor *tensor = find_tensor(checkpoint, name, suffix, spelling);
    if (tensor && tensor->count == rows * columns && (rows == 1 || tensor->shape.sizes[0] == rows))
        return tensor;
    return mlc_expect_tensor(&checkpoint->tensors, tensor ? tensor->name : spelling,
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

static bool load(MlcHfFolder *checkpoint, MlcWeight *weight, const char *const *names,
                 const char *suffix, bool transposes)
{
    MlcContext *ctx = checkpoint->arena->ctx;
    size_t parts = 1, rows = weight->rows, columns = weight->columns;
    while (names[parts])
        parts++;
    *(rows == 1 ? &columns : &rows) /= parts;

    float *values = NULL;
    for (size_t i = 0; i < parts; i++) {
        const MlcFileTensor *tensor = find_matrix(
            checkpoint, names[i], suffix, transposes ? columns : rows, transposes ? rows : columns);
        /* Only now does the file vouch for the size. */
        if (tensor && !values)
            values = MLC_NEW(checkpoint->arena, float, mlc_weight_count(weight));
        if (!tensor || !values)
            return false;
        float *part = values + i * rows * columns;
        if (!(transposes ? read_transposed(ctx, tensor, rows, columns, part)
                         : mlc_read_tensor(ctx, tensor, part)))
            return false;
    }
    weight->form = MLC_WEIGHT_ROWS;
    weight->bytes = values;
    return true;
}

bool mlc_load_weight(MlcHfFolder *checkpoint, MlcWeight *weight, const char *const *names)
{
    return load(checkpoint, weight, names, "", false);
}

bool mlc_load_transposed(MlcHfFolder *checkpoint, MlcWeight *weight, const char *const *names)
{
    return load(checkpoint, weight, names, "", true);
}

bool mlc_load_linear(MlcHfFolder *checkpoint, MlcLinear *layer, const char *const *names)
{
    return load(checkpoint, &layer->matrix, names, ".weight", false) &&
           (!layer->bias.rows || load(checkpoint, &layer->bias, names, ".bias", false));
}

bool mlc_load_norm(MlcHfFolder *checkpoint, MlcNorm *norm, const char *name)
{
    /* Checkpoints that came from TensorFlow keep its names. */
    char spelling[NAME_BYTES];
    bool is_greek = find_tensor(checkpoint, name, ".gamma", spelling) != NULL;
    return load(checkpoint, &norm->gain, MLC_NAMES(name), is_greek ? ".gamma" : ".weight", false) &&
           (!norm->bias.rows ||
            load(checkpoint, &norm->bias, MLC_NAMES(name), is_greek ? ".beta" : ".bias", false));
}
