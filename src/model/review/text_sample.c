#include "model/review/text_sample.h"

#include "base/order.h"

bool mlc_sample_may_take(const MlcTextSample *sample, uint64_t key)
{
    return !sample->is_full || key <= sample->texts.items[sample->limit - 1].key;
}

/* The shorter comes first, so that ids that are numbers are in their order. */
static int compare_texts(MlcText a, MlcText b)
{
    if (a.length != b.length)
        return a.length < b.length ? -1 : 1;
    return a.length > 0 ? memcmp(a.bytes, b.bytes, a.length) : 0;
}

static bool comes_before(const MlcKeyedText *a, const MlcKeyedText *b)
{
    int order = compare_texts(a->id, b->id);
    return (order != 0 ? order : compare_texts(a->text, b->text)) < 0;
}

/* The text and the id share a block. */
static bool replace(MlcArena *arena, MlcKeyedText *held, MlcKeyedText offered)
{
    char *bytes = mlc_alloc(arena, offered.text.length + offered.id.length, 1);
    if (!bytes)
        return false;
    offered.text.bytes = memcpy(bytes, offered.text.bytes, offered.text.length);
    if (offered.id.bytes)
        offered.id.bytes = memcpy(bytes + offered.text.length, offered.id.bytes, offered.id.length);
    mlc_free(arena, (void *)held->text.bytes);
    *held = offered;
    return true;
}

bool mlc_offer_text(MlcTextSample *sample, MlcKeyedText offered)
{
    if (!mlc_sample_may_take(sample, offered.key))
        return true;
    if (!mlc_key_table_reserve(sample->arena, &sample->places, 1))
        return false;
    size_t place = mlc_key_table_add(&sample->places, offered.key)->id_plus_one - 1;
    if (place < sample->texts.count && !comes_before(&offered, &sample->texts.items[place]))
        return true;
    if (place == sample->texts.count && !MLC_PUSH(sample->arena, &sample->texts, (MlcKeyedText){0}))
        return false;
    return replace(sample->arena, &sample->texts.items[place], offered) &&
           (sample->texts.count <= sample->limit + sample->limit / 4 || mlc_trim_sample(sample));
}

bool mlc_trim_sample(MlcTextSample *sample)
{
    MLC_SCRATCH(scratch, sample->arena->ctx);
    size_t count = sample->texts.count;
    if (count == 0)
        return true;
    MlcSortItem *order = MLC_NEW(&scratch, MlcSortItem, count);
    MlcKeyedText *texts = MLC_NEW(&scratch, MlcKeyedText, count);
    if (!order || !texts)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        texts[i] = sample->texts.items[i];
        order[i] = (MlcSortItem){texts[i].key, 0, i};
    }
    if (!mlc_sort_items(scratch.ctx, order, count))
        return false;
    MlcKeyTable *places = &sample->places;
    mlc_key_table_clear(places);
    sample->is_full = count >= sample->limit;
    sample->texts.count = MLC_MIN(count, sample->limit);
    for (size_t i = 0; i < count; i++) {
        MlcKeyedText text = texts[order[i].payload];
        if (i < sample->limit) {
            sample->texts.items[i] = text;
            mlc_key_table_add(places, text.key);
        } else {
            mlc_free(sample->arena, (void *)text.text.bytes);
        }
    }
    return true;
}
