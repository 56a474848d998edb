#include "labels/metrics.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/bits.h"

/* The usual constants of the propensity model of Jain, Prabhu and Varma (KDD 2016). */
#define PROPENSITY_A 0.55
#define PROPENSITY_B 1.5

#define MAX_RANKS 100
#define CALIBRATION_DEPTH 5
#define CALIBRATION_BINS 10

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

/* NaN where whole is 0. */
static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

MlcRankingMetrics mlc_ranking_metrics(const MlcRankingSums *sums)
{
    return (MlcRankingMetrics){
        .precision = ratio((double)sums->hits, (double)sums->rows * sums->k),
        .recall = ratio(sums->recall, (double)sums->labelled_rows),
        .ndcg = ratio(sums->ndcg, (double)sums->labelled_rows),
        .propensity_precision = ratio(sums->propensity_gain, sums->best_propensity_gain),
    };
}

struct MlcMetricSums {
    MlcArena *arena;
    const MlcDictionary *dictionary;
    const MlcHierarchy *hierarchy;
    uint64_t training_rows, rows;

    MLC_VECTOR(MlcRankingSums) by_k; /* ascending */
    MLC_VECTOR(MlcLabelCounts) labels;
    MlcLabelCounts with_ancestors;
    double surplus[CALIBRATION_BINS]; /* the scores in a bin, less its hits */
    uint64_t scores;
    bool discounts_tags;

    MLC_VECTOR(uint64_t) last_rows; /* by label: the last row that had it, counting from 1 */
    MLC_VECTOR(double) true_gains;
    double *ranked_gains;
    MlcLineage true_lineage, tag_lineage;
};

static bool add_ranks(MlcMetricSums *sums, MlcIntegerList ranks)
{
    if (ranks.count < 1 || ranks.count > MAX_RANKS)
        return MLC_FAIL(sums->arena->ctx, MLC_BAD_OPTION, "Use a list such as [1, 10].",
                        "option \"k\" lists %zu ranks, but it takes 1 to %d", ranks.count,
                        MAX_RANKS);
    for (int64_t last = 0;;) {
        int64_t next = INT64_MAX;
        for (size_t i = 0; i < ranks.count; i++) {
            if (ranks.items[i] > last)
                next = MLC_MIN(next, ranks.items[i]);
        }
        if (next == INT64_MAX)
            return true;
        if (!MLC_PUSH(sums->arena, &sums->by_k, (MlcRankingSums){.k = (uint32_t)next}))
            return false;
        last = next;
    }
}

MlcMetricSums *mlc_metric_sums_create(MlcArena *arena, const MlcDictionary *dictionary,
                                      const MlcHierarchy *hierarchy, uint64_t training_rows,
                                      MlcIntegerList ranks)
{
    int64_t usual_ranks[] = {1, 3, 5};
    MlcMetricSums *sums = MLC_NEW(arena, MlcMetricSums, 1);
    if (!sums)
        return NULL;
    sums->arena = sums->true_lineage.arena = sums->tag_lineage.arena = arena;
    sums->dictionary = dictionary;
    sums->hierarchy = hierarchy;
    sums->training_rows = training_rows;
    sums->labels.count = dictionary->count;
    if (!add_ranks(sums, ranks.items ? ranks
                                     : (MlcIntegerList){usual_ranks, MLC_COUNT_OF(usual_ranks)}) ||
        !MLC_RESERVE(arena, &sums->labels, dictionary->count) ||
        !MLC_RESERVE(arena, &sums->last_rows, dictionary->count))
        return NULL;
    sums->ranked_gains = MLC_NEW(arena, double, mlc_metric_sums_depth(sums));
    return sums->ranked_gains ? sums : NULL;
}

uint32_t mlc_metric_sums_depth(const MlcMetricSums *sums)
{
    return MLC_MAX(sums->by_k.count ? sums->by_k.items[sums->by_k.count - 1].k : 0,
                   CALIBRATION_DEPTH);
}

static uint32_t support_of(const MlcMetricSums *sums, size_t label)
{
    return label < sums->dictionary->count ? sums->dictionary->support[label] : 0;
}

static double gain_of(const MlcMetricSums *sums, uint32_t label)
{
    return mlc_inverse_propensity(support_of(sums, label), sums->training_rows);
}

static bool is_true(const MlcMetricSums *sums, uint32_t label)
{
    return sums->last_rows.items[label] == sums->rows;
}

static int compare_descending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a < b) - (a > b);
}

static bool add_truth(MlcMetricSums *sums, MlcList truth)
{
    if (!MLC_RESERVE(sums->arena, &sums->true_gains, truth.count))
        return false;
    for (uint32_t i = 0; i < truth.count; i++) {
        uint32_t label = truth.ids[i];
        size_t labels = MLC_MAX(sums->labels.count, (size_t)label + 1);
        if (!MLC_RESERVE(sums->arena, &sums->labels, labels) ||
            !MLC_RESERVE(sums->arena, &sums->last_rows, labels))
            return false;
        sums->labels.count = labels;
        sums->labels.items[label].true_rows++;
        sums->last_rows.items[label] = sums->rows;
        sums->true_gains.items[i] = gain_of(sums, label);
    }
    qsort(sums->true_gains.items, truth.count, sizeof(double), compare_descending);
    return true;
}

static void add_ranking(MlcMetricSums *sums, MlcRanking ranking, size_t true_count)
{
    size_t depth = MLC_MIN(ranking.count, mlc_metric_sums_depth(sums));
    for (size_t rank = 0; rank < depth; rank++) {
        MlcCandidate candidate = ranking.items[rank];
        bool is_hit = is_true(sums, candidate.id);
        sums->ranked_gains[rank] = is_hit ? gain_of(sums, candidate.id) : 0;
        if (rank < CALIBRATION_DEPTH) {
            double score = mlc_score(candidate);
            sums->surplus[MLC_MIN((int)(score * CALIBRATION_BINS), CALIBRATION_BINS - 1)] +=
                score - is_hit;
            sums->scores++;
        }
    }
    MlcOutcome outcome = {sums->ranked_gains, depth, sums->true_gains.items, true_count};
    for (size_t i = 0; i < sums->by_k.count; i++)
        mlc_add_outcome(&sums->by_k.items[i], &outcome);
}

static bool add_tags(MlcMetricSums *sums, MlcList truth, MlcRanking tags)
{
    MlcLineage *true_lineage = &sums->true_lineage, *tag_lineage = &sums->tag_lineage;
    if (!mlc_lineage_start(true_lineage, sums->hierarchy) ||
        !mlc_lineage_start(tag_lineage, sums->hierarchy))
        return false;
    for (uint32_t i = 0; i < truth.count; i++) {
        if (truth.ids[i] >= sums->dictionary->count)
            sums->with_ancestors.true_rows++;
        else if (!mlc_lineage_add(true_lineage, (MlcList){&truth.ids[i], 1}))
            return false;
    }
    for (size_t i = 0; i < tags.count; i++) {
        const uint32_t *label = &tags.items[i].id;
        sums->labels.items[*label].tagged_rows++;
        sums->labels.items[*label].hits += is_true(sums, *label);
        if (!mlc_lineage_add(tag_lineage, (MlcList){label, 1}))
            return false;
    }
    sums->with_ancestors.true_rows += true_lineage->members.count;
    sums->with_ancestors.tagged_rows += tag_lineage->members.count;
    for (size_t i = 0; i < tag_lineage->members.count; i++)
        sums->with_ancestors.hits += mlc_lineage_has(true_lineage, tag_lineage->members.items[i]);
    return true;
}

bool mlc_metric_sums_add(MlcMetricSums *sums, MlcList truth, MlcRanking ranking, MlcRanking tags)
{
    sums->rows++;
    if (!add_truth(sums, truth))
        return false;
    add_ranking(sums, ranking, truth.count);
    return add_tags(sums, truth, tags);
}

const MlcLabelCounts *mlc_label_counts(const MlcMetricSums *sums, size_t *count)
{
    *count = sums->labels.count;
    return sums->labels.items;
}

MlcTagMetrics mlc_tag_metrics(MlcLabelCounts counts)
{
    double hits = (double)counts.hits;
    return (MlcTagMetrics){ratio(hits, (double)counts.tagged_rows),
                           ratio(hits, (double)counts.true_rows),
                           ratio(2 * hits, (double)(counts.tagged_rows + counts.true_rows))};
}

static bool list_ranking_metrics(const MlcMetricSums *sums, MlcArena *arena, MlcMetrics *metrics)
{
    static const char *const names[] = {"p", "r", "ndcg", "psp"};
    for (size_t kind = 0; kind < MLC_COUNT_OF(names); kind++) {
        for (size_t i = 0; i < sums->by_k.count; i++) {
            const MlcRankingSums *one = &sums->by_k.items[i];
            MlcRankingMetrics at_k = mlc_ranking_metrics(one);
            double values[] = {at_k.precision, at_k.recall, at_k.ndcg, at_k.propensity_precision};
            MlcMetric metric = {.value = values[kind]};
            (void)snprintf(metric.name, sizeof(metric.name), "%s@%" PRIu32, names[kind], one->k);
            if (!MLC_PUSH(arena, metrics, metric))
                return false;
        }
    }
    return true;
}

void mlc_discount_tags(MlcMetricSums *sums)
{
    sums->discounts_tags = true;
}

bool mlc_compute_metrics(const MlcMetricSums *sums, MlcArena *arena, MlcMetrics *metrics)
{
    MlcLabelCounts all = {0};
    double f1_sum = 0, occurring = 0, possible = 0, unseen = 0, miscalibration = 0;
    for (size_t label = 0; label < sums->labels.count; label++) {
        MlcLabelCounts counts = sums->labels.items[label];
        all = (MlcLabelCounts){all.true_rows + counts.true_rows,
                               all.tagged_rows + counts.tagged_rows, all.hits + counts.hits};
        bool occurs = counts.true_rows + counts.tagged_rows > 0;
        f1_sum += occurs ? mlc_tag_metrics(counts).f1 : 0;
        occurring += occurs;
        possible += occurs || support_of(sums, label) > 0;
        unseen += counts.true_rows > 0 && support_of(sums, label) == 0;
    }
    for (int bin = 0; bin < CALIBRATION_BINS; bin++)
        miscalibration += fabs(sums->surplus[bin]);

    MlcTagMetrics micro = mlc_tag_metrics(all);
    if (sums->discounts_tags && all.hits > 0) {
        double kept = fmax(1 - sqrt((1 - micro.f1) / (micro.f1 * (double)all.true_rows)), 0);
        micro = (MlcTagMetrics){.precision = kept * micro.precision,
                                .recall = kept * micro.recall,
                                .f1 = kept * micro.f1};
    }
    double errors = (double)(all.true_rows + all.tagged_rows - 2 * all.hits);
    const MlcMetric others[] = {
        {"calibration_error", ratio(miscalibration, (double)sums->scores)},
        {"micro_precision", micro.precision},
        {"micro_recall", micro.recall},
        {"micro_f1", micro.f1},
        {"macro_f1", ratio(f1_sum, occurring)},
        {"hamming_loss", ratio(errors, possible * (double)sums->rows)},
        {"hierarchical_f1", mlc_tag_metrics(sums->with_ancestors).f1},
        {"rows", (double)sums->rows},
        {"unseen_labels", unseen},
    };
    bool listed = list_ranking_metrics(sums, arena, metrics);
    for (size_t i = 0; listed && i < MLC_COUNT_OF(others); i++)
        listed = MLC_PUSH(arena, metrics, others[i]);
    return listed;
}
