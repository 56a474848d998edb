#include "model/row_store.h"

#include <math.h>

#include "labels/spelling.h"
#include "text/words.h"

bool mlc_init_row_store(MlcArena *arena, const MlcTrainOptions *options, MlcRowStore *store)
{
    *store = (MlcRowStore){
        .arena = arena,
        .max_chars = (size_t)options->max_chars,
        .label_set.arena = arena,
        .label_reader = {.arena = arena, .separator = options->label_separator},
        .tokens.arena = arena,
    };
    return mlc_start_lists(arena, &store->labels);
}

static bool has_a_word(MlcRowStore *store, MlcText text, bool *found)
{
    /* Nearly every text shows an ASCII letter at once, which saves reading all of it. */
    *found = false;
    for (size_t i = 0; i < text.length && !*found; i++)
        *found = (uint8_t)((text.bytes[i] | 0x20) - 'a') < 26;
    enum {
        OPENING_CHARS = 16
    };
    MlcText tries[] = {{text.bytes, mlc_text_prefix(text, OPENING_CHARS)}, text};
    for (size_t i = 0; i < MLC_COUNT_OF(tries) && !*found; i++) {
        if (!mlc_read_words(&store->tokens, tries[i]))
            return false;
        *found = store->tokens.list.count > 0;
    }
    return true;
}

static bool store_label(void *context, MlcText text)
{
    MlcRowStore *store = context;
    uint32_t label, row = (uint32_t)store->rows.count + 1;
    if (!mlc_label_set_add(&store->label_set, text, &label) ||
        !MLC_RESERVE(store->arena, &store->last_rows, (size_t)label + 1))
        return false;
    if (store->last_rows.items[label] == row)
        return true;
    store->last_rows.items[label] = row;
    return MLC_PUSH(store->arena, &store->labels.ids, label);
}

static bool check_row(const MlcRowStore *store, const MlcRow *row)
{
    MlcRun *run = store->arena->run;
    if (!(row->weight >= 0 && row->weight <= MLC_MAX_WEIGHT))
        return MLC_FAIL(run, MLC_BAD_DATA, "Use a weight from 0 to 1000000.",
                        "the row that starts \"%.*s\" has the weight %g", MLC_QUOTE(row->body),
                        row->weight);
    return store->rows.count < MLC_MAX_ROWS ||
           MLC_FAIL(run, MLC_TOO_LARGE, "Train on a sample.", "there are more than %u rows",
                    MLC_MAX_ROWS);
}

bool mlc_store_row(MlcRowStore *store, const MlcRow *row)
{
    MlcArena *arena = store->arena;
    MlcText text;
    bool is_useful = true;
    if (!check_row(store, row) ||
        !mlc_row_text(arena, row, store->max_chars, &store->joined, &text) ||
        (row->split != MLC_SPLIT_TEST && !has_a_word(store, text, &is_useful)))
        return false;
    if (!is_useful || row->weight == 0) {
        store->skipped++;
        return true;
    }

    char *copy = mlc_pool_take(arena, &store->texts, text.length);
    if (!copy || !mlc_visit_labels(&store->label_reader, row, store_label, store) ||
        !mlc_end_list(arena, &store->labels))
        return false;
    if (text.length > 0)
        memcpy(copy, text.bytes, text.length);
    store->split_counts[row->split]++;
    MlcStoredRow stored = {
        {copy, text.length}, (float)MLC_MAX(row->weight, MLC_MIN_WEIGHT), row->split};
    return MLC_PUSH(arena, &store->rows, stored);
}

static bool append_line(MlcArena *arena, MlcBytes *lines, MlcText line)
{
    if (!MLC_RESERVE(arena, lines, lines->count + line.length + 1))
        return false;
    memcpy(lines->items + lines->count, line.bytes, line.length);
    lines->count += line.length;
    lines->items[lines->count++] = '\n';
    return true;
}

bool mlc_store_description(MlcRowStore *store, MlcText label, MlcText text)
{
    MlcArena *arena = store->arena;
    if (!mlc_clean_label(arena, label, &store->label_reader.buffer, &label))
        return false;
    uint32_t id = label.length > 0 ? mlc_label_set_find(&store->label_set, label) : MLC_NO_ID;
    if (id == MLC_NO_ID || text.length == 0)
        return true;
    if (!MLC_RESERVE(arena, &store->descriptions, store->label_set.labels.count))
        return false;
    store->descriptions.count = store->label_set.labels.count;

    MlcBytes *lines = &store->descriptions.items[id];
    if (lines->count == 0 && !append_line(arena, lines, label))
        return false;
    /* At 4 bytes a character, that many bytes hold all that will be read. */
    text.length = mlc_text_prefix(text, store->max_chars);
    return lines->count / 4 > store->max_chars || append_line(arena, lines, text);
}

static const MlcText *list_label_texts(MlcArena *arena, const MlcRowStore *store,
                                       const uint32_t *renumbered, uint32_t label_count)
{
    MlcText *texts = MLC_NEW(arena, MlcText, label_count);
    for (size_t id = 0; texts && id < store->label_set.labels.count; id++) {
        MlcText text = store->label_set.labels.items[id];
        const MlcBytes *lines =
            id < store->descriptions.count ? &store->descriptions.items[id] : NULL;
        if (lines && lines->count > 0)
            text = (MlcText){(const char *)lines->items, lines->count};
        if (renumbered[id] != MLC_NO_ID)
            texts[renumbered[id]] = (MlcText){text.bytes, mlc_text_prefix(text, store->max_chars)};
    }
    return texts;
}

/*
 * Only their proportions count: their scale would otherwise act as the cost of an error.
 * The mean is the geometric one, which a single huge weight hardly moves.
 */
static void scale_to_mean_one(float *weights, uint32_t count)
{
    double log_total = 0;
    for (uint32_t i = 0; i < count; i++)
        log_total += log((double)weights[i]);
    double mean = exp(log_total / count);
    for (uint32_t i = 0; i < count; i++)
        weights[i] = (float)fmin(fmax(weights[i] / mean, MLC_MIN_WEIGHT), MLC_MAX_WEIGHT);
}

/* Copies the drawn rows, whose labels still have the store's numbers, and counts their support. */
static uint32_t *draw_rows(MlcArena *arena, const MlcRowStore *store, MlcSplit last_split,
                           uint32_t *support, MlcDataset *data)
{
    MlcLists stored_labels = mlc_built_lists(&store->labels);
    MlcText *texts = MLC_NEW(arena, MlcText, store->rows.count);
    float *weights = MLC_NEW(arena, float, store->rows.count);
    size_t *starts = MLC_NEW(arena, size_t, store->rows.count + 1);
    uint32_t *labels = MLC_NEW(arena, uint32_t, store->labels.ids.count), count = 0;
    if (!texts || !weights || !starts || !labels)
        return NULL;
    for (size_t i = 0; i < store->rows.count; i++) {
        const MlcStoredRow *row = &store->rows.items[i];
        if (!mlc_poll_at(arena->run, i))
            return NULL;
        if (row->split > last_split)
            continue;
        MlcList list = mlc_list(&stored_labels, i);
        for (uint32_t j = 0; j < list.count; j++) {
            labels[starts[count] + j] = list.ids[j];
            support[list.ids[j]]++;
        }
        texts[count] = row->text;
        weights[count] = row->weight;
        starts[count + 1] = starts[count] + list.count;
        count++;
    }
    scale_to_mean_one(weights, count);
    *data = (MlcDataset){
        .row_count = count, .texts = texts, .weights = weights, .labels = {starts, labels, count}};
    return labels;
}

bool mlc_draw_dataset(MlcArena *arena, const MlcRowStore *store, MlcSplit last_split,
                      MlcDataset *data, MlcDictionary *dictionary)
{
    MLC_SCRATCH(scratch, arena->run);
    uint32_t *support = MLC_NEW(&scratch, uint32_t, store->label_set.labels.count);
    uint32_t *renumbered = MLC_NEW(&scratch, uint32_t, store->label_set.labels.count);
    uint32_t *labels =
        support && renumbered ? draw_rows(arena, store, last_split, support, data) : NULL;
    if (!labels || !mlc_build_dictionary(arena, &store->label_set, support, renumbered, dictionary))
        return false;
    for (size_t i = 0; i < data->labels.starts[data->row_count]; i++)
        labels[i] = renumbered[labels[i]];
    data->label_count = dictionary->count;
    data->support = dictionary->support;
    data->label_texts = list_label_texts(arena, store, renumbered, dictionary->count);
    return data->label_texts != NULL;
}
