/*
 * libxml2's SAX parser builds no tree, does not recurse, and loads nothing that a page refers to.
 * It pulls its input in small chunks, which is where it is cancelled or stopped.
 *
 * Its time for a tag grows with the open elements and with the tag's distinct attributes. Once
 * either is large, a new parser takes over the rest, which keeps the total time linear.
 */
#include "text/html.h"

#include <libxml/HTMLparser.h>
#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

#include "base/bits.h"

#define CHUNK_BYTES 1024
#define MAX_DEPTH 256
#define MAX_NAMES 512 /* distinct ones, of elements and attributes */

#define PARSE_OPTIONS                                                                              \
    (HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING | HTML_PARSE_NONET | HTML_PARSE_IGNORE_ENC)

/* Each list is in ascending order. libxml2 knows only the elements of HTML 4. */
static const char *const newer_elements[] = {
    "article", "aside",   "audio",  "bdi",      "canvas", "details", "dialog",  "figcaption",
    "figure",  "footer",  "header", "main",     "mark",   "nav",     "picture", "section",
    "source",  "summary", "svg",    "template", "time",   "video",   "wbr"};
static const char *const inline_elements[] = {
    "a",   "abbr", "b", "bdi",   "big",  "cite",   "code",   "del", "em", "font", "i",
    "ins", "mark", "s", "small", "span", "strike", "strong", "sub", "tt", "u",    "wbr"};
static const char *const unseen_elements[] = {"script", "style", "svg", "template", "xml"};

static int compare_names(const void *name, const void *item)
{
    return strcmp(name, *(const char *const *)item);
}

#define IS_LISTED(name, list)                                                                      \
    (bsearch(name, list, MLC_COUNT_OF(list), sizeof(*(list)), compare_names) != NULL)

bool mlc_is_html_element(const char *name)
{
    return htmlTagLookup((const xmlChar *)name) || IS_LISTED(name, newer_elements);
}

bool mlc_is_unseen_element(const char *name)
{
    return IS_LISTED(name, unseen_elements);
}

bool mlc_needs_end_tag(const char *name)
{
    const htmlElemDesc *element = htmlTagLookup((const xmlChar *)name);
    return !element || !(element->empty || element->endTag == 1);
}

bool mlc_is_html_entity(const char *name)
{
    return htmlEntityLookup((const xmlChar *)name) != NULL;
}

typedef struct Page {
    MlcArena *arena;
    MlcText rest;
    MlcBytes *text;
    size_t chars, max_chars;
    char gap; /* the white space that the next character must follow, or 0 */

    htmlParserCtxtPtr parser;
    size_t depth;
    size_t hidden_from; /* the depth of the outermost hidden element, or 0 */
    bool is_spent;      /* this parser gets no more input */
} Page;

static bool wants_more(const Page *page)
{
    return page->rest.length > 0 && page->chars < page->max_chars && mlc_poll(page->arena->ctx);
}

static int feed_parser(void *context, char *buffer, int room)
{
    Page *page = context;
    if (page->is_spent || !wants_more(page))
        return 0;
    const char *bytes = page->rest.bytes;
    size_t length = MLC_MIN(page->rest.length, (size_t)MLC_MIN(room, CHUNK_BYTES));
    if (page->depth > MAX_DEPTH || xmlDictSize(page->parser->dict) > MAX_NAMES) {
        const char *tag = memchr(bytes, '<', length);
        length = tag ? (size_t)(tag - bytes) : length;
        /* Among attributes a tag may never come. Among text, waiting for one costs nothing. */
        page->is_spent = tag || xmlDictSize(page->parser->dict) > MAX_NAMES;
    }
    while (length > 0 && length < page->rest.length && (bytes[length] & 0xC0) == 0x80)
        length--;
    memcpy(buffer, bytes, length);
    page->rest = (MlcText){bytes + length, page->rest.length - length};
    return (int)length;
}

static bool hides(const char *attribute, const char *value)
{
    if (strcmp(attribute, "style") != 0 || !value)
        return strcmp(attribute, "hidden") == 0;
    const char *display = strcasestr(value, "display");
    if (!display)
        return false;
    display += strlen("display");
    return strncasecmp(display + strspn(display, ": "), "none", strlen("none")) == 0;
}

static void break_line(Page *page, const xmlChar *name)
{
    if (!page->hidden_from && !IS_LISTED(name, inline_elements))
        page->gap = '\n';
}

static void start_element(void *context, const xmlChar *name, const xmlChar **attributes)
{
    Page *page = context;
    break_line(page, name);
    page->depth++;
    bool is_hidden = IS_LISTED(name, unseen_elements);
    for (; attributes && attributes[0]; attributes += 2)
        is_hidden |= hides((const char *)attributes[0], (const char *)attributes[1]);
    /* A page that hides its whole body shows it by a script. */
    if (is_hidden && !page->hidden_from && page->depth > 1 &&
        strcmp((const char *)name, "body") != 0)
        page->hidden_from = page->depth;
}

static void end_element(void *context, const xmlChar *name)
{
    Page *page = context;
    if (page->hidden_from >= page->depth)
        page->hidden_from = 0;
    page->depth -= page->depth > 0;
    break_line(page, name);
}

/* A run of white space counts once, or indentation would use up max_chars. */
static void add_characters(void *context, const xmlChar *bytes, int length)
{
    Page *page = context;
    MlcBytes *text = page->text;
    if (page->hidden_from || page->chars > page->max_chars ||
        !MLC_RESERVE(page->arena, text, text->count + (size_t)length + 1))
        return;
    for (int i = 0; i < length; i++) {
        bool is_no_break_space = bytes[i] == 0xC2 && i + 1 < length && bytes[i + 1] == 0xA0;
        if (bytes[i] <= ' ' || is_no_break_space) {
            page->gap = bytes[i] == '\n' || page->gap == '\n' ? '\n' : ' ';
            i += is_no_break_space;
            continue;
        }
        if (page->gap && text->count > 0) {
            text->items[text->count++] = (uint8_t)page->gap;
            page->chars++;
        }
        page->gap = 0;
        text->items[text->count++] = bytes[i];
        page->chars += (bytes[i] & 0xC0) != 0x80;
    }
}

static bool parse_some(Page *page)
{
    htmlParserCtxtPtr parser = htmlNewParserCtxt();
    bool has_memory = parser != NULL;
    if (parser) {
        *parser->sax = (xmlSAXHandler){.startElement = start_element,
                                       .endElement = end_element,
                                       .characters = add_characters,
                                       .ignorableWhitespace = add_characters};
        parser->userData = page;
        page->parser = parser;
        page->depth = page->hidden_from = 0;
        page->is_spent = false;
        size_t before = page->rest.length;
        (void)htmlCtxtReadIO(parser, feed_parser, NULL, page, NULL, "UTF-8", PARSE_OPTIONS);
        const xmlError *error = xmlCtxtGetLastError(parser);
        has_memory = page->rest.length < before && !(error && error->code == XML_ERR_NO_MEMORY);
        htmlFreeParserCtxt(parser);
    }
    return mlc_poll(page->arena->ctx) &&
           (has_memory || MLC_FAIL(page->arena->ctx, MLC_OUT_OF_MEMORY, NULL,
                                   "out of memory while reading HTML"));
}

bool mlc_render_html(MlcArena *arena, MlcText html, size_t max_chars, MlcBytes *text)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, xmlInitParser);
    Page page = {.arena = arena, .rest = html, .text = text, .max_chars = max_chars};
    while (wants_more(&page)) {
        if (!parse_some(&page))
            return false;
    }
    return mlc_poll(arena->ctx);
}
