/* A model's labels, numbered in byte order, with the number of training rows that carried each. */
#ifndef MLC_LABELS_DICTIONARY_H
#define MLC_LABELS_DICTIONARY_H

#include "base/image.h"
#include "base/key_table.h"

#define MLC_MAX_LABELS 10000000

/* A growing set, numbered in order of first sight. Start it as (MlcLabelSet){.arena = ...}. */
typedef struct MlcLabelSet {
    MlcArena *arena;
    MLC_VECTOR(MlcText) labels;
    MlcKeyTable table;
    MlcPool bytes;
} MlcLabelSet;

/* Copies the label if it is new. */
bool mlc_label_set_add(MlcLabelSet *set, MlcText label, uint32_t *id);

/* A model's labels, numbered in byte order. A label's support is its number of training rows. */
typedef struct MlcDictionary {
    uint32_t count;
    const uint64_t *starts; /* [count + 1], into bytes */
    const char *bytes;
    const uint32_t *support; /* [count] */
    MlcText path_separator;  /* empty unless the labels are paths, and in a model from 1.0.0 */
} MlcDictionary;

static inline MlcText mlc_dictionary_label(const MlcDictionary *dictionary, uint32_t label)
{
    uint64_t start = dictionary->starts[label];
    return (MlcText){dictionary->bytes + start, dictionary->starts[label + 1] - start};
}

/* MLC_NO_ID where the label is absent. */
uint32_t mlc_dictionary_find(const MlcDictionary *dictionary, MlcText label);

/*
 * Takes the wanted labels of set, and leaves the support unset. renumbered gives each label of set
 * its number in the dictionary, or MLC_NO_ID.
 */
bool mlc_build_dictionary(MlcArena *arena, const MlcLabelSet *set, const uint8_t *wanted,
                          uint32_t *renumbered, MlcDictionary *dictionary);

bool mlc_write_dictionary(MlcImageWriter *writer, const MlcDictionary *dictionary);
bool mlc_read_dictionary(const MlcImageReader *reader, MlcDictionary *dictionary);

#endif
