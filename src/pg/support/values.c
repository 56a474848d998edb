#include "pg/support/server.h"

#include "access/detoast.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"

#include "pg/support/values.h"
#include "text/visible.h"

static bool database_holds_utf8(void)
{
    int encoding = GetDatabaseEncoding();
    return encoding == PG_UTF8 || encoding == PG_SQL_ASCII;
}

/* ASCII is the same in every server encoding, and a conversion costs a catalog lookup. */
static bool is_ascii(const char *bytes, size_t length)
{
    unsigned char seen = 0;
    for (size_t i = 0; i < length; i++)
        seen |= (unsigned char)bytes[i];
    return !IS_HIGHBIT_SET(seen);
}

MlcText core_text_from_bytes(const char *bytes, size_t length)
{
    if (database_holds_utf8() || is_ascii(bytes, length))
        return (MlcText){bytes, length};
    return mlc_text(pg_server_to_any(bytes, (int)length, PG_UTF8));
}

MlcText core_text_from_datum(Datum value)
{
    const text *whole = DatumGetTextPP(value);
    return core_text_from_bytes(VARDATA_ANY(whole), VARSIZE_ANY_EXHDR(whole));
}

static const text *detoast_prefix(Datum value, size_t max_chars)
{
    const text *stored = (const text *)DatumGetPointer(value);
    if (!VARATT_IS_EXTERNAL(stored) && !VARATT_IS_COMPRESSED(stored))
        return stored;

    /* With a character to spare, the one that the slice may cut in two is never read. */
    size_t max_bytes = (Min(max_chars, MaxAllocSize) + 1) * MAX_MULTIBYTE_CHAR_LEN;
    if (toast_raw_datum_size(value) - VARHDRSZ <= max_bytes)
        return DatumGetTextPP(value);
    return DatumGetTextPSlice(value, 0, max_bytes);
}

static MlcText read_prefix(Datum value, size_t max_chars)
{
    const text *prefix = detoast_prefix(value, max_chars);
    const char *bytes = VARDATA_ANY(prefix);
    size_t length = VARSIZE_ANY_EXHDR(prefix);
    if (database_holds_utf8())
        return (MlcText){bytes, length};
    if (length > max_chars)
        length = (size_t)pg_mbcharcliplen(bytes, (int)length, (int)max_chars);
    return core_text_from_bytes(bytes, length);
}

MlcText core_text_from_datum_prefix(Datum value, size_t max_chars)
{
    MlcText prefix = read_prefix(value, max_chars);
    bool is_whole = prefix.length < max_chars;
    if (is_whole || !mlc_may_have_markup(prefix, max_chars))
        return prefix;
    return read_prefix(value, MLC_MAX_SOURCE_BYTES);
}

const char *core_string(const char *string)
{
    return string ? core_text_from_bytes(string, strlen(string)).bytes : NULL;
}

const char *core_json(const struct varlena *jsonb)
{
    if (!jsonb)
        return NULL;
    return core_string(JsonbToCString(NULL, &((Jsonb *)jsonb)->root, (int)VARSIZE(jsonb)));
}

/* conversion is InvalidOid where none is needed, or none can be looked up. */
static void append_character(StringInfo result, const char *utf8, int length, Oid conversion)
{
    if (database_holds_utf8() || length == 1) {
        appendBinaryStringInfo(result, utf8, length);
        return;
    }
    unsigned char converted[MAX_MULTIBYTE_CHAR_LEN * MAX_CONVERSION_GROWTH + 1];
    if (OidIsValid(conversion) &&
        pg_do_encoding_conversion_buf(conversion, PG_UTF8, GetDatabaseEncoding(),
                                      (unsigned char *)utf8, length, converted, sizeof(converted),
                                      true) == length) {
        appendStringInfoString(result, (const char *)converted);
        return;
    }
    pg_wchar code = utf8_to_unicode((const unsigned char *)utf8);
    appendStringInfo(result, code > 0xFFFF ? "\\U%08X" : "\\u%04X", code);
}

static MlcText convert_with_escapes(MlcText text)
{
    Oid conversion = InvalidOid;
    /* A worker that is fitting a model is in no transaction, so it cannot read the catalog. */
    if (!database_holds_utf8() && !is_ascii(text.bytes, text.length) && IsTransactionState()) {
        conversion = FindDefaultConversionProc(PG_UTF8, GetDatabaseEncoding());
        if (!OidIsValid(conversion))
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("cannot convert UTF8 to encoding %s", GetDatabaseEncodingName()),
                    errhint("Use a database whose encoding is UTF8."));
    }

    StringInfoData result;
    initStringInfo(&result);
    for (size_t at = 0; at < text.length;) {
        int available = (int)Min(text.length - at, MAX_MULTIBYTE_CHAR_LEN);
        int length = pg_encoding_verifymbchar(PG_UTF8, text.bytes + at, available);
        if (length > 0)
            append_character(&result, text.bytes + at, length, conversion);
        else
            appendStringInfo(&result, "\\x%02X", (unsigned char)text.bytes[at]);
        at += (size_t)Max(length, 1);
    }
    return (MlcText){result.data, (size_t)result.len};
}

static MlcText convert_for_server(MlcText text)
{
    if (database_holds_utf8() || is_ascii(text.bytes, text.length))
        return text;
    return convert_with_escapes(text);
}

char *server_string(const char *utf8)
{
    return (char *)convert_with_escapes(mlc_text(utf8)).bytes;
}

Datum server_checked_text(MlcText text)
{
    text = convert_with_escapes(text);
    return PointerGetDatum(cstring_to_text_with_len(text.bytes, (int)text.length));
}

static void check_value_size(size_t bytes)
{
    if (!AllocSizeIsValid(bytes))
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("a result of %zu bytes or more is larger than a value can be", bytes),
                errhint("Ask for fewer labels."));
}

Datum server_text(MlcText text)
{
    text = convert_for_server(text);
    check_value_size(VARHDRSZ + text.length);
    return PointerGetDatum(cstring_to_text_with_len(text.bytes, (int)text.length));
}

/* construct_array would need an allocation for each element first. */
static ArrayType *build_text_array(const MlcText *texts, size_t count)
{
    size_t bytes = ARR_OVERHEAD_NONULLS(1);
    for (size_t i = 0; i < count; i++) {
        bytes += INTALIGN(VARHDRSZ + texts[i].length);
        check_value_size(bytes);
    }

    ArrayType *array = palloc0(bytes);
    SET_VARSIZE(array, bytes);
    array->ndim = 1;
    array->elemtype = TEXTOID;
    ARR_DIMS(array)[0] = (int)count;
    ARR_LBOUND(array)[0] = 1;

    char *element = ARR_DATA_PTR(array);
    for (size_t i = 0; i < count; i++) {
        SET_VARSIZE(element, VARHDRSZ + texts[i].length);
        memcpy(VARDATA(element), texts[i].bytes, texts[i].length);
        element += INTALIGN(VARHDRSZ + texts[i].length);
    }
    return array;
}

Datum server_text_array(const MlcText *texts, size_t count)
{
    if (count == 0)
        return PointerGetDatum(construct_empty_array(TEXTOID));
    if (database_holds_utf8())
        return PointerGetDatum(build_text_array(texts, count));

    MlcText *converted = palloc(count * sizeof(MlcText));
    for (size_t i = 0; i < count; i++)
        converted[i] = convert_for_server(texts[i]);
    return PointerGetDatum(build_text_array(converted, count));
}

char *optional_string_argument(FunctionCallInfo fcinfo, int position)
{
    return PG_ARGISNULL(position) ? NULL : TextDatumGetCString(PG_GETARG_DATUM(position));
}

struct varlena *optional_jsonb_argument(FunctionCallInfo fcinfo, int position)
{
    return PG_ARGISNULL(position) ? NULL : PG_DETOAST_DATUM(PG_GETARG_DATUM(position));
}

Datum oid_array(const List *oids, Oid element_type)
{
    Datum *elements = palloc((size_t)list_length(oids) * sizeof(Datum));
    for (int i = 0; i < list_length(oids); i++)
        elements[i] = ObjectIdGetDatum(list_nth_oid(oids, i));
    return PointerGetDatum(construct_array(elements, list_length(oids), element_type, sizeof(Oid),
                                           true, TYPALIGN_INT));
}

void add_result_row(const ReturnSetInfo *result, Datum *values, bool *nulls, int count)
{
    if (result->setDesc->natts != count)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the library mlcseq gives %d columns, but the function has %d", count,
                       result->setDesc->natts),
                errhint("After an upgrade, reconnect, or restart the server if the library is "
                        "preloaded. Then run ALTER EXTENSION mlcseq UPDATE."));
    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

char *value_to_string(Oid type, Datum value)
{
    Oid function = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type, &function, &is_varlena);
    return OidOutputFunctionCall(function, value);
}

int compare_int64(const void *a, const void *b)
{
    int64 first = *(const int64 *)a, second = *(const int64 *)b;
    return (first > second) - (first < second);
}
