#include "base/candidate.h"

#include <math.h>
#include <stdlib.h>

#include "base/bits.h"

/* Short lists mostly come nearly in order, which suits an insertion sort. */
#define MOST_TO_INSERT 100

double mlc_score(MlcCandidate candidate)
{
    return exp((double)candidate.log_score);
}

static int compare_candidates(const void *left, const void *right)
{
    const MlcCandidate *a = left, *b = right;
    return mlc_outranks(*b, *a) - mlc_outranks(*a, *b);
}

void mlc_sort_candidates(MlcCandidate *candidates, size_t count)
{
    if (count > MOST_TO_INSERT) {
        qsort(candidates, count, sizeof(*candidates), compare_candidates);
        return;
    }
    for (size_t next = 1; next < count; next++) {
        MlcCandidate moving = candidates[next];
        size_t at = next;
        for (; at > 0 && mlc_outranks(moving, candidates[at - 1]); at--)
            candidates[at] = candidates[at - 1];
        candidates[at] = moving;
    }
}

bool mlc_tally_start(MlcTally *tally, uint32_t id_count)
{
    if (!MLC_RESERVE(tally->arena, &tally->places, id_count))
        return false;
    for (size_t i = 0; i < tally->sums.count; i++)
        tally->places.items[tally->sums.items[i].id] = 0;
    tally->sums.count = tally->voters = 0;
    return true;
}

static float add_log_scores(float a, float b)
{
    return MLC_MAX(a, b) + log1pf(expf(-fabsf(a - b)));
}

bool mlc_tally_add(MlcTally *tally, const MlcCandidates *votes)
{
    MlcCandidates *sums = &tally->sums;
    if (!MLC_RESERVE(tally->arena, sums, sums->count + votes->count))
        return false;
    tally->voters++;
    for (size_t i = 0; i < votes->count; i++) {
        MlcCandidate vote = votes->items[i];
        uint32_t *place = &tally->places.items[vote.id];
        if (*place) {
            MlcCandidate *earlier = &sums->items[*place - 1];
            earlier->log_score = add_log_scores(earlier->log_score, vote.log_score);
        } else {
            sums->items[sums->count++] = vote;
            *place = (uint32_t)sums->count;
        }
    }
    return true;
}

bool mlc_tally_finish(MlcTally *tally, uint64_t k, MlcCandidates *means)
{
    if (!MLC_RESERVE(tally->arena, means, tally->sums.count))
        return false;
    float log_voters = logf((float)tally->voters);
    for (size_t i = 0; i < tally->sums.count; i++) {
        MlcCandidate sum = tally->sums.items[i];
        means->items[i] = (MlcCandidate){sum.id, MLC_MIN(sum.log_score - log_voters, 0)};
    }
    mlc_sort_candidates(means->items, tally->sums.count);
    means->count = MLC_MIN(tally->sums.count, k);
    return true;
}
