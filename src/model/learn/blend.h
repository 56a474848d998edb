/*
 * Moves a model's probabilities by the nearest examples.
 *
 * 1. A logistic regression adds their votes to each label's log odds. They count for more where
 *    examples are a large part of all that is known, and most for a label that has no rows.
 * 2. An example that is nearly the text itself takes over, since a correction must hold against
 *    any number of rows.
 */
#ifndef MLC_MODEL_LEARN_BLEND_H
#define MLC_MODEL_LEARN_BLEND_H

#include "model/learn/nearest.h"

typedef struct MlcBlendedLabel {
    float vote;  /* the kernel regression's answer */
    float share; /* of step 2 */
    bool is_listed, is_rival;
} MlcBlendedLabel;

/* Start it with the first five members. Labels have the model's current numbers. */
typedef struct MlcBlender {
    const MlcExampleSet *set;
    const MlcDictionary *dictionary;
    uint64_t training_rows;
    bool is_single_label;
    MlcArena *arena;

    MlcIds current;      /* by label of the set; MLC_NO_ID for a retired one */
    MlcIds new_examples; /* by label: those that the version was not trained on */
    MLC_VECTOR(MlcBlendedLabel) labels;
} MlcBlender;

/* From 0 to 1: how far step 2 overrules the model. */
float mlc_takeover(const MlcNearestExamples *nearest);

/*
 * labels stay best first. Only the rivals among them, and the examples' labels, bear on the others'
 * scores, so that a filter changes none.
 */
bool mlc_blend_examples(MlcBlender *blender, const MlcNearestExamples *nearest, MlcList rivals,
                        MlcCandidates *labels);

/* For an example's own text: its labels get a score of 1, and the others keep only their order. */
bool mlc_follow_example(MlcBlender *blender, const MlcHeldExample *example, MlcCandidates *labels);

#endif
