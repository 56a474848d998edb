#include "model/data/label_checks.h"

#include <stdio.h>
#include <utf8proc.h>

#include "base/bits.h"
#include "base/hash.h"

/*
 * Swapped columns have few, short texts and many, longer labels. Long label names alone are fine,
 * and so are short texts.
 */
#define FEWEST_ROWS_TO_JUDGE 4
#define LONGEST_MEAN_TEXT 100
#define LENGTH_RATIO 1.5
#define LABELS_PER_TEXT 4

/* With no label on two rows, this many for each text are enough. */
#define UNIQUE_LABELS_PER_TEXT 2

#define MOST_HEADING_WORDS 4

/* Spaces, and characters of scripts without spaces, which take three bytes for about half a word.
 */
static double count_words(MlcText text)
{
    double words = 1;
    for (size_t i = 0; i < text.length; i++)
        words += (text.bytes[i] == ' ') + 0.5 * ((uint8_t)text.bytes[i] >= 0xE0);
    return words;
}

static bool labels_read_like_texts(const MlcRowStore *store)
{
    double text_bytes = 0, label_bytes = 0, label_words = 0, text_words = 0;
    /* A sample is enough for means. */
    size_t stride = store->rows.count / 1000 + 1, rows = 0;
    for (size_t row = 0; row < store->rows.count; row += stride, rows++) {
        MlcText text = store->rows.items[row].text;
        MlcList labels = mlc_stored_labels(store, row);
        text_bytes += (double)text.length;
        text.length = mlc_text_prefix(text, MLC_MAX_LABEL_BYTES);
        text_words += count_words(text);
        for (uint32_t i = 0; i < labels.count; i++) {
            MlcText label = store->label_set.labels.items[labels.ids[i]];
            label_bytes += (double)label.length / labels.count;
            label_words += count_words(label) / labels.count;
        }
    }
    return text_bytes <= LONGEST_MEAN_TEXT * (double)rows && label_bytes > text_bytes &&
           label_words >= LENGTH_RATIO * text_words;
}

bool mlc_check_column_order(const MlcRowStore *store)
{
    MLC_SCRATCH(scratch, store->arena->ctx);
    size_t rows = store->rows.count;
    if (!store->has_only_strings || rows < FEWEST_ROWS_TO_JUDGE || !labels_read_like_texts(store))
        return true;
    MlcKeyTable texts = {0};
    MlcText text = {0}, label = {0};
    for (size_t row = 0; row < rows; row++) {
        if (!mlc_poll_at(scratch.ctx, row) || !mlc_key_table_reserve(&scratch, &texts, 1))
            return false;
        MlcText own = store->rows.items[row].text;
        mlc_key_table_add(&texts, mlc_hash_bytes(own.bytes, own.length));
        if (label.length == 0 && mlc_stored_labels(store, row).count > 0) {
            text = own;
            label = store->label_set.labels.items[mlc_stored_labels(store, row).ids[0]];
        }
    }
    size_t labels = store->row_label_count;
    size_t per_text = labels == store->labels.ids.count ? UNIQUE_LABELS_PER_TEXT : LABELS_PER_TEXT;
    const char *hint = "Select the text first and the labels second. If they are in that order, "
                       "select ARRAY[label] as the labels.";
    if (labels >= per_text * texts.count)
        return MLC_FAIL(scratch.ctx, MLC_BAD_DATA, hint,
                        "the query's text and labels seem to be swapped: the text \"%.*s\" has the "
                        "label \"%.*s\"",
                        MLC_QUOTE(text), MLC_QUOTE(label));
    /* So it is with very many true labels, most of which have one row. */
    if (labels > texts.count)
        mlc_notice(scratch.ctx, hint,
                   "the query's text and labels may be swapped: the text \"%.*s\" has the label "
                   "\"%.*s\"",
                   MLC_QUOTE(text), MLC_QUOTE(label));
    return true;
}

static utf8proc_category_t initial_kind(MlcText label)
{
    int32_t c = 0;
    (void)utf8proc_iterate((const uint8_t *)label.bytes, (utf8proc_ssize_t)label.length, &c);
    return utf8proc_category(c);
}

/*
 * A header has a few words, and a label of its own. That label starts as no other does, as "Team"
 * over "billing" or "7". Or else the other labels mostly repeat, and their texts are longer.
 */
bool mlc_report_header(const MlcRowStore *store)
{
    MLC_SCRATCH(scratch, store->arena->ctx);
    size_t rows = store->rows.count;
    if (store->has_known_header || !store->has_only_strings || rows < 3 ||
        mlc_stored_labels(store, 0).count != 1)
        return true;
    const MlcText *labels = store->label_set.labels.items;
    uint32_t own = mlc_stored_labels(store, 0).ids[0];
    MlcText text = store->rows.items[0].text;
    utf8proc_category_t kind = initial_kind(labels[own]);
    double words = count_words(text), other_words = 0;
    if (words > MOST_HEADING_WORDS || kind < UTF8PROC_CATEGORY_LU || kind > UTF8PROC_CATEGORY_LO)
        return true;
    uint32_t *uses = MLC_NEW(&scratch, uint32_t, store->label_set.labels.count);
    if (!uses)
        return false;
    for (size_t i = 0; i < store->labels.ids.count; i++)
        uses[store->labels.ids.items[i]]++;
    size_t alike = 0, singles = 0, sampled = MLC_MIN(rows - 1, 100);
    for (uint32_t id = 0; id < store->label_set.labels.count; id++) {
        if (!mlc_poll_at(scratch.ctx, id))
            return false;
        alike += id != own && uses[id] > 0 && initial_kind(labels[id]) == kind;
        singles += id != own && uses[id] == 1;
    }
    for (size_t row = 1; row <= sampled; row++)
        other_words += count_words(store->rows.items[row].text) / (double)sampled;
    /* Where other labels have one row too, it takes a greater difference. */
    bool is_short = 3 * singles < rows && (singles > 0 ? 2 * words : words + 0.5) <= other_words;
    if (uses[own] == 1 && (alike == 0 || is_short))
        mlc_notice(scratch.ctx, "If it is one, delete that row.",
                   "the query has a row that looks like a header: \"%.*s\", \"%.*s\"",
                   MLC_QUOTE(text), MLC_QUOTE(labels[own]));
    return true;
}

static bool add_words(MlcArena *arena, MlcKeyTable *words, MlcText label)
{
    for (size_t start = 0, at = 0; at <= label.length; at++) {
        if (at < label.length && label.bytes[at] != ' ')
            continue;
        if (!mlc_key_table_reserve(arena, words, 1))
            return false;
        mlc_key_table_add(words, mlc_hash_bytes(label.bytes + start, at - start));
        start = at + 1;
    }
    return true;
}

/*
 * "fast food" is one label. Joined labels are mostly made of other labels or, where no row has just
 * one, of few words in many combinations.
 */
bool mlc_report_joined_labels(const MlcRowStore *store, const MlcLabelSpace *space)
{
    MLC_SCRATCH(scratch, store->arena->ctx);
    const MlcDictionary *dictionary = &space->dictionary;
    if (!store->has_only_strings || store->label_reader.has_lists ||
        dictionary->path_separator.length > 0 || store->label_reader.unsplit[0])
        return true;
    MlcKeyTable words = {0};
    uint32_t spaced = 0, composed = 0;
    MlcText example = {0};
    for (uint32_t id = 0; id < dictionary->count; id++) {
        MlcText label = mlc_dictionary_label(dictionary, id);
        if (!mlc_poll_at(scratch.ctx, id))
            return false;
        if (space->is_listed[id] || !memchr(label.bytes, ' ', label.length))
            continue;
        bool is_composed = mlc_joins_labels(dictionary, label, ' ');
        if (spaced++ == 0 || (is_composed && composed == 0))
            example = label;
        composed += is_composed;
        if (!add_words(&scratch, &words, label))
            return false;
    }
    if (spaced > 0 && (composed > spaced / 2 || (spaced >= 3 && spaced >= words.count)))
        mlc_mention_spaces(scratch.ctx, example);
    return true;
}

static void report_roots(MlcContext *ctx, const MlcLabelSpace *space)
{
    uint32_t count = 0, first = 0;
    for (uint32_t label = space->dictionary.count; label-- > 0;) {
        if (!space->is_listed[label] && mlc_parents(&space->hierarchy, label).count == 0) {
            count++;
            first = label;
        }
    }
    char hint[128] = "Give each label a row in the taxonomy, with a NULL parent for a root.";
    MlcText label = mlc_dictionary_label(&space->dictionary, first);
    for (const char *separator = ",;|"; *separator; separator++) {
        if (mlc_joins_labels(&space->dictionary, label, *separator))
            (void)snprintf(hint, sizeof(hint),
                           "If it is a list of parents, select string_to_array(parent, '%c') AS "
                           "parent.",
                           *separator);
    }
    if (count == 1)
        mlc_notice(ctx, hint, "label \"%.*s\" is not in the taxonomy, and becomes a root",
                   MLC_QUOTE(label));
    else if (count > 1)
        mlc_notice(ctx, hint,
                   "label \"%.*s\" and %u more are not in the taxonomy, and become roots",
                   MLC_QUOTE(label), count - 1);
}

static void report_no_match(MlcContext *ctx, const MlcLabelSpace *space, uint32_t of_row)
{
    const MlcDictionary *dictionary = &space->dictionary;
    const char *hint =
        "Spell them alike in both queries, unless the taxonomy is only to add labels.";
    uint32_t listed = MLC_NO_ID;
    for (uint32_t label = dictionary->count; label-- > 0 && mlc_poll_at(ctx, label);) {
        if (!space->is_listed[label])
            continue;
        listed = label;
        MlcText name = space->names[label];
        const char *end = memchr(name.bytes, '\n', name.length);
        name.length = end ? (size_t)(end - name.bytes) : name.length;
        uint32_t named = mlc_dictionary_find(dictionary, name);
        if (named != MLC_NO_ID && !space->is_listed[named]) {
            hint = "The rows hold the taxonomy's names. Join them to the taxonomy by name, and "
                   "select its label.";
            of_row = named;
            break;
        }
    }
    if (listed != MLC_NO_ID)
        mlc_notice(ctx, hint,
                   "the taxonomy matches no label of the rows: it has \"%.*s\", and they have "
                   "\"%.*s\"",
                   MLC_QUOTE(mlc_dictionary_label(dictionary, listed)),
                   MLC_QUOTE(mlc_dictionary_label(dictionary, of_row)));
}

bool mlc_report_unlisted_labels(const MlcRowStore *store, const MlcLabelSpace *space,
                                bool lists_parents)
{
    MLC_SCRATCH(scratch, store->arena->ctx);
    const MlcHierarchy *hierarchy = &space->hierarchy;
    bool *is_covered = MLC_NEW(&scratch, bool, space->dictionary.count);
    if (!is_covered)
        return false;
    for (uint32_t label = 0; label < space->dictionary.count; label++) {
        MlcList parents = mlc_parents(hierarchy, label);
        is_covered[label] |= space->is_listed[label];
        for (uint32_t i = 0; space->is_listed[label] && i < parents.count; i++)
            is_covered[parents.ids[i]] = true;
    }
    if (!mlc_mark_descendants(scratch.ctx, hierarchy, is_covered))
        return false;
    uint32_t example = MLC_NO_ID;
    for (size_t i = 0; i < store->labels.ids.count; i++) {
        uint32_t label = space->renumbered[store->labels.ids.items[i]];
        if (label != MLC_NO_ID && is_covered[label]) {
            if (lists_parents)
                report_roots(scratch.ctx, space);
            return true;
        }
        example = MLC_MIN(example, label);
    }
    report_no_match(scratch.ctx, space, example);
    return mlc_poll(scratch.ctx);
}
