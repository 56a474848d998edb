#include "model/data/examples.h"

#include <stdlib.h>

#include "base/order.h"
#include "model/data/near_duplicates.h"
#include "text/words.h"
#include "text/fields.h"

static bool number_labels(MlcRowStore *store, const MlcExample *example, MlcList *labels)
{
    uint32_t *ids = mlc_pool_take(store->arena, &store->texts, example->label_count * sizeof(*ids));
    *labels = (MlcList){ids, 0};
    for (size_t i = 0; ids && i < example->label_count; i++) {
        if (!mlc_poll(store->arena->ctx) ||
            !mlc_label_set_add(&store->label_set, example->labels[i], &ids[labels->count]))
            return false;
        labels->count += !mlc_list_has(*labels, ids[labels->count]);
    }
    return ids != NULL;
}

bool mlc_hold_example(MlcPendingExamples *pending, const MlcExample *example)
{
    MlcRowStore *store = pending->store;
    MlcArena *arena = store->arena;
    MlcText text;
    bool is_useful;
    if (!mlc_check_example(arena->ctx, example) ||
        !mlc_read_row_text(store, &(MlcRow){.input.body = example->body, .weight = 1}, &text,
                           &is_useful))
        return false;
    if (!is_useful)
        return true;
    char *copy = mlc_pool_copy(arena, &store->texts, text.bytes, text.length);
    MlcList labels;
    return copy && number_labels(store, example, &labels) &&
           MLC_PUSH(arena, &pending->examples,
                    (MlcPendingExample){.number = example->number,
                                        .hash = mlc_example_hash(0, example),
                                        .text = {copy, text.length},
                                        .labels = labels});
}

/* Only now, since the words of an object depend on which of its fields are read. */
static bool find_keys(MlcPendingExamples *pending)
{
    MlcRowStore *store = pending->store;
    MlcPendingExample *examples = pending->examples.items;
    if (!mlc_key_table_reserve(store->arena, &pending->keys, pending->examples.count))
        return false;
    for (size_t i = 0; i < pending->examples.count; i++) {
        MlcPendingExample example = examples[i];
        if (!mlc_poll(store->arena->ctx) || !mlc_read_words(&store->tokens, example.text))
            return false;
        if (store->tokens.list.count == 0)
            continue;
        uint64_t key = mlc_exact_key(&store->tokens);
        size_t known = pending->keys.count;
        size_t place = mlc_key_table_add(&pending->keys, key)->id_plus_one - 1;
        example.hash ^= key;
        if (place == known || examples[place].number < example.number)
            examples[place] = example;
    }
    pending->examples.count = pending->keys.count;
    return true;
}

static bool replace_labels(MlcPendingExamples *pending)
{
    MlcRowStore *store = pending->store;
    MlcArena *arena = store->arena;
    MlcListBuilder labels;
    if (!mlc_start_lists(arena, &labels))
        return false;
    for (size_t i = 0; i < store->rows.count; i++) {
        const MlcStoredRow *row = &store->rows.items[i];
        MlcList own = mlc_stored_labels(store, i);
        /* A test row may have been cut later than the others. */
        MlcText text = mlc_cut_text(row->text, store->max_chars);
        if (!mlc_poll(arena->ctx) || !mlc_read_words(&store->tokens, text))
            return false;
        uint32_t found =
            mlc_key_table_probe(&pending->keys, mlc_exact_key(&store->tokens))->id_plus_one;
        if (found) {
            MlcPendingExample *example = &pending->examples.items[found - 1];
            example->has_row = true;
            example->is_learnt |= row->split != MLC_SPLIT_TEST;
            own = example->labels;
        }
        if (!mlc_append_list(arena, &labels, own))
            return false;
    }
    mlc_free(arena, store->labels.ids.items);
    mlc_free(arena, store->labels.starts.items);
    store->labels = labels;
    store->has_late_labels = true;
    return true;
}

static int compare_numbers(const void *left, const void *right)
{
    const MlcPendingExample *a = left, *b = right;
    return (a->number > b->number) - (a->number < b->number);
}

bool mlc_store_examples(MlcPendingExamples *pending)
{
    MlcRowStore *store = pending->store;
    if (pending->examples.count == 0)
        return true;
    if (!find_keys(pending))
        return false;
    size_t count = pending->examples.count;
    if (!replace_labels(pending) || !MLC_RESERVE(store->arena, &pending->learnt, count))
        return false;
    qsort(pending->examples.items, count, sizeof(MlcPendingExample), compare_numbers);
    for (size_t i = 0; i < count; i++) {
        const MlcPendingExample *example = &pending->examples.items[i];
        if (!example->has_row &&
            !mlc_append_row(store, MLC_FROM_QUERY, example->text, example->labels))
            return false;
        if (!example->has_row || example->is_learnt)
            pending->learnt.items[pending->learnt.count++] = example->hash;
    }
    qsort(pending->learnt.items, pending->learnt.count, sizeof(uint64_t), mlc_compare_u64);
    return true;
}
