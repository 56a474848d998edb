/* Checks an example or a relabelling against a model, and puts it in the form that is stored. */
#ifndef MLC_MODEL_PREDICT_OVERLAY_INPUT_H
#define MLC_MODEL_PREDICT_OVERLAY_INPUT_H

#include "model/predict/overlay.h"

/*
 * Equal for texts with the same words, whatever their case, punctuation and markup, and whatever
 * the model. 0 for a text without a word. Only the first MLC_MAX_CHARS characters count.
 */
bool mlc_example_key(MlcContext *ctx, MlcText body, uint64_t *key);

typedef struct MlcPreparedExample {
    MlcExample example; /* without a number. Its labels are current, tidy and distinct */
    uint64_t key;
    MlcText retired; /* a given label that was left out since it is retired, or empty */
} MlcPreparedExample;

/*
 * Reads the row's labels as an evaluation would, and runs any encoder. A text without a word is
 * refused, as is a new label that is another's name, or a string that joins known ones. The row has
 * no title, and separator may be NULL. The result lives in arena, or points into the row.
 */
bool mlc_model_prepare_example(MlcModel *model, MlcArena *arena, const MlcRow *row,
                               const char *separator, MlcPreparedExample *prepared);

typedef enum MlcRelabelKind {
    MLC_RENAMED,
    MLC_MERGED,
    MLC_RETIRED,
    MLC_RESTORED, /* the label was given its own name, which undoes what was done to it */
} MlcRelabelKind;

typedef struct MlcRelabelPlan {
    MlcRelabelKind kind;
    MlcRelabellingList changes; /* the call's own: the label's, and those of any paths under it */
    MlcRelabellingList all;     /* what the model's relabellings become */
} MlcRelabelPlan;

/* new_label is NULL to retire the label. The plan lives in arena, and the model is not changed. */
bool mlc_model_plan_relabel(const MlcModel *model, MlcArena *arena, MlcText label,
                            const MlcText *new_label, MlcRelabelPlan *plan);

#endif
