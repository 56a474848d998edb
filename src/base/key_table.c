#include "base/key_table.h"

#include <time.h>

#include "base/bits.h"

#define FEWEST_SLOTS 64
#define MOST_KEYS ((size_t)1 << 30)

static bool has_room(size_t slot_count, size_t keys)
{
    return keys < slot_count / 8 * 5;
}

/* Odd, and unknown outside the process. No result depends on it. */
static uint64_t new_secret(const void *address)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return mlc_mix(mlc_mix((uintptr_t)address) + (uint64_t)now.tv_nsec) | 1;
}

bool mlc_key_table_reserve(MlcArena *arena, MlcKeyTable *table, size_t more)
{
    size_t keys = table->count + more;
    if (has_room(table->slot_count, keys))
        return true;
    if (keys > MOST_KEYS)
        return MLC_FAIL(arena->ctx, MLC_TOO_LARGE, "Use fewer rows or a lower max_chars.",
                        "the rows hold more than %zu distinct features", MOST_KEYS);

    MlcKeyTable grown = {.slot_count = FEWEST_SLOTS, .count = table->count};
    while (!has_room(grown.slot_count, keys))
        grown.slot_count *= 2;
    grown.slots = MLC_NEW(arena, MlcKeySlot, grown.slot_count);
    if (!grown.slots)
        return false;
    grown.secret = table->secret ? table->secret : new_secret(grown.slots);
    grown.shift = 64 - __builtin_ctzll(grown.slot_count);
    for (size_t i = 0; i < table->slot_count; i++) {
        if (!mlc_poll_at(arena->ctx, i))
            return false;
        if (table->slots[i].id_plus_one)
            *mlc_key_table_probe(&grown, table->slots[i].key) = table->slots[i];
    }
    mlc_free(arena, table->slots);
    *table = grown;
    return true;
}

void mlc_key_table_clear(MlcKeyTable *table)
{
    for (size_t i = 0; i < table->slot_count; i++)
        table->slots[i] = (MlcKeySlot){0};
    table->count = 0;
}
