#include "labels/metrics.h"

#include <math.h>

/* The usual constants of the propensity model of Jain, Prabhu and Varma (KDD 2016). */
#define PROPENSITY_A 0.55
#define PROPENSITY_B 1.5

double mlc_inverse_propensity(uint32_t support, uint64_t training_rows)
{
    double rarity = pow((PROPENSITY_B + 1) / (support + PROPENSITY_B), PROPENSITY_A);
    return 1 + fmax(log((double)training_rows) - 1, 0) * rarity;
}

static double discount(size_t rank)
{
    return 1 / log2((double)rank + 2);
}

void mlc_add_outcome(MlcRankingSums *sums, const MlcOutcome *outcome)
{
    sums->rows++;
    if (outcome->true_count == 0)
        return;

    uint64_t hits = 0;
    double dcg = 0, best_dcg = 0;
    for (size_t rank = 0; rank < sums->k && rank < outcome->ranked_count; rank++) {
        if (outcome->ranked_gains[rank] > 0) {
            hits++;
            dcg += discount(rank);
            sums->propensity_gain += outcome->ranked_gains[rank];
        }
    }
    for (size_t rank = 0; rank < sums->k && rank < outcome->true_count; rank++) {
        best_dcg += discount(rank);
        sums->best_propensity_gain += outcome->true_gains[rank];
    }
    sums->labelled_rows++;
    sums->hits += hits;
    sums->recall += (double)hits / (double)outcome->true_count;
    sums->ndcg += dcg / best_dcg;
}

double mlc_ratio(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

MlcRankingMetrics mlc_ranking_metrics(const MlcRankingSums *sums)
{
    return (MlcRankingMetrics){
        .precision = mlc_ratio((double)sums->hits, (double)sums->rows * sums->k),
        .recall = mlc_ratio(sums->recall, (double)sums->labelled_rows),
        .ndcg = mlc_ratio(sums->ndcg, (double)sums->labelled_rows),
        .propensity_precision = mlc_ratio(sums->propensity_gain, sums->best_propensity_gain),
    };
}
