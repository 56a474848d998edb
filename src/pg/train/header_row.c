#include "pg/support/server.h"

#include "base/unicode.h"
#include "pg/support/values.h"
#include "pg/train/header_row.h"

static const char *const of_text[] = {
    "text",        "body",    "content", "message", "sentence", "document", "title",
    "description", "comment", "review",  "query",   "question", "abstract", "utterance",
    "input",       "name",    "subject", "summary", "texte",    "texto",    NULL};
static const char *const of_labels[] = {"label", "tag",    "category",  "categories", "class",
                                        "topic", "intent", "target",    "classes",    "code",
                                        "id",    "child",  "kategorie", "categoria",  NULL};
static const char *const of_taxonomy[] = {"parent",  "broader",     "name", "alias",
                                          "aliases", "description", NULL};

static bool is_gap(char c)
{
    return c == ' ' || c == '_' || c == '-';
}

/* "Ticket Text" is ticket_text, and a name may take a plural. */
static bool spells(MlcText value, const char *name)
{
    size_t at = 0;
    for (; *name; name++) {
        while (at < value.length && is_gap(value.bytes[at]))
            at++;
        if (!is_gap(*name) &&
            (at == value.length || pg_ascii_tolower(value.bytes[at++]) != pg_ascii_tolower(*name)))
            return false;
    }
    return at == value.length ||
           (at + 1 == value.length && pg_ascii_tolower(value.bytes[at]) == 's');
}

static bool spells_any(MlcText value, const char *const *names)
{
    while (*names && !spells(value, *names))
        names++;
    return *names != NULL;
}

bool is_heading(MlcText value, const char *column_name, Heading kind)
{
    if (value.length >= NAMEDATALEN)
        return false;
    value = mlc_trim(value);
    /* After a byte order mark, COPY leaves the quotes of the first field in place. */
    if (value.length > 2 && value.bytes[0] == '"' && value.bytes[value.length - 1] == '"')
        value = (MlcText){value.bytes + 1, value.length - 2};
    const char *const *usual = kind == HEADING_OF_TEXT     ? of_text
                               : kind == HEADING_OF_LABELS ? of_labels
                                                           : of_taxonomy;
    if (value.length == 0)
        return false;
    if (spells(value, column_name) || spells_any(value, usual))
        return true;
    /* A name of two words, such as "parent_id" or "Ticket text". */
    size_t gap = 0;
    while (gap < value.length && !is_gap(value.bytes[gap]))
        gap++;
    return gap < value.length &&
           (spells_any((MlcText){value.bytes + gap, value.length - gap}, usual) ||
            (spells_any((MlcText){value.bytes, gap}, usual) &&
             spells_any((MlcText){value.bytes + gap, value.length - gap},
                        (const char *const[]){"id", "code", "name", "label", NULL})));
}

void mention_header_row(const char *argument, MlcText first, MlcText second)
{
    first = mlc_trim(first);
    second = mlc_trim(second);
    const char *one = server_string(pnstrdup(first.bytes, first.length));
    const char *other = server_string(pnstrdup(second.bytes, second.length));
    ereport(
        NOTICE,
        errmsg("the %s has a row that looks like a header: \"%s\", \"%s\"", argument, one, other),
        errhint("If it is one, delete that row, or load the file with COPY's option HEADER."));
}
