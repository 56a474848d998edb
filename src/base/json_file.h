/* JSON from untrusted files. Every number is read as a real, since some do not fit an integer. */
#ifndef MLC_BASE_JSON_FILE_H
#define MLC_BASE_JSON_FILE_H

#include <jansson.h>

#include "base/files.h"

/*
 * The object that a file holds, or NULL with an error. The caller owns it: declare it json_auto_t.
 * A repeated key is an error.
 */
json_t *mlc_read_json_file(MlcContext *ctx, const MlcFile *file, size_t max_bytes);

/* The same for text that is part of the file. */
json_t *mlc_parse_json(MlcContext *ctx, const MlcFile *file, MlcText text);

/* For a Jansson call that failed with ENOMEM, which its own error does not show. Always false. */
bool mlc_refuse_json_memory(MlcContext *ctx);

/* False unless value, which may be NULL, is a whole number from 0 to max. */
bool mlc_json_whole(const json_t *value, uint64_t max, uint64_t *number);

/* Empty unless value is a string. It is terminated, but may hold zero bytes too. */
static inline MlcText mlc_json_text(const json_t *value)
{
    const char *bytes = json_string_value(value);
    return (MlcText){bytes ? bytes : "", json_string_length(value)};
}

static inline bool mlc_json_is(const json_t *value, const char *string)
{
    return json_is_string(value) && mlc_text_compare(mlc_json_text(value), mlc_text(string)) == 0;
}

static inline bool mlc_json_is_absent(const json_t *value)
{
    return !value || json_is_null(value);
}

/* An object's member, or fallback where it is not a boolean. */
static inline bool mlc_json_flag(const json_t *object, const char *name, bool fallback)
{
    const json_t *value = json_object_get(object, name);
    return json_is_boolean(value) ? json_is_true(value) : fallback;
}

#endif
