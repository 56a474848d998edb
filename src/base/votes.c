#include "base/votes.h"

#include <math.h>

#include "base/bits.h"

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
