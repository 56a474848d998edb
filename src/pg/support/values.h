/*
 * Values crossing between the server, which speaks the database's encoding, and the core, which
 * speaks UTF-8. Results are in the current memory context, or point into the argument.
 */
#ifndef MLC_PG_SUPPORT_VALUES_H
#define MLC_PG_SUPPORT_VALUES_H

#include "base/slice.h"

/* In a SQL_ASCII database the bytes pass unchecked, since the core copes with invalid UTF-8. */
MlcText core_text_from_bytes(const char *bytes, size_t length);

MlcText core_text_from_datum(Datum value);

/* Enough for max_chars visible characters. The rest of a toasted value is not fetched. */
MlcText core_text_from_datum_prefix(Datum value, size_t max_chars);

/* These two give NULL for NULL. */
const char *core_string(const char *string);
const char *core_json(const struct varlena *jsonb);

/*
 * The way back cannot fail on content: a character that the database's encoding lacks becomes
 * \uXXXX, and an invalid byte \xNN. Only the first two look for invalid bytes, because labels and
 * tokens have none.
 */
char *server_string(const char *utf8);
Datum server_checked_text(MlcText text);
Datum server_text(MlcText text);
Datum server_text_array(const MlcText *texts, size_t count);

/* A text argument as a C string, or NULL. */
char *optional_string_argument(FunctionCallInfo fcinfo, int position);

/* A detoasted jsonb argument, or NULL. */
struct varlena *optional_jsonb_argument(FunctionCallInfo fcinfo, int position);

/* An array of a type that is stored as an OID is. */
Datum oid_array(const List *oids, Oid element_type);

/* Refuses a result of another width, as when this library is older than the extension's SQL. */
void add_result_row(const ReturnSetInfo *result, Datum *values, bool *nulls, int count);

/* By the type's output function, in the database's encoding. */
char *value_to_string(Oid type, Datum value);

/* For qsort and bsearch. */
int compare_int64(const void *a, const void *b);

static inline MlcText copy_text(MlcText text)
{
    return (MlcText){memcpy(palloc(text.length), text.bytes, text.length), text.length};
}

#endif
