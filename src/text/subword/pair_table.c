#include "text/subword/pair_table.h"

_Static_assert(sizeof(MlcPair) == 16, "the stored layout is fixed");

MlcPair *mlc_add_pair(MlcArena *arena, MlcPairBuilder *builder, uint32_t left, uint32_t right)
{
    if (!mlc_key_table_reserve(arena, &builder->places, 1))
        return NULL;
    size_t place = mlc_key_table_add(&builder->places, mlc_pair_key(left, right))->id_plus_one - 1;
    if (place == builder->pairs.count &&
        !MLC_PUSH(arena, &builder->pairs, (MlcPair){left, right, 0, MLC_NO_ID}))
        return NULL;
    return &builder->pairs.items[place];
}

bool mlc_write_pairs(MlcImageWriter *writer, const char *name, const MlcPairBuilder *builder)
{
    MlcContext *ctx = writer->arena->ctx;
    /* Half full, a table has a run of MLC_PAIR_PROBES slots only if its keys were chosen to. */
    uint32_t homes = (uint32_t)builder->pairs.count * 2;
    size_t slot_count = (size_t)homes + MLC_PAIR_PROBES;
    MlcPair *slots = MLC_NEW(writer->arena, MlcPair, slot_count);
    if (!slots)
        return false;
    for (size_t i = 0; i < builder->pairs.count; i++) {
        const MlcPair *pair = &builder->pairs.items[i];
        MlcPair *slot = slots + mlc_pair_home(pair->left, pair->right, homes);
        for (const MlcPair *last = slot + MLC_PAIR_PROBES - 1; slot->number; slot++) {
            if (slot == last)
                return MLC_FAIL(ctx, MLC_UNSUPPORTED, "Use another pretrained model.",
                                "too many of the tokenizer's entries share a hash");
        }
        *slot = *pair;
        if (!mlc_poll_at(ctx, i))
            return false;
    }
    return mlc_add_section(writer, name, 0, slots, slot_count * sizeof(*slots));
}

bool mlc_read_pairs(const MlcImageReader *reader, const char *name, uint32_t id_limit,
                    MlcPairTable *table)
{
    size_t count;
    const MlcPair *slots = mlc_read_array(reader, name, 0, sizeof(*slots), &count);
    if (!slots)
        return false;
    if (count < MLC_PAIR_PROBES || count > UINT32_MAX)
        return MLC_DAMAGED(reader->ctx, name);
    for (size_t i = 0; reader->untrusted && i < count; i++) {
        if (slots[i].id >= id_limit && slots[i].id != MLC_NO_ID)
            return MLC_DAMAGED(reader->ctx, name);
        if (!mlc_poll_at(reader->ctx, i))
            return false;
    }
    *table = (MlcPairTable){slots, (uint32_t)(count - MLC_PAIR_PROBES)};
    return true;
}
