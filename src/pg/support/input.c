#include "pg/support/server.h"

#include "pg/support/input.h"
#include "pg/support/object.h"
#include "pg/support/values.h"
#include "text/object.h"

void input_add_column(InputReader *reader, Oid type)
{
    Assert(reader->count < MAX_TEXT_COLUMNS);
    reader->columns[reader->count++] = column_create(type);
    reader->json_type = is_json_type(type) ? getBaseType(type) : InvalidOid;
}

/* Its bytes are NULL for JSON's null. */
static MlcText read_part(const InputReader *reader, int column, Datum value, size_t max_chars)
{
    bool is_text = column == reader->count - 1;
    if (is_text && OidIsValid(reader->json_type))
        return text_from_json(jsonb_of(reader->json_type, value), max_chars);
    MlcText part = column_read_prefix(reader->columns[column], value, max_chars);
    if (is_text && reader->parses_objects && spells_object(part))
        return parse_object(column_read(reader->columns[column], value, false).items[0], max_chars);
    return part;
}

static MlcText add_title(MlcText title, MlcText object, size_t max_chars)
{
    ObjectBuilder builder;
    MlcText entries = mlc_entries_of(object);
    object_start(&builder, max_chars);
    object_add_string(&builder, mlc_text("title"), title);
    appendBinaryStringInfo(&builder.bytes, entries.bytes, (int)entries.length);
    return object_text(&builder);
}

bool input_read(InputReader *reader, const NullableDatum *values, size_t max_chars, MlcInput *input)
{
    MlcText *parts = reader->parts;
    size_t count = 0;
    bool has_text = false;
    for (int i = 0; i < reader->count; i++) {
        parts[count] =
            values[i].isnull ? (MlcText){0} : read_part(reader, i, values[i].value, max_chars);
        has_text = parts[count].bytes != NULL;
        count += has_text;
    }
    if (count == 0)
        return false;

    if (reader->has_title && !has_text)
        parts[count++] = OidIsValid(reader->json_type) ? (MlcText){MLC_OBJECT_MARK, MLC_MARK_BYTES}
                                                       : mlc_text("");
    if (count > 1 && mlc_is_object(parts[count - 1])) {
        *input = (MlcInput){.body = add_title(parts[0], parts[count - 1], max_chars)};
        return true;
    }
    *input = (MlcInput){.body = parts[count - 1], .titles = parts, .title_count = count - 1};
    if (reader->has_title && parts[0].length == 0)
        input->title_count = 0;
    return true;
}

/* The overloads share their C functions. */
bool is_jsonb_argument(FunctionCallInfo fcinfo, int position)
{
    Oid type = get_fn_expr_argtype(fcinfo->flinfo, position);
    if (type == TEXTOID || type == JSONBOID)
        return type == JSONBOID;
    Oid *types = NULL;
    int count = 0;
    (void)get_func_signature(fcinfo->flinfo->fn_oid, &types, &count);
    return position < count && types[position] == JSONBOID;
}

MlcInput input_from_argument(FunctionCallInfo fcinfo, int position, size_t max_chars,
                             bool has_fields)
{
    Datum value = PG_GETARG_DATUM(position);
    if (is_jsonb_argument(fcinfo, position)) {
        MlcText text = text_from_json(DatumGetJsonbP(value), max_chars);
        /* An object that a client has encoded twice is a string. */
        if (has_fields && text.bytes && spells_object(text))
            text = parse_object(text, max_chars);
        return (MlcInput){.body = text.bytes ? text : mlc_text("")};
    }
    MlcText text = core_text_from_datum_prefix(value, max_chars);
    if (has_fields && spells_object(text))
        text = parse_object(core_text_from_datum(value), max_chars);
    return (MlcInput){.body = text};
}
