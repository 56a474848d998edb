#include "model/data/unlabelled.h"

#include "base/hash.h"
#include "base/random.h"
#include "text/fields.h"

static uint64_t key_of(const MlcUnlabelled *sample, MlcText text)
{
    return mlc_derive_seed(sample->seed, mlc_hash_bytes(text.bytes, text.length));
}

/* The caller reserves the room. */
static void push(MlcUnlabelled *sample, MlcSampledText added)
{
    MlcSampledText *items = sample->heap.items;
    size_t at = sample->heap.count++;
    for (; at > 0 && added.key > items[(at - 1) / 2].key; at = (at - 1) / 2)
        items[at] = items[(at - 1) / 2];
    items[at] = added;
}

static MlcSampledText pop(MlcUnlabelled *sample)
{
    size_t count = --sample->heap.count, at = 0;
    MlcSampledText *items = sample->heap.items, top = items[0], last = items[count];
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        if (child + 1 < count && items[child + 1].key > items[child].key)
            child++;
        if (items[child].key < last.key)
            break;
        items[at] = items[child];
    }
    items[at] = last;
    return top;
}

/* A key that has left the heap is too large to come back, so it need not be remembered. */
static void forget_evicted_keys(MlcUnlabelled *sample)
{
    MlcKeyTable *seen = &sample->seen;
    mlc_key_table_clear(seen);
    for (size_t i = 0; i < sample->heap.count; i++)
        mlc_key_table_add(seen, sample->heap.items[i].key);
}

static bool offer_text(MlcUnlabelled *sample, MlcText text)
{
    MlcArena *arena = sample->store->arena;
    uint64_t key = key_of(sample, text);
    bool is_full = sample->heap.count == sample->limit;
    if (is_full && key >= sample->heap.items[0].key)
        return true;
    if (sample->seen.count >= 2 * sample->limit)
        forget_evicted_keys(sample);
    if (!mlc_key_table_reserve(arena, &sample->seen, 1))
        return false;
    if (mlc_key_table_probe(&sample->seen, key)->id_plus_one)
        return true;
    mlc_key_table_add(&sample->seen, key);

    if (is_full)
        mlc_free(arena, pop(sample).bytes);
    char *copy = mlc_alloc(arena, text.length, 1);
    if (!copy || !MLC_RESERVE(arena, &sample->heap, sample->heap.count + 1))
        return false;
    memcpy(copy, text.bytes, text.length);
    push(sample, (MlcSampledText){key, copy, text.length});
    return true;
}

bool mlc_offer_unlabelled(MlcUnlabelled *sample, const MlcRow *row)
{
    sample->store->skipped++;
    if (sample->limit == 0 || row->split != MLC_SPLIT_TRAIN)
        return true;
    MlcText text;
    bool is_useful;
    if (!mlc_read_row_text(sample->store, row, &text, &is_useful))
        return false;
    return !is_useful || offer_text(sample, text);
}

/* Sets the payload of their keys. */
static bool mark_labelled_texts(MlcUnlabelled *sample)
{
    const MlcRowStore *store = sample->store;
    for (size_t i = 0; i < store->rows.count; i++) {
        if (!mlc_poll_at(store->arena->ctx, i))
            return false;
        /* A test row may have been cut later than the others. */
        MlcText text = mlc_cut_text(mlc_field_source(store->rows.items[i].text), store->max_chars);
        MlcKeySlot *slot = mlc_key_table_probe(&sample->seen, key_of(sample, text));
        if (slot->id_plus_one)
            slot->payload = 1;
    }
    return true;
}

bool mlc_finish_unlabelled(MlcUnlabelled *sample)
{
    MlcRowStore *store = sample->store;
    if (sample->heap.count == 0)
        return true;
    MlcText *texts = MLC_NEW(store->arena, MlcText, sample->heap.count);
    if (!texts || !mark_labelled_texts(sample))
        return false;
    uint32_t count = 0;
    while (sample->heap.count > 0) {
        if (!mlc_poll_at(store->arena->ctx, sample->heap.count))
            return false;
        MlcSampledText text = pop(sample);
        if (!mlc_key_table_probe(&sample->seen, text.key)->payload)
            texts[count++] = (MlcText){text.bytes, text.length};
    }
    store->unlabelled = texts;
    store->unlabelled_count = count;
    store->skipped -= count;
    return true;
}
