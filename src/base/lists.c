#include "base/lists.h"

bool mlc_start_lists(MlcArena *arena, MlcListBuilder *builder)
{
    *builder = (MlcListBuilder){0};
    return MLC_RESERVE(arena, &builder->ids, 1) && mlc_end_list(arena, builder);
}

bool mlc_append_list(MlcArena *arena, MlcListBuilder *builder, MlcList list)
{
    if (!MLC_RESERVE(arena, &builder->ids, builder->ids.count + list.count))
        return false;
    for (uint32_t i = 0; i < list.count; i++)
        builder->ids.items[builder->ids.count++] = list.ids[i];
    return mlc_end_list(arena, builder);
}

bool mlc_invert_lists(MlcArena *arena, const MlcLists *lists, uint32_t id_count, MlcLists *inverted)
{
    size_t total = lists->starts[lists->count];
    /* Counted two places up, so that filling leaves each start in its own place. */
    size_t *starts = MLC_NEW(arena, size_t, (size_t)id_count + 2);
    uint32_t *owners = MLC_NEW(arena, uint32_t, total);
    if (!starts || !owners)
        return false;
    for (size_t i = 0; i < total; i++)
        starts[lists->ids[i] + 2]++;
    for (uint32_t id = 0; id < id_count; id++)
        starts[id + 2] += starts[id + 1];
    for (uint32_t owner = 0; owner < lists->count; owner++) {
        if (!mlc_poll_at(arena->ctx, owner))
            return false;
        MlcList list = mlc_list(lists, owner);
        for (uint32_t i = 0; i < list.count; i++)
            owners[starts[list.ids[i] + 1]++] = owner;
    }
    *inverted = (MlcLists){starts, owners, id_count};
    return true;
}

_Static_assert(sizeof(size_t) == sizeof(uint64_t),
               "starts are stored in 64 bits and used in place");

bool mlc_write_lists(MlcImageWriter *writer, const char *name, const MlcLists *lists)
{
    return mlc_add_section(writer, name, 0, lists->starts,
                           ((size_t)lists->count + 1) * sizeof(size_t)) &&
           mlc_add_section(writer, name, 1, lists->ids,
                           lists->starts[lists->count] * sizeof(uint32_t));
}

static bool verify_list(const MlcLists *lists, size_t index, size_t item_count, MlcListShape shape)
{
    size_t start = lists->starts[index], end = lists->starts[index + 1];
    if (start > end || end > item_count || end - start > shape.longest)
        return false;
    bool within = true;
    for (size_t i = start; i < end; i++)
        within &= lists->ids[i] < shape.id_limit;
    return within;
}

bool mlc_read_lists(const MlcImageReader *reader, const char *name, MlcListShape shape,
                    MlcLists *lists)
{
    size_t item_count;
    lists->count = shape.count;
    lists->starts = mlc_read_exact(reader, name, 0, sizeof(size_t), (size_t)shape.count + 1);
    lists->ids = mlc_read_array(reader, name, 1, sizeof(uint32_t), &item_count);
    if (!lists->starts || !lists->ids)
        return false;
    for (size_t i = 0; reader->untrusted && i < shape.count; i++) {
        if (!mlc_poll_at(reader->ctx, i) || !verify_list(lists, i, item_count, shape))
            return MLC_DAMAGED(reader->ctx, name);
    }
    return true;
}
