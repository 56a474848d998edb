#include "labels/reader.h"

#include <stdio.h>
#include <strings.h>

#include "base/bits.h"

static void keep_first(char *quote, MlcText text)
{
    if (!quote[0])
        (void)snprintf(quote, MLC_QUOTE_BYTES, "%.*s", MLC_QUOTE(mlc_trim(text)));
}

static bool contains(MlcText text, const char *part)
{
    return text.length > 0 && memmem(text.bytes, text.length, part, strlen(part)) != NULL;
}

/* Takes the text up to the next separator off the front of rest. */
static MlcText take_piece(MlcText *rest, const char *separator)
{
    MlcText piece = *rest;
    size_t separator_length = separator ? strlen(separator) : 0;
    const char *found =
        separator ? memmem(rest->bytes, rest->length, separator, separator_length) : NULL;
    if (found)
        piece.length = (size_t)(found - rest->bytes);
    size_t taken = found ? piece.length + separator_length : piece.length;
    *rest = (MlcText){rest->bytes + taken, rest->length - taken};
    return piece;
}

static bool is_known(const MlcLabelReader *reader, MlcText text)
{
    return reader->known && mlc_dictionary_find(reader->known, mlc_trim(text)) != MLC_NO_ID;
}

static bool is_flag(MlcText label)
{
    static const char *const flags[] = {"0",  "1", "0.0", "1.0",  "0.",
                                        "1.", "t", "f",   "true", "false"};
    for (size_t i = 0; i < MLC_COUNT_OF(flags); i++) {
        if (label.length == strlen(flags[i]) &&
            strncasecmp(label.bytes, flags[i], label.length) == 0)
            return true;
    }
    return false;
}

/* Writes what to do about a string that looks like a list. False if it does not look like one. */
static bool find_remedy(const MlcLabelReader *reader, MlcText text, char *hint, size_t size)
{
    static const struct {
        const char *text, *json;
    } separators[] = {
        {"\n", "\\n"},        {"\r", "\\r"}, {"\t", "\\t"},         {";", ";"},
        {"|", "|"},           {",", ","},    {"\uFF1B", "\\uff1b"}, {"\uFF0C", "\\uff0c"},
        {"\u3001", "\\u3001"}};
    text = mlc_trim(text);
    if (text.length < 2)
        return false;
    bool opens = text.bytes[0] == '[' || text.bytes[0] == '{';
    if (opens && (reader->list.is_list || contains(text, ",") || text.bytes[1] == '\'' ||
                  text.bytes[1] == '"'))
        return snprintf(hint, size,
                        "If it is a list, select "
                        "string_to_array(translate(labels, '[]{}\"''', ''), ',').") > 0;
    if (reader->separator && contains(text, reader->separator))
        return false;
    for (size_t i = 0; i < MLC_COUNT_OF(separators); i++) {
        if (contains(text, separators[i].text) &&
            !contains(reader->path_separator, separators[i].text))
            return snprintf(hint, size,
                            "If it is a list, set the option {\"label_separator\": \"%s\"}.",
                            separators[i].json) > 0;
    }
    return false;
}

/* It leads to a notice and not an error, because "salt, coarse" is a good label. */
static void look_for_list(MlcLabelReader *reader, MlcText text)
{
    if (!reader->unsplit[0] &&
        find_remedy(reader, text, reader->unsplit_hint, sizeof(reader->unsplit_hint)))
        keep_first(reader->unsplit, text);
}

static void count_vector(MlcLabelReader *reader, size_t labels, size_t flags)
{
    if (labels == 0)
        return;
    if (reader->vector_rows++ == 0)
        reader->vector_length = labels;
    reader->has_other_rows |= flags < labels || labels < 2 || labels != reader->vector_length;
}

static bool read_items(MlcLabelReader *reader, MlcGivenLabels given, MlcLabelVisitor visit,
                       void *context)
{
    size_t pieces = 0, labels = 0, flags = 0;
    for (size_t i = 0; i < given.count; i++) {
        const char *separator =
            reader->separator && !is_known(reader, given.items[i]) ? reader->separator : NULL;
        for (MlcText rest = given.items[i], label; rest.length > 0;) {
            if (++pieces > MLC_MAX_LABELS_PER_ROW)
                return MLC_FAIL(reader->arena->ctx, MLC_TOO_LARGE,
                                "Leave that row out, or keep its most important labels.",
                                "the row that starts \"%.*s\" has more than %d labels",
                                MLC_QUOTE(given.body), MLC_MAX_LABELS_PER_ROW);
            if (!mlc_clean_label(reader->arena, take_piece(&rest, separator), &reader->buffer,
                                 &label) ||
                (label.length > 0 && !visit(context, label)))
                return false;
            labels += label.length > 0;
            flags += !reader->has_other_rows && is_flag(label);
        }
    }
    reader->has_lists |= given.form == MLC_LABELS_LIST || labels > 1;
    count_vector(reader, labels, flags);
    return true;
}

/* "{x}" is a list among lists, and a label among labels. The rows so far say which these are. */
static bool reads_as_list(MlcLabelReader *reader, MlcText text)
{
    const MlcParsedList *list = &reader->list;
    if (!list->is_list ||
        (list->may_be_label && reader->has_plain_strings && !reader->has_certain_lists)) {
        reader->has_plain_strings |= mlc_trim(text).length > 0;
        look_for_list(reader, text);
        return false;
    }
    if (list->may_be_label)
        keep_first(reader->doubtful, text);
    else
        reader->has_certain_lists |= list->items.count > 0;
    return true;
}

bool mlc_read_labels(MlcLabelReader *reader, MlcGivenLabels given, MlcLabelVisitor visit,
                     void *context)
{
    if (given.form == MLC_LABELS_STRING && given.count == 1 && !is_known(reader, given.items[0])) {
        MlcParsedList *list = &reader->list;
        if (!mlc_parse_list(reader->arena, given.items[0], list))
            return false;
        if (reads_as_list(reader, given.items[0]))
            given =
                (MlcGivenLabels){list->items.items, list->items.count, MLC_LABELS_LIST, given.body};
    }
    return read_items(reader, given, visit, context);
}

bool mlc_finish_reading_labels(const MlcLabelReader *reader)
{
    MlcContext *ctx = reader->arena->ctx;
    if (reader->vector_rows > 1 && !reader->has_other_rows)
        return MLC_FAIL(ctx, MLC_BAD_DATA,
                        "Give each row the labels that it has. To use the places of the 1s, select "
                        "ARRAY(SELECT n FROM regexp_matches(labels::text, '[\\w.]+', 'g') "
                        "WITH ORDINALITY AS v (flag, n) WHERE flag[1] ~* '^[1t]'). For names, "
                        "replace the first n with (ARRAY['a', 'b', 'c'])[n].",
                        "the labels are 0/1 vectors: each of %zu rows has %zu flags",
                        reader->vector_rows, reader->vector_length);
    if (reader->unsplit[0])
        mlc_notice(ctx, reader->unsplit_hint,
                   "label \"%s\" looks like a list, but is not read as one", reader->unsplit);
    if (reader->doubtful[0] && reader->has_plain_strings && !reader->has_certain_lists)
        mlc_notice(ctx, "If it is one label, select ARRAY[label] as the labels.",
                   "\"%s\" is read as a list, though other rows have plain labels",
                   reader->doubtful);
    return true;
}

bool mlc_joins_labels(const MlcDictionary *dictionary, MlcText text, char separator)
{
    const char string[] = {separator, '\0'};
    size_t count = 0;
    while (text.length > 0) {
        MlcText piece = mlc_trim(take_piece(&text, string));
        if (piece.length > 0 && mlc_dictionary_find(dictionary, piece) == MLC_NO_ID)
            return false;
        count += piece.length > 0;
    }
    return count > 1;
}

void mlc_mention_spaces(MlcContext *ctx, MlcText label)
{
    mlc_notice(ctx, "If it is a list, set the option {\"label_separator\": \" \"}.",
               "label \"%.*s\" looks like labels joined by spaces, but is read as one",
               MLC_QUOTE(label));
}
