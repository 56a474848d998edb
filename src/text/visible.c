/*
 * An HTML parser takes any "<" before a letter for a tag, and would swallow "vector<int>" or
 * "<ann@example.com>". So this file decides whether a text is HTML, and escapes each "<" and "&"
 * that is not markup before the parser sees it.
 */
#include "text/visible.h"

#include <strings.h>
#include <utf8proc.h>

#include "base/bits.h"
#include "base/hash.h"
#include "base/key_table.h"
#include "text/html.h"

#define MAX_PARSED_BYTES ((size_t)4 << 20) /* bounds the parser's time; images do not count */
#define MAX_NAME_BYTES 32
#define MAX_MARKER_BYTES 64
#define MAX_MEDIA_TYPE_BYTES 128
#define MIN_WRAPPED_LINE 60 /* base64 is wrapped at 64 or 76 characters */
#define MAX_WRAPPED_LINE 80

static const char data_scheme[] = "data:";
static const char base64_mark[] = ";base64,";

/* 0 past the end, so that a scan needs no other check. */
static char byte_at(MlcText text, size_t at)
{
    return (char)(at < text.length ? text.bytes[at] : 0);
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_among(char c, const char *set)
{
    return c != 0 && strchr(set, c) != NULL;
}

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool has_at(MlcText text, size_t at, const char *word)
{
    size_t length = strlen(word);
    return at + length <= text.length && strncasecmp(text.bytes + at, word, length) == 0;
}

/* The end of a run of letters, digits and the extra characters, of at most limit bytes. */
static size_t skip_run(MlcText text, size_t at, const char *extra, size_t limit)
{
    for (; limit > 0; at++, limit--) {
        char c = byte_at(text, at);
        if (!mlc_is_ascii_letter(c) && !is_digit(c) && !is_among(c, extra))
            break;
    }
    return at;
}

static size_t skip_spaces(MlcText text, size_t at)
{
    while (is_space(byte_at(text, at)))
        at++;
    return at;
}

/* The end of the base64 data URL that starts here, or at itself if none does. */
static size_t skip_image(MlcText text, size_t at)
{
    if (text.bytes[at] != 'd' || !has_at(text, at, data_scheme))
        return at;
    size_t end = skip_run(text, at + strlen(data_scheme), "/+-.=;", MAX_MEDIA_TYPE_BYTES) + 1;
    if (end < at + strlen(base64_mark) || !has_at(text, end - strlen(base64_mark), base64_mark))
        return at;
    size_t line = end, width = 0;
    for (int lines = 0;; lines++) {
        size_t line_end = skip_run(text, line, "+/", SIZE_MAX), length = line_end - line;
        size_t padded = line_end;
        while (byte_at(text, padded) == '=')
            padded++;
        /* A line of prose may follow a full line of base64. */
        if (lines > 0 && byte_at(text, padded) == ' ' && padded == line_end)
            return end;
        end = padded;
        width = lines == 0 ? length : width;
        line = end + (byte_at(text, end) == '\r');
        if (padded > line_end || length < MIN_WRAPPED_LINE || length > MAX_WRAPPED_LINE ||
            length != width || byte_at(text, line++) != '\n')
            return end;
    }
}

/* At an "&". */
static bool is_reference(MlcText text, size_t at)
{
    bool is_numeric = byte_at(text, at + 1) == '#';
    size_t start = at + 1 + is_numeric, end = skip_run(text, start, "", MAX_NAME_BYTES);
    if (end == start || byte_at(text, end) != ';')
        return false;
    char name[MAX_NAME_BYTES + 1] = "";
    memcpy(name, text.bytes + start, end - start);
    if (!is_numeric)
        return mlc_is_html_entity(name);
    bool is_hex = is_among(name[0], "xX") && name[1];
    return name[is_hex + strspn(name + is_hex, is_hex ? "0123456789abcdefABCDEF" : "0123456789")] ==
           0;
}

typedef struct Tag {
    bool is_tag;        /* in a text that is HTML */
    bool opens, closes; /* an element that HTML has */
    bool proves_html;   /* prose would not have it */
} Tag;

/* The next "<" or ">", or the end. The scans for successive tags do not overlap. */
static size_t find_bracket(MlcText text, size_t at)
{
    while (at < text.length && text.bytes[at] != '<' && text.bytes[at] != '>')
        at++;
    return at;
}

typedef char Name[MAX_NAME_BYTES + 1];

/* Copies it in lower case, and returns its end. */
static size_t read_name(MlcText text, size_t start, Name name)
{
    size_t end = skip_run(text, start, ":-", MAX_NAME_BYTES);
    for (size_t i = start; i < end; i++)
        name[i - start] = (char)(text.bytes[i] | 0x20);
    name[end - start] = 0;
    return end;
}

/* At a "<". */
static Tag examine_tag(MlcText text, size_t at)
{
    if (has_at(text, at, "<!doctype html"))
        return (Tag){.is_tag = true, .proves_html = true};
    if (has_at(text, at, "<!--") || has_at(text, at, "<?xml"))
        return (Tag){.is_tag = true};
    bool is_end = byte_at(text, at + 1) == '/';
    Name name;
    size_t start = at + 1 + is_end, end = read_name(text, start, name);
    char after = byte_at(text, end);
    if (!mlc_is_ascii_letter(byte_at(text, start)) ||
        !(is_space(after) || after == '>' || has_at(text, end, "/>")))
        return (Tag){0};

    size_t attribute = skip_spaces(text, end);
    size_t equals = skip_run(text, attribute, ":-", MAX_NAME_BYTES);
    bool has_value = equals > attribute && byte_at(text, equals) == '=';
    bool is_empty = has_at(text, attribute, "/>");
    if (!mlc_is_html_element(name))
        return (Tag){.is_tag = is_end || has_value || is_empty || strpbrk(name, ":-")};
    if (!has_value && byte_at(text, find_bracket(text, end)) != '>')
        return (Tag){0};

    /* Prose about a tag has a space on each side of it, as in "use <br> here". */
    bool touches_next = after == '>' && end + 1 < text.length && byte_at(text, end + 1) != ' ';
    bool touches_last = at > 0 && text.bytes[at - 1] != ' ';
    bool is_break = strcmp(name, "br") == 0 && (is_empty || touches_last || touches_next);
    bool starts_page =
        at == 0 && touches_next && (strcmp(name, "p") == 0 || strcmp(name, "html") == 0);
    /* An element such as script would hide all that follows, so only its end tag is proof. */
    bool has_quoted_value =
        has_value && is_among(byte_at(text, equals + 1), "\"'") && !mlc_is_unseen_element(name);
    return (Tag){true, !is_end, is_end, is_break || starts_page || has_quoted_value};
}

typedef struct Markup {
    bool has_tags, has_references, has_images;
    /* Where each kind of end comes last, so that no opener has to search for its own. */
    size_t last_bracket, last_comment_end, last_double_quote, last_single_quote;
    MlcKeyTable last_end_tags; /* by name */
} Markup;

static bool find_markup(MlcContext *ctx, MlcText text, Markup *found)
{
    *found = (Markup){0};
    bool has_opened = false;
    for (size_t at = 0; at < text.length && !found->has_tags; at++) {
        if (!mlc_poll_at(ctx, at))
            return false;
        if (text.bytes[at] == '<') {
            Tag tag = examine_tag(text, at);
            found->has_tags = tag.proves_html || (tag.closes && has_opened);
            has_opened |= tag.opens;
        } else if (text.bytes[at] == '&') {
            found->has_references |= is_reference(text, at);
        } else if (text.bytes[at] == *data_scheme && !found->has_images) {
            found->has_images = skip_image(text, at) > at;
        }
    }
    return true;
}

static bool find_ends(MlcArena *arena, MlcText text, Markup *markup)
{
    for (size_t at = 0; at < text.length; at++) {
        if (!mlc_poll_at(arena->ctx, at))
            return false;
        char c = text.bytes[at];
        if (c == '"') {
            markup->last_double_quote = at;
        } else if (c == '\'') {
            markup->last_single_quote = at;
        } else if (c == '>') {
            markup->last_bracket = at;
            if (at >= 2 && has_at(text, at - 2, "--"))
                markup->last_comment_end = at;
        } else if (c == '<' && byte_at(text, at + 1) == '/') {
            Name name;
            size_t length = read_name(text, at + 2, name) - (at + 2);
            if (!mlc_is_html_element(name) && !mlc_is_unseen_element(name))
                continue;
            if (!mlc_key_table_reserve(arena, &markup->last_end_tags, 1))
                return false;
            mlc_key_table_add(&markup->last_end_tags, mlc_hash_bytes(name, length))->payload =
                (uint32_t)at;
        }
    }
    return mlc_key_table_reserve(arena, &markup->last_end_tags, 1);
}

/* Whether the next tag of this name opens it again. The scans for one name do not overlap. */
static bool is_reopened(MlcText text, size_t at, const char *name)
{
    for (; at < text.length; at++) {
        bool is_end = text.bytes[at] == '<' && byte_at(text, at + 1) == '/';
        if (text.bytes[at] == '<' && has_at(text, at + 1 + is_end, name))
            return !is_end;
    }
    return false;
}

/* At a tag. Whether it opens something that has no end, and so would hide all that follows. */
static bool is_unclosed(MlcText text, size_t at, const Markup *markup)
{
    if (has_at(text, at, "<!--"))
        return markup->last_comment_end < at + 1;
    Name name;
    size_t name_end = read_name(text, at + 1, name), end = find_bracket(text, name_end);
    bool is_hidden = false;
    char quote = 0;
    for (size_t i = name_end; i < end; i++) {
        char c = text.bytes[i];
        if (quote ? c == quote : text.bytes[i - 1] == '=' && is_among(c, "\"'"))
            quote = (char)(quote ? 0 : c);
        is_hidden |=
            (c == ' ' && !quote && has_at(text, i, " hidden")) ||
            (c == 'd' && (has_at(text, i, "display:none") || has_at(text, i, "display: none")));
    }
    size_t last_quote = quote == '"' ? markup->last_double_quote : markup->last_single_quote;
    if (markup->last_bracket < end || (quote && last_quote < end))
        return true;

    bool is_unseen = mlc_is_unseen_element(name);
    bool takes_rest = is_unseen || strcmp(name, "title") == 0 || strcmp(name, "textarea") == 0 ||
                      (is_hidden && mlc_is_html_element(name) && mlc_needs_end_tag(name));
    if (!takes_rest || text.bytes[end - 1] == '/')
        return false;
    uint64_t key = mlc_hash_bytes(name, strlen(name));
    /* A mention in prose must not take the end tag of a real element below it. */
    bool is_mention = is_unseen && end == name_end && byte_at(text, end + 1) != '\n' &&
                      (at == 0 || text.bytes[at - 1] == ' ');
    return mlc_key_table_probe(&markup->last_end_tags, key)->payload <= at ||
           (is_mention && is_reopened(text, end, name));
}

/* At a "<". libxml2 would show the markers of CDATA, and those such as Word's "<![endif]>". */
static size_t skip_section_marker(MlcText text, size_t at)
{
    if (has_at(text, at, "<![CDATA["))
        return at + strlen("<![CDATA[");
    size_t end = has_at(text, at, "<![") ? skip_run(text, at + 3, " !&|()", MAX_MARKER_BYTES) : at;
    return has_at(text, end, "]>") ? end + 2 : at;
}

/* What stands for the bytes from at to *next, or NULL if they stand for themselves. */
static const char *substitute(MlcText text, size_t at, const Markup *markup, size_t *next)
{
    *next = skip_image(text, at);
    if (*next > at)
        return " ";
    *next = at + 1;
    uint8_t byte = (uint8_t)text.bytes[at];
    if (!markup->has_tags && !markup->has_references)
        return NULL;
    if (byte == '<' && markup->has_tags && skip_section_marker(text, at) > at) {
        *next = skip_section_marker(text, at);
        return "";
    }
    if (byte == '<') {
        bool is_tag = markup->has_tags && examine_tag(text, at).is_tag;
        return is_tag && !is_unclosed(text, at, markup) ? NULL : "&lt;";
    }
    if (byte == '&')
        return is_reference(text, at) ? NULL : "&amp;";
    if (byte < 128)
        return byte < ' ' && byte != '\n' ? " " : NULL;
    /* At an invalid byte the parser would stop, or go on in another encoding. */
    int32_t code;
    utf8proc_ssize_t width = utf8proc_iterate((const uint8_t *)text.bytes + at,
                                              (utf8proc_ssize_t)(text.length - at), &code);
    *next = at + (size_t)MLC_MAX(width, 1);
    return width < 0 || code == 0xFFFE || code == 0xFFFF ? " " : NULL;
}

static bool rewrite(MlcArena *arena, MlcText text, Markup markup, MlcBytes *result)
{
    if (markup.has_tags && !find_ends(arena, text, &markup))
        return false;
    size_t copied = 0;
    for (size_t at = 0, next, step = 0; at < text.length; at = next) {
        if (result->count + (at - copied) >= MAX_PARSED_BYTES) {
            text.length = at;
            break;
        }
        if (!mlc_poll_at(arena->ctx, step++))
            return false;
        const char *other = substitute(text, at, &markup, &next);
        if (!other)
            continue;
        if (!mlc_append_text(arena, result, (MlcText){text.bytes + copied, at - copied}) ||
            !mlc_append_text(arena, result, mlc_text(other)))
            return false;
        copied = next;
    }
    return mlc_append_text(arena, result, (MlcText){text.bytes + copied, text.length - copied});
}

bool mlc_may_have_markup(MlcText source, size_t max_chars)
{
    const char *bytes = source.bytes;
    size_t length = mlc_text_prefix(source, max_chars);
    if (length == 0)
        return false;
    if (memchr(bytes, '<', length) || memchr(bytes, '&', length))
        return true;
    size_t name = strlen(data_scheme) - 1;
    for (const char *colon = bytes; (colon = memchr(colon, ':', length - (size_t)(colon - bytes)));
         colon++) {
        if ((size_t)(colon - bytes) >= name && memcmp(colon - name, data_scheme, name) == 0)
            return true;
    }
    return false;
}

bool mlc_visible_text(MlcArena *arena, MlcText source, size_t max_chars, MlcBytes *buffer,
                      MlcText *visible)
{
    *visible = (MlcText){source.bytes, mlc_text_prefix(source, max_chars)};
    if (!mlc_may_have_markup(*visible, max_chars))
        return true;
    source.length = MLC_MIN(source.length, MLC_MAX_SOURCE_BYTES);
    Markup markup;
    if (!find_markup(arena->ctx, source, &markup))
        return false;
    bool is_parsed = markup.has_tags || markup.has_references;
    if (!is_parsed && !markup.has_images)
        return true;

    MLC_SCRATCH(scratch, arena->ctx);
    MlcBytes rewritten = {0};
    buffer->count = 0;
    if (!MLC_RESERVE(arena, buffer, 1) || !rewrite(&scratch, source, markup, &rewritten))
        return false;
    MlcText text = {(const char *)rewritten.items, rewritten.count};
    if (is_parsed ? !mlc_render_html(arena, text, max_chars, buffer)
                  : !mlc_append_text(arena, buffer,
                                     (MlcText){text.bytes, mlc_text_prefix(text, max_chars)}))
        return false;
    *visible = (MlcText){(const char *)buffer->items, buffer->count};
    visible->length = mlc_text_prefix(*visible, max_chars);
    return true;
}
