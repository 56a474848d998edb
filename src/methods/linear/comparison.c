#include "methods/linear/comparison.h"

#define RANKED_LABELS 10
#define BEAM 4

bool mlc_reciprocal_rank(MlcRankJudge *judge, MlcSparseRow row, const float *dense, MlcList truth,
                         float *rank)
{
    MlcSearchRequest request = {RANKED_LABELS, BEAM, judge->ranker->tree.level_count,
                                .dense = dense};
    *rank = 0;
    if (row.count == 0 && !dense)
        return true;
    if (!mlc_poll(judge->searcher.arena->ctx) ||
        !mlc_search(&judge->searcher, judge->ranker, row, &request, &judge->ranked))
        return false;
    for (size_t i = judge->ranked.count; i-- > 0;) {
        if (mlc_list_has(truth, judge->ranked.items[i].id))
            *rank = 1 / (float)(i + 1);
    }
    return true;
}

MlcGain mlc_mean_gain(const float *before, const float *after, uint32_t count)
{
    double sum = 0, squares = 0;
    for (uint32_t i = 0; i < count; i++) {
        double gain = after[i] - before[i];
        sum += gain;
        squares += gain * gain;
    }
    double mean = sum / count;
    return (MlcGain){mean, sqrt(fmax(squares / count - mean * mean, 0) / count)};
}
