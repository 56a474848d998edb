#include "model/answer.h"

#include <math.h>

#include "base/bits.h"

/* Each level down costs this share of a log score, so that a child never ties with its parent. */
#define DEPTH_PENALTY 1e-6

#define SURE_LOG_SHARE (-0.693F)

/* Keeps both a chance and its complement above 0, so that their logarithms are finite. */
#define SMALLEST_LOG 1e-30

bool mlc_adds_ancestors(const MlcAnswerer *answerer, MlcAncestors ancestors)
{
    return answerer->hierarchy->edge_count > 0 &&
           (ancestors == MLC_ANCESTORS_ADD ||
            (ancestors == MLC_ANCESTORS_AUTO && answerer->rows_carry_ancestors));
}

/* From the log of a chance to the log of its complement, and so also back. */
static double complement(double log_chance)
{
    log_chance = fmin(log_chance, -SMALLEST_LOG);
    return fmin(log_chance < -1 ? log1p(-exp(log_chance)) : log(-expm1(log_chance)), -SMALLEST_LOG);
}

/*
 * Where rows carry ancestors, a label's own score already covers its descendants, and is only
 * raised to the best of theirs. Otherwise each likely descendant is an independent way to belong.
 */
static bool credit_ancestors(MlcAnswerer *answerer, MlcCandidate label, size_t rank)
{
    bool adds_up = !answerer->rows_carry_ancestors && rank < answerer->summed_labels;
    MlcLineage *lineage = &answerer->lineage;
    if (!mlc_lineage_start(lineage, answerer->hierarchy) ||
        !mlc_lineage_add(lineage, (MlcList){&label.id, 1}) ||
        !MLC_RESERVE(answerer->arena, &answerer->nodes,
                     answerer->nodes.count + lineage->members.count))
        return false;
    double log_miss = complement(label.log_score);
    for (size_t i = 0; i < lineage->members.count; i++) {
        uint32_t node = lineage->members.items[i];
        double *total = &answerer->log_misses.items[node];
        if (*total == 0)
            answerer->nodes.items[answerer->nodes.count++] = node;
        *total = adds_up ? *total + log_miss : fmin(*total, log_miss);
    }
    return true;
}

bool mlc_add_ancestors(MlcAnswerer *answerer, MlcCandidates *labels)
{
    MlcArena *arena = answerer->lineage.arena = answerer->arena;
    if (answerer->hierarchy->edge_count == 0)
        return true;
    if (!MLC_RESERVE(arena, &answerer->log_misses, answerer->hierarchy->label_count))
        return false;
    while (answerer->nodes.count > 0)
        answerer->log_misses.items[answerer->nodes.items[--answerer->nodes.count]] = 0;
    for (size_t i = 0; i < labels->count; i++) {
        if (!mlc_poll_at(arena->run, i) || !credit_ancestors(answerer, labels->items[i], i))
            return false;
    }

    if (!MLC_RESERVE(arena, labels, answerer->nodes.count))
        return false;
    labels->count = answerer->nodes.count;
    for (size_t i = 0; i < labels->count; i++) {
        uint32_t node = answerer->nodes.items[i];
        double penalty = 1 + DEPTH_PENALTY * answerer->hierarchy->depths[node];
        labels->items[i] =
            (MlcCandidate){node, (float)(complement(answerer->log_misses.items[node]) * penalty)};
    }
    mlc_sort_candidates(labels->items, labels->count);
    return true;
}

void mlc_filter_labels(MlcCandidates *labels, const bool *eligible, double min_score)
{
    size_t kept = 0;
    for (size_t i = 0;
         i < labels->count && (min_score == 0 || mlc_score(labels->items[i]) >= min_score); i++) {
        if (!eligible || eligible[labels->items[i].id])
            labels->items[kept++] = labels->items[i];
    }
    labels->count = kept;
}

typedef enum Fate {
    KEPT,
    PASSED,  /* for a sure descendant */
    COVERED, /* by a kept ancestor */
} Fate;

/* Sets fate for whichever of one label and its ancestors in the list deserve it. */
static bool compare_with_ancestors(MlcAnswerer *answerer, const MlcCandidates *labels, size_t place,
                                   Fate fate)
{
    MlcLineage *ancestors = &answerer->lineage;
    MlcCandidate label = labels->items[place];
    uint8_t *fates = answerer->fates.items;
    if (!mlc_poll_at(answerer->arena->run, place) ||
        !mlc_lineage_start(ancestors, answerer->hierarchy) ||
        !mlc_lineage_add(ancestors, mlc_parents(answerer->hierarchy, label.id)))
        return false;
    for (size_t i = 0; i < ancestors->members.count; i++) {
        uint32_t above = answerer->places.items[ancestors->members.items[i]];
        if (above-- == 0)
            continue;
        if (fate == PASSED && label.log_score >= labels->items[above].log_score + SURE_LOG_SHARE)
            fates[above] = PASSED;
        if (fate == COVERED && fates[above] == KEPT && fates[place] == KEPT)
            fates[place] = COVERED;
    }
    return true;
}

bool mlc_keep_specific_labels(MlcAnswerer *answerer, bool drops_unsure, MlcCandidates *labels)
{
    MlcArena *arena = answerer->lineage.arena = answerer->arena;
    if (!MLC_RESERVE(arena, &answerer->places, answerer->hierarchy->label_count) ||
        !MLC_RESERVE(arena, &answerer->fates, labels->count))
        return false;
    memset(answerer->fates.items, KEPT, labels->count);
    for (uint32_t i = 0; i < labels->count; i++)
        answerer->places.items[labels->items[i].id] = i + 1;
    bool compared = true;
    for (size_t i = 0; compared && i < labels->count; i++)
        compared = compare_with_ancestors(answerer, labels, i, PASSED);
    for (size_t i = 0; compared && drops_unsure && i < labels->count; i++)
        compared = compare_with_ancestors(answerer, labels, i, COVERED);

    size_t kept = 0;
    for (size_t i = 0; i < labels->count; i++) {
        answerer->places.items[labels->items[i].id] = 0;
        if (answerer->fates.items[i] == KEPT)
            labels->items[kept++] = labels->items[i];
    }
    labels->count = kept;
    return compared;
}
