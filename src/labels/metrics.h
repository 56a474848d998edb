/* Ranking metrics, summed row by row. docs/sql.md defines them. */
#ifndef MLC_LABELS_METRICS_H
#define MLC_LABELS_METRICS_H

#include <stddef.h>
#include <stdint.h>

/* The sums behind p@k, r@k, ndcg@k and psp@k for one k. Start it as (MlcRankingSums){.k = ...}. */
typedef struct MlcRankingSums {
    uint32_t k;
    uint64_t rows, labelled_rows, hits;
    double recall, ndcg;
    double propensity_gain, best_propensity_gain;
} MlcRankingSums;

/* One row's outcome. A gain is an inverse propensity: what finding that label is worth. */
typedef struct MlcOutcome {
    const double *ranked_gains; /* for each predicted label, best first; 0 for a miss */
    size_t ranked_count;
    const double *true_gains; /* for each true label, in descending order */
    size_t true_count;
} MlcOutcome;

void mlc_add_outcome(MlcRankingSums *sums, const MlcOutcome *outcome);

/* NaN where whole is 0. */
double mlc_ratio(double part, double whole);

/* Each is NaN where it is undefined. */
typedef struct MlcRankingMetrics {
    double precision, recall, ndcg, propensity_precision;
} MlcRankingMetrics;

MlcRankingMetrics mlc_ranking_metrics(const MlcRankingSums *sums);

/* The inverse propensity of a label that support of the training rows carried. At least 1. */
double mlc_inverse_propensity(uint32_t support, uint64_t training_rows);

#endif
