#include "labels/finder.h"

#include <stdio.h>

#include "base/hash.h"
#include "labels/lookalikes.h"
#include "labels/reader.h"

MlcLabelFinder mlc_label_finder(MlcArena *arena, const MlcDictionary *dictionary)
{
    return (MlcLabelFinder){
        .dictionary = dictionary,
        .tidier = {.arena = arena, .style = {.separator = dictionary->path_separator}}};
}

static void add_key(MlcKeyTable *table, uint64_t key, uint32_t label)
{
    MlcKeySlot *slot = mlc_key_table_add(table, key);
    if (!slot->payload)
        slot->payload = label + 1;
}

static bool index_labels(MlcLabelFinder *finder)
{
    MlcArena *arena = finder->tidier.arena;
    uint32_t count = finder->dictionary->count;
    if (!mlc_key_table_reserve(arena, &finder->by_tidy_spelling, count) ||
        !mlc_key_table_reserve(arena, &finder->by_lookalike_key, count))
        return false;
    for (uint32_t label = 0; label < count; label++) {
        MlcText tidy;
        if (!mlc_poll_at(arena->ctx, label) ||
            !mlc_tidy_label(&finder->tidier, mlc_dictionary_label(finder->dictionary, label),
                            &tidy))
            return false;
        add_key(&finder->by_tidy_spelling, mlc_hash_bytes(tidy.bytes, tidy.length), label);
        add_key(&finder->by_lookalike_key, mlc_lookalike_key(tidy), label);
    }
    return true;
}

static uint32_t look_up(const MlcKeyTable *table, uint64_t key)
{
    return mlc_key_table_probe(table, key)->payload - 1;
}

static bool is_former(const MlcDictionary *dictionary, MlcText label, MlcFoundLabel *found)
{
    const MlcFormerLabels *former = dictionary->former;
    uint32_t place = former ? mlc_dictionary_find(&former->names, label) : MLC_NO_ID;
    if (place == MLC_NO_ID)
        return false;
    found->label = former->current[place];
    found->is_retired = found->label == MLC_NO_ID;
    return true;
}

bool mlc_find_label(MlcLabelFinder *finder, MlcText label, MlcFoundLabel *found)
{
    const MlcDictionary *dictionary = finder->dictionary;
    *found = (MlcFoundLabel){mlc_dictionary_find(dictionary, label), MLC_NO_ID, label, false};
    if (found->label != MLC_NO_ID || is_former(dictionary, label, found) || dictionary->count == 0)
        return true;
    if ((finder->by_tidy_spelling.count == 0 && !index_labels(finder)) ||
        !mlc_tidy_label(&finder->tidier, label, &found->tidy))
        return false;
    if (is_former(dictionary, found->tidy, found))
        return true;
    found->label =
        look_up(&finder->by_tidy_spelling, mlc_hash_bytes(found->tidy.bytes, found->tidy.length));
    if (found->label == MLC_NO_ID)
        found->lookalike = look_up(&finder->by_lookalike_key, mlc_lookalike_key(found->tidy));
    return true;
}

/* The two spellings are compared without what tidying would have put right. */
static bool explain_miss(MlcLabelFinder *finder, MlcText tidy, uint32_t lookalike, bool is_error)
{
    MlcContext *ctx = finder->tidier.arena->ctx;
    MLC_SCRATCH(scratch, ctx);
    MlcTidier tidier = {.arena = &scratch, .style = finder->tidier.style};
    MlcText stored = mlc_dictionary_label(finder->dictionary, lookalike), tidy_stored;
    if (!mlc_tidy_label(&tidier, stored, &tidy_stored))
        return false;
    char message[sizeof(ctx->error.message)];
    const char *hint = "If they are one label, spell it as the view mlc_labels does.";
    (void)snprintf(message, sizeof(message),
                   "the model has no label \"%.*s\", but has \"%.*s\", which differs only in %s",
                   MLC_QUOTE(tidy), MLC_QUOTE(stored),
                   mlc_describe_difference(tidy, tidy_stored).cause);
    if (is_error)
        return MLC_FAIL(ctx, MLC_BAD_OPTION, hint, "%s", message);
    mlc_notice(ctx, hint, "%s", message);
    return true;
}

bool mlc_mention_lookalike(MlcLabelFinder *finder, MlcText tidy, uint32_t lookalike)
{
    return explain_miss(finder, tidy, lookalike, false);
}

static bool require(MlcLabelFinder *finder, MlcText label, MlcFoundLabel found)
{
    if (found.label != MLC_NO_ID)
        return true;
    if (found.lookalike != MLC_NO_ID)
        return explain_miss(finder, found.tidy, found.lookalike, true);
    return MLC_FAIL(finder->tidier.arena->ctx, MLC_BAD_OPTION,
                    "The view mlc_labels lists the model's labels.",
                    "the model has %s label \"%.*s\"", found.is_retired ? "retired the" : "no",
                    MLC_QUOTE(label));
}

bool mlc_require_label(MlcContext *ctx, const MlcDictionary *dictionary, MlcText given,
                       uint32_t *label)
{
    MLC_SCRATCH(scratch, ctx);
    MlcLabelFinder finder = mlc_label_finder(&scratch, dictionary);
    MlcUnicodeBuffer buffer = {0};
    MlcText clean;
    MlcFoundLabel found;
    if (!mlc_clean_label(&scratch, given, &buffer, &clean) ||
        !mlc_find_label(&finder, clean, &found))
        return false;
    *label = found.label;
    return require(&finder, clean, found);
}

typedef struct Marker {
    MlcLabelFinder finder;
    bool must_exist, value, has_mentioned;
    bool *marks;
} Marker;

static bool mark_label(void *context, MlcText label)
{
    Marker *marker = context;
    MlcLabelFinder *finder = &marker->finder;
    MlcFoundLabel found;
    if (!mlc_find_label(finder, label, &found))
        return false;
    if (found.label != MLC_NO_ID) {
        marker->marks[found.label] = marker->value;
        return true;
    }
    if (!marker->has_mentioned && mlc_joins_known_labels(finder->dictionary, label)) {
        marker->has_mentioned = true;
        mlc_notice(finder->tidier.arena->ctx, "Give a filter its labels as a list: [\"a\", \"b\"].",
                   "label \"%.*s\" looks like a list, but is not read as one", MLC_QUOTE(label));
    }
    if (marker->must_exist)
        return require(finder, label, found);
    if (marker->has_mentioned || found.lookalike == MLC_NO_ID)
        return true;
    marker->has_mentioned = true;
    return mlc_mention_lookalike(finder, found.tidy, found.lookalike);
}

bool mlc_mark_labels(MlcContext *ctx, const MlcDictionary *dictionary, MlcStringList labels,
                     bool must_exist, bool value, bool *marks)
{
    MLC_SCRATCH(scratch, ctx);
    Marker marker = {mlc_label_finder(&scratch, dictionary), must_exist, value, false, NULL};
    marker.marks = marks;
    MlcLabelReader reader = {.arena = &scratch, .known = dictionary};
    for (size_t i = 0; labels.items && i < labels.count; i++) {
        MlcGivenLabels given = {&labels.items[i], 1, MLC_LABELS_STRING, labels.items[i], 0};
        bool is_blank = mlc_trim(labels.items[i]).length == 0;
        if (!mlc_poll_at(ctx, i) ||
            !(is_blank ? mark_label(&marker, mlc_text(""))
                       : mlc_read_labels(&reader, given, mark_label, &marker)))
            return false;
    }
    return true;
}
