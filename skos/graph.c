#include "graph.h"

#include <ctype.h>
#include <raptor2.h>
#include <stdlib.h>

#include "base/bits.h"
#include "base/unicode.h"
#include "entities.h"

#define SKOS_XL "http://www.w3.org/2008/05/skos-xl#"
#define RDF "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
#define DCT "http://purl.org/dc/terms/"
#define OWL "http://www.w3.org/2002/07/owl#"

/* It is taken off again, so that a relative URI gives one label wherever the file lies. */
#define BASE "relative://base/"

/* libxml2 refuses to look far ahead. Turtle goes in whole, so that no chunk ends inside a token. */
#define XML_CHUNK_BYTES 65536

static const struct {
    const char *predicate;
    const char *object; /* the only one that counts, or NULL for any */
    Property property;
    bool is_inverse;
} meanings[] = {
    {SKOS "prefLabel", NULL, PREFERRED_LABEL, false},
    {SKOS "altLabel", NULL, OTHER_LABEL, false},
    {SKOS "hiddenLabel", NULL, OTHER_LABEL, false},
    {SKOS_XL "prefLabel", NULL, PREFERRED_LABEL, false},
    {SKOS_XL "altLabel", NULL, OTHER_LABEL, false},
    {SKOS_XL "hiddenLabel", NULL, OTHER_LABEL, false},
    {SKOS_XL "literalForm", NULL, LITERAL_FORM, false},
    {RDF "value", NULL, LITERAL_FORM, false},
    {SKOS "definition", NULL, DEFINITION, false},
    {SKOS "scopeNote", NULL, SCOPE_NOTE, false},
    {SKOS "broader", NULL, BROADER, false},
    {SKOS "broader", NULL, HAS_NARROWER, true},
    {SKOS "narrower", NULL, BROADER, true},
    {SKOS "narrower", NULL, HAS_NARROWER, false},
    {SKOS "inScheme", NULL, IN_SCHEME, false},
    {SKOS "topConceptOf", NULL, IN_SCHEME, false},
    {SKOS "hasTopConcept", NULL, IN_SCHEME, true},
    {DCT "isReplacedBy", NULL, REPLACED_BY, false},
    {DCT "replaces", NULL, REPLACED_BY, true},
    {OWL "deprecated", "true", IS_DEPRECATED, false},
    {OWL "deprecated", "1", IS_DEPRECATED, false},
    {RDF "type", SKOS "Concept", IS_CONCEPT, false},
    {RDF "type", SKOS "ConceptScheme", IS_GROUP, false},
    {RDF "type", SKOS "Collection", IS_GROUP, false},
    {RDF "type", SKOS "OrderedCollection", IS_GROUP, false},
};

typedef struct Reader {
    MlcArena *arena;
    raptor_parser *parser;
    const char *hint;
    MlcPool strings;
    MLC_VECTOR(Statement) statements;
} Reader;

static int current_line(const Reader *reader)
{
    return reader->parser ? raptor_locator_line(raptor_parser_get_locator(reader->parser)) : 1;
}

/* Each run of spaces and control characters becomes one space. NULL on failure. */
static char *copy_string(Reader *reader, const char *prefix, const unsigned char *bytes,
                         size_t length)
{
    char *copy = mlc_pool_take(reader->arena, &reader->strings, strlen(prefix) + length + 1);
    if (!copy)
        return NULL;
    char *start = stpcpy(copy, prefix), *end = start;
    for (size_t at = 0; at < length; at++) {
        if (bytes[at] <= ' ')
            continue;
        if (end > start && bytes[at - 1] <= ' ')
            *end++ = ' ';
        *end++ = (char)bytes[at];
    }
    *end = '\0';
    if (mlc_is_valid_text(mlc_text(copy)))
        return copy;
    mlc_record_error(reader->arena->ctx, MLC_BAD_DATA, NULL,
                     "line %d: an escape stands for no character", current_line(reader));
    return NULL;
}

static const char *copy_term(Reader *reader, const raptor_term *term)
{
    if (term->type == RAPTOR_TERM_TYPE_LITERAL)
        return copy_string(reader, "", term->value.literal.string, term->value.literal.string_len);
    if (term->type == RAPTOR_TERM_TYPE_BLANK)
        return copy_string(reader, "_:", term->value.blank.string, term->value.blank.string_len);
    size_t length;
    const unsigned char *uri = raptor_uri_as_counted_string(term->value.uri, &length);
    size_t skipped = strncmp((const char *)uri, BASE, strlen(BASE)) == 0 ? strlen(BASE) : 0;
    return copy_string(reader, "", uri + skipped, length - skipped);
}

char *tidy_language(char *tag)
{
    for (char *at = tag; at && *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    return tag;
}

static const char *copy_language(Reader *reader, const unsigned char *tag)
{
    return tidy_language(copy_string(reader, "", tag, tag ? strlen((const char *)tag) : 0));
}

static bool is_term(const raptor_term *term, const char *string)
{
    const unsigned char *own = term->type == RAPTOR_TERM_TYPE_URI
                                   ? raptor_uri_as_string(term->value.uri)
                               : term->type == RAPTOR_TERM_TYPE_LITERAL ? term->value.literal.string
                                                                        : NULL;
    return own && strcmp((const char *)own, string) == 0;
}

static bool add_statement(Reader *reader, const raptor_term *subject, Property property,
                          const raptor_term *object)
{
    Statement statement = {copy_term(reader, subject), property, "", NULL};
    bool has_object = property < IS_CONCEPT;
    if (has_object)
        statement.object = copy_term(reader, object);
    if (has_object && object->type == RAPTOR_TERM_TYPE_LITERAL)
        statement.language = copy_language(reader, object->value.literal.language);
    if (!statement.subject || !statement.object)
        return false;
    bool is_loop = !statement.language && strcmp(statement.subject, statement.object) == 0;
    return !statement.subject[0] || (has_object && !statement.object[0]) || is_loop ||
           MLC_PUSH(reader->arena, &reader->statements, statement);
}

static void take_statement(void *context, raptor_statement *given)
{
    Reader *reader = context;
    for (size_t i = 0; i < MLC_COUNT_OF(meanings); i++) {
        if (!is_term(given->predicate, meanings[i].predicate) ||
            (meanings[i].object && !is_term(given->object, meanings[i].object)))
            continue;
        bool is_inverse = meanings[i].is_inverse;
        if (!add_statement(reader, is_inverse ? given->object : given->subject,
                           meanings[i].property, is_inverse ? given->subject : given->object))
            raptor_parser_parse_abort(reader->parser);
    }
}

static void take_message(void *context, raptor_log_message *message)
{
    Reader *reader = context;
    if (message->level < RAPTOR_LOG_LEVEL_ERROR)
        return;
    int line = message->locator ? message->locator->line : 0;
    MlcText text = mlc_trim(mlc_text(message->text));
    mlc_record_error(reader->arena->ctx, MLC_BAD_DATA, reader->hint, "line %d: %.*s",
                     line > 0 ? line : MLC_MAX(current_line(reader), 1), (int)text.length,
                     mlc_is_valid_text(text) ? text.bytes : "syntax error");
}

static bool starts_with(MlcText text, const char *prefix)
{
    return text.length >= strlen(prefix) && memcmp(text.bytes, prefix, strlen(prefix)) == 0;
}

/* Turtle may start with "<" too, but a URI has no space, and the root element has attributes. */
static bool is_xml(MlcText file)
{
    if (starts_with(file, "\xFF\xFE") || starts_with(file, "\xFE\xFF"))
        return true;
    file = mlc_trim(file);
    if (!starts_with(file, "<"))
        return false;
    size_t at = 0;
    while (at < file.length && file.bytes[at] != '>' && (uint8_t)file.bytes[at] > ' ')
        at++;
    return starts_with(file, "<!") || (at < file.length && file.bytes[at] != '>');
}

/* raptor lets such bytes through, or ends the file at them. */
static bool check_encoding(MlcContext *ctx, MlcText file)
{
    for (size_t line = 1; file.length > 0; line++) {
        if (!mlc_is_valid_text(mlc_take_line(&file)))
            return MLC_FAIL(ctx, MLC_BAD_DATA, "Unpack the file, or convert it with iconv.",
                            "line %zu: the text is not UTF-8", line);
    }
    return true;
}

static bool feed(Reader *reader, raptor_uri *base, MlcText file, size_t chunk_bytes)
{
    raptor_parser *parser = reader->parser;
    raptor_parser_set_statement_handler(parser, reader, take_statement);
    bool is_read = raptor_parser_set_option(parser, RAPTOR_OPTION_NO_NET, NULL, true) == 0 &&
                   raptor_parser_set_option(parser, RAPTOR_OPTION_NO_FILE, NULL, true) == 0 &&
                   raptor_parser_parse_start(parser, base) == 0;
    for (size_t at = 0; is_read && at < file.length; at += chunk_bytes) {
        size_t length = MLC_MIN(file.length - at, chunk_bytes);
        is_read = raptor_parser_parse_chunk(parser, (const unsigned char *)file.bytes + at, length,
                                            at + length == file.length) == 0 &&
                  mlc_poll(reader->arena->ctx);
    }
    return is_read;
}

static bool parse(Reader *reader, MlcText file)
{
    MlcContext *ctx = reader->arena->ctx;
    if (starts_with(file, "\uFEFF"))
        file = (MlcText){file.bytes + 3, file.length - 3};
    bool as_xml = is_xml(file);
    reader->hint = as_xml ? "The file was read as RDF/XML."
                          : "The file was read as Turtle. It must be that or RDF/XML.";
    if (!(as_xml ? check_entities(ctx, file) : check_encoding(ctx, file)))
        return false;
    raptor_world *world = raptor_new_world();
    if (!world)
        return MLC_FAIL(ctx, MLC_OUT_OF_MEMORY, NULL, "out of memory");
    (void)raptor_world_set_flag(world, RAPTOR_WORLD_FLAG_WWW_SKIP_INIT_FINISH, true);
    (void)raptor_world_set_log_handler(world, reader, take_message);
    raptor_uri *base = raptor_new_uri(world, (const unsigned char *)BASE);
    reader->parser = raptor_new_parser(world, as_xml ? "rdfxml" : "turtle");
    if (!base || !reader->parser ||
        !feed(reader, base, file, as_xml ? XML_CHUNK_BYTES : file.length))
        mlc_record_error(ctx, MLC_BAD_DATA, reader->hint, "line %d: syntax error",
                         MLC_MAX(current_line(reader), 1));
    raptor_free_parser(reader->parser);
    raptor_free_uri(base);
    raptor_free_world(world);
    return mlc_poll(ctx);
}

static int compare_keys(const Statement *statement, const char *subject, int property)
{
    int order = strcmp(statement->subject, subject);
    return order ? order : (int)statement->property - property;
}

static int compare_statements(const void *left, const void *right)
{
    const Statement *a = left, *b = right;
    int order = compare_keys(a, b->subject, (int)b->property);
    order = order ? order : strcmp(a->object, b->object);
    return order ? order : strcmp(a->language ? a->language : "", b->language ? b->language : "");
}

static const Statement *lower_bound(Statements graph, const char *subject, int property)
{
    while (graph.begin < graph.end) {
        const Statement *middle = graph.begin + (graph.end - graph.begin) / 2;
        if (compare_keys(middle, subject, property) < 0)
            graph.begin = middle + 1;
        else
            graph.end = middle;
    }
    return graph.begin;
}

Statements find_statements(Statements graph, const char *subject, Property property)
{
    return (Statements){lower_bound(graph, subject, (int)property),
                        lower_bound(graph, subject, (int)property + 1)};
}

static Statements sort_statements(Statement *items, size_t count)
{
    size_t kept = 0;
    qsort(items, count, sizeof(*items), compare_statements);
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || compare_statements(&items[kept - 1], &items[i]) != 0)
            items[kept++] = items[i];
    }
    return (Statements){items, items + kept};
}

/* Gives each label or note that is a resource its literal forms instead. */
static bool resolve_literals(MlcArena *arena, Statements *graph)
{
    MLC_VECTOR(Statement) resolved = {0};
    if (!MLC_RESERVE(arena, &resolved, graph->end - graph->begin))
        return false;
    for (const Statement *given = graph->begin; given < graph->end; given++) {
        bool is_text = given->property <= LITERAL_FORM;
        Statements forms = is_text && !given->language
                               ? find_statements(*graph, given->object, LITERAL_FORM)
                               : (Statements){given, given + 1};
        for (const Statement *form = forms.begin; form < forms.end; form++) {
            Statement statement = {given->subject, given->property, form->object, form->language};
            if ((!is_text || form->language) && !MLC_PUSH(arena, &resolved, statement))
                return false;
        }
    }
    *graph = sort_statements(resolved.items, resolved.count);
    return true;
}

bool read_graph(MlcArena *arena, MlcText file, Statements *graph)
{
    Reader reader = {.arena = arena};
    if (!MLC_RESERVE(arena, &reader.statements, 1) || !parse(&reader, file))
        return false;
    *graph = sort_statements(reader.statements.items, reader.statements.count);
    return resolve_literals(arena, graph);
}
