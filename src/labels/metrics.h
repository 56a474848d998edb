/* The metrics of rankings and of tags, summed row by row. docs/sql.md defines them. */
#ifndef MLC_LABELS_METRICS_H
#define MLC_LABELS_METRICS_H

#include "base/candidate.h"
#include "base/options.h"
#include "labels/hierarchy.h"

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

/* Each is NaN where it is undefined. */
typedef struct MlcRankingMetrics {
    double precision, recall, ndcg, propensity_precision;
} MlcRankingMetrics;

MlcRankingMetrics mlc_ranking_metrics(const MlcRankingSums *sums);

/* The inverse propensity of a label that support of the training rows carried. At least 1. */
double mlc_inverse_propensity(uint32_t support, uint64_t training_rows);

typedef struct MlcMetric {
    char name[24];
    double value; /* NaN where a ratio is undefined */
} MlcMetric;

typedef MLC_VECTOR(MlcMetric) MlcMetrics;

/* How one label fared as a tag. */
typedef struct MlcLabelCounts {
    uint64_t true_rows, tagged_rows, hits;
} MlcLabelCounts;

/* Each is NaN where it is undefined. */
typedef struct MlcTagMetrics {
    double precision, recall, f1;
} MlcTagMetrics;

MlcTagMetrics mlc_tag_metrics(MlcLabelCounts counts);

typedef struct MlcMetricSums MlcMetricSums;

/* ranks are 1 to 1000, in any order; with none, they are 1, 3 and 5. */
MlcMetricSums *mlc_metric_sums_create(MlcArena *arena, const MlcDictionary *dictionary,
                                      const MlcHierarchy *hierarchy, uint64_t training_rows,
                                      MlcIntegerList ranks);

/* How long a ranking mlc_metric_sums_add needs. */
uint32_t mlc_metric_sums_depth(const MlcMetricSums *sums);

/* truth has no repeats. Its ids may run on past the dictionary's, for labels that it lacks. */
bool mlc_metric_sums_add(MlcMetricSums *sums, MlcList truth, MlcRanking ranking, MlcRanking tags);

/* By label, as far as any row has reached. */
const MlcLabelCounts *mlc_label_counts(const MlcMetricSums *sums, size_t *count);

/* Lowers the micro-averaged metrics by one standard error of the F1. */
void mlc_discount_tags(MlcMetricSums *sums);

/* Appends to metrics, which grows in arena. */
bool mlc_compute_metrics(const MlcMetricSums *sums, MlcArena *arena, MlcMetrics *metrics);

#endif
