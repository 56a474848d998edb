#include "model/data/row_store.h"

#include "labels/junction.h"
#include "text/words.h"
#include "text/object.h"

bool mlc_init_row_store(MlcArena *arena, const MlcTrainOptions *options, MlcRowStore *store)
{
    *store = (MlcRowStore){
        .arena = arena,
        .max_chars = (size_t)options->max_chars,
        .max_test_chars = mlc_most_chars_read(options),
        .label_set.arena = arena,
        .label_reader = {.arena = arena,
                         .separator = options->label_separator,
                         .path_separator = mlc_path_separator(options->path_separator)},
        .has_only_strings = true,
        .texts.seals = true,
        .tokens.arena = arena,
    };
    return mlc_start_lists(arena, &store->labels);
}

static bool has_a_word(MlcRowStore *store, MlcText text, bool *found)
{
    /* Nearly every text shows an ASCII letter at once, which saves reading all of it. */
    *found = false;
    for (size_t i = 0; i < text.length && !*found; i++)
        *found = mlc_is_ascii_letter(text.bytes[i]);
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
    store->row_label_count += store->last_rows.items[label] == 0;
    store->last_rows.items[label] = row;
    return MLC_PUSH(store->arena, &store->labels.ids, label);
}

static bool check_room(const MlcRowStore *store)
{
    return store->rows.count < MLC_MAX_ROWS ||
           MLC_FAIL(store->arena->ctx, MLC_TOO_LARGE, "Train on a sample.",
                    "there are more than %u rows", MLC_MAX_ROWS);
}

static bool check_row(const MlcRowStore *store, const MlcRow *row)
{
    MlcContext *ctx = store->arena->ctx;
    if (!(row->weight >= 0 && row->weight <= MLC_MAX_WEIGHT))
        return MLC_FAIL(ctx, MLC_BAD_DATA, "Use a weight from 0 to 1000000.",
                        "the row that starts \"%.*s\" has the weight %g",
                        MLC_QUOTE(mlc_quotable(row->input.body)), row->weight);
    return check_room(store);
}

bool mlc_read_row_text(MlcRowStore *store, const MlcRow *row, MlcText *text, bool *is_useful)
{
    size_t max_chars = row->split == MLC_SPLIT_TEST ? store->max_test_chars : store->max_chars;
    if (!check_row(store, row))
        return false;
    *is_useful = row->weight > 0;
    if (mlc_is_object(row->input.body)) {
        store->has_objects = store->has_known_header = true;
        *text = row->input.body;
        return true;
    }
    if (!mlc_input_text(store->arena, &row->input, max_chars, false, &store->joined, text))
        return false;
    return !*is_useful || row->split == MLC_SPLIT_TEST || has_a_word(store, *text, is_useful);
}

bool mlc_store_row(MlcRowStore *store, const MlcRow *row)
{
    MlcArena *arena = store->arena;
    MlcText text;
    bool is_useful;
    if (!mlc_read_row_text(store, row, &text, &is_useful))
        return false;
    if (!is_useful) {
        store->skipped++;
        return true;
    }

    char *copy = mlc_pool_copy(arena, &store->texts, text.bytes, text.length);
    if (!copy || !mlc_visit_labels(&store->label_reader, row, store_label, store) ||
        !mlc_end_list(arena, &store->labels))
        return false;
    if (!store->label_reader.has_lists && !MLC_PUSH(arena, &store->keys, mlc_row_key(row)))
        return false;
    store->has_only_strings &= row->label_form == MLC_LABELS_STRING;
    store->has_known_header |= row->has_known_header;
    store->split_counts[row->split]++;
    MlcStoredRow stored = {.text = {copy, text.length},
                           .weight = (float)MLC_MAX(row->weight, MLC_MIN_WEIGHT),
                           .split = (uint8_t)row->split,
                           .fold = MLC_NO_FOLD,
                           .number = (uint32_t)store->rows.count + 1};
    return MLC_PUSH(arena, &store->rows, stored);
}

bool mlc_join_stored_rows(MlcRowStore *store)
{
    if (store->label_reader.has_lists)
        return true;
    MLC_SCRATCH(scratch, store->arena->ctx);
    float *weights = MLC_NEW(&scratch, float, store->rows.count);
    if (!weights)
        return false;
    for (size_t i = 0; i < store->rows.count; i++)
        weights[i] = store->rows.items[i].weight;
    MlcJunctionRows rows = {store->keys.items, weights, (uint32_t)store->label_set.labels.count};
    const bool *is_kept;
    if (!mlc_join_rows(&scratch, rows, &store->labels, &is_kept))
        return false;
    mlc_free(store->arena, store->keys.items);
    memset(&store->keys, 0, sizeof(store->keys));
    if (!is_kept)
        return true;
    size_t kept = 0;
    for (size_t i = 0; i < store->rows.count; i++) {
        if (is_kept[i])
            store->rows.items[kept++] = store->rows.items[i];
        else
            store->split_counts[store->rows.items[i].split]--;
    }
    store->rows.count = kept;
    return true;
}

bool mlc_append_row(MlcRowStore *store, MlcOrigin origin, MlcText text, MlcList labels)
{
    bool is_derived = origin != MLC_FROM_QUERY;
    MlcStoredRow row = {.text = text,
                        .weight = 1,
                        .split = MLC_SPLIT_TRAIN,
                        .fold = MLC_NO_FOLD,
                        .origin = (uint8_t)origin,
                        .is_repeat = is_derived};
    store->has_late_labels = true;
    store->derived_count += is_derived;
    store->split_counts[MLC_SPLIT_TRAIN] += !is_derived;
    return check_room(store) && mlc_append_list(store->arena, &store->labels, labels) &&
           MLC_PUSH(store->arena, &store->rows, row);
}

static void skip_stored_row(MlcRowStore *store, const MlcStoredRow *row)
{
    if (row->origin == MLC_FROM_QUERY)
        store->split_counts[row->split]--;
    else
        store->derived_count--;
    store->skipped++;
}

void mlc_skip_stored_rows(MlcRowStore *store, const bool *is_skipped)
{
    size_t *starts = store->labels.starts.items, kept = 0, to = 0;
    uint32_t *ids = store->labels.ids.items;
    for (size_t row = 0, from = 0; row < store->rows.count; row++) {
        size_t end = starts[row + 1];
        if (is_skipped[row]) {
            skip_stored_row(store, &store->rows.items[row]);
        } else {
            while (from < end)
                ids[to++] = ids[from++];
            store->rows.items[kept++] = store->rows.items[row];
            starts[kept] = to;
        }
        from = end;
    }
    store->rows.count = kept;
    store->labels.starts.count = kept + 1;
    store->labels.ids.count = to;
}

/* In place, since a list can only shrink. */
bool mlc_renumber_rows(MlcRowStore *store, const uint32_t *renumbered, bool skips_emptied)
{
    MLC_SCRATCH(scratch, store->arena->ctx);
    uint32_t *last_rows = MLC_NEW(&scratch, uint32_t, store->label_set.labels.count); /* plus one */
    if (!last_rows)
        return false;
    size_t *starts = store->labels.starts.items, from = 0, to = 0, kept = 0;
    uint32_t *ids = store->labels.ids.items;
    for (uint32_t row = 1; row <= store->rows.count; row++) {
        bool had_labels = from < starts[row];
        if (!mlc_poll_at(scratch.ctx, row))
            return false;
        for (; from < starts[row]; from++) {
            uint32_t label = renumbered[ids[from]];
            if (label != MLC_NO_ID && last_rows[label] != row) {
                last_rows[label] = row;
                ids[to++] = label;
            }
        }
        if (skips_emptied && had_labels && to == starts[kept]) {
            skip_stored_row(store, &store->rows.items[row - 1]);
        } else {
            store->rows.items[kept++] = store->rows.items[row - 1];
            starts[kept] = to;
        }
    }
    store->rows.count = kept;
    store->labels.starts.count = kept + 1;
    store->labels.ids.count = to;
    return true;
}

bool *mlc_flag_learnt_labels(MlcArena *arena, const MlcRowStore *store)
{
    bool *is_learnt = MLC_NEW(arena, bool, store->label_set.labels.count);
    for (size_t row = 0; is_learnt && row < store->rows.count; row++) {
        MlcList labels = mlc_stored_labels(store, row);
        for (uint32_t i = 0; i < labels.count; i++)
            is_learnt[labels.ids[i]] |= mlc_is_learnt(&store->rows.items[row], MLC_NO_FOLD);
    }
    return is_learnt;
}

bool mlc_learns_a_label(const MlcRowStore *store, uint8_t fold)
{
    for (size_t i = 0; i < store->rows.count; i++) {
        if (mlc_is_learnt(&store->rows.items[i], fold) && mlc_stored_labels(store, i).count > 0)
            return true;
    }
    return false;
}

uint32_t mlc_fold_rows(const MlcRowStore *store, uint8_t fold)
{
    uint32_t count = 0;
    for (size_t i = 0; i < store->rows.count; i++)
        count += store->rows.items[i].fold == fold;
    return count;
}
