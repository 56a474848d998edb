#include "entities.h"

#include <libxml/SAX2.h>
#include <libxml/parser.h>

#include "base/bits.h"

/* Entities may add this many times the file's size, and this many bytes more. */
#define MAX_GROWTH 20
#define FREE_BYTES (1 << 20)

#define CHUNK_BYTES 4096

typedef struct Checker {
    MlcArena *arena;
    xmlParserCtxtPtr parser;
    xmlHashTablePtr sizes; /* of each entity, with those that it refers to */
    size_t max_size;
} Checker;

static xmlParserInputPtr load_nothing(const char *url, const char *id, xmlParserCtxtPtr parser)
{
    return NULL;
}

/* A reference to a later entity could hide a loop, and so has no finite size. */
static size_t expanded_size(const Checker *checker, const char *content)
{
    size_t size = strlen(content);
    for (const char *at = content; size <= checker->max_size && (at = strchr(at, '&'));) {
        size_t length = strcspn(++at, ";&");
        xmlChar *name = xmlStrndup((const xmlChar *)at, (int)length);
        const size_t *known = xmlHashLookup(checker->sizes, name);
        bool is_character = *at == '#' || xmlGetPredefinedEntity(name);
        xmlFree(name);
        if (!known && !is_character)
            return SIZE_MAX;
        size += known ? *known : 0;
    }
    return size;
}

static bool check_entity(Checker *checker, const xmlChar *name, int type, const xmlChar *content)
{
    MlcContext *ctx = checker->arena->ctx;
    const char *hint = "Write its text in its place.";
    int line = xmlSAX2GetLineNumber(checker->parser);
    MlcText quoted = mlc_text((const char *)name);
    if (type != XML_INTERNAL_GENERAL_ENTITY)
        return MLC_FAIL(ctx, MLC_UNSUPPORTED, hint, "line %d: %s entity \"%.*s\" is not expanded",
                        line, type == XML_INTERNAL_PARAMETER_ENTITY ? "parameter" : "external",
                        MLC_QUOTE(quoted));
    size_t *size = MLC_NEW(checker->arena, size_t, 1);
    if (!size)
        return false;
    *size = expanded_size(checker, content ? (const char *)content : "");
    if (*size == SIZE_MAX)
        return MLC_FAIL(ctx, MLC_BAD_DATA, "Declare each entity before those that use it.",
                        "line %d: entity \"%.*s\" refers to one that is not yet declared", line,
                        MLC_QUOTE(quoted));
    if (*size > checker->max_size)
        return MLC_FAIL(ctx, MLC_TOO_LARGE, hint,
                        "line %d: entity \"%.*s\" expands to too much text", line,
                        MLC_QUOTE(quoted));
    /* As in XML, the first declaration of a name counts. */
    (void)xmlHashAddEntry(checker->sizes, name, size);
    return true;
}

/* NOLINTBEGIN(readability-non-const-parameter): libxml2 dictates the type */
static void take_entity(void *context, const xmlChar *name, int type, const xmlChar *public_id,
                        const xmlChar *system_id, xmlChar *content)
/* NOLINTEND(readability-non-const-parameter) */
{
    Checker *checker = context;
    if (!check_entity(checker, name, type, content))
        xmlStopParser(checker->parser);
}

static void stop_at_root(void *context, const xmlChar *name, const xmlChar **attributes)
{
    xmlStopParser(((Checker *)context)->parser);
}

/* raptor meets the same errors, and reports them. */
static void ignore_error(void *context, const char *format, ...)
{
}

bool check_entities(MlcContext *ctx, MlcText file)
{
    MLC_SCRATCH(scratch, ctx);
    size_t references = 1;
    for (size_t at = 0; at < file.length; at++)
        references += file.bytes[at] == '&';
    Checker checker = {.arena = &scratch,
                       .sizes = xmlHashCreate(0),
                       .max_size = (MAX_GROWTH * file.length + FREE_BYTES) / references};
    xmlSAXHandler handler = {.entityDecl = take_entity,
                             .startElement = stop_at_root,
                             .warning = ignore_error,
                             .error = ignore_error};
    xmlSetExternalEntityLoader(load_nothing);
    checker.parser = xmlCreatePushParserCtxt(&handler, &checker, NULL, 0, NULL);
    if (!checker.parser || !checker.sizes)
        mlc_record_error(ctx, MLC_OUT_OF_MEMORY, NULL, "out of memory");
    for (size_t at = 0; checker.parser && at < file.length && mlc_poll(ctx); at += CHUNK_BYTES) {
        size_t length = MLC_MIN(file.length - at, CHUNK_BYTES);
        if (xmlParseChunk(checker.parser, file.bytes + at, (int)length,
                          at + length == file.length) != 0 &&
            checker.parser->disableSAX)
            break;
    }
    /* libxml2 keeps the declarations in a document of its own. */
    if (checker.parser)
        xmlFreeDoc(checker.parser->myDoc);
    xmlFreeParserCtxt(checker.parser);
    xmlHashFree(checker.sizes, NULL);
    return mlc_poll(ctx);
}
