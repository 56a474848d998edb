#include "text/fields.h"

#include "base/bits.h"
#include "base/hash.h"
#include "base/unicode.h"

/* sgm and the examples know a quantity only by its token, which is one of this many. */
#define QUANTITY_TOKENS 16

#define LONGEST_SPELLING 64
#define LARGEST_NUMBER 100.0F

/* Where each part ends, in bytes. The values follow the source. */
typedef struct Footer {
    uint32_t prose, lines, numbers, source;
} Footer;

static MlcText between(MlcText text, size_t start, size_t end)
{
    return (MlcText){text.bytes + start, end - start};
}

/* Bytes that are not fields have no lines. */
static Footer read_footer(MlcText text)
{
    Footer footer = {0};
    if (text.length >= sizeof(footer))
        memcpy(&footer, text.bytes + text.length - sizeof(footer), sizeof(footer));
    bool is_valid = MLC_MARK_BYTES <= footer.prose && footer.prose <= footer.lines &&
                    footer.lines <= footer.numbers && footer.numbers <= footer.source &&
                    footer.source <= text.length - sizeof(footer);
    return is_valid ? footer : (Footer){MLC_MARK_BYTES, MLC_MARK_BYTES, 0, 0};
}

MlcText mlc_field_lines(MlcText text)
{
    return mlc_has_fields(text) ? between(text, 0, read_footer(text).lines) : text;
}

MlcText mlc_field_prose(MlcText text)
{
    return mlc_has_fields(text) ? mlc_trim(between(text, MLC_MARK_BYTES, read_footer(text).prose))
                                : text;
}

MlcText mlc_field_source(MlcText text)
{
    if (!mlc_has_fields(text))
        return text;
    Footer footer = read_footer(text);
    return between(text, footer.numbers, footer.source);
}

/* The words of the lines are taken from the front of the list, and the kept ones put back there. */
typedef struct Selection {
    MlcTokens *tokens;
    MlcText text;
    size_t next, kept;
} Selection;

static bool is_sound(const MlcFieldValue *value, uint32_t last_end, Footer footer, size_t numbers)
{
    return last_end <= value->key && value->key <= value->key_end &&
           value->key_end < value->start && value->start < value->end &&
           value->end <= footer.lines && value->kind <= MLC_VALUE_EMBEDDING &&
           value->weight >= MLC_MIN_FIELD_WEIGHT && value->weight <= MLC_MAX_FIELD_WEIGHT &&
           value->quantile >= 0 && value->quantile <= 1 &&
           (size_t)value->first_number + value->width <= numbers;
}

/* Moves past the words that start before end, and returns the first of them. */
static size_t pass_words(Selection *selection, uint32_t end)
{
    const MlcToken *words = selection->tokens->list.items;
    size_t first = selection->next, count = selection->tokens->list.count;
    while (selection->next < count && words[selection->next].start < end)
        selection->next++;
    return first;
}

/* A category is spelt as its value, and the others as their key. */
static MlcToken value_token(Selection *selection, MlcFieldValue *value)
{
    const MlcToken *words = selection->tokens->list.items;
    bool is_category = value->kind == MLC_VALUE_CATEGORY;
    size_t first_of_key = pass_words(selection, value->start);
    size_t first_of_value = pass_words(selection, value->end);
    size_t first = is_category ? first_of_value : first_of_key;
    size_t end = is_category ? selection->next : first_of_value;

    if (is_category && value->exact == 0) {
        for (size_t i = first; i < end; i++)
            value->exact = mlc_mix(value->exact + words[i].id);
        if (first == end)
            value->exact =
                mlc_hash_bytes(selection->text.bytes + value->start, value->end - value->start);
    }
    uint64_t id = value->kind == MLC_VALUE_QUANTITY ? mlc_bin_of(value->quantile, QUANTITY_TOKENS)
                                                    : value->exact;
    MlcToken token = {mlc_mix(value->field + id), value->start, value->end, .unspaced = true};
    token.spelling = first < end ? words[first].spelling : value->key_end;
    token.spelling_length = first < end ? words[first].spelling_length : 1;
    if (first < end && words[end - 1].end >= words[first].start) {
        MlcText whole = between(selection->text, words[first].start, words[end - 1].end);
        if (whole.length > 0 && whole.length <= LONGEST_SPELLING && mlc_is_ascii(whole)) {
            token.spelling = words[first].start;
            token.spelling_length = (uint16_t)whole.length;
        }
    }
    return token;
}

static void keep_value(Selection *selection, MlcFieldValue value)
{
    MlcTokens *tokens = selection->tokens;
    MlcToken *words = tokens->list.items;
    size_t before = selection->kept;
    if (value.kind == MLC_VALUE_WORDS) {
        (void)pass_words(selection, value.start);
        size_t first = pass_words(selection, value.end), count = selection->next - first;
        memmove(words + selection->kept, words + first, count * sizeof(*words));
        selection->kept += count;
    } else if (selection->text.bytes[value.start] != ' ') { /* or an explanation has blanked it */
        MlcToken token = value_token(selection, &value);
        words[selection->kept++] = token;
    }
    if (selection->kept == before)
        return;
    tokens->fields.items[tokens->fields.count++] =
        (MlcFieldTokens){value, (uint32_t)before, (uint32_t)selection->kept};
    tokens->field_hash = mlc_mix(tokens->field_hash + value.field) + value.exact;
}

static bool copy_numbers(MlcTokens *tokens, MlcText numbers)
{
    size_t count = numbers.length / sizeof(float);
    if (!MLC_RESERVE(tokens->arena, &tokens->numbers, count))
        return false;
    memcpy(tokens->numbers.items, numbers.bytes, count * sizeof(float));
    bool are_sound = mlc_all_within(tokens->numbers.items, count, -LARGEST_NUMBER, LARGEST_NUMBER);
    tokens->numbers.count = are_sound ? count : 0;
    return true;
}

bool mlc_keep_field_tokens(MlcTokens *tokens, MlcText fields)
{
    Footer footer = read_footer(fields);
    if (footer.source == 0) {
        tokens->list.count = 0;
        return true;
    }
    size_t count = (fields.length - sizeof(footer) - footer.source) / sizeof(MlcFieldValue);
    if (!MLC_RESERVE(tokens->arena, &tokens->fields, count) ||
        !MLC_RESERVE(tokens->arena, &tokens->list, tokens->list.count + count) ||
        !copy_numbers(tokens, between(fields, footer.lines, footer.numbers)))
        return false;
    /* A value without a word still gets a token, which must not overwrite an unread word. */
    memmove(tokens->list.items + count, tokens->list.items, tokens->list.count * sizeof(MlcToken));
    tokens->list.count += count;

    Selection selection = {tokens, fields, .next = count};
    uint32_t last_end = 0;
    for (size_t i = 0; i < count; i++) {
        MlcFieldValue value;
        memcpy(&value, fields.bytes + footer.source + i * sizeof(value), sizeof(value));
        if (!is_sound(&value, last_end, footer, tokens->numbers.count) ||
            fields.bytes[value.key_end] != ':')
            break;
        keep_value(&selection, value);
        last_end = value.end;
    }
    tokens->list.count = selection.kept;
    return true;
}

void mlc_set_field_weights(char *fields, size_t length,
                           float (*weight_of)(const void *context, uint64_t field),
                           const void *context)
{
    MlcText text = {fields, length};
    size_t at = mlc_has_fields(text) ? read_footer(text).source : 0;
    for (MlcFieldValue value; at > 0 && at + sizeof(value) + sizeof(Footer) <= length;
         at += sizeof(value)) {
        memcpy(&value, fields + at, sizeof(value));
        value.weight = weight_of(context, value.field);
        memcpy(fields + at, &value, sizeof(value));
    }
}

const MlcFieldValue *mlc_value_of_token(const MlcTokens *tokens, size_t token)
{
    const MlcFieldTokens *found = tokens->fields.items;
    if (tokens->fields.count == 0)
        return NULL;
    for (size_t left = tokens->fields.count; left > 1; left -= left / 2)
        found += found[left / 2 - 1].end <= token ? left / 2 : 0;
    return &found->value;
}

static bool append(MlcFieldWriter *writer, const void *bytes, size_t length)
{
    return mlc_append_text(writer->arena, &writer->bytes, (MlcText){bytes, length});
}

bool mlc_start_fields(MlcFieldWriter *writer)
{
    writer->bytes.count = writer->numbers.count = writer->values.count = 0;
    writer->prose_end = MLC_MARK_BYTES;
    return append(writer, MLC_FIELDS_MARK, MLC_MARK_BYTES);
}

bool mlc_add_field_value(MlcFieldWriter *writer, MlcText key, MlcText text, MlcFieldValue value)
{
    MlcFieldValue *last =
        writer->values.count > 0 ? &writer->values.items[writer->values.count - 1] : NULL;
    if (last && last->field == value.field && last->kind == MLC_VALUE_WORDS &&
        value.kind == MLC_VALUE_WORDS) {
        last->end = (uint32_t)(writer->bytes.count + text.length);
        return append(writer, text.bytes, text.length) && append(writer, "\n", 1);
    }
    value.key = (uint32_t)writer->bytes.count;
    value.key_end = value.key + (uint32_t)key.length;
    value.start = value.key_end + 2;
    value.end = value.start + (uint32_t)text.length;
    value.first_number = (uint32_t)writer->numbers.count - value.width;
    return append(writer, key.bytes, key.length) && append(writer, ": ", 2) &&
           append(writer, text.bytes, text.length) && append(writer, "\n", 1) &&
           MLC_PUSH(writer->arena, &writer->values, value);
}

bool mlc_finish_fields(MlcFieldWriter *writer, MlcText source, MlcText *fields)
{
    size_t number_bytes = writer->numbers.count * sizeof(float);
    Footer footer = {(uint32_t)writer->prose_end, (uint32_t)writer->bytes.count, 0, 0};
    footer.numbers = footer.lines + (uint32_t)number_bytes;
    footer.source = footer.numbers + (uint32_t)source.length;
    if (!append(writer, writer->numbers.items, number_bytes) ||
        !append(writer, source.bytes, source.length) ||
        !append(writer, writer->values.items, writer->values.count * sizeof(MlcFieldValue)) ||
        !append(writer, &footer, sizeof(footer)))
        return false;
    *fields = (MlcText){(const char *)writer->bytes.items, writer->bytes.count};
    return true;
}
