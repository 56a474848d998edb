#include "labels/scorecard.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/bits.h"
#include "labels/metrics.h"

#define MAX_RANKS 100
#define CALIBRATION_DEPTH 5
#define CALIBRATION_BINS 10

struct MlcMetricSums {
    MlcArena *arena;
    const MlcDictionary *dictionary;
    const MlcHierarchy *hierarchy;
    uint64_t training_rows, rows;

    MLC_VECTOR(MlcRankingSums) sums; /* by ascending k */
    MLC_VECTOR(MlcLabelCounts) labels;
    MlcLabelCounts with_ancestors;
    double surplus[CALIBRATION_BINS]; /* the scores in a bin, less its hits */
    uint64_t scores;

    MLC_VECTOR(uint64_t) last_rows; /* by label: the last row that had it, counting from 1 */
    MLC_VECTOR(double) true_gains;
    double *ranked_gains;
    MlcLineage true_lineage, tag_lineage;
};

static bool add_ranks(MlcMetricSums *card, MlcIntegerList ranks)
{
    if (ranks.count < 1 || ranks.count > MAX_RANKS)
        return MLC_FAIL(card->arena->ctx, MLC_BAD_OPTION, "Use a list such as [1, 10].",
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
        if (!MLC_PUSH(card->arena, &card->sums, (MlcRankingSums){.k = (uint32_t)next}))
            return false;
        last = next;
    }
}

MlcMetricSums *mlc_metric_sums_create(MlcArena *arena, const MlcDictionary *dictionary,
                                      const MlcHierarchy *hierarchy, uint64_t training_rows,
                                      MlcIntegerList ranks)
{
    int64_t usual_ranks[] = {1, 3, 5};
    MlcMetricSums *card = MLC_NEW(arena, MlcMetricSums, 1);
    if (!card)
        return NULL;
    card->arena = card->true_lineage.arena = card->tag_lineage.arena = arena;
    card->dictionary = dictionary;
    card->hierarchy = hierarchy;
    card->training_rows = training_rows;
    card->labels.count = dictionary->count;
    if (!add_ranks(card, ranks.items ? ranks
                                     : (MlcIntegerList){usual_ranks, MLC_COUNT_OF(usual_ranks)}) ||
        !MLC_RESERVE(arena, &card->labels, dictionary->count) ||
        !MLC_RESERVE(arena, &card->last_rows, dictionary->count))
        return NULL;
    card->ranked_gains = MLC_NEW(arena, double, mlc_metric_sums_depth(card));
    return card->ranked_gains ? card : NULL;
}

uint32_t mlc_metric_sums_depth(const MlcMetricSums *card)
{
    return MLC_MAX(card->sums.count ? card->sums.items[card->sums.count - 1].k : 0,
                   CALIBRATION_DEPTH);
}

static uint32_t support_of(const MlcMetricSums *card, size_t label)
{
    return label < card->dictionary->count ? card->dictionary->support[label] : 0;
}

static double gain_of(const MlcMetricSums *card, uint32_t label)
{
    return mlc_inverse_propensity(support_of(card, label), card->training_rows);
}

static bool is_true(const MlcMetricSums *card, uint32_t label)
{
    return card->last_rows.items[label] == card->rows;
}

static int compare_descending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a < b) - (a > b);
}

static bool add_truth(MlcMetricSums *card, MlcList truth)
{
    if (!MLC_RESERVE(card->arena, &card->true_gains, truth.count))
        return false;
    for (uint32_t i = 0; i < truth.count; i++) {
        uint32_t label = truth.ids[i];
        size_t labels = MLC_MAX(card->labels.count, (size_t)label + 1);
        if (!MLC_RESERVE(card->arena, &card->labels, labels) ||
            !MLC_RESERVE(card->arena, &card->last_rows, labels))
            return false;
        card->labels.count = labels;
        card->labels.items[label].true_rows++;
        card->last_rows.items[label] = card->rows;
        card->true_gains.items[i] = gain_of(card, label);
    }
    qsort(card->true_gains.items, truth.count, sizeof(double), compare_descending);
    return true;
}

static void add_ranking(MlcMetricSums *card, MlcRanking ranking, size_t true_count)
{
    size_t depth = MLC_MIN(ranking.count, mlc_metric_sums_depth(card));
    for (size_t rank = 0; rank < depth; rank++) {
        MlcCandidate candidate = ranking.items[rank];
        bool is_hit = is_true(card, candidate.id);
        card->ranked_gains[rank] = is_hit ? gain_of(card, candidate.id) : 0;
        if (rank < CALIBRATION_DEPTH) {
            double score = mlc_score(candidate);
            card->surplus[MLC_MIN((int)(score * CALIBRATION_BINS), CALIBRATION_BINS - 1)] +=
                score - is_hit;
            card->scores++;
        }
    }
    MlcOutcome outcome = {card->ranked_gains, depth, card->true_gains.items, true_count};
    for (size_t i = 0; i < card->sums.count; i++)
        mlc_add_outcome(&card->sums.items[i], &outcome);
}

static bool add_tags(MlcMetricSums *card, MlcList truth, MlcRanking tags)
{
    MlcLineage *true_lineage = &card->true_lineage, *tag_lineage = &card->tag_lineage;
    if (!mlc_lineage_start(true_lineage, card->hierarchy) ||
        !mlc_lineage_start(tag_lineage, card->hierarchy))
        return false;
    for (uint32_t i = 0; i < truth.count; i++) {
        if (truth.ids[i] >= card->dictionary->count)
            card->with_ancestors.true_rows++;
        else if (!mlc_lineage_add(true_lineage, (MlcList){&truth.ids[i], 1}))
            return false;
    }
    for (size_t i = 0; i < tags.count; i++) {
        const uint32_t *label = &tags.items[i].id;
        card->labels.items[*label].tagged_rows++;
        card->labels.items[*label].hits += is_true(card, *label);
        if (!mlc_lineage_add(tag_lineage, (MlcList){label, 1}))
            return false;
    }
    card->with_ancestors.true_rows += true_lineage->members.count;
    card->with_ancestors.tagged_rows += tag_lineage->members.count;
    for (size_t i = 0; i < tag_lineage->members.count; i++)
        card->with_ancestors.hits += mlc_lineage_has(true_lineage, tag_lineage->members.items[i]);
    return true;
}

bool mlc_metric_sums_add(MlcMetricSums *card, MlcList truth, MlcRanking ranking, MlcRanking tags)
{
    card->rows++;
    if (!add_truth(card, truth))
        return false;
    add_ranking(card, ranking, truth.count);
    return add_tags(card, truth, tags);
}

const MlcLabelCounts *mlc_label_counts(const MlcMetricSums *card, size_t *count)
{
    *count = card->labels.count;
    return card->labels.items;
}

MlcTagMetrics mlc_tag_metrics(MlcLabelCounts counts)
{
    double hits = (double)counts.hits;
    return (MlcTagMetrics){mlc_ratio(hits, (double)counts.tagged_rows),
                           mlc_ratio(hits, (double)counts.true_rows),
                           mlc_ratio(2 * hits, (double)(counts.tagged_rows + counts.true_rows))};
}

static bool list_ranking_metrics(const MlcMetricSums *card, MlcArena *arena, MlcMetrics *metrics)
{
    static const char *const names[] = {"p", "r", "ndcg", "psp"};
    for (size_t kind = 0; kind < MLC_COUNT_OF(names); kind++) {
        for (size_t i = 0; i < card->sums.count; i++) {
            const MlcRankingSums *sums = &card->sums.items[i];
            MlcRankingMetrics at_k = mlc_ranking_metrics(sums);
            double values[] = {at_k.precision, at_k.recall, at_k.ndcg, at_k.propensity_precision};
            MlcMetric metric = {.value = values[kind]};
            (void)snprintf(metric.name, sizeof(metric.name), "%s@%" PRIu32, names[kind], sums->k);
            if (!MLC_PUSH(arena, metrics, metric))
                return false;
        }
    }
    return true;
}

bool mlc_compute_metrics(const MlcMetricSums *card, MlcArena *arena, MlcMetrics *metrics)
{
    MlcLabelCounts all = {0};
    double f1_sum = 0, occurring = 0, possible = 0, unseen = 0, miscalibration = 0;
    for (size_t label = 0; label < card->labels.count; label++) {
        MlcLabelCounts counts = card->labels.items[label];
        all = (MlcLabelCounts){all.true_rows + counts.true_rows,
                               all.tagged_rows + counts.tagged_rows, all.hits + counts.hits};
        bool occurs = counts.true_rows + counts.tagged_rows > 0;
        f1_sum += occurs ? mlc_tag_metrics(counts).f1 : 0;
        occurring += occurs;
        possible += occurs || support_of(card, label) > 0;
        unseen += counts.true_rows > 0 && support_of(card, label) == 0;
    }
    for (int bin = 0; bin < CALIBRATION_BINS; bin++)
        miscalibration += fabs(card->surplus[bin]);

    MlcTagMetrics micro = mlc_tag_metrics(all);
    double errors = (double)(all.true_rows + all.tagged_rows - 2 * all.hits);
    const MlcMetric others[] = {
        {"calibration_error", mlc_ratio(miscalibration, (double)card->scores)},
        {"micro_precision", micro.precision},
        {"micro_recall", micro.recall},
        {"micro_f1", micro.f1},
        {"macro_f1", mlc_ratio(f1_sum, occurring)},
        {"hamming_loss", mlc_ratio(errors, possible * (double)card->rows)},
        {"hierarchical_f1", mlc_tag_metrics(card->with_ancestors).f1},
        {"rows", (double)card->rows},
        {"unseen_labels", unseen},
    };
    bool listed = list_ranking_metrics(card, arena, metrics);
    for (size_t i = 0; listed && i < MLC_COUNT_OF(others); i++)
        listed = MLC_PUSH(arena, metrics, others[i]);
    return listed;
}
