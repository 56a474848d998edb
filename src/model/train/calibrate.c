#include "model/train/calibrate.h"

#include <math.h>

#include "model/rerank/calibration_fit.h"

/* The network is kept if it raises the log likelihood by this much, which chance seldom does. */
#define LEAST_NETWORK_GAIN 4

/* Ranks are no margins, so no prior suits them, and they are calibrated only on this many rows. */
#define FEWEST_ROWS_FOR_RANKS 50

#define MOST_EXCLUSION_ROWS 400
#define EXCLUSION_STEPS 3

typedef struct Tuner {
    MlcArena *arena, *scratch;
    const MlcHeldOutRows *rows;
    MlcCalibrated *tuned;
    MlcAnswerer answerer;

    MLC_VECTOR(float) odds;
    MlcCandidates labels;
} Tuner;

/*
 * A row whose labels the trial never saw shows how often new rows bring new labels. But where most
 * rows are like that, they were picked one for each label, and new rows will not be like them.
 */
static void drop_surplus_unanswerable(MlcHeldOutRows *rows)
{
    size_t room = 0, kept = 0;
    for (size_t i = 0; i < rows->count; i++)
        room += rows->items[i].is_answerable && rows->items[i].truth.count > 0;
    for (size_t i = 0; i < rows->count; i++) {
        bool is_kept = rows->items[i].is_answerable || room > 0;
        room -= is_kept && !rows->items[i].is_answerable;
        rows->items[kept] = rows->items[i];
        kept += is_kept;
    }
    rows->count = kept;
}

/* Scores a row into tuner->labels as tuner->tuned stands, with the half that never saw the row. */
static bool score_row(Tuner *tuner, size_t row)
{
    const MlcCalibrated *tuned = tuner->tuned;
    const MlcShortlist *shortlist = &tuner->rows->items[row].shortlist;
    MlcLaterStages stages = {tuned->reranker ? mlc_other_half(tuned->reranker, row) : NULL,
                             tuned->reranker != NULL, tuned->calibration};
    return mlc_poll(tuner->scratch->ctx) &&
           MLC_RESERVE(tuner->scratch, &tuner->odds, shortlist->candidates.count) &&
           mlc_score_shortlist(tuner->scratch, &stages, shortlist, tuner->odds.items,
                               &tuner->labels);
}

static bool answer_row(Tuner *tuner, size_t row)
{
    return score_row(tuner, row) && (!mlc_adds_ancestors(&tuner->answerer, MLC_ANCESTORS_AUTO) ||
                                     mlc_add_ancestors(&tuner->answerer, &tuner->labels));
}

static size_t most_tags(const Tuner *tuner)
{
    const MlcCalibration *calibration = tuner->tuned->calibration;
    return calibration && calibration->is_single_label ? 1 : MLC_MAX_CANDIDATES;
}

static bool try_network(Tuner *tuner, uint64_t seed, MlcSpan span, MlcCalibration *calibration)
{
    MlcContext *ctx = tuner->arena->ctx;
    MlcReranker *reranker = MLC_NEW(tuner->arena, MlcReranker, 1);
    double gain = 0;
    mlc_begin_phase(ctx, "fitting the rescoring stage", span, (uint64_t)MLC_RERANKER_HALVES * 1000);
    if (!reranker || !mlc_fit_reranker(ctx, tuner->rows, seed, reranker) ||
        (mlc_reranker_is_valid(reranker) &&
         !mlc_fit_corrections(ctx, tuner->rows, reranker, calibration, &gain)))
        return false;
    if (gain >= LEAST_NETWORK_GAIN)
        tuner->tuned->reranker = reranker;
    else
        memset(calibration->corrections, 0, sizeof(calibration->corrections));
    return true;
}

/* The Brier score of the labels and their ancestors, on some of the rows. */
static bool judge_ancestors(Tuner *tuner, double *loss)
{
    MLC_SCRATCH(scratch, tuner->scratch->ctx);
    MlcLineage truth = {.arena = &scratch};
    *loss = 0;
    for (size_t i = 0; i < tuner->rows->count; i += tuner->rows->count / MOST_EXCLUSION_ROWS + 1) {
        if (!score_row(tuner, i) || !mlc_add_ancestors(&tuner->answerer, &tuner->labels) ||
            !mlc_lineage_start(&truth, tuner->answerer.hierarchy) ||
            !mlc_lineage_add(&truth, tuner->rows->items[i].truth))
            return false;
        for (size_t j = 0; j < tuner->labels.count; j++) {
            MlcCandidate label = tuner->labels.items[j];
            double error = mlc_score(label) - mlc_lineage_has(&truth, label.id);
            *loss += error * error;
        }
    }
    return true;
}

static bool fit_exclusion(Tuner *tuner, MlcCalibration *calibration)
{
    MlcAnswerer *answerer = &tuner->answerer;
    bool is_open = answerer->hierarchy->edge_count > 0 && !answerer->rows_carry_ancestors &&
                   !calibration->is_single_label;
    double least = INFINITY, loss;
    calibration->exclusion = (float)calibration->is_single_label;
    for (int step = -EXCLUSION_STEPS; is_open && step <= EXCLUSION_STEPS; step++) {
        answerer->exclusion = (float)step / EXCLUSION_STEPS;
        if (!judge_ancestors(tuner, &loss))
            return false;
        /* The second term is the prior: independence, until rows show otherwise. */
        loss += answerer->exclusion * answerer->exclusion / 4;
        if (loss < least) {
            least = loss;
            calibration->exclusion = answerer->exclusion;
        }
    }
    answerer->exclusion = calibration->exclusion;
    return true;
}

static bool fit_cut_offs(Tuner *tuner, MlcCutOffs *cut_offs)
{
    MLC_SCRATCH(scratch, tuner->scratch->ctx);
    MLC_VECTOR(MlcScoredLabel) verdicts = {0};
    for (size_t i = 0; i < tuner->rows->count; i++) {
        MlcList truth = tuner->rows->items[i].truth;
        if (!answer_row(tuner, i))
            return false;
        for (size_t j = 0; j < MLC_MIN(tuner->labels.count, most_tags(tuner)); j++) {
            MlcCandidate label = tuner->labels.items[j];
            if (!MLC_PUSH(&scratch, &verdicts,
                          (MlcScoredLabel){label.log_score, mlc_list_has(truth, label.id)}))
                return false;
        }
    }
    return mlc_fit_cut_offs(scratch.ctx, verdicts.items, verdicts.count, tuner->tuned->true_labels,
                            cut_offs);
}

static bool is_single_label(const MlcSample *all)
{
    for (uint32_t row = 0; row < all->labels.count; row++) {
        if (mlc_list(&all->labels, row).count > 1)
            return false;
    }
    return true;
}

static bool calibrate(Tuner *tuner, const MlcSample *all, const MlcPlan *plan, MlcSpan span)
{
    MlcCalibration *calibration = MLC_NEW(tuner->arena, MlcCalibration, 1);
    if (!calibration)
        return false;
    tuner->tuned->calibration = calibration;
    calibration->is_single_label = is_single_label(all);
    bool has_features = plan->options.rescore && tuner->rows->count > 0;
    return mlc_fit_weights(tuner->arena->ctx, tuner->rows, calibration) &&
           (!has_features || try_network(tuner, (uint64_t)plan->options.seed, span, calibration)) &&
           fit_exclusion(tuner, calibration) && fit_cut_offs(tuner, &calibration->cut_offs);
}

/*
 * The scores and the cut-off were fitted to these very rows, which flatters their tags, and more so
 * the fewer they are. So the tags' metrics give up one standard error of the F1.
 */
static void discount_tag_metrics(MlcMetrics *metrics, uint64_t true_labels)
{
    static const char *const names[] = {"micro_f1", "micro_precision", "micro_recall"};
    double *values[MLC_COUNT_OF(names)] = {0};
    for (size_t i = 0; i < metrics->count; i++) {
        for (size_t j = 0; j < MLC_COUNT_OF(names); j++)
            values[j] = strcmp(metrics->items[i].name, names[j]) ? values[j] : &metrics->items[i].value;
    }
    double f1 = values[0] ? *values[0] : 0;
    for (size_t j = 0; f1 > 0 && j < MLC_COUNT_OF(names); j++) {
        if (values[j])
            *values[j] *= fmax(1 - sqrt((1 - f1) / (f1 * (double)true_labels)), 0);
    }
}

static bool measure(Tuner *tuner, const MlcSample *all)
{
    const MlcCalibration *calibration = tuner->tuned->calibration;
    MlcDictionary dictionary = all->space->dictionary;
    dictionary.support = all->support;
    MlcMetricSums *card =
        mlc_metric_sums_create(tuner->scratch, &dictionary, &all->space->hierarchy,
                               all->data.row_count, (MlcIntegerList){0});
    double cut_off =
        mlc_tag_cut_off(calibration ? &calibration->cut_offs : NULL, &(MlcCallOptions){0});
    for (size_t i = 0; card && i < tuner->rows->count; i++) {
        if (!answer_row(tuner, i))
            return false;
        MlcRanking ranking = {tuner->labels.items, tuner->labels.count};
        mlc_filter_labels(&tuner->labels, NULL, cut_off);
        const MlcHeldOutRow *row = &tuner->rows->items[i];
        MlcRanking tags = {ranking.items, MLC_MIN(tuner->labels.count, most_tags(tuner))};
        if (!calibration && row->uncalibrated_tags.items)
            tags = row->uncalibrated_tags;
        if (!mlc_metric_sums_add(card, row->truth, ranking, tags))
            return false;
    }
    if (!card || !mlc_compute_metrics(card, tuner->arena, &tuner->tuned->metrics))
        return false;
    if (calibration)
        discount_tag_metrics(&tuner->tuned->metrics, tuner->tuned->true_labels);
    return true;
}

bool mlc_calibrate(MlcArena *arena, MlcHeldOutRows *rows, const MlcSample *all, const MlcPlan *plan,
                   MlcSpan span, MlcCalibrated *tuned)
{
    MLC_SCRATCH(scratch, arena->ctx);
    Tuner tuner = {
        .arena = arena,
        .scratch = &scratch,
        .rows = rows,
        .tuned = tuned,
        .answerer = {.arena = &scratch,
                     .hierarchy = &all->space->hierarchy,
                     .rows_carry_ancestors = all->space->rows_carry_ancestors,
                     .summed_labels = (size_t)plan->options.candidates},
    };
    drop_surplus_unanswerable(rows);
    tuned->rows = rows->count;
    for (size_t i = 0; i < rows->count; i++)
        tuned->true_labels += rows->items[i].truth.count;
    bool are_ranks = plan->member_count > 1 && plan->options.combine == MLC_COMBINE_RANK;
    bool stays_raw = mlc_follows_paper(plan) || (are_ranks && rows->count < FEWEST_ROWS_FOR_RANKS);
    return (stays_raw || calibrate(&tuner, all, plan, span)) &&
           (rows->count == 0 || measure(&tuner, all));
}
