#include "base/key_table.h"

#define FEWEST_SLOTS 64
#define MOST_KEYS ((size_t)1 << 30)

static bool has_room(size_t slot_count, size_t keys)
{
    return keys < slot_count / 8 * 5;
}

bool mlc_key_table_reserve(MlcArena *arena, MlcKeyTable *table, size_t more)
{
    size_t keys = table->count + more;
    if (has_room(table->slot_count, keys))
        return true;
    if (keys > MOST_KEYS)
        return MLC_FAIL(arena->run, MLC_TOO_LARGE, "Use fewer rows or a lower max_chars.",
                        "the rows hold more than %zu distinct features", MOST_KEYS);

    MlcKeyTable grown = {.slot_count = FEWEST_SLOTS, .count = table->count};
    while (!has_room(grown.slot_count, keys))
        grown.slot_count *= 2;
    grown.slots = MLC_NEW(arena, MlcKeySlot, grown.slot_count);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < table->slot_count; i++) {
        if (table->slots[i].id_plus_one)
            *mlc_key_table_probe(&grown, table->slots[i].key) = table->slots[i];
    }
    mlc_free(arena, table->slots);
    *table = grown;
    return true;
}
