#include "model/tuning.h"

#include <math.h>

#include "base/parallel.h"
#include "base/random.h"

#define FEWEST_ROWS_TO_CALIBRATE 50
#define FEWEST_ROWS_TO_RESCORE 500

/* The network scores labels without rows only if it has seen this many that were right. */
#define FEWEST_UNSEEN_HITS 20

/* Calibration is fitted, and the stages compared, on each row's best labels. */
#define CALIBRATED_RANKS 10
#define COMPARED_RANKS 5

typedef struct Tuner {
    MlcArena *scratch;
    const MlcHeldOutRows *rows;
    uint64_t seed;
    MlcNetwork *network;
    MlcTuned *tuned;
    MlcAnswerer answerer;

    MLC_VECTOR(float) odds;
    MlcCandidates labels;
    MLC_VECTOR(MlcVerdict) verdicts;
} Tuner;

static bool is_right(const MlcHeldOutRow *row, uint32_t label)
{
    bool found = false;
    for (uint32_t i = 0; i < row->truth.count; i++)
        found |= row->truth.ids[i] == label;
    return found;
}

/* By stretches of rows, since neighbouring rows are often alike. */
static int half_of(size_t row)
{
    return (int)(row / 16 % MLC_NETWORK_HALVES);
}

static bool fit_half(void *context, size_t half, int worker)
{
    (void)worker;
    const Tuner *tuner = context;
    MLC_SCRATCH(scratch, tuner->scratch->run);
    MLC_VECTOR(MlcExample) examples = {0};
    for (size_t i = 0; i < tuner->rows->count; i++) {
        const MlcHeldOutRow *row = &tuner->rows->items[i];
        for (size_t j = 0; half_of(i) == (int)half && j < row->slate.clues.count; j++) {
            MlcExample example = {&row->slate.clues.items[j],
                                  is_right(row, row->slate.candidates.items[j].id)};
            if (!mlc_poll_at(scratch.run, examples.count) ||
                !MLC_PUSH(&scratch, &examples, example))
                return false;
        }
    }
    return examples.count == 0 ||
           mlc_fit_half_network(scratch.run, examples.items, examples.count,
                                mlc_derive_seed(tuner->seed, half), &tuner->network->halves[half]);
}

static bool has_enough_unseen_hits(const MlcHeldOutRows *rows)
{
    size_t hits = 0;
    for (size_t i = 0; i < rows->count && hits < FEWEST_UNSEEN_HITS; i++) {
        const MlcSlate *slate = &rows->items[i].slate;
        for (size_t j = slate->ranked_count; j < slate->clues.count; j++)
            hits += slate->clues.items[j].of[MLC_CLUE_UNSEEN] > 0 &&
                    is_right(&rows->items[i], slate->candidates.items[j].id);
    }
    return hits >= FEWEST_UNSEEN_HITS;
}

/* Scores a row into tuner->labels as tuner->tuned stands, with the half that never saw the row. */
static bool score_row(Tuner *tuner, size_t row)
{
    const MlcTuned *tuned = tuner->tuned;
    const MlcSlate *slate = &tuner->rows->items[row].slate;
    MlcLaterStages stages = {
        .halves = tuned->network ? &tuned->network->halves[(half_of(row) + 1) % MLC_NETWORK_HALVES]
                                 : NULL,
        .half_count = tuned->network != NULL,
        .network_scores_unseen = tuned->network_scores_unseen,
        .calibration = tuned->calibration,
    };
    return mlc_poll(tuner->scratch->run) &&
           MLC_RESERVE(tuner->scratch, &tuner->odds, slate->candidates.count) &&
           mlc_score_slate(tuner->scratch, &stages, slate, tuner->odds.items, &tuner->labels);
}

static bool answer_row(Tuner *tuner, size_t row)
{
    return score_row(tuner, row) && (!mlc_adds_ancestors(&tuner->answerer, MLC_ANCESTORS_AUTO) ||
                                     mlc_add_ancestors(&tuner->answerer, &tuner->labels));
}

/* Lists each row's best labels in tuner->verdicts, and sums their discounted gain. */
static bool judge_rows(Tuner *tuner, bool (*rank)(Tuner *, size_t), size_t depth, double *gain)
{
    tuner->verdicts.count = 0;
    *gain = 0;
    for (size_t i = 0; i < tuner->rows->count; i++) {
        if (!rank(tuner, i))
            return false;
        for (size_t j = 0; j < MLC_MIN(tuner->labels.count, depth); j++) {
            MlcCandidate label = tuner->labels.items[j];
            MlcVerdict verdict = {label.log_score, is_right(&tuner->rows->items[i], label.id)};
            *gain += verdict.is_right && j < COMPARED_RANKS ? 1 / log2((double)j + 2) : 0;
            if (!MLC_PUSH(tuner->scratch, &tuner->verdicts, verdict))
                return false;
        }
    }
    return true;
}

static bool try_network(MlcArena *arena, Tuner *tuner, MlcSpan span)
{
    MlcTuned *tuned = tuner->tuned;
    double gain_without, gain_with;
    tuner->network = MLC_NEW(arena, MlcNetwork, 1);
    mlc_begin_phase(arena->run, "fitting the rescoring stage", span,
                    (uint64_t)MLC_NETWORK_HALVES * 1000);
    if (!tuner->network || !judge_rows(tuner, score_row, COMPARED_RANKS, &gain_without) ||
        !mlc_parallel(arena->run, MLC_NETWORK_HALVES, fit_half, tuner))
        return false;
    if (!mlc_network_is_valid(tuner->network))
        return true;
    tuned->network = tuner->network;
    tuned->network_scores_unseen = has_enough_unseen_hits(tuner->rows);
    if (!judge_rows(tuner, score_row, COMPARED_RANKS, &gain_with))
        return false;
    if (gain_with <= gain_without)
        *tuned = (MlcTuned){0};
    return true;
}

static bool calibrate(MlcArena *arena, Tuner *tuner)
{
    MlcCalibration *calibration = MLC_NEW(arena, MlcCalibration, 1);
    double gain;
    if (!calibration || !judge_rows(tuner, score_row, CALIBRATED_RANKS, &gain) ||
        !mlc_fit_calibration(arena->run, tuner->verdicts.items, tuner->verdicts.count,
                             !tuner->tuned->network, calibration))
        return false;
    tuner->tuned->calibration = calibration;
    uint64_t true_labels = 0;
    for (size_t i = 0; i < tuner->rows->count; i++)
        true_labels += tuner->rows->items[i].truth.count;
    return judge_rows(tuner, answer_row, MLC_MAX_CANDIDATES, &gain) &&
           mlc_fit_cut_offs(arena->run, tuner->verdicts.items, tuner->verdicts.count, true_labels,
                            calibration);
}

static bool measure(Tuner *tuner, MlcScorecard *card)
{
    double cut_off = mlc_tag_cut_off(tuner->tuned->calibration, &(MlcCallOptions){0});
    for (size_t i = 0; i < tuner->rows->count; i++) {
        if (!answer_row(tuner, i))
            return false;
        MlcRanking ranking = {tuner->labels.items, tuner->labels.count};
        mlc_filter_labels(&tuner->labels, NULL, cut_off);
        const MlcHeldOutRow *row = &tuner->rows->items[i];
        MlcRanking tags = {ranking.items, tuner->labels.count};
        if (!tuner->tuned->calibration && row->uncalibrated_tags.items)
            tags = row->uncalibrated_tags;
        if (!mlc_scorecard_add(card, row->truth, ranking, tags))
            return false;
    }
    return true;
}

static bool has_clues(const MlcHeldOutRows *rows)
{
    for (size_t i = 0; i < rows->count; i++) {
        if (rows->items[i].slate.clues.count > 0)
            return true;
    }
    return false;
}

bool mlc_tune(MlcArena *arena, const MlcHeldOutRows *rows, const MlcSample *all,
              const MlcPlan *plan, MlcSpan span, MlcTuned *tuned)
{
    MLC_SCRATCH(scratch, arena->run);
    const MlcLabelSpace *space = all->space;
    MlcDictionary dictionary = space->dictionary;
    dictionary.support = all->support;
    Tuner tuner = {
        .scratch = &scratch,
        .rows = rows,
        .seed = (uint64_t)plan->options.seed,
        .tuned = tuned,
        .answerer = {.arena = &scratch,
                     .hierarchy = &space->hierarchy,
                     .rows_carry_ancestors = space->rows_carry_ancestors},
    };
    if ((rows->count >= FEWEST_ROWS_TO_RESCORE && has_clues(rows) &&
         !try_network(arena, &tuner, span)) ||
        (rows->count >= FEWEST_ROWS_TO_CALIBRATE && !mlc_follows_paper(plan) &&
         !calibrate(arena, &tuner)))
        return false;
    MlcScorecard *card = mlc_scorecard_create(&scratch, &dictionary, &space->hierarchy,
                                              all->data.row_count, (MlcIntegerList){0});
    return card && measure(&tuner, card) && mlc_scorecard_metrics(card, arena, &tuned->metrics);
}
