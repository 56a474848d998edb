#include "labels/label_set.h"

#include "base/bits.h"
#include "base/hash.h"

/* The key under which the label is, or would be, stored. Unequal labels never share one. */
static uint64_t key_of(const MlcLabelSet *set, MlcText label, uint32_t *id)
{
    for (uint64_t key = mlc_hash_bytes(label.bytes, label.length);; key = mlc_mix(key + 1)) {
        *id = set->table.count ? mlc_key_table_probe(&set->table, key)->id_plus_one - 1 : MLC_NO_ID;
        if (*id == MLC_NO_ID || mlc_text_compare(set->labels.items[*id], label) == 0)
            return key;
    }
}

bool mlc_label_set_add(MlcLabelSet *set, MlcText label, uint32_t *id)
{
    uint64_t key = key_of(set, label, id);
    if (*id != MLC_NO_ID)
        return true;
    if (set->labels.count == MLC_MAX_LABELS)
        return MLC_FAIL(set->arena->ctx, MLC_TOO_LARGE, "Leave out the rarest labels.",
                        "the rows hold more than %d distinct labels", MLC_MAX_LABELS);

    char *copy = mlc_pool_take(set->arena, &set->bytes, label.length);
    if (!copy || !mlc_key_table_reserve(set->arena, &set->table, 1) ||
        !MLC_PUSH(set->arena, &set->labels, (MlcText){copy, label.length}))
        return false;
    memcpy(copy, label.bytes, label.length);
    *id = mlc_key_table_add(&set->table, key)->id_plus_one - 1;
    return true;
}
