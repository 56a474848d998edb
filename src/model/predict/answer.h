/* The last steps of a prediction, from labels with probabilities to the ones that are returned. */
#ifndef MLC_MODEL_PREDICT_ANSWER_H
#define MLC_MODEL_PREDICT_ANSWER_H

#include "base/candidate.h"
#include "labels/hierarchy.h"
#include "model/options.h"

/* The chances of the labels at or under a node. */
typedef struct MlcSubtree {
    double log_miss; /* that none applies, if they are independent */
    double sum, best;
} MlcSubtree;

/* Working memory. Start it with the first five members. */
typedef struct MlcAnswerer {
    MlcArena *arena;
    const MlcHierarchy *hierarchy;
    bool rows_carry_ancestors;
    size_t summed_labels; /* how many of the best add up in an ancestor */
    /* How they add up: 1 if they exclude each other, 0 if independent, -1 if they come together. */
    float exclusion;

    MlcLineage lineage;
    MlcIds nodes;
    MlcIds places;                   /* by label: 1 + its place in a list; all zero between calls */
    MlcBytes fates;                  /* by place */
    MLC_VECTOR(MlcSubtree) subtrees; /* by label; all zero but for the nodes */
    MlcCandidates kept;
} MlcAnswerer;

bool mlc_adds_ancestors(const MlcAnswerer *answerer, MlcAncestors ancestors);

/*
 * Adds the labels' ancestors, and gives each the probability that the text belongs at or under it.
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

/* Drops each label, past the first few, that is above or under one of those. */
bool mlc_drop_relatives(MlcAnswerer *answerer, size_t first_few, MlcCandidates *labels);

/* Of labels that come with their ancestors, keeps the likeliest way down and all that is above it.
 */
bool mlc_keep_one_lineage(MlcAnswerer *answerer, MlcRanking *labels);

#endif
