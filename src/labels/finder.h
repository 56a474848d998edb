/* Finds a model's label by the spelling that a filter or an evaluation gives it. */
#ifndef MLC_LABELS_FINDER_H
#define MLC_LABELS_FINDER_H

#include "base/options.h"
#include "labels/dictionary.h"
#include "labels/spelling.h"

typedef struct MlcLabelFinder {
    const MlcDictionary *dictionary;
    MlcTidier tidier;
    /* Filled when a spelling is first missed. The payload is a label, plus one. */
    MlcKeyTable by_tidy_spelling, by_lookalike_key;
} MlcLabelFinder;

MlcLabelFinder mlc_label_finder(MlcArena *arena, const MlcDictionary *dictionary);

/* Each may be MLC_NO_ID. */
typedef struct MlcFoundLabel {
    uint32_t label;
    uint32_t lookalike; /* only where there is no label */
    MlcText tidy;       /* likewise; it is good until the next call */
    bool is_retired;
} MlcFoundLabel;

/*
 * label is clean. Its exact bytes win, since an old model may hold two spellings of one label.
 * A former name finds what the label has become.
 */
bool mlc_find_label(MlcLabelFinder *finder, MlcText label, MlcFoundLabel *found);

/* Says that a label was not found, and how its lookalike differs. */
bool mlc_mention_lookalike(MlcLabelFinder *finder, MlcText tidy, uint32_t lookalike);

/*
 * Sets the marks of a filter's labels to value. One that the model lacks is refused if it must
 * exist. If not, it is passed over, with a notice where it has a lookalike.
 */
bool mlc_mark_labels(MlcContext *ctx, const MlcDictionary *dictionary, MlcStringList labels,
                     bool must_exist, bool value, bool *marks);

/* For one label, as it was given, that must exist. */
bool mlc_require_label(MlcContext *ctx, const MlcDictionary *dictionary, MlcText given,
                       uint32_t *label);

#endif
