#include "language.h"

#include <stdio.h>
#include <stdlib.h>

typedef MLC_VECTOR(const char *) Tags;

bool is_same_language(const char *tag, const char *other_tag)
{
    size_t length = strcspn(tag, "-");
    return length == strcspn(other_tag, "-") && memcmp(tag, other_tag, length) == 0;
}

Fit fit_of(Languages languages, const char *tag)
{
    if (strcmp(tag, languages.wanted) == 0)
        return SAME_TAG;
    if (is_same_language(tag, languages.wanted))
        return SAME_LANGUAGE;
    if (!tag[0])
        return UNTAGGED;
    return is_same_language(tag, languages.commonest) ? COMMONEST_LANGUAGE : OTHER_LANGUAGE;
}

static int compare_tags(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Of sorted tags, leaves the first of each language. Returns the commonest; a tie goes to English.
 */
static const char *keep_distinct(Tags *tags)
{
    const char *commonest = "";
    size_t kept = 0, most = 0;
    for (size_t start = 0, end = 0; start < tags->count; start = end) {
        const char *tag = tags->items[kept++] = tags->items[start];
        while (end < tags->count && is_same_language(tag, tags->items[end]))
            end++;
        if (end - start + is_same_language(tag, "en") > most) {
            most = end - start;
            commonest = tag;
        }
    }
    tags->count = kept;
    return commonest;
}

bool choose_languages(MlcArena *arena, Statements graph, const char *wanted, Languages *languages)
{
    Tags tags = {0};
    size_t untagged = 0;
    if (!MLC_RESERVE(arena, &tags, graph.end - graph.begin))
        return false;
    for (const Statement *label = graph.begin; label < graph.end; label++) {
        if (label->property == PREFERRED_LABEL && label->language[0])
            tags.items[tags.count++] = label->language;
        else
            untagged += label->property == PREFERRED_LABEL;
    }
    bool is_mostly_untagged = untagged > tags.count;
    qsort(tags.items, tags.count, sizeof(*tags.items), compare_tags);
    languages->commonest = keep_distinct(&tags);
    const char *usual = is_mostly_untagged ? "" : languages->commonest;
    languages->wanted =
        wanted ? tidy_language(mlc_pool_copy(arena, &(MlcPool){0}, wanted, strlen(wanted) + 1))
               : usual;
    if (!languages->wanted)
        return false;

    char hint[400] = "Give --lang one of:";
    bool is_found = is_mostly_untagged || tags.count == 0;
    for (size_t i = 0; i < tags.count; i++) {
        size_t length = strlen(hint);
        (void)snprintf(hint + length, sizeof(hint) - length, " %s%c", tags.items[i],
                       i + 1 < tags.count ? ',' : '.');
        is_found |= is_same_language(tags.items[i], languages->wanted);
    }
    if (!wanted && usual[0] && tags.count > 1)
        mlc_notice(arena->ctx, hint, "the names are in language \"%.*s\"",
                   MLC_QUOTE(mlc_text(languages->wanted)));
    return is_found ||
           MLC_FAIL(arena->ctx, MLC_BAD_OPTION, hint, "no concept is named in language \"%.*s\"",
                    MLC_QUOTE(mlc_text(languages->wanted)));
}
