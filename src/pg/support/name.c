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

/* 0 unless the string is a name, followed by nothing or by "@". */
static size_t name_length(const char *string)
{
    size_t length = strspn(string, NAME_CHARACTERS);
    char next = string[length];
    return length <= MAX_MODEL_NAME_BYTES && (next == '\0' || next == '@') ? length : 0;
}

static bool parse_version(const char *digits, int32 *version)
{
    size_t length = strlen(digits);
    long long number = 0;
    if (length <= 10 && strspn(digits, DIGITS) == length)
        number = strtoll(digits, NULL, 10);
    if (number < 1 || number > PG_INT32_MAX)
        return false;
    *version = (int32)number;
    return true;
}

bool try_model_reference(const char *string, ModelReference *reference)
{
    size_t length = name_length(string);
    *reference = (ModelReference){.version = ACTIVE_VERSION};
    memcpy(reference->name, string, length);
    return length > 0 &&
           (string[length] == '\0' || parse_version(string + length + 1, &reference->version));
}

ModelReference parse_model_reference(const char *string)
{
    if (!string)
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("model must not be NULL"),
                errhint("A call that changes a model needs its name."));

    ModelReference reference;
    if (try_model_reference(string, &reference))
        return reference;
    if (name_length(string) == 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
                errmsg("invalid model name \"%s\"", quotable(string)),
                errhint("A name is 1 to %d ASCII letters, digits, \"_\", \"-\" and \".\".",
                        MAX_MODEL_NAME_BYTES));
    ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
            errmsg("invalid version in model name \"%s\"", quotable(string)),
            errhint("A version is a number from 1 up, as in \"topics@3\"."));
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
