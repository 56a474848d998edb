#include "skos.h"

#include "language.h"

/* How many deprecated concepts are followed in search of one that is in use. */
#define MAX_REPLACEMENT_STEPS 64

/* What the rows leave out, for a notice. */
typedef struct Omission {
    size_t count;
    const char *first;
} Omission;

typedef struct Writer {
    MlcArena *arena;
    Statements graph;
    Languages languages;
    MlcBytes *csv;
    MlcBytes field, last_fields;
    size_t concepts;
    Omission deprecated, blank, parents, names;
} Writer;

static void omit(Omission *omission, const char *subject)
{
    if (omission->count++ == 0)
        omission->first = subject;
}

static bool is_blank_node(const char *resource)
{
    return strncmp(resource, "_:", 2) == 0;
}

/* Some vocabularies give their concepts only a class of their own, or none. */
static bool is_concept(Statements graph, const char *subject)
{
    if (has_statement(graph, subject, IS_CONCEPT))
        return true;
    return has_statement(graph, subject, PREFERRED_LABEL) &&
           !has_statement(graph, subject, IS_GROUP) &&
           (has_statement(graph, subject, BROADER) || has_statement(graph, subject, HAS_NARROWER) ||
            has_statement(graph, subject, IN_SCHEME));
}

static bool is_dead_end(Statements graph, const Statement *replacement, int *steps_left);

/* Deprecated, and nothing that is still in use replaces it. A cycle uses up the steps. */
static bool is_withdrawn(Statements graph, const char *subject, int *steps_left)
{
    if (!has_statement(graph, subject, IS_DEPRECATED) || --*steps_left < 0)
        return false;
    Statements replacements = find_statements(graph, subject, REPLACED_BY);
    for (const Statement *next = replacements.begin; next < replacements.end; next++) {
        if (!is_dead_end(graph, next, steps_left))
            return false;
    }
    return true;
}

/* A URI from outside the file can be a label, but a remark or a blank node cannot. */
static bool is_dead_end(Statements graph, const Statement *replacement, int *steps_left)
{
    return is_blank_node(replacement->object) ||
           (replacement->language && !is_concept(graph, replacement->object)) ||
           is_withdrawn(graph, replacement->object, steps_left);
}

static bool is_usable(Statements graph, const Statement *replacement)
{
    return !is_dead_end(graph, replacement, &(int){MAX_REPLACEMENT_STEPS});
}

/* Of a concept that was replaced, a file may keep nothing but its URI. */
static bool was_concept(Statements graph, const char *subject)
{
    Statements replacements = find_statements(graph, subject, REPLACED_BY);
    for (const Statement *next = replacements.begin; next < replacements.end; next++) {
        if (is_concept(graph, next->object) && is_usable(graph, next))
            return !has_statement(graph, subject, IS_GROUP);
    }
    return false;
}

static bool has_rows(Statements graph, const char *subject)
{
    return (is_concept(graph, subject) || was_concept(graph, subject)) && !is_blank_node(subject) &&
           !is_withdrawn(graph, subject, &(int){MAX_REPLACEMENT_STEPS});
}

static bool append(Writer *writer, MlcBytes *bytes, const char *string)
{
    return mlc_append_text(writer->arena, bytes, mlc_text(string));
}

/* In double quotes, with the escape before each of those and before itself. */
static bool append_quoted(Writer *writer, MlcBytes *bytes, MlcText text, char escape)
{
    if (!MLC_RESERVE(writer->arena, bytes, bytes->count + 2 * text.length + 2))
        return false;
    bytes->items[bytes->count++] = '"';
    for (size_t at = 0; at < text.length; at++) {
        if (text.bytes[at] == '"' || text.bytes[at] == escape)
            bytes->items[bytes->count++] = (uint8_t)escape;
        bytes->items[bytes->count++] = (uint8_t)text.bytes[at];
    }
    bytes->items[bytes->count++] = '"';
    return true;
}

/* An empty field has no quotes, so COPY reads it as NULL. */
static bool append_field(Writer *writer, MlcBytes *bytes, MlcText text, const char *end)
{
    return (text.length == 0 || append_quoted(writer, bytes, text, '"')) &&
           append(writer, bytes, end);
}

static MlcText text_of(const MlcBytes *bytes)
{
    return (MlcText){(const char *)bytes->items, bytes->count};
}

static bool end_field(Writer *writer, const char *end)
{
    MlcText field = text_of(&writer->field);
    writer->field.count = 0;
    return append_field(writer, &writer->last_fields, field, end);
}

/* To the array literal that the field has begun. */
static bool add_element(Writer *writer, const char *element)
{
    return (writer->field.count == 1 || append(writer, &writer->field, ",")) &&
           append_quoted(writer, &writer->field, mlc_text(element), '\\');
}

/* An empty one if the concept has no preferred label. */
static Statement choose_name(const Writer *writer, const char *subject)
{
    Statements labels = find_statements(writer->graph, subject, PREFERRED_LABEL);
    Statement name = {.object = "", .language = writer->languages.commonest};
    for (const Statement *label = labels.begin; label < labels.end; label++) {
        if (label == labels.begin ||
            fit_of(writer->languages, label->language) < fit_of(writer->languages, name.language))
            name = *label;
    }
    return name;
}

/* A concept that has to be named in another language has its other texts in that one too. */
static bool is_wanted(const Writer *writer, const Statement *text, const Statement *name)
{
    return fit_of(writer->languages, text->language) <= UNTAGGED ||
           is_same_language(text->language, name->language);
}

/* Writes the texts of two properties, each once, as array elements or else joined by spaces. */
static bool add_texts(Writer *writer, const char *subject, const Statement *name, Property first,
                      Property second)
{
    const Statement *end = find_statements(writer->graph, subject, second).end;
    const char *previous = "";
    for (const Statement *text = find_statements(writer->graph, subject, first).begin; text < end;
         text++) {
        if (!is_wanted(writer, text, name) || strcmp(text->object, previous) == 0 ||
            strcmp(text->object, name->object) == 0)
            continue;
        bool is_added = first == PREFERRED_LABEL
                            ? add_element(writer, text->object)
                            : append(writer, &writer->field, previous[0] ? " " : "") &&
                                  append(writer, &writer->field, text->object);
        if (!is_added)
            return false;
        previous = text->object;
    }
    return true;
}

static bool add_replacements(Writer *writer, const char *subject)
{
    Statements found = find_statements(writer->graph, subject, REPLACED_BY);
    size_t count = 0;
    for (const Statement *next = found.begin; next < found.end; next++)
        count += is_usable(writer->graph, next);
    bool is_added = count < 2 || append(writer, &writer->field, "{");
    for (const Statement *next = found.begin; is_added && next < found.end; next++) {
        if (is_usable(writer->graph, next))
            is_added = count < 2 ? append(writer, &writer->field, next->object)
                                 : add_element(writer, next->object);
    }
    return is_added && (count < 2 || append(writer, &writer->field, "}"));
}

/* The fields from name on, which all of a concept's rows have in common. */
static bool describe(Writer *writer, const char *subject)
{
    Statement name = choose_name(writer, subject);
    writer->last_fields.count = 0;
    if (!append_field(writer, &writer->last_fields, mlc_text(name.object), ","))
        return false;
    if (!append(writer, &writer->field, "{") ||
        !add_texts(writer, subject, &name, PREFERRED_LABEL, OTHER_LABEL) ||
        !append(writer, &writer->field, "}") || !end_field(writer, ","))
        return false;
    if (!add_texts(writer, subject, &name, DEFINITION, SCOPE_NOTE) || !end_field(writer, ","))
        return false;
    return add_replacements(writer, subject) && end_field(writer, "\n");
}

static bool write_row(Writer *writer, const char *subject, const char *parent)
{
    return append_field(writer, writer->csv, mlc_text(subject), ",") &&
           append_field(writer, writer->csv, mlc_text(parent), ",") &&
           mlc_append_text(writer->arena, writer->csv, text_of(&writer->last_fields));
}

static bool write_subject(Writer *writer, const char *subject)
{
    Statements graph = writer->graph, parents = find_statements(graph, subject, BROADER);
    if (!has_rows(graph, subject)) {
        if (is_concept(graph, subject))
            omit(is_blank_node(subject) ? &writer->blank : &writer->deprecated, subject);
        return true;
    }
    writer->concepts++;
    if (!has_statement(graph, subject, PREFERRED_LABEL) &&
        !has_statement(graph, subject, REPLACED_BY))
        omit(&writer->names, subject);
    size_t bytes_before = writer->csv->count;
    if (!describe(writer, subject))
        return false;
    for (const Statement *parent = parents.begin; parent < parents.end; parent++) {
        if (!has_rows(graph, parent->object))
            omit(&writer->parents, parent->object);
        else if (!write_row(writer, subject, parent->object))
            return false;
    }
    return writer->csv->count > bytes_before || write_row(writer, subject, "");
}

static void mention(MlcContext *ctx, Omission omission, const char *what)
{
    if (omission.count > 0)
        mlc_notice(ctx, NULL, "left out %s: %zu, such as <%.*s>", what, omission.count,
                   MLC_QUOTE(mlc_text(omission.first)));
}

bool skos_to_csv(MlcArena *arena, MlcText file, const char *language, MlcBytes *csv)
{
    Writer writer = {.arena = arena, .csv = csv};
    if (!read_graph(arena, file, &writer.graph) ||
        !choose_languages(arena, writer.graph, language, &writer.languages) ||
        !append(&writer, csv, "label,parent,name,aliases,description,replaced_by\n"))
        return false;
    for (const Statement *at = writer.graph.begin; at < writer.graph.end; at++) {
        bool is_new = at == writer.graph.begin || strcmp(at->subject, at[-1].subject) != 0;
        if (is_new && !write_subject(&writer, at->subject))
            return false;
    }
    mention(arena->ctx, writer.deprecated, "deprecated concepts that nothing replaces");
    mention(arena->ctx, writer.blank, "concepts without a URI");
    mention(arena->ctx, writer.parents, "links to parents that are not among the concepts");
    mention(arena->ctx, writer.names,
            "the names of concepts whose prefLabel is missing or no text");
    return writer.concepts > 0 ||
           MLC_FAIL(arena->ctx, MLC_BAD_DATA, "A concept has the type <" SKOS "Concept>.",
                    "the file has no SKOS concept");
}
