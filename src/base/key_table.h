/* Numbers distinct 64-bit keys in order of first sight. */
#ifndef MLC_BASE_KEY_TABLE_H
#define MLC_BASE_KEY_TABLE_H

#include "base/arena.h"

#define MLC_NO_ID UINT32_MAX

typedef struct MlcKeySlot {
    uint64_t key;
    uint32_t id_plus_one; /* 0 in an empty slot */
    uint32_t payload;     /* the caller's; it starts at 0 */
} MlcKeySlot;

/* Start it zeroed. */
typedef struct MlcKeyTable {
    MlcKeySlot *slots;
    size_t slot_count; /* a power of two */
    uint32_t count;
    /* Keys are hashes of users' text. A secret keeps a text's author from piling them up. */
    uint64_t secret;
    int shift;
} MlcKeyTable;

/* Makes room for more keys. Call it before mlc_key_table_add. Slots may move. */
bool mlc_key_table_reserve(MlcArena *arena, MlcKeyTable *table, size_t more);

/* Removes every key, and keeps the room. */
void mlc_key_table_clear(MlcKeyTable *table);

static inline MlcKeySlot *mlc_key_table_home(const MlcKeyTable *table, uint64_t key)
{
    return &table->slots[key * table->secret >> table->shift];
}

/* The key's slot, or the empty one where it belongs. */
static inline MlcKeySlot *mlc_key_table_probe(const MlcKeyTable *table, uint64_t key)
{
    MlcKeySlot *slot = mlc_key_table_home(table, key);
    while (slot->key != key && slot->id_plus_one) {
        if (++slot == table->slots + table->slot_count)
            slot = table->slots;
    }
    return slot;
}

static inline MlcKeySlot *mlc_key_table_add(MlcKeyTable *table, uint64_t key)
{
    MlcKeySlot *slot = mlc_key_table_probe(table, key);
    if (!slot->id_plus_one)
        *slot = (MlcKeySlot){.key = key, .id_plus_one = ++table->count};
    return slot;
}

#endif
