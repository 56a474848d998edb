#include "lettered_labels.h"

MlcDictionary lettered_labels(MlcArena *arena, uint32_t count)
{
    uint64_t *starts = NEW(arena, uint64_t, (size_t)count + 1);
    char *bytes = NEW(arena, char, count);
    uint32_t *support = NEW(arena, uint32_t, count);
    for (uint32_t i = 0; i < count; i++) {
        starts[i + 1] = i + 1;
        bytes[i] = (char)('0' + i);
        support[i] = 1;
    }
    return (MlcDictionary){.count = count, .starts = starts, .bytes = bytes, .support = support};
}

MlcHierarchy build_hierarchy(MlcArena *arena, uint32_t label_count, const MlcEdge *edges,
                             size_t edge_count)
{
    MlcDictionary dictionary = lettered_labels(arena, label_count);
    MlcHierarchy hierarchy;
    assert_ok(arena->ctx, mlc_build_hierarchy(arena, &dictionary, edges, edge_count, &hierarchy));
    return hierarchy;
}
