#include "base/json_file.h"

#include <errno.h>

#include "base/bits.h"

/*
 * jansson's memory is not counted against the memory limit, and two bytes of text can cost it over
 * 200. This bounds it, and still admits a vocabulary of 600,000 scored tokens.
 */
#define MAX_VALUES 2000000

typedef struct Source {
    MlcContext *ctx;
    MlcText rest;
} Source;

/* jansson asks for a kilobyte at a time, which is what makes parsing cancellable. */
static size_t supply(void *buffer, size_t capacity, void *context)
{
    Source *source = context;
    if (!mlc_poll(source->ctx))
        return (size_t)-1;
    size_t length = MLC_MIN(capacity, source->rest.length);
    memcpy(buffer, source->rest.bytes, length);
    source->rest = (MlcText){source->rest.bytes + length, source->rest.length - length};
    return length;
}

/* An upper bound, since it counts inside strings too. */
static size_t count_values(MlcText text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++)
        count += (text.bytes[i] == ',') | (text.bytes[i] == '[') | (text.bytes[i] == '{');
    return count;
}

bool mlc_refuse_json_memory(MlcContext *ctx)
{
    return MLC_FAIL(ctx, MLC_OUT_OF_MEMORY, NULL, "out of memory while reading JSON");
}

json_t *mlc_parse_json(MlcContext *ctx, const MlcFile *file, MlcText text)
{
    if (count_values(text) > MAX_VALUES) {
        mlc_record_error(ctx, MLC_TOO_LARGE, "Check that it is the right file.",
                         "file \"%.300s\" holds more than %d JSON values", file->path, MAX_VALUES);
        return NULL;
    }
    Source source = {ctx, text};
    json_error_t error;
    errno = 0;
    json_auto_t *value = json_load_callback(
        supply, &source, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
    if (!value && errno == ENOMEM)
        (void)mlc_refuse_json_memory(ctx);
    if (!mlc_poll(ctx))
        return NULL;
    if (json_is_object(value))
        return json_incref(value);
    if (value)
        mlc_record_bad_file(ctx, file, "its JSON is not an object");
    else
        mlc_record_bad_file(ctx, file, "invalid JSON at byte %d: %s", error.position, error.text);
    return NULL;
}

json_t *mlc_read_json_file(MlcContext *ctx, const MlcFile *file, size_t max_bytes)
{
    MLC_SCRATCH(scratch, ctx);
    MlcText text;
    return mlc_read_whole_file(&scratch, file, max_bytes, &text) ? mlc_parse_json(ctx, file, text)
                                                                 : NULL;
}

bool mlc_json_whole(const json_t *value, uint64_t max, uint64_t *number)
{
    double real = json_number_value(value);
    /* From 2^53, a double may not be the number that was written. */
    if (!json_is_number(value) || real < 0 || real >= 0x1p53)
        return false;
    *number = (uint64_t)real;
    return (double)*number == real && *number <= max;
}
