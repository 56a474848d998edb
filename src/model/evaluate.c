#include "model/evaluate.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/bits.h"
#include "labels/label_set.h"
#include "labels/metrics.h"

#define MAX_RANKS 100

struct MlcEvaluation {
    MlcArena *arena;
    MlcModel *model;
    MlcCallOptions call_options;
    MLC_VECTOR(MlcRankingSums) sums; /* by ascending k */

    MlcLabelReader label_reader;
    MlcLabelSet unseen; /* numbered after the model's labels */
    MlcBytes text;
    uint64_t row;
    MLC_VECTOR(uint64_t) last_rows; /* by label: the last row that had it, counting from 1 */
    MLC_VECTOR(double) true_gains;
    double *ranked_gains;
};

static bool add_ranks(MlcEvaluation *evaluation, MlcIntegerList ranks)
{
    if (ranks.count < 1 || ranks.count > MAX_RANKS)
        return MLC_FAIL(evaluation->arena->run, MLC_BAD_OPTION, "Use a list such as [1, 10].",
                        "option \"k\" lists %zu ranks, but it takes 1 to %d", ranks.count,
                        MAX_RANKS);
    for (int64_t last = 0;;) {
        int64_t next = INT64_MAX;
        for (size_t i = 0; i < ranks.count; i++) {
            if (ranks.items[i] > last)
                next = MLC_MIN(next, ranks.items[i]);
        }
        if (next == INT64_MAX) {
            evaluation->ranked_gains = MLC_NEW(evaluation->arena, double, (size_t)last);
            return evaluation->ranked_gains != NULL;
        }
        if (!MLC_PUSH(evaluation->arena, &evaluation->sums, (MlcRankingSums){.k = (uint32_t)next}))
            return false;
        last = next;
    }
}

MlcEvaluation *mlc_evaluation_create(MlcArena *arena, MlcModel *model, const char *options_json)
{
    MlcEvaluateOptions options;
    MlcGivenCallOptions call_options;
    MlcOptionGroup groups[] = {{mlc_evaluate_options, &options}, {mlc_call_options, &call_options}};
    mlc_default_options(groups[0]);
    mlc_default_options(groups[1]);
    int64_t usual_ranks[] = {1, 3, 5};
    options.k = (MlcIntegerList){usual_ranks, MLC_COUNT_OF(usual_ranks)};

    MlcEvaluation *evaluation = MLC_NEW(arena, MlcEvaluation, 1);
    if (!evaluation || !mlc_parse_options(arena, options_json, groups, MLC_COUNT_OF(groups)))
        return NULL;
    evaluation->arena = evaluation->unseen.arena = evaluation->label_reader.arena = arena;
    evaluation->model = model;
    evaluation->label_reader.separator = options.label_separator;
    bool ready = mlc_model_bind_options(model, arena, &call_options, &evaluation->call_options) &&
                 add_ranks(evaluation, options.k) &&
                 MLC_RESERVE(arena, &evaluation->last_rows, mlc_model_label_count(model));
    return ready ? evaluation : NULL;
}

const char *mlc_evaluation_label_separator(const MlcEvaluation *evaluation)
{
    return evaluation->label_reader.separator;
}

static double gain_of(const MlcModel *model, uint32_t label)
{
    bool is_known = label < mlc_model_label_count(model);
    return mlc_inverse_propensity(is_known ? mlc_model_label_support(model, label) : 0,
                                  mlc_model_training_rows(model));
}

static bool add_true_label(void *context, MlcText text)
{
    MlcEvaluation *evaluation = context;
    uint32_t label = mlc_model_find_label(evaluation->model, text);
    if (label == MLC_NO_ID) {
        if (!mlc_label_set_add(&evaluation->unseen, text, &label))
            return false;
        label += mlc_model_label_count(evaluation->model);
        if (!MLC_RESERVE(evaluation->arena, &evaluation->last_rows, (size_t)label + 1))
            return false;
    }
    if (evaluation->last_rows.items[label] == evaluation->row)
        return true;
    evaluation->last_rows.items[label] = evaluation->row;
    return MLC_PUSH(evaluation->arena, &evaluation->true_gains, gain_of(evaluation->model, label));
}

static int compare_descending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a < b) - (a > b);
}

bool mlc_evaluation_add_row(MlcEvaluation *evaluation, const MlcRow *row)
{
    MlcModel *model = evaluation->model;
    evaluation->row++;
    evaluation->true_gains.count = 0;
    MlcText text;
    MlcRanking ranking;
    uint32_t deepest = evaluation->sums.items[evaluation->sums.count - 1].k;
    if (!mlc_visit_labels(&evaluation->label_reader, row, add_true_label, evaluation) ||
        !mlc_row_text(evaluation->arena, row, mlc_model_max_chars(model), &evaluation->text,
                      &text) ||
        !mlc_model_predict(model, text, deepest, &evaluation->call_options, &ranking))
        return false;

    for (size_t rank = 0; rank < ranking.count; rank++) {
        uint32_t label = ranking.items[rank].id;
        bool is_true = evaluation->last_rows.items[label] == evaluation->row;
        evaluation->ranked_gains[rank] = is_true ? gain_of(model, label) : 0;
    }
    MlcOutcome outcome = {evaluation->ranked_gains, ranking.count, evaluation->true_gains.items,
                          evaluation->true_gains.count};
    if (outcome.true_count > 1)
        qsort(evaluation->true_gains.items, outcome.true_count, sizeof(double), compare_descending);
    for (size_t i = 0; i < evaluation->sums.count; i++)
        mlc_add_outcome(&evaluation->sums.items[i], &outcome);
    return true;
}

bool mlc_evaluation_finish(MlcEvaluation *evaluation, MlcMetrics *metrics)
{
    static const char *const names[] = {"p", "r", "ndcg", "psp"};
    MlcArena *arena = evaluation->arena;
    *metrics = (MlcMetrics){0};
    for (size_t kind = 0; kind < MLC_COUNT_OF(names); kind++) {
        for (size_t i = 0; i < evaluation->sums.count; i++) {
            const MlcRankingSums *sums = &evaluation->sums.items[i];
            MlcRankingMetrics at_k = mlc_ranking_metrics(sums);
            double values[] = {at_k.precision, at_k.recall, at_k.ndcg, at_k.propensity_precision};
            MlcMetric metric = {.value = values[kind]};
            (void)snprintf(metric.name, sizeof(metric.name), "%s@%" PRIu32, names[kind], sums->k);
            if (!MLC_PUSH(arena, metrics, metric))
                return false;
        }
    }
    return MLC_PUSH(arena, metrics, (MlcMetric){"rows", (double)evaluation->row}) &&
           MLC_PUSH(arena, metrics,
                    (MlcMetric){"unseen_labels", (double)evaluation->unseen.labels.count});
}
