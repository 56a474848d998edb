#include "model/train/calibrate.h"

#include <math.h>

#include "model/predict/predict.h"
#include "model/train/calibration_fit.h"

/* The reranker is kept if it raises the log likelihood by this much, which chance seldom does. */
#define LEAST_RERANKER_GAIN 4

/* Common labels lose their names if this many rows show less gain, in nats for each true label. */
#define FEWEST_ROWS_FOR_NAMES 800
#define LEAST_NAME_GAIN 0.006

/* Ranks are no margins, so no prior suits them, and they are calibrated only on this many rows. */
#define FEWEST_ROWS_FOR_RANKS 50

#define MOST_EXCLUSION_ROWS 400
#define EXCLUSION_STEPS 3

typedef struct Calibrator {
    MlcArena *arena, *scratch;
    const MlcHeldOutRows *rows;
    MlcCalibrated *calibrated;
    MlcAnswerer answerer;

    MLC_VECTOR(float) odds;
    MlcCandidates labels;
} Calibrator;

/*
 * A row whose labels the fold model never saw shows how often new rows bring new labels. But where
 * most rows are like that, they were picked one for each label, and new rows will not be like them.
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

/* Scores a row into calibrator->labels as calibrator->calibrated stands, with the half that never
 * saw the row. */
static bool score_row(Calibrator *calibrator, size_t row)
{
    const MlcCalibrated *calibrated = calibrator->calibrated;
    const MlcShortlist *shortlist = &calibrator->rows->items[row].shortlist;
    MlcSecondStage stages = {calibrated->reranker ? mlc_other_half(calibrated->reranker, row)
                                                  : NULL,
                             calibrated->reranker != NULL, calibrated->calibration};
    return mlc_poll(calibrator->scratch->ctx) &&
           MLC_RESERVE(calibrator->scratch, &calibrator->odds, shortlist->candidates.count) &&
           mlc_score_shortlist(calibrator->scratch, &stages, shortlist, calibrator->odds.items,
                               &calibrator->labels);
}

static bool answer_row(Calibrator *calibrator, size_t row)
{
    return score_row(calibrator, row) &&
           (!mlc_adds_ancestors(&calibrator->answerer, MLC_ANCESTORS_AUTO) ||
            mlc_add_ancestors(&calibrator->answerer, &calibrator->labels));
}

static size_t most_tags(const Calibrator *calibrator)
{
    const MlcCalibration *calibration = calibrator->calibrated->calibration;
    return calibration && calibration->is_single_label ? 1 : MLC_MAX_CANDIDATES;
}

static bool try_reranker(Calibrator *calibrator, uint64_t seed, MlcSpan span,
                         MlcCalibration *calibration)
{
    MlcContext *ctx = calibrator->arena->ctx;
    MlcReranker *reranker = MLC_NEW(calibrator->arena, MlcReranker, 1);
    double gain = 0;
    mlc_begin_phase(ctx, "fitting the reranker", span, (uint64_t)MLC_RERANKER_HALVES * 1000);
    if (!reranker || !mlc_fit_reranker(ctx, calibrator->rows, seed, reranker) ||
        (mlc_reranker_is_valid(reranker) &&
         !mlc_fit_corrections(ctx, calibrator->rows, reranker, calibration, &gain)))
        return false;
    if (gain >= LEAST_RERANKER_GAIN)
        calibrator->calibrated->reranker = reranker;
    else
        memset(calibration->corrections, 0, sizeof(calibration->corrections));
    return true;
}

/* The Brier score of the labels and their ancestors, on some of the rows. */
static bool judge_ancestors(Calibrator *calibrator, double *loss)
{
    MLC_SCRATCH(scratch, calibrator->scratch->ctx);
    MlcLineage truth = {.arena = &scratch};
    *loss = 0;
    for (size_t i = 0; i < calibrator->rows->count;
         i += calibrator->rows->count / MOST_EXCLUSION_ROWS + 1) {
        if (!score_row(calibrator, i) ||
            !mlc_add_ancestors(&calibrator->answerer, &calibrator->labels) ||
            !mlc_lineage_start(&truth, calibrator->answerer.hierarchy) ||
            !mlc_lineage_add(&truth, calibrator->rows->items[i].truth))
            return false;
        for (size_t j = 0; j < calibrator->labels.count; j++) {
            MlcCandidate label = calibrator->labels.items[j];
            double error = mlc_score(label) - mlc_lineage_has(&truth, label.id);
            *loss += error * error;
        }
    }
    return true;
}

static bool fit_exclusion(Calibrator *calibrator, MlcCalibration *calibration)
{
    MlcAnswerer *answerer = &calibrator->answerer;
    bool is_open = answerer->hierarchy->edge_count > 0 && !answerer->rows_carry_ancestors &&
                   !calibration->is_single_label;
    double least = INFINITY, loss;
    calibration->exclusion = (float)calibration->is_single_label;
    for (int step = -EXCLUSION_STEPS; is_open && step <= EXCLUSION_STEPS; step++) {
        answerer->exclusion = (float)step / EXCLUSION_STEPS;
        if (!judge_ancestors(calibrator, &loss))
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

static bool fit_cut_offs(Calibrator *calibrator, MlcCutOffs *cut_offs)
{
    MLC_SCRATCH(scratch, calibrator->scratch->ctx);
    MLC_VECTOR(MlcScoredLabel) scored = {0};
    for (size_t i = 0; i < calibrator->rows->count; i++) {
        MlcList truth = calibrator->rows->items[i].truth;
        if (!answer_row(calibrator, i))
            return false;
        for (size_t j = 0; j < MLC_MIN(calibrator->labels.count, most_tags(calibrator)); j++) {
            MlcCandidate label = calibrator->labels.items[j];
            if (!MLC_PUSH(&scratch, &scored,
                          (MlcScoredLabel){label.log_score, mlc_list_has(truth, label.id)}))
                return false;
        }
    }
    return mlc_fit_cut_offs(scratch.ctx, scored.items, scored.count,
                            calibrator->calibrated->true_labels, cut_offs);
}

/* The given rows decide, if there are any. */
static bool is_single_label(const MlcSample *all)
{
    uint32_t count = all->given_count > 0 ? all->given_count : all->labels.count;
    for (uint32_t row = 0; row < count; row++) {
        if (mlc_list(&all->labels, row).count > 1)
            return false;
    }
    return true;
}

/* Where there are no neighbours and no encoder, names take a quarter of a prediction's time. */
static bool try_names(Calibrator *calibrator, MlcCalibration *calibration)
{
    const MlcHeldOutRows *rows = calibrator->rows;
    double gain;
    if (!mlc_judge_names(calibrator->arena->ctx, rows, calibration, &gain))
        return false;
    calibrator->calibrated->names_only_rare = gain < LEAST_NAME_GAIN;
    for (size_t i = 0; calibrator->calibrated->names_only_rare && i < rows->count; i++)
        mlc_keep_only_rare_names(&rows->items[i].shortlist);
    return true;
}

static bool calibrate(Calibrator *calibrator, const MlcSample *all, const MlcPlan *plan,
                      MlcSpan span)
{
    MlcCalibration *calibration = MLC_NEW(calibrator->arena, MlcCalibration, 1);
    if (!calibration)
        return false;
    calibrator->calibrated->calibration = calibration;
    calibration->is_single_label = is_single_label(all);
    bool has_features = plan->options.rescore && calibrator->rows->count > 0;
    if (has_features && calibrator->rows->count >= FEWEST_ROWS_FOR_NAMES &&
        plan->options.neighbours == 0 && !plan->is_neural && !plan->embeds_once &&
        !try_names(calibrator, calibration))
        return false;
    if (!mlc_fit_weights(calibrator->arena->ctx, calibrator->rows, calibration))
        return false;
    if (has_features && !try_reranker(calibrator, (uint64_t)plan->options.seed, span, calibration))
        return false;
    if (!fit_exclusion(calibrator, calibration))
        return false;
    if (!fit_cut_offs(calibrator, &calibration->cut_offs))
        return false;
    if (calibrator->calibrated->is_flattered)
        mlc_take_scores_as_precision(&calibration->cut_offs);
    return true;
}

static bool measure(Calibrator *calibrator, const MlcSample *all)
{
    const MlcCalibration *calibration = calibrator->calibrated->calibration;
    MlcDictionary dictionary = all->space->dictionary;
    dictionary.support = all->support;
    MlcMetricSums *sums =
        mlc_metric_sums_create(calibrator->scratch, &dictionary, &all->space->hierarchy,
                               all->data.row_count, (MlcIntegerList){0});
    double cut_off =
        mlc_tag_cut_off(calibration ? &calibration->cut_offs : NULL, &(MlcCallOptions){0});
    for (size_t i = 0; sums && i < calibrator->rows->count; i++) {
        if (!answer_row(calibrator, i))
            return false;
        MlcRanking ranking = {calibrator->labels.items, calibrator->labels.count};
        mlc_filter_labels(&calibrator->labels, NULL, cut_off);
        const MlcHeldOutRow *row = &calibrator->rows->items[i];
        MlcRanking tags = {ranking.items, MLC_MIN(calibrator->labels.count, most_tags(calibrator))};
        if (!calibration && row->uncalibrated_tags.items)
            tags = row->uncalibrated_tags;
        if (!mlc_metric_sums_add(sums, row->truth, ranking, tags))
            return false;
    }
    /* The scores and the cut-off were fitted to these very rows, which flatters their tags. */
    if (sums && calibration)
        mlc_discount_tags(sums);
    return sums && mlc_compute_metrics(sums, calibrator->arena, &calibrator->calibrated->metrics);
}

static MlcAnswerer start_answerer(MlcArena *arena, const MlcLabelSpace *space, const MlcPlan *plan)
{
    return (MlcAnswerer){.arena = arena,
                         .hierarchy = &space->hierarchy,
                         .rows_carry_ancestors = space->rows_carry_ancestors,
                         .summed_labels = (size_t)plan->options.candidates};
}

bool mlc_calibrate(MlcArena *arena, MlcHeldOutRows *rows, const MlcSample *all, const MlcPlan *plan,
                   MlcSpan span, MlcCalibrated *calibrated)
{
    MLC_SCRATCH(scratch, arena->ctx);
    Calibrator calibrator = {
        .arena = arena,
        .scratch = &scratch,
        .rows = rows,
        .calibrated = calibrated,
        .answerer = start_answerer(&scratch, all->space, plan),
    };
    drop_surplus_unanswerable(rows);
    calibrated->rows = rows->count;
    for (size_t i = 0; i < rows->count; i++)
        calibrated->true_labels += rows->items[i].truth.count;
    bool are_ranks = plan->member_count > 1 && plan->options.combine == MLC_COMBINE_RANK;
    bool stays_raw = mlc_follows_paper(plan) || (are_ranks && rows->count < FEWEST_ROWS_FOR_RANKS);
    if (!stays_raw && !calibrate(&calibrator, all, plan, span))
        return false;
    return rows->count == 0 || calibrated->is_flattered || measure(&calibrator, all);
}

bool mlc_score_held_out(MlcArena *arena, const MlcHeldOutRows *rows, const MlcLabelSpace *space,
                        const MlcPlan *plan, MlcCalibrated *calibrated, MlcRanking *rankings)
{
    MLC_SCRATCH(scratch, arena->ctx);
    Calibrator calibrator = {arena, &scratch, rows, calibrated,
                             .answerer = start_answerer(&scratch, space, plan)};
    MlcCandidates *labels = &calibrator.labels;
    MlcPool pool = {0};
    if (calibrated->calibration)
        calibrator.answerer.exclusion = calibrated->calibration->exclusion;
    for (size_t i = 0; i < rows->count; i++) {
        if (!score_row(&calibrator, i) ||
            (space->hierarchy.edge_count > 0 && !mlc_add_ancestors(&calibrator.answerer, labels)))
            return false;
        if (labels->count == 0)
            continue;
        size_t bytes = labels->count * sizeof(MlcCandidate);
        MlcCandidate *copy = mlc_pool_copy(arena, &pool, labels->items, bytes);
        if (!copy)
            return false;
        rankings[rows->items[i].row] = (MlcRanking){copy, labels->count};
    }
    return true;
}
