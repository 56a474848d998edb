#ifndef MLC_TEST_LETTERED_LABELS_H
#define MLC_TEST_LETTERED_LABELS_H

#include "harness.h"
#include "labels/hierarchy.h"

/* Labels of one character each, from "0" up in ASCII, with one row each. */
MlcDictionary lettered_labels(MlcArena *arena, uint32_t count);

MlcHierarchy build_hierarchy(MlcArena *arena, uint32_t label_count, const MlcEdge *edges,
                             size_t edge_count);

#endif
