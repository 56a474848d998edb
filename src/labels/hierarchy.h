/* The labels' parents. A label may have several, and no label is its own ancestor. */
#ifndef MLC_LABELS_HIERARCHY_H
#define MLC_LABELS_HIERARCHY_H

#include "base/lists.h"
#include "labels/dictionary.h"

/* The most labels on a path from a root. */
#define MLC_MAX_DEPTH 64
#define MLC_MAX_EDGES 50000000

typedef struct MlcEdge {
    uint32_t label, parent;
} MlcEdge;

typedef struct MlcHierarchy {
    uint32_t label_count;
    uint32_t edge_count;    /* with none, the arrays are NULL */
    const uint32_t *starts; /* [labels + 1], into parents */
    const uint32_t *parents;
    const uint8_t *depths; /* [labels]: 0 for a root, and above that of every parent */
} MlcHierarchy;

static inline MlcList mlc_parents(const MlcHierarchy *hierarchy, uint32_t label)
{
    if (hierarchy->edge_count == 0)
        return (MlcList){0};
    uint32_t start = hierarchy->starts[label];
    return (MlcList){hierarchy->parents + start, hierarchy->starts[label + 1] - start};
}

/* Edges may repeat. A cycle, or too deep a path, is an error that names its labels. */
bool mlc_build_hierarchy(MlcArena *arena, const MlcDictionary *dictionary, const MlcEdge *edges,
                         size_t edge_count, MlcHierarchy *hierarchy);

bool mlc_write_hierarchy(MlcImageWriter *writer, const MlcHierarchy *hierarchy);
bool mlc_read_hierarchy(const MlcImageReader *reader, uint32_t label_count,
                        MlcHierarchy *hierarchy);

/* For each label, whether it has a child. */
uint8_t *mlc_flag_parents(MlcArena *arena, const MlcHierarchy *hierarchy);

/* Extends a set of labels, given as a flag for each, to all their descendants. */
bool mlc_mark_descendants(MlcContext *ctx, const MlcHierarchy *hierarchy, bool *marked);

/* A set of labels that is closed under parents. Start it as (MlcLineage){.arena = ...}. */
typedef struct MlcLineage {
    MlcArena *arena;
    const MlcHierarchy *hierarchy;
    MlcIds members;
    MlcBytes is_member; /* by label */
} MlcLineage;

/* Empties the set. */
bool mlc_lineage_start(MlcLineage *lineage, const MlcHierarchy *hierarchy);

/* Adds the labels and all their ancestors. */
bool mlc_lineage_add(MlcLineage *lineage, MlcList labels);

static inline bool mlc_lineage_has(const MlcLineage *lineage, uint32_t label)
{
    return lineage->is_member.items[label];
}

#endif
