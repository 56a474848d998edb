#include "labels/reader.h"

#include <stdio.h>
#include <strings.h>

#include "base/bits.h"

/* Among 0/1 vectors, one other row and one in this many are strays, such as a header. */
#define STRAYS_ONE_IN 100

/* In a remedy, a blank cell must still skip its row. */
static const char cell[] = "nullif(trim(labels), '')";

/* JSON and regular expressions read the escapes alike. */
static const struct {
    const char *text, *escaped;
} separators[] = {{"\n", "\\n"},        {"\r", "\\r"}, {"\t", "\\t"},         {";", ";"},
                  {"|", "|"},           {",", ","},    {"\uFF1B", "\\uff1b"}, {"\uFF0C", "\\uff0c"},
                  {"\u3001", "\\u3001"}};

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

static bool is_key_byte(char c)
{
    return mlc_is_ascii_letter(c) || (c >= '0' && c <= '9') || c == '_' || c == ' ' || c == '-' ||
           (int8_t)c < 0;
}

/* In JSON or Python objects, finds the likeliest key of the labels. False if there is no key. */
static bool find_key(MlcLabelReader *reader, MlcText text)
{
    int best = 0;
    for (size_t end = 1; end + 2 < text.length; end++) {
        char quote = text.bytes[end];
        if ((quote != '"' && quote != '\'') || text.bytes[end + 1] != ':')
            continue;
        size_t start = end;
        while (start > 1 && is_key_byte(text.bytes[start - 1]))
            start--;
        MlcText key = {text.bytes + start, end - start};
        char value = text.bytes[MLC_MIN(end + 2 + (text.bytes[end + 2] == ' '), text.length - 1)];
        int rank = 1 + (value == '"' || value == '\'' || value == '[') +
                   (contains(key, "name") || contains(key, "label"));
        if (text.bytes[start - 1] != quote || key.length >= sizeof(reader->key) || rank <= best)
            continue;
        best = rank;
        reader->key_quote = quote;
        reader->has_flag_values = text.bytes[0] == '{' && value && strchr("01tTfF", value);
        (void)snprintf(reader->key, sizeof(reader->key), "%.*s", (int)key.length, key.bytes);
    }
    return best > 0;
}

/* The bit of the likeliest separator that the text has, or 0. */
static unsigned find_separator(const MlcLabelReader *reader, MlcText text)
{
    for (size_t i = 0; i < MLC_COUNT_OF(separators); i++) {
        if (contains(text, separators[i].text) &&
            !contains(reader->path_separator, separators[i].text))
            return 1U << i;
    }
    return 0;
}

/* It leads to a notice and not an error, because "salt, coarse" is a good label. */
static void look_for_list(MlcLabelReader *reader, MlcText text)
{
    text = mlc_trim(text);
    if (text.length < 2 || reader->key_quote)
        return;
    bool opens = text.bytes[0] == '[' || text.bytes[0] == '{';
    if (opens && contains(text, "{") && find_key(reader, text)) {
        reader->unsplit[0] = 0;
        keep_first(reader->unsplit, text);
        return;
    }
    unsigned separator = find_separator(reader, text);
    MlcText inside = {text.bytes + 1, text.length - 2};
    bool is_enclosed = separator && !contains(inside, "]") && !contains(inside, "}");
    if (opens &&
        (is_enclosed || contains(text, ",") || text.bytes[1] == '\'' || text.bytes[1] == '"')) {
        reader->has_brackets = true;
    } else if (reader->separator && contains(text, reader->separator)) {
        reader->has_split = true;
        return;
    } else if (!separator) {
        return;
    }
    reader->separators |= separator;
    keep_first(reader->unsplit, text);
}

/* Python's objects are not JSON, so the remedy gathers their matches into a list saved as text. */
#define SELECT_MATCHES(pattern)                                                                    \
    "select '[' || (SELECT coalesce(string_agg(m[1], ','), '') FROM regexp_matches(labels, "       \
    "'" pattern "', 'g') AS m) || CASE WHEN trim(labels) <> '' THEN ']' END."
#define QUOTED "\"[^\"]*\"|''[^'']*''"

static void write_remedy_for_objects(const MlcLabelReader *reader, char *hint, size_t size)
{
    if (reader->has_flag_values)
        (void)snprintf(
            hint, size,
            "If the keys with true or 1 are the labels, " SELECT_MATCHES("(" QUOTED "): *[1tT]"));
    else if (reader->key_quote == '"')
        (void)snprintf(hint, size,
                       "If \"%s\" holds the labels, select "
                       "jsonb_path_query_array(%s::jsonb, 'strict $.**.\"%s\"').",
                       reader->key, cell, reader->key);
    else
        (void)snprintf(
            hint, size,
            "If \"%s\" holds the labels, " SELECT_MATCHES("''%s'': *(" QUOTED "|\\[[^]]*]|\\w+)"),
            reader->key, reader->key);
}

/* One remedy for all the rows, or following it for one would lead to a notice about another. */
static void write_remedy(const MlcLabelReader *reader, char *hint, size_t size)
{
    char found[64] = "";
    int kinds = 0;
    for (size_t i = 0, at = 0; i < MLC_COUNT_OF(separators); i++) {
        if (reader->separators >> i & 1) {
            at += (size_t)snprintf(found + at, sizeof(found) - at, "%s", separators[i].escaped);
            kinds++;
        }
    }
    bool has_lists = reader->has_certain_lists || reader->doubtful[0];
    const char *comma = (kinds == 0 || has_lists) && !strchr(found, ',') ? "," : "";
    bool is_mixed = kinds > 1 || reader->has_split;
    if (reader->key_quote)
        write_remedy_for_objects(reader, hint, size);
    else if (reader->has_brackets || (is_mixed && has_lists))
        (void)snprintf(hint, size,
                       "If it is a list, select "
                       "regexp_split_to_array(translate(%s, '[]{}\"''', ''), '[%s%s]').",
                       cell, found, comma);
    else if (is_mixed)
        (void)snprintf(hint, size,
                       "The rows have several separators. If each parts labels, select "
                       "regexp_split_to_array(%s, '[%s]').",
                       cell, found);
    else
        (void)snprintf(hint, size, "If it is a list, set the option {\"label_separator\": \"%s\"}.",
                       found);
}

static void count_vector(MlcLabelReader *reader, MlcText body, size_t labels, size_t flags,
                         size_t gaps)
{
    if (labels == 0)
        return;
    if (flags == labels && flags + gaps > 1) {
        reader->vector_rows++;
        reader->vector_length = MLC_MAX(reader->vector_length, flags + gaps);
        return;
    }
    reader->has_lone_flag |= flags == labels;
    if (reader->other_rows++ == 0)
        keep_first(reader->other_row, body);
}

static bool check_vectors(const MlcLabelReader *reader)
{
    MlcContext *ctx = reader->arena->ctx;
    size_t vectors = reader->vector_rows, others = reader->other_rows;
    if (vectors < 2 || vectors <= others)
        return true;
    const char *hint = "Leave out any row without a vector. To use the places of the 1s, select "
                       "ARRAY(SELECT n FROM regexp_matches(labels::text, '[\\w.]+|[\"'']{2}', 'g') "
                       "WITH ORDINALITY AS v (flag, n) WHERE flag[1] ~* '^[1t]'). For names, "
                       "replace the first n with (ARRAY['a', 'b', 'c'])[n].";
    if (others == 0)
        return MLC_FAIL(ctx, MLC_BAD_DATA, hint,
                        "the labels are 0/1 vectors: each of %zu rows has %zu flags", vectors,
                        reader->vector_length);
    /* Beside {1}, {0,1} may be two labels. */
    if (others <= 1 + vectors / STRAYS_ONE_IN &&
        (reader->vector_length > 2 || !reader->has_lone_flag))
        return MLC_FAIL(ctx, MLC_BAD_DATA, hint,
                        "the labels are 0/1 vectors in %zu of %zu rows, but not in the one that "
                        "starts \"%s\"",
                        vectors, vectors + others, reader->other_row);
    mlc_notice(ctx, hint,
               "the labels look like 0/1 vectors in %zu of %zu rows, but not in the one that "
               "starts \"%s\"",
               vectors, vectors + others, reader->other_row);
    return true;
}

static bool read_items(MlcLabelReader *reader, MlcGivenLabels given, MlcLabelVisitor visit,
                       void *context)
{
    size_t pieces = 0, labels = 0, flags = 0, gaps = given.null_count;
    for (size_t i = 0; i < given.count; i++) {
        gaps += given.items[i].length == 0;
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
            flags += flags == labels && is_flag(label);
            labels += label.length > 0;
        }
    }
    reader->has_lists |= given.form == MLC_LABELS_LIST || labels > 1;
    count_vector(reader, given.body, labels, flags, gaps);
    return true;
}

/* "{x}" is a list even among plain labels, or its meaning would depend on the rows before it. */
static bool reads_as_list(MlcLabelReader *reader, MlcText text)
{
    const MlcParsedList *list = &reader->list;
    if (!list->is_list) {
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
            given = (MlcGivenLabels){list->items.items, list->items.count, MLC_LABELS_LIST,
                                     given.body, list->null_count};
    }
    return read_items(reader, given, visit, context);
}

bool mlc_finish_reading_labels(const MlcLabelReader *reader)
{
    MlcContext *ctx = reader->arena->ctx;
    if (!check_vectors(reader))
        return false;
    if (reader->unsplit[0]) {
        char hint[400];
        write_remedy(reader, hint, sizeof(hint));
        mlc_notice(ctx, hint, "label \"%s\" looks like a list, but is not read as one",
                   reader->unsplit);
    }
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

bool mlc_joins_known_labels(const MlcDictionary *dictionary, MlcText text)
{
    for (const char *separator = ",;|\n "; *separator; separator++) {
        bool parts_paths =
            mlc_text_compare(mlc_trim(dictionary->path_separator), (MlcText){separator, 1}) == 0;
        if (!parts_paths && mlc_joins_labels(dictionary, text, *separator))
            return true;
    }
    return false;
}

void mlc_mention_spaces(MlcContext *ctx, MlcText label)
{
    mlc_notice(ctx, "If it is a list, set the option {\"label_separator\": \" \"}.",
               "label \"%.*s\" looks like labels joined by spaces, but is read as one",
               MLC_QUOTE(label));
}
