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
    MlcHfFolder *hf = MLC_NEW(arena, MlcHfFolder, 1);
    if (!hf || !mlc_check_folder(arena->ctx, folder) ||
        !mlc_find_file(arena, folder, "config.json", &hf->config_file) ||
        !mlc_open_safetensors(arena, folder, &hf->tensors))
        return NULL;
    hf->arena = arena;
    hf->prefix = "";
    hf->config = mlc_read_json_file(arena->ctx, &hf->config_file, MAX_CONFIG_BYTES);
    return hf->config ? hf : NULL;
}

void mlc_close_hf_folder(MlcHfFolder *hf)
{
    json_decref(hf->config);
}

/* NULL where it is missing or null. */
static const json_t *setting_of(const MlcHfFolder *hf, const char *key)
{
    const json_t *setting = json_object_get(hf->config, key);
    return json_is_null(setting) ? NULL : setting;
}

/* The format describes the values that would do. Returns false. */
static MLC_PRINTF(3, 4) bool refuse_setting(const MlcHfFolder *hf, const char *key,
                                            const char *format, ...)
{
    MlcContext *ctx = hf->arena->ctx;
    const json_t *setting = setting_of(hf, key);
    if (!setting)
        return MLC_BAD_FILE(ctx, &hf->config_file, "it has no \"%s\"", key);

    char wanted[NAME_BYTES], hint[2 * NAME_BYTES], found[61] = "";
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(wanted, sizeof(wanted), format, arguments);
    va_end(arguments);
    (void)snprintf(hint, sizeof(hint), "Use a pretrained model in which it is %s.", wanted);
    if (json_is_number(setting))
        (void)snprintf(found, sizeof(found), "%.10g", json_number_value(setting));
    else
        (void)json_dumpb(setting, found, sizeof(found) - 1, JSON_ENCODE_ANY);
    return MLC_FAIL(ctx, MLC_UNSUPPORTED, hint, "%s %s in file \"%.300s\" is not supported", key,
                    found, hf->config_file.path);
}

bool mlc_config_count(MlcHfFolder *hf, const char *key, uint32_t least, uint32_t most,
                      uint32_t *value)
{
    const json_t *setting = setting_of(hf, key);
    uint64_t count = *value;
    if ((setting && !mlc_json_whole(setting, most, &count)) || count < least)
        return refuse_setting(hf, key, "a whole number from %u to %u", least, most);
    *value = (uint32_t)count;
    return true;
}

bool mlc_config_number(MlcHfFolder *hf, const char *key, float least, float most, float *value)
{
    const json_t *setting = setting_of(hf, key);
    if (!setting)
        return true;
    double number = json_number_value(setting);
    if (!json_is_number(setting) || number < least || number > most)
        return refuse_setting(hf, key, "a number from %g to %g", least, most);
    *value = (float)number;
    return true;
}

bool mlc_config_flag(MlcHfFolder *hf, const char *key, bool *value)
{
    const json_t *setting = setting_of(hf, key);
    if (setting && !json_is_boolean(setting))
        return refuse_setting(hf, key, "true or false");
    *value = setting ? json_is_true(setting) : *value;
    return true;
}

bool mlc_config_forbid(MlcHfFolder *hf, const char *key)
{
    const json_t *setting = setting_of(hf, key);
    return !setting || json_is_false(setting) || refuse_setting(hf, key, "false");
}

bool mlc_config_choice(MlcHfFolder *hf, const char *key, const char *const *choices,
                       uint32_t *value)
{
    const json_t *setting = setting_of(hf, key);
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
    return refuse_setting(hf, key, "%s", list);
}

bool mlc_expect_weights(const MlcWeights *weights)
{
    size_t bytes = 0;
    for (size_t i = 0; i < weights->list.count; i++)
        bytes += mlc_weight_count(weights->list.items[i]) * sizeof(float) + BLOCK_OVERHEAD;
    /* The section is held first beside the loaded weights, and then beside the image. */
    return mlc_expect_memory(weights->arena->ctx, 2 * bytes);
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

static bool load(MlcHfFolder *hf, MlcWeight *weight, const char *const *names, const char *suffix,
                 bool transposes)
{
    MlcContext *ctx = hf->arena->ctx;
    size_t parts = 1, rows = weight->rows, columns = weight->columns;
    while (names[parts])
        parts++;
    *(rows == 1 ? &columns : &rows) /= parts;

    float *values = NULL;
    for (size_t i = 0; i < parts; i++) {
        const MlcFileTensor *tensor = find_matrix(hf, names[i], suffix, transposes ? columns : rows,
                                                  transposes ? rows : columns);
        /* Only now does the file vouch for the size. */
        if (tensor && !values)
            values = MLC_NEW(hf->arena, float, mlc_weight_count(weight));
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
