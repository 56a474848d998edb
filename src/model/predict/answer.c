#include "model/predict/answer.h"

#include <float.h>
#include <math.h>

#include "base/bits.h"

/* Each level down costs this fraction of a log score, so that a child never ties with its parent.
 */
#define DEPTH_PENALTY 1e-6

#define LOG_HALF (-0.693F)

/* Keeps both a probability and its complement above 0, so that their logarithms are finite. */
#define SMALLEST_LOG 1e-30

bool mlc_adds_ancestors(const MlcAnswerer *answerer, MlcAncestors ancestors)
{
    return answerer->hierarchy->edge_count > 0 &&
           (ancestors == MLC_ANCESTORS_ADD ||
            (ancestors == MLC_ANCESTORS_AUTO && answerer->rows_carry_ancestors));
}

/* From the log of a probability to the log of its complement, and so also back. */
static double complement(double log_probability)
{
    log_probability = fmin(log_probability, -SMALLEST_LOG);
    return fmin(log_probability < -1 ? log1p(-exp(log_probability)) : log(-expm1(log_probability)),
                -SMALLEST_LOG);
}

/*
 * Where rows carry ancestors, a label's own score already covers its descendants, and is only
 * raised to the best of theirs. Otherwise each likely descendant is one more way to belong.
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
    double log_miss = complement(label.log_score), probability = mlc_score(label);
    for (size_t i = 0; i < lineage->members.count; i++) {
        uint32_t node = lineage->members.items[i];
        MlcSubtree *subtree = &answerer->subtrees.items[node];
        if (subtree->log_miss == 0)
            answerer->nodes.items[answerer->nodes.count++] = node;
        subtree->log_miss =
            adds_up ? subtree->log_miss + log_miss : fmin(subtree->log_miss, log_miss);
        subtree->sum = adds_up ? subtree->sum + probability : fmax(subtree->sum, probability);
        subtree->best = fmax(subtree->best, probability);
    }
    return true;
}

/* It rises with each label's probability, so no label scores above its parent. */
static double log_probability_of(const MlcSubtree *subtree, double exclusion)
{
    double log_any = complement(subtree->log_miss);
    if (exclusion == 0)
        return log_any;
    double other = exclusion > 0 ? subtree->sum : subtree->best, fraction = fabs(exclusion);
    double probability = (1 - fraction) * exp(log_any) + fraction * fmin(other, 1);
    return fmin(log(fmax(probability, DBL_MIN)), -SMALLEST_LOG);
}

bool mlc_add_ancestors(MlcAnswerer *answerer, MlcCandidates *labels)
{
    MlcArena *arena = answerer->lineage.arena = answerer->arena;
    if (answerer->hierarchy->edge_count == 0)
        return true;
    if (!MLC_RESERVE(arena, &answerer->subtrees, answerer->hierarchy->label_count))
        return false;
    while (answerer->nodes.count > 0)
        answerer->subtrees.items[answerer->nodes.items[--answerer->nodes.count]] = (MlcSubtree){0};
    for (size_t i = 0; i < labels->count; i++) {
        if (!mlc_poll_at(arena->ctx, i) || !credit_ancestors(answerer, labels->items[i], i))
            return false;
    }

    if (!MLC_RESERVE(arena, labels, answerer->nodes.count))
        return false;
    labels->count = answerer->nodes.count;
    for (size_t i = 0; i < labels->count; i++) {
        uint32_t node = answerer->nodes.items[i];
        double penalty = 1 + DEPTH_PENALTY * answerer->hierarchy->depths[node];
        labels->items[i] = (MlcCandidate){
            node, (float)(log_probability_of(&answerer->subtrees.items[node], answerer->exclusion) *
                          penalty)};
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
    if (!mlc_poll_at(answerer->arena->ctx, place) ||
        !mlc_lineage_start(ancestors, answerer->hierarchy) ||
        !mlc_lineage_add(ancestors, mlc_parents(answerer->hierarchy, label.id)))
        return false;
    for (size_t i = 0; i < ancestors->members.count; i++) {
        uint32_t above = answerer->places.items[ancestors->members.items[i]];
        if (above-- == 0)
            continue;
        if (fate == PASSED &&
            label.log_score >= labels->items[above].log_score + LOG_HALF)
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

bool mlc_drop_relatives(MlcAnswerer *answerer, size_t first_few, MlcCandidates *labels)
{
    MLC_SCRATCH(scratch, answerer->arena->ctx);
    MlcLineage above = {.arena = &scratch}, *own = &answerer->lineage;
    bool *is_first = MLC_NEW(&scratch, bool, answerer->hierarchy->label_count);
    own->arena = answerer->arena;
    if (!is_first || !mlc_lineage_start(&above, answerer->hierarchy))
        return false;
    size_t kept = first_few;
    for (size_t i = 0; i < labels->count; i++) {
        MlcCandidate label = labels->items[i];
        is_first[label.id] = i < first_few;
        if (!mlc_poll_at(scratch.ctx, i) || !mlc_lineage_start(own, answerer->hierarchy) ||
            !mlc_lineage_add(i < first_few ? &above : own, (MlcList){&label.id, 1}))
            return false;
        bool is_related = mlc_lineage_has(&above, label.id);
        for (size_t j = 0; j < own->members.count; j++)
            is_related |= is_first[own->members.items[j]];
        if (!is_related)
            labels->items[kept++] = label;
    }
    labels->count = kept;
    return true;
}

bool mlc_keep_one_lineage(MlcAnswerer *answerer, MlcRanking *labels)
{
    MlcLineage *lineage = &answerer->lineage;
    MlcCandidates *kept = &answerer->kept;
    if (labels->count == 0)
        return true;
    uint32_t end = labels->items[0].id;
    lineage->arena = answerer->arena;
    for (size_t i = 1; i <= labels->count; i++) {
        uint32_t next = i < labels->count ? labels->items[i].id : end;
        if (!mlc_poll_at(answerer->arena->ctx, i) ||
            !mlc_lineage_start(lineage, answerer->hierarchy) ||
            !mlc_lineage_add(lineage, (MlcList){&next, 1}))
            return false;
        end = mlc_lineage_has(lineage, end) ? next : end;
    }
    kept->count = 0;
    for (size_t i = 0; i < labels->count; i++) {
        if (mlc_lineage_has(lineage, labels->items[i].id) &&
            !MLC_PUSH(answerer->arena, kept, labels->items[i]))
            return false;
    }
    *labels = (MlcRanking){kept->items, kept->count};
    return true;
}
