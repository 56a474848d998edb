#include "model/learn/example_set.h"

#include "sparse/dense.h"
#include "sparse/packed.h"

/* 1 + a slot, or 0. */
static uint32_t look_up(const MlcKeyTable *table, uint64_t key)
{
    return table->count > 0 ? mlc_key_table_probe(table, key)->payload : 0;
}

const MlcHeldExample *mlc_example_with_key(const MlcExampleSet *set, uint64_t key)
{
    uint32_t found = look_up(&set->by_key, key);
    return found ? set->slots.items[found - 1] : NULL;
}

const MlcHeldExample *mlc_example_with_number(const MlcExampleSet *set, int64_t number)
{
    uint32_t found = look_up(&set->by_number, (uint64_t)number);
    return found ? set->slots.items[found - 1] : NULL;
}

MlcList mlc_postings_of(const MlcExampleSet *set, uint32_t feature)
{
    uint32_t id =
        set->features.count > 0 ? mlc_key_table_probe(&set->features, feature)->id_plus_one : 0;
    const MlcIds *postings = id ? &set->postings.items[id - 1] : NULL;
    return postings ? (MlcList){postings->items, (uint32_t)postings->count} : (MlcList){0};
}

static uint32_t key_entries(uint32_t bag_entries)
{
    return MLC_MIN(bag_entries, MLC_KEY_BAG_ENTRIES);
}

/* Adds or removes the posting of an entry of the slot's bag. */
static bool post(MlcExampleSet *set, uint32_t slot, uint32_t entry, bool adds)
{
    const MlcHeldExample *example = set->slots.items[slot];
    uint32_t packed = example->bag.ids[entry], *place = &example->places[entry];
    if (!mlc_key_table_reserve(set->arena, &set->features, 1) ||
        !MLC_RESERVE(set->arena, &set->postings, (size_t)set->features.count + 1))
        return false;
    uint32_t id = mlc_key_table_add(&set->features, packed >> 8)->id_plus_one - 1;
    MlcIds *postings = &set->postings.items[id];
    if (adds) {
        *place = (uint32_t)postings->count;
        return MLC_PUSH(set->arena, postings, slot << 8 | (packed & MLC_PACKED_ONE));
    }
    uint32_t last = postings->items[*place] = postings->items[--postings->count];
    const MlcHeldExample *moved = set->slots.items[last >> 8];
    for (uint32_t i = 0; i < key_entries(moved->bag.count); i++) {
        if (moved->bag.ids[i] >> 8 == packed >> 8)
            moved->places[i] = *place;
    }
    return true;
}

/* Starts or stops counting the example at 1 + a slot, if that is not 0. */
static bool count_example(MlcExampleSet *set, uint32_t place, bool adds)
{
    if (!place)
        return true;
    const MlcHeldExample *example = set->slots.items[place - 1];
    uint32_t step = adds ? 1 : UINT32_MAX, new_step = example->bag.count > 0 ? step : 0;
    set->count += step;
    set->new_count += new_step;
    set->new_numbers.items[place - 1] = adds && new_step ? example->number : -1;
    for (uint32_t i = 0; i < example->labels.count; i++) {
        MlcLabelUse *use = &set->uses.items[example->labels.ids[i]];
        if (!use->is_changed && !MLC_PUSH(set->arena, &set->changed_labels, example->labels.ids[i]))
            return false;
        *use = (MlcLabelUse){use->examples + step, use->new_examples + new_step, true};
    }
    for (uint32_t i = 0; i < key_entries(example->bag.count); i++) {
        if (!post(set, place - 1, i, adds))
            return false;
    }
    return true;
}

/* The link at which an example is, or belongs, among those of its key. */
static uint32_t *find_link(MlcExampleSet *set, uint32_t *link, int64_t number)
{
    while (*link && set->slots.items[*link - 1]->number > number)
        link = &set->slots.items[*link - 1]->replaced;
    return link;
}

static bool change_link(MlcExampleSet *set, const uint32_t *first, uint32_t *link, uint32_t place)
{
    uint32_t before = *link;
    *link = place;
    return link != first || (count_example(set, before, false) && count_example(set, place, true));
}

bool mlc_delete_example(MlcExampleSet *set, int64_t number)
{
    uint32_t place = look_up(&set->by_number, (uint64_t)number);
    if (!place)
        return true;
    MlcHeldExample *example = set->slots.items[place - 1];
    uint32_t *first = &mlc_key_table_probe(&set->by_key, example->key)->payload;
    if (!change_link(set, first, find_link(set, first, number), example->replaced))
        return false;
    mlc_key_table_probe(&set->by_number, (uint64_t)number)->payload = 0;
    set->slots.items[place - 1] = NULL;
    mlc_free(set->arena, example);
    return MLC_PUSH(set->arena, &set->free_slots, place - 1);
}

/* In one block. */
static MlcHeldExample *hold(MlcExampleSet *set, const MlcExample *given, const MlcExampleText *text)
{
    uint32_t entries = text->bag ? text->bag->count : 0;
    size_t bytes = sizeof(MlcHeldExample) +
                   (entries + given->label_count + key_entries(entries)) * sizeof(uint32_t);
    for (int kind = 0; entries > 0 && kind < MLC_EMBEDDING_KINDS; kind++)
        bytes += text->directions[kind] ? set->widths[kind] : 0;
    MlcHeldExample *example = mlc_alloc(set->arena, 1, bytes);
    if (!example)
        return NULL;
    uint32_t *bag = (uint32_t *)(example + 1), *labels = bag + entries;
    *example = (MlcHeldExample){
        given->number, text->key, 0, {labels, 0}, {bag, entries}, labels + given->label_count, {0}};
    for (size_t i = 0; i < given->label_count; i++) {
        uint32_t *label = &labels[example->labels.count];
        if (!mlc_poll(set->arena->ctx) || !mlc_label_set_add(&set->labels, given->labels[i], label))
            return NULL;
        example->labels.count += !mlc_list_has(example->labels, *label);
    }
    if (entries == 0)
        return example;
    memcpy(bag, text->bag->entries, entries * sizeof(*bag));
    int8_t *next = (int8_t *)(example->places + key_entries(entries));
    for (int kind = 0; kind < MLC_EMBEDDING_KINDS; kind++) {
        if (!text->directions[kind])
            continue;
        example->directions[kind] = next;
        mlc_round_direction(text->directions[kind], set->widths[kind], next);
        next += set->widths[kind];
    }
    return example;
}

static bool take_slot(MlcExampleSet *set, uint32_t *slot)
{
    if (set->free_slots.count > 0) {
        *slot = set->free_slots.items[--set->free_slots.count];
        return true;
    }
    *slot = (uint32_t)set->slots.count;
    if (*slot == MLC_PACKED_IDS)
        return MLC_FAIL(set->arena->ctx, MLC_TOO_LARGE, "Remove some with mlc_forget.",
                        "the model has more than %u examples", MLC_PACKED_IDS);
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
    return MLC_PUSH(set->arena, &set->slots, NULL) && MLC_PUSH(set->arena, &set->new_numbers, -1);
}

/* A key table cannot remove a key, so both are filled again once most of theirs have gone. */
static void drop_unused_keys(MlcExampleSet *set)
{
    if (set->by_number.count <= 2 * set->slots.count && set->by_key.count <= 2 * set->slots.count)
        return;
    mlc_key_table_clear(&set->by_number);
    mlc_key_table_clear(&set->by_key);
    for (uint32_t slot = 0; slot < set->slots.count; slot++) {
        const MlcHeldExample *example = set->slots.items[slot];
        if (!example)
            continue;
        mlc_key_table_add(&set->by_number, (uint64_t)example->number)->payload = slot + 1;
        uint32_t *first = &mlc_key_table_add(&set->by_key, example->key)->payload;
        if (!*first || set->slots.items[*first - 1]->number < example->number)
            *first = slot + 1;
    }
}

bool mlc_insert_example(MlcExampleSet *set, const MlcExample *example, const MlcExampleText *text)
{
    uint32_t slot;
    drop_unused_keys(set);
    MlcHeldExample *held = hold(set, example, text);
    if (!held || !mlc_delete_example(set, example->number) || !take_slot(set, &slot) ||
        !MLC_RESERVE(set->arena, &set->uses, set->labels.labels.count) ||
        !mlc_key_table_reserve(set->arena, &set->by_number, 1) ||
        !mlc_key_table_reserve(set->arena, &set->by_key, 1))
        return false;
    set->slots.items[slot] = held;
    mlc_key_table_add(&set->by_number, (uint64_t)held->number)->payload = slot + 1;
    uint32_t *first = &mlc_key_table_add(&set->by_key, held->key)->payload;
    uint32_t *link = find_link(set, first, held->number);
    held->replaced = *link;
    return change_link(set, first, link, slot + 1);
}
