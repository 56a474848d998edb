#include "base/options.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "base/bits.h"
#include "base/json_file.h"

/* Jansson allocates outside the memory limit and cannot be interrupted, so its input is bounded. */
#define MAX_JSON_BYTES ((size_t)4 << 20)
#define MAX_NAME_BYTES 40

static size_t edit_distance(MlcText a, MlcText b)
{
    size_t a_length = MLC_MIN(a.length, MAX_NAME_BYTES);
    size_t b_length = MLC_MIN(b.length, MAX_NAME_BYTES);
    size_t row[MAX_NAME_BYTES + 1];
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_length; j++) {
            /* Bit 0x20 is all that separates the cases of an ASCII letter. */
            size_t replaced = diagonal + (((a.bytes[i - 1] ^ b.bytes[j - 1]) & ~0x20) != 0);
            diagonal = row[j];
            size_t shifted = MLC_MIN(row[j], row[j - 1]) + 1;
            row[j] = MLC_MIN(replaced, shifted);
        }
    }
    return row[b_length];
}

void mlc_consider_name(MlcNearest *nearest, const char *name)
{
    size_t distance = edit_distance(nearest->given, mlc_text(name));
    if (!nearest->name || distance < nearest->distance) {
        nearest->name = name;
        nearest->distance = distance;
    }
}

static void describe_choices(const char *const *choices, char *buffer, size_t size)
{
    size_t used = 0;
    for (size_t i = 0; choices[i] && used < size; i++) {
        const char *joint = choices[i + 1] ? ", " : " or ";
        used +=
            (size_t)snprintf(buffer + used, size - used, "%s\"%s\"", i ? joint : "", choices[i]);
    }
}

void mlc_describe_option(const MlcOption *option, char *buffer, size_t size)
{
    static const char *const kinds[] = {
        [MLC_OPTION_INTEGER] = "an integer",
        [MLC_OPTION_NUMBER] = "a number",
        [MLC_OPTION_BOOLEAN] = "true or false",
        [MLC_OPTION_OBJECT] = "an object",
        [MLC_OPTION_STRING] = "a string that is not empty",
        [MLC_OPTION_STRINGS] = "a label or a list of labels",
        [MLC_OPTION_OBJECTS] = "a list of objects",
        [MLC_OPTION_INTEGERS] = "an integer or a list of integers",
    };
    if (option->type == MLC_OPTION_CHOICE)
        describe_choices(option->choices, buffer, size);
    else if (option->min < option->max)
        (void)snprintf(buffer, size, "%s from %.10g to %.10g", kinds[option->type], option->min,
                       option->max);
    else
        (void)snprintf(buffer, size, "%s", kinds[option->type]);
}

static void describe_value(const json_t *value, char *buffer, size_t size)
{
    static const char *const kinds[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list", [JSON_TRUE] = "true",
        [JSON_FALSE] = "false",      [JSON_NULL] = "null",
    };
    if (json_is_number(value))
        (void)snprintf(buffer, size, "%.15g", json_number_value(value));
    else if (json_is_string(value))
        (void)snprintf(buffer, size, "\"%.*s\"", MLC_QUOTE(mlc_text(json_string_value(value))));
    else
        (void)snprintf(buffer, size, "%s", kinds[json_typeof(value)]);
}

static bool refuse_value(MlcContext *ctx, const MlcOption *option, const json_t *value)
{
    char given[256], accepted[192], hint[256];
    describe_value(value, given, sizeof(given));
    mlc_describe_option(option, accepted, sizeof(accepted));
    if (option->type == MLC_OPTION_CHOICE && json_is_string(value)) {
        MlcNearest nearest = {.given = mlc_text(json_string_value(value))};
        for (const char *const *choice = option->choices; *choice; choice++)
            mlc_consider_name(&nearest, *choice);
        (void)snprintf(hint, sizeof(hint), "Did you mean \"%s\"? Use %s.", nearest.name, accepted);
    } else {
        (void)snprintf(hint, sizeof(hint), "Use %s.", accepted);
    }
    return MLC_FAIL(ctx, MLC_BAD_OPTION, hint, "option \"%s\" cannot be %s", option->name, given);
}

static bool read_number(MlcContext *ctx, const MlcOption *option, const json_t *value,
                        double *number)
{
    *number = json_number_value(value);
    if (!json_is_number(value) || *number < option->min || *number > option->max)
        return refuse_value(ctx, option, value);
    return true;
}

static bool read_integer(MlcContext *ctx, const MlcOption *option, const json_t *value,
                         int64_t *integer)
{
    double number;
    if (!read_number(ctx, option, value, &number))
        return false;
    *integer = (int64_t)number;
    return number == floor(number) || refuse_value(ctx, option, value);
}

static bool read_choice(MlcContext *ctx, const MlcOption *option, const json_t *value, int *choice)
{
    for (int i = 0; json_is_string(value) && option->choices[i]; i++) {
        if (strcmp(option->choices[i], json_string_value(value)) == 0) {
            *choice = i;
            return true;
        }
    }
    return refuse_value(ctx, option, value);
}

/* The copy ends with a zero byte. */
static bool read_string(MlcArena *arena, MlcPool *pool, const MlcOption *option,
                        const json_t *value, MlcText *text)
{
    size_t length = json_string_length(value);
    if (length == 0)
        return refuse_value(arena->ctx, option, value);
    char *copy = mlc_pool_take(arena, pool, length + 1);
    if (!copy)
        return false;
    memcpy(copy, json_string_value(value), length + 1);
    *text = (MlcText){copy, length};
    return true;
}

static size_t list_length(const json_t *value)
{
    return json_is_array(value) ? json_array_size(value) : 1;
}

static const json_t *list_item(const json_t *value, size_t index)
{
    return json_is_array(value) ? json_array_get(value, index) : value;
}

static bool copy_object(MlcArena *arena, MlcPool *pool, const MlcOption *option,
                        const json_t *value, MlcText *text)
{
    if (!json_is_object(value))
        return refuse_value(arena->ctx, option, value);
    size_t length = json_dumpb(value, NULL, 0, JSON_COMPACT);
    char *copy = mlc_pool_take(arena, pool, length + 1);
    if (!copy)
        return false;
    *text = (MlcText){copy, json_dumpb(value, copy, length, JSON_COMPACT)};
    return (length > 0 && text->length == length) || mlc_refuse_json_memory(arena->ctx);
}

static bool read_strings(MlcArena *arena, MlcPool *pool, const MlcOption *option,
                         const json_t *value, MlcStringList *list)
{
    list->count = list_length(value);
    list->items = MLC_NEW(arena, MlcText, list->count);
    for (size_t i = 0; list->items && i < list->count; i++) {
        if (!(option->type == MLC_OPTION_OBJECTS ? copy_object : read_string)(
                arena, pool, option, list_item(value, i), &list->items[i]))
            return false;
    }
    return list->items != NULL;
}

static bool read_integers(MlcArena *arena, const MlcOption *option, const json_t *value,
                          MlcIntegerList *list)
{
    list->count = list_length(value);
    list->items = MLC_NEW(arena, int64_t, list->count);
    for (size_t i = 0; list->items && i < list->count; i++) {
        if (!read_integer(arena->ctx, option, list_item(value, i), &list->items[i]))
            return false;
    }
    return list->items != NULL;
}

static bool read_value(MlcArena *arena, const MlcOption *option, const json_t *value, void *field)
{
    MlcPool pool = {0};
    MlcText text = {0};
    switch (option->type) {
    case MLC_OPTION_INTEGER:
        return read_integer(arena->ctx, option, value, field);
    case MLC_OPTION_NUMBER:
        return read_number(arena->ctx, option, value, field);
    case MLC_OPTION_BOOLEAN:
        *(bool *)field = json_is_true(value);
        return json_is_boolean(value) || refuse_value(arena->ctx, option, value);
    case MLC_OPTION_OBJECT:
        *(bool *)field = true;
        return json_is_object(value) || refuse_value(arena->ctx, option, value);
    case MLC_OPTION_CHOICE:
        return read_choice(arena->ctx, option, value, field);
    case MLC_OPTION_STRINGS:
    case MLC_OPTION_OBJECTS:
        return read_strings(arena, &pool, option, value, field);
    case MLC_OPTION_INTEGERS:
        return read_integers(arena, option, value, field);
    case MLC_OPTION_STRING:
        break;
    }
    if (!read_string(arena, &pool, option, value, &text))
        return false;
    *(const char **)field = text.bytes;
    return true;
}

/* How an unknown key is refused. NULL passes over it. */
typedef struct Strictness {
    MlcAdvisor advise;
} Strictness;

static bool read_option(MlcArena *arena, const char *key, const json_t *value,
                        const MlcOptionGroup *groups, size_t group_count, const Strictness *strict)
{
    MlcNearest nearest = {.given = mlc_text(key)};
    for (size_t i = 0; i < group_count; i++) {
        for (const MlcOption *option = groups[i].table; option->name; option++) {
            if (strcmp(option->name, key) == 0)
                return json_is_null(value) ||
                       read_value(arena, option, value, (char *)groups[i].values + option->offset);
            mlc_consider_name(&nearest, option->name);
        }
    }
    if (!strict)
        return true;
    char hint[128];
    (void)snprintf(hint, sizeof(hint), "Did you mean \"%s\"?", nearest.name);
    if (strict->advise)
        strict->advise(key, hint, sizeof(hint));
    return MLC_FAIL(arena->ctx, MLC_BAD_OPTION, hint, "unknown option \"%.*s\"",
                    MLC_QUOTE(nearest.given));
}

static bool read_object(MlcArena *arena, json_t *object, const MlcOptionGroup *groups,
                        size_t group_count, const Strictness *strict)
{
    if (!json_is_object(object) && !json_is_null(object)) {
        char given[256];
        describe_value(object, given, sizeof(given));
        return MLC_FAIL(arena->ctx, MLC_BAD_OPTION, "Write them as {\"name\": value}.",
                        "options must be a JSON object, not %s", given);
    }
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        if (!read_option(arena, json_object_iter_key(at), json_object_iter_value(at), groups,
                         group_count, strict))
            return false;
    }
    return true;
}

/*
 * Jansson would round a long number and drop the zero of 1.50, so a label's digits are taken from
 * the source: from a copy in which numbers, true and false have quotes. json is valid.
 */
static json_t *load_as_strings(MlcContext *ctx, const char *json, size_t length)
{
    MLC_SCRATCH(scratch, ctx);
    char *copy = MLC_NEW(&scratch, char, 2 * length + 2), *out = copy;
    if (!copy)
        return NULL;
    for (const char *at = json; *at;) {
        size_t width = 1;
        bool is_bare = strchr("-0123456789tf", *at) != NULL;
        if (*at == '"') {
            while (at[width] != '"')
                width += at[width] == '\\' ? 2 : 1;
            width++;
        } else if (is_bare) {
            width = strcspn(at, ",]} \t\r\n");
            *out++ = '"';
        }
        out = mempcpy(out, at, width);
        at += width;
        if (is_bare)
            *out++ = '"';
    }
    json_t *object = json_loadb(copy, (size_t)(out - copy), 0, NULL);
    if (!object)
        (void)mlc_refuse_json_memory(ctx);
    return object;
}

static bool has_bare_label(const json_t *value)
{
    for (size_t i = 0; value && i < list_length(value); i++) {
        if (json_is_number(list_item(value, i)) || json_is_boolean(list_item(value, i)))
            return true;
    }
    return false;
}

static bool quote_labels(MlcContext *ctx, const char *json, json_t *object, MlcOptionGroup group)
{
    json_auto_t *quoted = NULL;
    for (const MlcOption *option = group.table; option->name; option++) {
        if (option->type != MLC_OPTION_STRINGS ||
            !has_bare_label(json_object_get(object, option->name)))
            continue;
        quoted = quoted ? quoted : load_as_strings(ctx, json, strlen(json));
        if (!quoted)
            return false;
        if (json_object_set(object, option->name, json_object_get(quoted, option->name)) != 0)
            return mlc_refuse_json_memory(ctx);
    }
    return true;
}

static bool parse(MlcArena *arena, const char *json, const MlcOptionGroup *groups,
                  size_t group_count, const Strictness *strict)
{
    if (!json)
        return true;
    size_t length = strlen(json);
    if (length > MAX_JSON_BYTES)
        return MLC_FAIL(arena->ctx, MLC_TOO_LARGE, "Shorten the lists in them.",
                        "the options take %zu bytes, but the limit is %zu", length, MAX_JSON_BYTES);

    json_error_t error;
    errno = 0;
    json_auto_t *object =
        json_loadb(json, length, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &error);
    if (!object && errno == ENOMEM)
        return mlc_refuse_json_memory(arena->ctx);
    if (!object)
        return MLC_FAIL(arena->ctx, MLC_BAD_OPTION,
                        "Use a JSON object in valid UTF-8, with numbers that fit a float8.",
                        "the options cannot be read at byte %d", error.position);
    for (size_t i = 0; i < group_count; i++) {
        if (!quote_labels(arena->ctx, json, object, groups[i]))
            return false;
    }
    return read_object(arena, object, groups, group_count, strict);
}

bool mlc_parse_options(MlcArena *arena, const char *json, const MlcOptionGroup *groups,
                       size_t group_count)
{
    return mlc_parse_options_advised(arena, json, groups, group_count, NULL);
}

bool mlc_parse_options_advised(MlcArena *arena, const char *json, const MlcOptionGroup *groups,
                               size_t group_count, MlcAdvisor advise)
{
    return parse(arena, json, groups, group_count, &(Strictness){advise});
}

bool mlc_peek_options(MlcArena *arena, const char *json, MlcOptionGroup group)
{
    return parse(arena, json, &group, 1, NULL);
}

void mlc_default_options(MlcOptionGroup group)
{
    for (const MlcOption *option = group.table; option->name; option++) {
        void *field = (char *)group.values + option->offset;
        switch (option->type) {
        case MLC_OPTION_INTEGER:
            *(int64_t *)field = (int64_t)option->initial;
            break;
        case MLC_OPTION_NUMBER:
            *(double *)field = option->initial;
            break;
        case MLC_OPTION_BOOLEAN:
        case MLC_OPTION_OBJECT:
            *(bool *)field = option->initial != 0;
            break;
        case MLC_OPTION_CHOICE:
            *(int *)field = (int)option->initial;
            break;
        case MLC_OPTION_STRING:
            *(const char **)field = NULL;
            break;
        case MLC_OPTION_STRINGS:
        case MLC_OPTION_OBJECTS:
            *(MlcStringList *)field = (MlcStringList){0};
            break;
        case MLC_OPTION_INTEGERS:
            *(MlcIntegerList *)field = (MlcIntegerList){0};
            break;
        }
    }
}
