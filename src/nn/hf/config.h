/* The settings in one of a folder's JSON files. An error names the file, the key and its value. */
#ifndef MLC_NN_HF_CONFIG_H
#define MLC_NN_HF_CONFIG_H

#include "base/json_file.h"

#define MLC_MAX_CONFIG_BYTES ((size_t)16 << 20)

#define MLC_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct MlcConfig {
    MlcContext *ctx;
    MlcFile file;
    json_t *json; /* NULL has no keys */
} MlcConfig;

bool mlc_open_config(MlcArena *arena, const MlcFolder *folder, const char *name, MlcConfig *config);

/* A file that is missing has no keys. */
bool mlc_open_optional_config(MlcArena *arena, const MlcFolder *folder, const char *name,
                              MlcConfig *config);

void mlc_close_config(MlcConfig *config);

/* Declares one that is closed when it goes out of scope. */
#define MLC_CONFIG(name) MlcConfig name __attribute__((cleanup(mlc_close_config))) = {0}

/* NULL where it is missing or null. */
json_t *mlc_config_value(const MlcConfig *config, const char *key);

/* The object under a key. It is borrowed, so do not close it. */
static inline MlcConfig mlc_config_part(const MlcConfig *config, const char *key)
{
    return (MlcConfig){config->ctx, config->file, mlc_config_value(config, key)};
}

/* The format describes the values that would do. Returns false. */
bool mlc_refuse_config(const MlcConfig *config, const char *key, const char *format, ...)
    MLC_PRINTF(3, 4);

/*
 * Where a key is missing or null, *value stays as it is, so set the default
 * first. A count whose default is below its least value is required.
 */
bool mlc_config_count(const MlcConfig *config, const char *key, uint32_t least, uint32_t most,
                      uint32_t *value);
bool mlc_config_number(const MlcConfig *config, const char *key, float least, float most,
                       float *value);
bool mlc_config_flag(const MlcConfig *config, const char *key, bool *value);

/* For a flag that is supported only while it is off. */
bool mlc_config_forbid(const MlcConfig *config, const char *key);

/* The place of a string among choices, which end with NULL. A default past them is required. */
bool mlc_config_choice(const MlcConfig *config, const char *key, const char *const *choices,
                       uint32_t *value);

/* For a string that is supported only at its default. */
bool mlc_config_only(const MlcConfig *config, const char *key, const char *value);

/* For a setting that is supported only while it is null or an empty object. */
bool mlc_config_unset(const MlcConfig *config, const char *key);

#endif
