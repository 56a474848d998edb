/*
 * src/labels turns the labels that users give into numbers, and measures predictions against them.
 *
 * In training, reader.h splits each row's value into labels, also where a list was saved as text
 * (list_text.h), and spelling.h says when two are the same. They are gathered in a label set, and
 * junction.h merges the rows that a join gave for one text. The labels that are kept make the
 * dictionary, which is stored with their names and their parents (hierarchy.h). The layers above
 * use its numbers. These follow byte order, so that they, and ties between labels, do not depend on
 * the rows' order.
 *
 * In a call, finder.h looks up the labels of a filter or an evaluation, and metrics.h sums how well
 * they were predicted. Labels that only look alike are never merged, since they may differ on
 * purpose: lookalikes.h raises a notice with the SQL that would merge them. relabel.h merges,
 * renames and retires those that the user asks it to.
 */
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
    const uint32_t *support;    /* [count] */
    MlcText path_separator;     /* empty unless the labels are paths, and in a model from 1.0.0 */
    const char *list_separator; /* the option label_separator; NULL in a model from 1.0.0 */
    const struct MlcFormerLabels *former; /* from relabel.h, or NULL */
    const uint64_t *name_starts; /* [count + 1], into name_bytes; NULL if no label has a name */
    const char *name_bytes;
} MlcDictionary;

typedef struct MlcFormerLabels {
    MlcDictionary names;
    const uint32_t *current; /* [names.count]; MLC_NO_ID for a retired label */
} MlcFormerLabels;

static inline MlcText mlc_dictionary_label(const MlcDictionary *dictionary, uint32_t label)
{
    uint64_t start = dictionary->starts[label];
    return (MlcText){dictionary->bytes + start, dictionary->starts[label + 1] - start};
}

/* The name that a taxonomy gave it, or an empty one. */
static inline MlcText mlc_dictionary_name(const MlcDictionary *dictionary, uint32_t label)
{
    const uint64_t *starts = dictionary->name_starts;
    return starts ? (MlcText){dictionary->name_bytes + starts[label],
                              starts[label + 1] - starts[label]}
                  : (MlcText){0};
}

/* Copies names [count], each of which is valid UTF-8 and no longer than a label may be. */
bool mlc_name_labels(MlcArena *arena, const MlcText *names, MlcDictionary *dictionary);

/* MLC_NO_ID where the label is absent. */
uint32_t mlc_dictionary_find(const MlcDictionary *dictionary, MlcText label);

/*
 * Takes the wanted labels of set, and leaves the support unset. renumbered gives each label of set
 * its number in the dictionary, or MLC_NO_ID.
 */
bool mlc_build_dictionary(MlcArena *arena, const MlcLabelSet *set, const uint8_t *wanted,
                          uint32_t *renumbered, MlcDictionary *dictionary);

bool mlc_write_dictionary(MlcImageWriter *writer, const MlcDictionary *dictionary);

/* former is room for dictionary->former to point to. */
bool mlc_read_dictionary(const MlcImageReader *reader, MlcDictionary *dictionary,
                         MlcFormerLabels *former);

#endif
