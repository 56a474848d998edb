/* The last steps of a prediction, from labels with probabilities to the ones that are returned. */
#ifndef MLC_MODEL_ANSWER_H
#define MLC_MODEL_ANSWER_H

#include "base/candidate.h"
#include "labels/hierarchy.h"
#include "model/options.h"

/* Working memory. Start it with the first four members. */
typedef struct MlcAnswerer {
    MlcArena *arena;
    const MlcHierarchy *hierarchy;
    bool rows_carry_ancestors;
    size_t
        summed_labels; /* how many of the best add up in an ancestor, so that k does not matter */

    MlcLineage lineage;
    MlcIds nodes;
    MlcIds places;                 /* by label: 1 + its place in a list; all zero between calls */
    MlcBytes fates;                /* by place */
    MLC_VECTOR(double) log_misses; /* by label; all zero between calls */
} MlcAnswerer;

bool mlc_adds_ancestors(const MlcAnswerer *answerer, MlcAncestors ancestors);

/*
 * Adds the labels' ancestors, and gives each the chance that the text belongs at or under it.
 * They come best first, and so every label after all its ancestors.
 */
bool mlc_add_ancestors(MlcAnswerer *answerer, MlcCandidates *labels);

/* Drops the labels that are not eligible or score too low. eligible may be NULL. */
void mlc_filter_labels(MlcCandidates *labels, const bool *eligible, double min_score);

/*
 * Drops each label that has a sure descendant among the labels: one with half its score or more.
 * With drops_unsure, the descendants of the labels that are left go too, so none is under another.
 */
bool mlc_keep_specific_labels(MlcAnswerer *answerer, bool drops_unsure, MlcCandidates *labels);

#endif
