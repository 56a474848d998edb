/* The statements of an RDF file that a taxonomy needs. */
#ifndef MLC_SKOS_GRAPH_H
#define MLC_SKOS_GRAPH_H

#include "base/arena.h"

#define SKOS "http://www.w3.org/2004/02/skos/core#"

/* An inverse, such as skos:narrower, is stored as the property that it implies. */
typedef enum Property {
    /* The objects of these are literals. */
    PREFERRED_LABEL,
    OTHER_LABEL, /* alternative or hidden */
    DEFINITION,
    SCOPE_NOTE,
    LITERAL_FORM, /* of a label or note that is a resource, as in SKOS-XL */

    BROADER,
    REPLACED_BY,
    IN_SCHEME,

    /* These have empty objects. */
    IS_CONCEPT,
    IS_GROUP, /* a collection or a scheme */
    IS_DEPRECATED,
    HAS_NARROWER,
} Property;

/* Strings are valid UTF-8, on one line, with single spaces. A blank node starts with "_:". */
typedef struct Statement {
    const char *subject;
    Property property;
    const char *object;
    const char *language; /* in lower case; empty if untagged, and NULL for a resource */
} Statement;

/* Sorted by subject, property, object and language, without repeats. */
typedef struct Statements {
    const Statement *begin, *end;
} Statements;

/* Turtle, which includes N-Triples, or RDF/XML. An error's message starts with the line. */
bool read_graph(MlcArena *arena, MlcText file, Statements *graph);

/* Spells a tag, or a locale's name such as fi_FI, as a statement does, in place. NULL stays. */
char *tidy_language(char *tag);

Statements find_statements(Statements graph, const char *subject, Property property);

static inline bool has_statement(Statements graph, const char *subject, Property property)
{
    Statements found = find_statements(graph, subject, property);
    return found.begin < found.end;
}

#endif
