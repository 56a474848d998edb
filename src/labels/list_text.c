/*
 * Jansson could read only one of the styles, would round long numbers, and allocates outside
 * the memory limit. No item is longer than its source, so a buffer of the text's length holds all.
 */
#include "labels/list_text.h"

#include <strings.h>
#include <utf8proc.h>

#include "labels/spelling.h"

#define MAX_NESTING 8

typedef struct Parser {
    MlcArena *arena;
    const char *at, *end;
    char *out;
    bool is_postgres;
    bool has_string;
    MlcParsedList *list;
} Parser;

static char peek(const Parser *parser)
{
    return (char)(parser->at < parser->end ? *parser->at : '\0');
}

static bool is_one_of(char c, const char *set)
{
    return c != '\0' && strchr(set, c) != NULL;
}

static bool take(Parser *parser, const char *prefix)
{
    size_t length = strlen(prefix);
    if ((size_t)(parser->end - parser->at) < length || memcmp(parser->at, prefix, length) != 0)
        return false;
    parser->at += length;
    return true;
}

static bool skip_all(Parser *parser, const char *set)
{
    const char *start = parser->at;
    while (is_one_of(peek(parser), set))
        parser->at++;
    return parser->at > start;
}

static bool skip_spaces(Parser *parser)
{
    return skip_all(parser, " \t\r\n");
}

static bool add_item(Parser *parser, MlcText item)
{
    return MLC_PUSH(parser->arena, &parser->list->items, item);
}

static bool read_hex(Parser *parser, int digits, uint32_t *code)
{
    for (*code = 0; digits > 0; digits--, parser->at++) {
        char c = peek(parser);
        if (!is_one_of(c, "0123456789abcdefABCDEF"))
            return false;
        *code = *code << 4 | (uint32_t)(c <= '9' ? c - '0' : (c | 0x20) - 'a' + 10);
    }
    return true;
}

static bool read_code_point(Parser *parser, int digits)
{
    uint32_t code, low;
    if (!read_hex(parser, digits, &code))
        return false;
    if (code >= 0xD800 && code < 0xDC00) {
        if (!take(parser, "\\u") || !read_hex(parser, 4, &low) || low < 0xDC00 || low > 0xDFFF)
            return false;
        code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
    }
    if (code == 0 || code > 0x10FFFF || !utf8proc_codepoint_valid((int32_t)code))
        return false;
    parser->out += utf8proc_encode_char((int32_t)code, (uint8_t *)parser->out);
    return true;
}

/* After the backslash. */
static bool read_escape(Parser *parser)
{
    static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
    if (parser->at == parser->end)
        return false;
    char c = *parser->at++;
    if (parser->is_postgres || is_one_of(c, "\"'\\/")) {
        *parser->out++ = c;
    } else if (is_one_of(c, "xuU")) {
        return read_code_point(parser, c == 'x' ? 2 : c == 'u' ? 4 : 8);
    } else if (is_one_of(c, letters)) {
        *parser->out++ = controls[strchr(letters, c) - letters];
    } else {
        *parser->out++ = '\\';
        *parser->out++ = c;
    }
    return true;
}

/* Up to one of the stops, or the end. */
static bool read_until(Parser *parser, const char *stops, MlcText *item)
{
    item->bytes = parser->out;
    while (parser->at < parser->end && !is_one_of(*parser->at, stops)) {
        if (!mlc_poll_at(parser->arena->ctx, (size_t)(parser->end - parser->at)))
            return false;
        char c = *parser->at++;
        if (c != '\\')
            *parser->out++ = c;
        else if (!read_escape(parser))
            return false;
    }
    item->length = (size_t)(parser->out - item->bytes);
    return true;
}

static bool read_string(Parser *parser)
{
    const char quote[] = {*parser->at++, '\0'};
    MlcText item;
    parser->has_string = true;
    return read_until(parser, quote, &item) && take(parser, quote) && add_item(parser, item);
}

static bool take_curly_quote(Parser *parser)
{
    return take(parser, "\u201C") || take(parser, "\u201D") || take(parser, "\u201E") ||
           take(parser, "\u2018") || take(parser, "\u2019");
}

/* After the quote. An apostrophe looks the same, so only one before a comma or bracket ends it. */
static bool read_curly_string(Parser *parser)
{
    const char *start = parser->at;
    parser->has_string = true;
    while (parser->at < parser->end &&
           mlc_poll_at(parser->arena->ctx, (size_t)(parser->end - parser->at))) {
        MlcText item = {start, (size_t)(parser->at - start)};
        if (!take_curly_quote(parser) && !is_one_of(*parser->at++, "\"'"))
            continue;
        (void)skip_spaces(parser);
        if (is_one_of(peek(parser), ",])}"))
            return add_item(parser, item);
    }
    return false;
}

static bool read_postgres_item(Parser *parser)
{
    MlcText item;
    if (peek(parser) == '"')
        return read_string(parser);
    if (!read_until(parser, ",{}\"", &item))
        return false;
    item = mlc_trim(item);
    bool is_null = item.length == 4 && strncasecmp(item.bytes, "null", 4) == 0;
    parser->list->null_count += is_null;
    return item.length > 0 && (is_null || add_item(parser, item));
}

static bool read_number(Parser *parser)
{
    static const char digits[] = "0123456789";
    const char *start = parser->at;
    (void)take(parser, "-");
    if (!skip_all(parser, digits))
        return false;
    /* NumPy writes 1.0 as "1.". */
    if (take(parser, "."))
        (void)skip_all(parser, digits);
    if (take(parser, "e") || take(parser, "E")) {
        (void)(take(parser, "-") || take(parser, "+"));
        if (!skip_all(parser, digits))
            return false;
    }
    return add_item(parser, (MlcText){start, (size_t)(parser->at - start)});
}

static bool read_literal(Parser *parser)
{
    if (take(parser, "null") || take(parser, "None") || take(parser, "nan") ||
        take(parser, "NaN")) {
        parser->list->null_count++;
        return true;
    }
    if (take_curly_quote(parser))
        return read_curly_string(parser);
    if (take(parser, "true") || take(parser, "True"))
        return add_item(parser, mlc_text("true"));
    if (take(parser, "false") || take(parser, "False"))
        return add_item(parser, mlc_text("false"));
    /* Python 2's mark of a Unicode string. */
    bool is_marked = take(parser, "u");
    if (is_one_of(peek(parser), "\"'"))
        return read_string(parser);
    return !is_marked && read_number(parser);
}

/* NumPy 2 writes an item of a plain list as np.str_('a') or np.int64(1). */
static bool read_python_item(Parser *parser)
{
    if (!take(parser, "np."))
        return read_literal(parser);
    (void)skip_all(parser, "abcdefghijklmnopqrstuvwxyz0123456789_");
    return take(parser, "(") && read_literal(parser) && take(parser, ")");
}

static bool read_list(Parser *parser, int depth);

static bool read_item(Parser *parser, int depth)
{
    if (is_one_of(peek(parser), parser->is_postgres ? "{" : "[("))
        return depth < MAX_NESTING && read_list(parser, depth + 1);
    return parser->is_postgres ? read_postgres_item(parser) : read_python_item(parser);
}

static bool read_list(Parser *parser, int depth)
{
    char open = *parser->at++;
    const char *close = open == '[' ? "]" : open == '(' ? ")" : "}";
    (void)skip_spaces(parser);
    for (size_t count = 0; !take(parser, close); count++) {
        if (!mlc_poll_at(parser->arena->ctx, count) || !read_item(parser, depth))
            return false;
        /* NumPy puts only spaces between items. */
        bool is_parted = skip_spaces(parser) && !parser->is_postgres;
        if (!take(parser, ",") && !is_parted && peek(parser) != *close)
            return false;
        (void)skip_spaces(parser);
    }
    return true;
}

static bool read_whole(MlcArena *arena, MlcText text, bool is_postgres, MlcParsedList *list)
{
    Parser parser = {.arena = arena,
                     .at = text.bytes,
                     .end = text.bytes + text.length,
                     .out = (char *)list->bytes.items,
                     .is_postgres = is_postgres,
                     .list = list};
    list->items.count = list->null_count = 0;
    if (!read_list(&parser, 1) || parser.at != parser.end)
        return false;
    size_t count = list->items.count;
    list->may_be_label = !parser.has_string && (count == 1 || (count == 2 && !is_postgres));
    /* "(1)" and "(0, 10)" are likelier a code and a range than tuples. */
    return text.bytes[0] != '(' || parser.has_string || text.length == 2;
}

/* The items keep their brackets, as those of an array would, until they are tidied. */
static bool read_uris(MlcArena *arena, MlcText text, MlcParsedList *list)
{
    Parser parser = {arena, text.bytes, text.bytes + text.length, .list = list};
    while (parser.at < parser.end) {
        const char *start = parser.at, *close = memchr(start, '>', (size_t)(parser.end - start));
        if (*start != '<' || !close ||
            !mlc_is_uri((MlcText){start + 1, (size_t)(close - start - 1)}) ||
            !mlc_poll_at(arena->ctx, list->items.count) ||
            !add_item(&parser, (MlcText){start, (size_t)(close + 1 - start)}))
            return false;
        parser.at = close + 1;
        (void)skip_all(&parser, " \t\r\n,;|");
    }
    /* One alone is a plain label, so that the rows of a join can still be merged. */
    return list->items.count > 1 || list->items.items[0].length < text.length;
}

static bool read_any_style(MlcArena *arena, MlcText text, MlcParsedList *list)
{
    if (text.bytes[0] == '<')
        return read_uris(arena, text, list);
    if (!MLC_RESERVE(arena, &list->bytes, text.length))
        return false;
    /* Braces hold a Python set only if it has single or curly quotes, which PostgreSQL would keep.
     */
    bool has_braces = text.bytes[0] == '{';
    bool may_be_python = !has_braces || memchr(text.bytes, '\'', text.length) ||
                         memmem(text.bytes, text.length, "\xE2\x80", 2);
    return (may_be_python && read_whole(arena, text, false, list)) ||
           (has_braces && read_whole(arena, text, true, list));
}

bool mlc_parse_list(MlcArena *arena, MlcText text, MlcParsedList *list)
{
    text = mlc_trim(text);
    list->items.count = list->null_count = 0;
    list->may_be_label = false;
    list->is_list = mlc_text_compare(text, mlc_text("set()")) == 0;
    if (text.length < 2 || !is_one_of(text.bytes[0], "[({<"))
        return true;
    list->is_list = read_any_style(arena, text, list);
    if (!list->is_list)
        list->items.count = 0;
    return !atomic_load(&arena->ctx->failed);
}
