#include "pg/support/server.h"

#include "mb/pg_wchar.h"

#include "pg/support/name.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-." DIGITS
#define MAX_QUOTED_BYTES 100

/* The string may be a whole document that was passed in the wrong place. */
static char *quotable(const char *string)
{
    return pnstrdup(string, pg_mbcliplen(string, (int)strlen(string), MAX_QUOTED_BYTES));
}

static int32 parse_version(const char *digits, const char *whole)
{
    size_t length = strlen(digits);
    long long version = 0;
    if (length <= 10 && strspn(digits, DIGITS) == length)
        version = strtoll(digits, NULL, 10);
    if (version < 1 || version > PG_INT32_MAX)
        ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
                errmsg("invalid version in model name \"%s\"", quotable(whole)),
                errhint("A version is a number from 1 up, as in \"topics@3\"."));
    return (int32)version;
}

ModelReference parse_model_reference(const char *string)
{
    if (!string)
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("model must not be NULL"),
                errhint("A call that changes a model needs its name."));

    size_t length = strspn(string, NAME_CHARACTERS);
    char next = string[length];
    if (length == 0 || length > MAX_MODEL_NAME_BYTES || (next != '\0' && next != '@'))
        ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
                errmsg("invalid model name \"%s\"", quotable(string)),
                errhint("A name is 1 to %d ASCII letters, digits, \"_\", \"-\" and \".\".",
                        MAX_MODEL_NAME_BYTES));

    ModelReference reference = {.version = ACTIVE_VERSION};
    memcpy(reference.name, string, length);
    if (next == '@')
        reference.version = parse_version(string + length + 1, string);
    return reference;
}

ModelReference parse_model_name(const char *string)
{
    ModelReference reference = parse_model_reference(string);
    if (reference.version != ACTIVE_VERSION)
        ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
                errmsg("this call takes a model, but \"%s\" is a version", string),
                errhint("Write \"%s\".", reference.name));
    return reference;
}
