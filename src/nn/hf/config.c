#include "nn/hf/config.h"

#include <stdarg.h>
#include <stdio.h>

#define PHRASE_BYTES 256

bool mlc_open_config(MlcArena *arena, const MlcFolder *folder, const char *name, MlcConfig *config)
{
    *config = (MlcConfig){.ctx = arena->ctx};
    if (!mlc_find_file(arena, folder, name, &config->file))
        return false;
    config->json = mlc_read_json_file(arena->ctx, &config->file, MLC_MAX_CONFIG_BYTES);
    return config->json != NULL;
}

bool mlc_open_optional_config(MlcArena *arena, const MlcFolder *folder, const char *name,
                              MlcConfig *config)
{
    *config = (MlcConfig){.ctx = arena->ctx};
    return !mlc_has_file(folder, name) || mlc_open_config(arena, folder, name, config);
}

void mlc_close_config(MlcConfig *config)
{
    json_decref(config->json);
    config->json = NULL;
}

json_t *mlc_config_value(const MlcConfig *config, const char *key)
{
    json_t *setting = json_object_get(config->json, key);
    return json_is_null(setting) ? NULL : setting;
}

bool mlc_refuse_config(const MlcConfig *config, const char *key, const char *format, ...)
{
    MlcContext *ctx = config->ctx;
    const json_t *setting = mlc_config_value(config, key);
    if (!setting)
        return MLC_BAD_FILE(ctx, &config->file, "it has no \"%s\"", key);

    char wanted[PHRASE_BYTES], hint[2 * PHRASE_BYTES], found[61] = "";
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
                    found, config->file.path);
}

bool mlc_config_count(const MlcConfig *config, const char *key, uint32_t least, uint32_t most,
                      uint32_t *value)
{
    const json_t *setting = mlc_config_value(config, key);
    uint64_t count = *value;
    if ((setting && !mlc_json_whole(setting, most, &count)) || count < least)
        return mlc_refuse_config(config, key, "a whole number from %u to %u", least, most);
    *value = (uint32_t)count;
    return true;
}

bool mlc_config_number(const MlcConfig *config, const char *key, float least, float most,
                       float *value)
{
    const json_t *setting = mlc_config_value(config, key);
    if (!setting)
        return true;
    double number = json_number_value(setting);
    if (!json_is_number(setting) || number < least || number > most)
        return mlc_refuse_config(config, key, "a number from %g to %g", least, most);
    *value = (float)number;
    return true;
}

bool mlc_config_flag(const MlcConfig *config, const char *key, bool *value)
{
    const json_t *setting = mlc_config_value(config, key);
    if (setting && !json_is_boolean(setting))
        return mlc_refuse_config(config, key, "true or false");
    *value = setting ? json_is_true(setting) : *value;
    return true;
}

bool mlc_config_forbid(const MlcConfig *config, const char *key)
{
    const json_t *setting = mlc_config_value(config, key);
    return !setting || json_is_false(setting) || mlc_refuse_config(config, key, "false");
}

bool mlc_config_choice(const MlcConfig *config, const char *key, const char *const *choices,
                       uint32_t *value)
{
    const json_t *setting = mlc_config_value(config, key);
    char list[PHRASE_BYTES] = "";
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
    return mlc_refuse_config(config, key, "%s", list);
}

bool mlc_config_only(const MlcConfig *config, const char *key, const char *value)
{
    return mlc_config_choice(config, key, MLC_NAMES(value), &(uint32_t){0});
}

bool mlc_config_unset(const MlcConfig *config, const char *key)
{
    const json_t *setting = mlc_config_value(config, key);
    return !setting || (json_is_object(setting) && json_object_size(setting) == 0) ||
           mlc_refuse_config(config, key, "not set");
}
