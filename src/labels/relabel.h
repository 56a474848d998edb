/*
 * Renames, merges and retires labels, in the dictionary and in the hierarchy.
 *
 * A relabelling maps a former name to a current one, and no name is both. So the same list can be
 * applied to any version of a model, to a query's rows, and to its own result.
 */
#ifndef MLC_LABELS_RELABEL_H
#define MLC_LABELS_RELABEL_H

#include "labels/hierarchy.h"

/* Both are clean. */
typedef struct MlcRelabelling {
    MlcText label;
    MlcText new_label; /* empty if the label is retired */
    bool is_rename;    /* the new label takes its parents and name, and not only its children */
} MlcRelabelling;

typedef struct MlcRelabellings {
    const MlcRelabelling *items; /* of two for one label, the first counts */
    size_t count;
} MlcRelabellings;

typedef MLC_VECTOR(MlcRelabelling) MlcRelabellingList;

/* Appends a copy, whose texts live in arena. Fails if they cannot be labels. */
bool mlc_add_relabelling(MlcArena *arena, MlcRelabellingList *list, MlcRelabelling relabelling);

/* What has become of the dictionary's former label at that place. */
MlcRelabelling mlc_former_label(const MlcDictionary *dictionary, uint32_t place);

typedef struct MlcRelabelled {
    MlcDictionary dictionary; /* with the former labels, and any support and names */
    MlcHierarchy hierarchy;
    const uint32_t *renumbered; /* by old label; MLC_NO_ID for a retired one */
} MlcRelabelled;

/*
 * Also adds the labels of added that are new. A new path comes with its shorter paths. The
 * dictionary's own former labels stay so, unless the relabellings say otherwise. The result lives
 * in arena, and may have no label at all.
 */
bool mlc_relabel(MlcArena *arena, const MlcDictionary *dictionary, const MlcHierarchy *hierarchy,
                 MlcRelabellings relabellings, const MlcText *added, size_t added_count,
                 MlcRelabelled *result);

#endif
