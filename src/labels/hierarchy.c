#include "labels/hierarchy.h"

#include <stdio.h>

#include "base/order.h"

static bool list_parents(MlcArena *arena, const MlcEdge *edges, size_t edge_count,
                         MlcHierarchy *hierarchy)
{
    MLC_SCRATCH(scratch, arena->ctx);
    MlcSortItem *sorted = MLC_NEW(&scratch, MlcSortItem, edge_count);
    uint32_t *starts = MLC_NEW(arena, uint32_t, (size_t)hierarchy->label_count + 1);
    uint32_t *parents = MLC_NEW(arena, uint32_t, edge_count);
    if (!sorted || !starts || !parents)
        return false;
    for (size_t i = 0; i < edge_count; i++)
        sorted[i] = (MlcSortItem){edges[i].parent, edges[i].label, 0};
    if (!mlc_sort_items(arena->ctx, sorted, edge_count))
        return false;
    for (size_t i = 0; i < edge_count; i++) {
        if (i == 0 || memcmp(&sorted[i], &sorted[i - 1], sizeof(*sorted)) != 0) {
            parents[hierarchy->edge_count++] = (uint32_t)sorted[i].minor;
            starts[sorted[i].major + 1]++;
        }
    }
    for (uint32_t label = 0; label < hierarchy->label_count; label++)
        starts[label + 1] += starts[label];
    hierarchy->starts = starts;
    hierarchy->parents = parents;
    return true;
}

typedef enum Visit {
    UNVISITED,
    ON_PATH,
    MEASURED
} Visit;

/* A walk from a label up towards the roots. */
typedef struct Walk {
    MlcArena *scratch;
    const MlcDictionary *dictionary;
    const MlcHierarchy *hierarchy;
    uint8_t *depths, *visits;
    uint32_t *parents_done; /* by label */
    MlcIds path;
} Walk;

static bool refuse_cycle(const Walk *walk, uint32_t again)
{
    char members[sizeof(walk->scratch->ctx->error.message)];
    size_t at = 0, used = 0;
    while (at < walk->path.count && walk->path.items[at] != again)
        at++;
    for (; at <= walk->path.count && used < sizeof(members); at++) {
        uint32_t label = at < walk->path.count ? walk->path.items[at] : again;
        used += (size_t)snprintf(members + used, sizeof(members) - used, "%s\"%.*s\"",
                                 used ? " under " : "",
                                 MLC_QUOTE(mlc_dictionary_label(walk->dictionary, label)));
    }
    return MLC_FAIL(walk->scratch->ctx, MLC_BAD_DATA,
                    "Remove one of these links from the taxonomy.", "the hierarchy has a cycle: %s",
                    members);
}

static bool finish_label(Walk *walk, uint32_t label)
{
    MlcList parents = mlc_parents(walk->hierarchy, label);
    for (uint32_t i = 0; i < parents.count; i++)
        walk->depths[label] =
            (uint8_t)MLC_MAX(walk->depths[label], walk->depths[parents.ids[i]] + 1);
    walk->visits[label] = MEASURED;
    walk->path.count--;
    return walk->depths[label] < MLC_MAX_DEPTH ||
           MLC_FAIL(walk->scratch->ctx, MLC_TOO_LARGE, "Flatten the taxonomy there.",
                    "label \"%.*s\" is more than %d levels deep",
                    MLC_QUOTE(mlc_dictionary_label(walk->dictionary, label)), MLC_MAX_DEPTH);
}

static bool visit(Walk *walk, uint32_t label)
{
    if (walk->visits[label] != UNVISITED)
        return walk->visits[label] == MEASURED || refuse_cycle(walk, label);
    walk->visits[label] = ON_PATH;
    return MLC_PUSH(walk->scratch, &walk->path, label);
}

static bool measure_depths(Walk *walk)
{
    for (size_t start = 0, step = 0; start < walk->hierarchy->label_count; start++) {
        if (!visit(walk, (uint32_t)start))
            return false;
        while (walk->path.count > 0) {
            uint32_t label = walk->path.items[walk->path.count - 1];
            MlcList parents = mlc_parents(walk->hierarchy, label);
            bool stepped = walk->parents_done[label] < parents.count
                               ? visit(walk, parents.ids[walk->parents_done[label]++])
                               : finish_label(walk, label);
            if (!stepped || !mlc_poll_at(walk->scratch->ctx, step++))
                return false;
        }
    }
    return true;
}

bool mlc_build_hierarchy(MlcArena *arena, const MlcDictionary *dictionary, const MlcEdge *edges,
                         size_t edge_count, MlcHierarchy *hierarchy)
{
    *hierarchy = (MlcHierarchy){.label_count = dictionary->count};
    if (edge_count == 0)
        return true;
    MLC_SCRATCH(scratch, arena->ctx);
    Walk walk = {
        .scratch = &scratch,
        .dictionary = dictionary,
        .hierarchy = hierarchy,
        .depths = MLC_NEW(arena, uint8_t, dictionary->count),
        .visits = MLC_NEW(&scratch, uint8_t, dictionary->count),
        .parents_done = MLC_NEW(&scratch, uint32_t, dictionary->count),
    };
    hierarchy->depths = walk.depths;
    return walk.depths && walk.visits && walk.parents_done &&
           list_parents(arena, edges, edge_count, hierarchy) && measure_depths(&walk);
}

bool mlc_write_hierarchy(MlcImageWriter *writer, const MlcHierarchy *hierarchy)
{
    size_t labels = hierarchy->label_count;
    return hierarchy->edge_count == 0 ||
           (mlc_add_section(writer, "parent.ids", 0, hierarchy->parents,
                            hierarchy->edge_count * sizeof(uint32_t)) &&
            mlc_add_section(writer, "parent.starts", 0, hierarchy->starts,
                            (labels + 1) * sizeof(uint32_t)) &&
            mlc_add_section(writer, "label.depths", 0, hierarchy->depths, labels));
}

/* Depths that fall along every edge rule out cycles. */
static bool verify_label(const MlcHierarchy *hierarchy, uint32_t label)
{
    uint32_t end = hierarchy->starts[label + 1];
    if (hierarchy->starts[label] > end || end > hierarchy->edge_count ||
        hierarchy->depths[label] >= MLC_MAX_DEPTH)
        return false;
    MlcList parents = mlc_parents(hierarchy, label);
    for (uint32_t i = 0; i < parents.count; i++) {
        uint32_t parent = parents.ids[i];
        if (parent >= hierarchy->label_count ||
            hierarchy->depths[parent] >= hierarchy->depths[label] ||
            (i > 0 && parent <= parents.ids[i - 1]))
            return false;
    }
    return true;
}

bool mlc_read_hierarchy(const MlcImageReader *reader, uint32_t label_count, MlcHierarchy *hierarchy)
{
    *hierarchy = (MlcHierarchy){.label_count = label_count};
    if (!mlc_has_section(reader, "parent.ids"))
        return true;
    size_t edge_count;
    hierarchy->parents = mlc_read_array(reader, "parent.ids", 0, sizeof(uint32_t), &edge_count);
    hierarchy->starts =
        mlc_read_exact(reader, "parent.starts", 0, sizeof(uint32_t), (size_t)label_count + 1);
    hierarchy->depths = mlc_read_exact(reader, "label.depths", 0, 1, label_count);
    if (!hierarchy->parents || !hierarchy->starts || !hierarchy->depths)
        return false;
    if (edge_count == 0 || edge_count > MLC_MAX_EDGES)
        return MLC_DAMAGED(reader->ctx, "parent.ids");
    hierarchy->edge_count = (uint32_t)edge_count;
    for (uint32_t label = 0; reader->untrusted && label < label_count; label++) {
        if (!mlc_poll_at(reader->ctx, label) || !verify_label(hierarchy, label))
            return MLC_DAMAGED(reader->ctx, "parent.ids");
    }
    return true;
}

uint8_t *mlc_flag_parents(MlcArena *arena, const MlcHierarchy *hierarchy)
{
    uint8_t *has_children = MLC_NEW(arena, uint8_t, hierarchy->label_count);
    for (uint32_t i = 0; has_children && i < hierarchy->edge_count; i++)
        has_children[hierarchy->parents[i]] = true;
    return has_children;
}

bool mlc_mark_descendants(MlcContext *ctx, const MlcHierarchy *hierarchy, bool *marked)
{
    for (uint32_t depth = 1, deepest = 1; hierarchy->edge_count > 0 && depth <= deepest; depth++) {
        if (!mlc_poll(ctx))
            return false;
        for (uint32_t label = 0; label < hierarchy->label_count; label++) {
            deepest = MLC_MAX(deepest, hierarchy->depths[label]);
            if (hierarchy->depths[label] != depth)
                continue;
            MlcList parents = mlc_parents(hierarchy, label);
            for (uint32_t i = 0; i < parents.count; i++)
                marked[label] |= marked[parents.ids[i]];
        }
    }
    return true;
}

bool mlc_lineage_start(MlcLineage *lineage, const MlcHierarchy *hierarchy)
{
    lineage->hierarchy = hierarchy;
    if (!MLC_RESERVE(lineage->arena, &lineage->is_member, hierarchy->label_count))
        return false;
    while (lineage->members.count > 0)
        lineage->is_member.items[lineage->members.items[--lineage->members.count]] = false;
    return true;
}

static bool add_members(MlcLineage *lineage, MlcList labels)
{
    for (uint32_t i = 0; i < labels.count; i++) {
        uint32_t label = labels.ids[i];
        if (!mlc_lineage_has(lineage, label) && !MLC_PUSH(lineage->arena, &lineage->members, label))
            return false;
        lineage->is_member.items[label] = true;
    }
    return true;
}

bool mlc_lineage_add(MlcLineage *lineage, MlcList labels)
{
    size_t next = lineage->members.count;
    if (!add_members(lineage, labels))
        return false;
    for (; next < lineage->members.count; next++) {
        if (!mlc_poll_at(lineage->arena->ctx, next) ||
            !add_members(lineage, mlc_parents(lineage->hierarchy, lineage->members.items[next])))
            return false;
    }
    return true;
}
