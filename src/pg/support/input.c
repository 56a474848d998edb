#include "pg/support/server.h"

#include "pg/support/input.h"
#include "pg/support/values.h"

void input_add_column(InputReader *reader, Oid type)
{
    Assert(reader->count < MAX_TEXT_COLUMNS);
    reader->columns[reader->count++] = column_create(type);
}

bool input_read(InputReader *reader, const NullableDatum *values, size_t max_chars, MlcInput *input)
{
    MlcText *parts = reader->parts;
    size_t count = 0;
    for (int i = 0; i < reader->count; i++) {
        if (!values[i].isnull)
            parts[count++] = column_read_prefix(reader->columns[i], values[i].value, max_chars);
    }
    if (count == 0)
        return false;

    if (reader->has_title && values[reader->count - 1].isnull)
        parts[count++] = mlc_text("");
    *input = (MlcInput){.body = parts[count - 1], .titles = parts, .title_count = count - 1};
    if (reader->has_title && parts[0].length == 0)
        input->title_count = 0;
    return true;
}

MlcInput input_from_text(Datum value, size_t max_chars)
{
    return (MlcInput){.body = core_text_from_datum_prefix(value, max_chars)};
}
