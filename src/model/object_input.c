#include "model/object_input.h"

#include <math.h>
#include <stdlib.h>

#include "base/bits.h"
#include "base/hash.h"
#include "base/unicode.h"
#include "text/visible.h"

/* Without a schema, values up to this long come first, as a title does. */
#define SHORT_VALUE_BYTES 200

/* No more of an object is read than this, so that offsets fit in 32 bits. */
#define MOST_LINE_BYTES ((size_t)MLC_MAX_CHARS)
#define MOST_VALUES 100000
#define MOST_KEY_CHARS 200
#define MOST_CATEGORY_CHARS 200

/* Against the usual embedding's 1. */
#define LONGEST_EMBEDDING 2.0

struct MlcReadValue {
    uint64_t order, id;
    size_t place;
    const MlcField *field; /* NULL without a schema */
    MlcObjectEntry entry;
};

static int compare_values(const void *left, const void *right)
{
    const MlcReadValue *a = left, *b = right;
    if (a->order != b->order)
        return a->order < b->order ? -1 : 1;
    return (a->place > b->place) - (a->place < b->place);
}

static bool list_value(MlcObjectReader *reader, const MlcField *field, uint64_t id,
                       MlcObjectEntry entry)
{
    if (entry.value.length == 0 || (field && field->weight == 0) ||
        reader->values.count == MOST_VALUES)
        return true;
    uint64_t is_long = entry.value.length > SHORT_VALUE_BYTES;
    MlcReadValue value = {field ? field->rank : is_long << 63 | id >> 1, id, reader->values.count,
                          field, entry};
    if (field)
        value.entry.key = mlc_field_name(reader->schema, field);
    value.entry.key.length = mlc_text_prefix(value.entry.key, MOST_KEY_CHARS);
    return MLC_PUSH(reader->arena, &reader->values, value);
}

static bool list_values(MlcObjectReader *reader, const MlcSchema *schema, MlcText object)
{
    MlcText rest = mlc_entries_of(object), unknown = {0};
    MlcObjectEntry entry;
    bool knows_one = false;
    reader->values.count = 0;
    for (size_t i = 0; mlc_take_value(&rest, &entry); i++) {
        uint64_t id = mlc_field_id(entry.key);
        const MlcField *field = schema ? mlc_find_field(schema, id) : NULL;
        bool is_known = field || !schema;
        knows_one |= is_known;
        unknown = is_known || unknown.bytes ? unknown : entry.key;
        if (!mlc_poll_at(reader->arena->ctx, i) ||
            (is_known && !list_value(reader, field, id, entry)))
            return false;
    }
    if (reader->is_strict && unknown.bytes && !knows_one)
        return MLC_FAIL(reader->arena->ctx, MLC_BAD_DATA, mlc_field_hint(schema).text,
                        "the model knows none of the object's keys, such as \"%.*s\"",
                        MLC_QUOTE(unknown));
    if (reader->values.count > 1)
        qsort(reader->values.items, reader->values.count, sizeof(MlcReadValue), compare_values);
    return true;
}

static bool list_plain_text(MlcObjectReader *reader, MlcText text)
{
    const MlcField *field = mlc_main_field(reader->schema);
    MlcObjectEntry entry = {MLC_ENTRY_STRING, .value = mlc_trim(text)};
    reader->values.count = 0;
    if (!field && reader->is_strict && entry.value.length > 0)
        return MLC_FAIL(reader->arena->ctx, MLC_BAD_DATA, mlc_field_hint(reader->schema).text,
                        "the model has no text field, so it needs an object in place of \"%.*s\"",
                        MLC_QUOTE(entry.value));
    return !field || list_value(reader, field, field->id, entry);
}

static bool read_visible(MlcObjectReader *reader, MlcText source, size_t used, MlcText *text)
{
    size_t max_chars = MLC_MIN(reader->max_chars, MOST_LINE_BYTES - used);
    if (!mlc_visible_text(reader->arena, source, max_chars, &reader->visible, text))
        return false;
    *text = mlc_trim(*text);
    return true;
}

static bool add(MlcObjectReader *reader, const MlcReadValue *read, MlcText text,
                MlcFieldValue value)
{
    value.field = read->id;
    value.weight = read->field ? read->field->weight : 1;
    if (value.kind != MLC_VALUE_WORDS)
        text.length = mlc_text_prefix(text, MOST_CATEGORY_CHARS);
    return text.length == 0 || reader->writer.bytes.count >= MOST_LINE_BYTES ||
           mlc_add_field_value(&reader->writer, read->entry.key, text, value);
}

static bool add_words(MlcObjectReader *reader, const MlcReadValue *read)
{
    MlcText text;
    return read_visible(reader, read->entry.value, reader->writer.bytes.count, &text) &&
           add(reader, read, text, (MlcFieldValue){.kind = MLC_VALUE_WORDS});
}

static uint64_t hash_number(double number)
{
    return mlc_hash_bytes(&number, sizeof(number)) | 1;
}

static bool add_category(MlcObjectReader *reader, const MlcReadValue *read, MlcText text)
{
    double number;
    MlcFieldValue value = {.kind = MLC_VALUE_CATEGORY};
    value.exact = mlc_parse_number(text, &number) ? hash_number(number) : 0;
    return add(reader, read, text, value);
}

static bool add_categories(MlcObjectReader *reader, const MlcReadValue *read)
{
    MlcText list = read->entry.value, item;
    if (read->entry.kind != MLC_ENTRY_NUMBERS)
        return add_category(reader, read, list);
    while (reader->writer.bytes.count < MOST_LINE_BYTES && mlc_take_item(&list, &item)) {
        if (!add_category(reader, read, item))
            return false;
    }
    return true;
}

/* A value that many rows have is in the middle of their quantiles. */
static float quantile_of(const MlcSchema *schema, const MlcField *field, double number)
{
    const double *quantiles = schema->numbers + field->first_number;
    uint32_t halves = 0;
    for (uint32_t i = 0; i < field->number_count; i++)
        halves += (quantiles[i] < number) + (quantiles[i] <= number);
    return (float)halves / (2 * (float)field->number_count);
}

static bool add_quantity(MlcObjectReader *reader, const MlcReadValue *read, double number)
{
    const MlcField *field = read->field;
    MlcFieldValue value = {
        .kind = field && field->type == MLC_FIELD_CODE ? MLC_VALUE_CODE : MLC_VALUE_QUANTITY,
        .exact = hash_number(number),
        .quantile = field ? quantile_of(reader->schema, field, number) : 0,
    };
    return add(reader, read, read->entry.value, value);
}

/* It keeps its length against the others', since in a few dimensions that can be the point. */
static void centre_embedding(const double *centre, uint32_t width, float *numbers)
{
    double squares = 0;
    for (uint32_t i = 0; i < width; i++)
        squares += (numbers[i] - centre[i]) * (numbers[i] - centre[i]);
    double scale = fmin(fabs(centre[width]), LONGEST_EMBEDDING / sqrt(squares));
    for (uint32_t i = 0; i < width; i++)
        numbers[i] = isnormal(squares) ? (float)((numbers[i] - centre[i]) * scale) : 0;
}

static bool add_embedding(MlcObjectReader *reader, const MlcReadValue *read, uint32_t width)
{
    MlcFieldWriter *writer = &reader->writer;
    if (writer->numbers.count + width > MOST_LINE_BYTES)
        return true;
    if (!MLC_RESERVE(reader->arena, &writer->numbers, writer->numbers.count + width))
        return false;
    float *numbers = writer->numbers.items + writer->numbers.count;
    size_t count = mlc_parse_numbers(read->entry.value, numbers, width);
    if (read->field && count == 0)
        return !reader->is_strict ||
               MLC_FAIL(reader->arena->ctx, MLC_BAD_DATA,
                        "Give a list with no null, NaN or infinity in it, or NULL for the whole.",
                        "field \"%.*s\" is an embedding, but is not given a list of numbers",
                        MLC_QUOTE(read->entry.key));
    if (read->field && count != width)
        return !reader->is_strict ||
               MLC_FAIL(reader->arena->ctx, MLC_BAD_DATA,
                        "Give an embedding from the same source as in training, or NULL.",
                        "field \"%.*s\" has %zu numbers, but the model's embeddings have %u",
                        MLC_QUOTE(read->entry.key), count, width);
    MlcFieldValue value = {.kind = MLC_VALUE_EMBEDDING,
                           .exact = mlc_hash_bytes(numbers, width * sizeof(float))};
    if (read->field) {
        centre_embedding(reader->schema->numbers + read->field->first_number, width, numbers);
        writer->numbers.count += value.width = width;
    }
    return add(reader, read, mlc_text("[...]"), value);
}

static bool add_by_field(MlcObjectReader *reader, const MlcReadValue *read)
{
    MlcText text = read->entry.value;
    double number;
    if (read->field->type == MLC_FIELD_TEXT)
        return add_words(reader, read);
    if (read->field->type == MLC_FIELD_EMBEDDING)
        return add_embedding(reader, read, read->field->number_count - 1);
    if (read->field->type != MLC_FIELD_CATEGORIES &&
        (mlc_parse_number(text, &number) || mlc_parse_date(text, &number)))
        return add_quantity(reader, read, number);
    return add_categories(reader, read);
}

static bool add_by_value(MlcObjectReader *reader, const MlcReadValue *read)
{
    MlcText text = read->entry.value;
    double number;
    size_t width = mlc_parse_numbers(text, NULL, 0);
    if (width > 0)
        return add_embedding(reader, read, (uint32_t)MLC_MIN(width, MLC_MAX_EMBEDDING_WIDTH));
    if ((read->entry.kind == MLC_ENTRY_NUMBER && mlc_parse_number(text, &number)) ||
        mlc_parse_date(text, &number))
        return add_quantity(reader, read, number);
    return add_words(reader, read);
}

bool mlc_read_fields(MlcObjectReader *reader, MlcText source, MlcText *fields)
{
    MlcFieldWriter *writer = &reader->writer;
    writer->arena = reader->arena;
    source.length = MLC_MIN(source.length, MLC_MAX_OBJECT_BYTES);
    bool is_listed = mlc_is_object(source) ? list_values(reader, reader->schema, source)
                                           : list_plain_text(reader, source);
    if (!is_listed || !mlc_start_fields(writer))
        return false;
    for (size_t i = 0; i < reader->values.count && writer->bytes.count < MOST_LINE_BYTES; i++) {
        const MlcReadValue *read = &reader->values.items[i];
        if (!mlc_poll_at(reader->arena->ctx, i) ||
            !(read->field ? add_by_field(reader, read) : add_by_value(reader, read)))
            return false;
        /* A row that has only light fields is still given to an encoder. */
        if (!read->field || read->field->is_prose || writer->prose_end == MLC_MARK_BYTES)
            mlc_extend_prose(writer);
    }
    return mlc_finish_fields(writer, source, fields);
}

static bool join_strings(MlcObjectReader *reader, MlcText object, MlcText *text)
{
    MlcBytes *joined = &reader->joined;
    joined->count = 0;
    if (!list_values(reader, NULL, object))
        return false;
    for (size_t i = 0; i < reader->values.count && joined->count < MOST_LINE_BYTES; i++) {
        MlcObjectEntry entry = reader->values.items[i].entry;
        if ((entry.kind != MLC_ENTRY_STRING && entry.kind != MLC_ENTRY_ITEM) ||
            mlc_parse_numbers(entry.value, NULL, 0) > 0)
            continue;
        if (!mlc_poll_at(reader->arena->ctx, i) ||
            !read_visible(reader, entry.value, joined->count, text) ||
            !mlc_append_text(reader->arena, joined, *text) ||
            !MLC_PUSH(reader->arena, joined, '\n'))
            return false;
    }
    *text =
        joined->count ? (MlcText){(const char *)joined->items, joined->count - 1} : mlc_text("");
    text->length = mlc_text_prefix(*text, reader->max_chars);
    return true;
}

bool mlc_read_source(MlcObjectReader *reader, MlcText source, MlcText *text)
{
    if (reader->schema->count > 0)
        return mlc_read_fields(reader, source, text);
    *text = source;
    return !mlc_is_object(source) || join_strings(reader, source, text);
}
