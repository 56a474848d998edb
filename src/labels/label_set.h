/* A growing set of labels, numbered in order of first sight. */
#ifndef MLC_LABELS_LABEL_SET_H
#define MLC_LABELS_LABEL_SET_H

#include "base/key_table.h"
#include "base/slice.h"

#define MLC_MAX_LABELS 10000000

/* Start it as (MlcLabelSet){.arena = ...}. */
typedef struct MlcLabelSet {
    MlcArena *arena;
    MLC_VECTOR(MlcText) labels;
    MlcKeyTable table;
    MlcPool bytes;
} MlcLabelSet;

/* Copies the label if it is new. */
bool mlc_label_set_add(MlcLabelSet *set, MlcText label, uint32_t *id);

#endif
