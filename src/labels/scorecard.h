/* Every metric of a model, summed row by row. docs/sql.md defines them. */
#ifndef MLC_LABELS_SCORECARD_H
#define MLC_LABELS_SCORECARD_H

#include "base/candidate.h"
#include "base/options.h"
#include "labels/hierarchy.h"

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

/* How long a ranking the scorecard needs. */
uint32_t mlc_metric_sums_depth(const MlcMetricSums *card);

/* truth has no repeats. Its ids may run on past the dictionary's, for labels that it lacks. */
bool mlc_metric_sums_add(MlcMetricSums *card, MlcList truth, MlcRanking ranking, MlcRanking tags);

/* By label, as far as any row has reached. */
const MlcLabelCounts *mlc_label_counts(const MlcMetricSums *card, size_t *count);

/* Appends to metrics, which grows in arena. */
bool mlc_compute_metrics(const MlcMetricSums *card, MlcArena *arena, MlcMetrics *metrics);

#endif
