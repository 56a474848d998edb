/* Many short lists of ids in two arrays, such as the labels of each row. */
#ifndef MLC_BASE_LISTS_H
#define MLC_BASE_LISTS_H

#include "base/arena.h"
#include "base/image.h"

typedef struct MlcLists {
    const size_t *starts; /* [count + 1] */
    const uint32_t *ids;
    uint32_t count;
} MlcLists;

typedef struct MlcList {
    const uint32_t *ids;
    uint32_t count;
} MlcList;

static inline MlcList mlc_list(const MlcLists *lists, size_t index)
{
    size_t start = lists->starts[index];
    return (MlcList){lists->ids + start, (uint32_t)(lists->starts[index + 1] - start)};
}

static inline bool mlc_list_has(MlcList list, uint32_t id)
{
    bool found = false;
    for (uint32_t i = 0; i < list.count; i++)
        found |= list.ids[i] == id;
    return found;
}

/* Push one list's ids, call mlc_end_list, and repeat. */
typedef struct MlcListBuilder {
    MLC_VECTOR(size_t) starts;
    MlcIds ids;
} MlcListBuilder;

bool mlc_start_lists(MlcArena *arena, MlcListBuilder *builder);

static inline bool mlc_end_list(MlcArena *arena, MlcListBuilder *builder)
{
    return MLC_PUSH(arena, &builder->starts, builder->ids.count);
}

/* Both steps at once. */
bool mlc_append_list(MlcArena *arena, MlcListBuilder *builder, MlcList list);

static inline MlcLists mlc_built_lists(const MlcListBuilder *builder)
{
    return (MlcLists){builder->starts.items, builder->ids.items,
                      (uint32_t)(builder->starts.count - 1)};
}

/* For each id below id_count, the lists that hold it, in ascending order. */
bool mlc_invert_lists(MlcArena *arena, const MlcLists *lists, uint32_t id_count,
                      MlcLists *inverted);

/* In an image, the starts are a section with index 0, and the items one with index 1. */
bool mlc_write_lists(MlcImageWriter *writer, const char *name, const MlcLists *lists);

/* What a reader expects of stored lists. */
typedef struct MlcListShape {
    uint32_t count;    /* of lists */
    uint32_t longest;  /* bounds the work that one list can cause */
    uint64_t id_limit; /* every item is below it */
} MlcListShape;

bool mlc_read_lists(const MlcImageReader *reader, const char *name, MlcListShape shape,
                    MlcLists *lists);

#endif
