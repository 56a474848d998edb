#include "base/lists.h"

bool mlc_start_lists(MlcArena *arena, MlcListBuilder *builder)
{
    *builder = (MlcListBuilder){0};
    return MLC_RESERVE(arena, &builder->ids, 1) && mlc_end_list(arena, builder);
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
