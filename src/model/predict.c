/* Prediction flows one way: read, score, combine, rescore, calibrate, hierarchy, cut-off. */
#include <math.h>

#include "base/cpu.h"
#include "model/open_model.h"
#include "text/words.h"

/* For scores that are not calibrated: just under that of a margin of 0 in a certain leaf. */
#define UNCALIBRATED_CUT_OFF 0.35

/* The fixed rule's score for a label without rows whose whole name, or text, matches. */
#define SUGGESTION_SCORE 0.45F

/* Filler scores a tenth of what it would. */
#define FILLER_PENALTY 2.3F

static bool read_body(MlcModel *model, MlcText readable)
{
    return mlc_is_checkpoint(model) ? mlc_model_check_labels(model, model->arena->run)
                                    : mlc_ensemble_read(&model->ensemble, readable);
}

static bool score_first_stage(MlcModel *model, uint64_t k, const MlcCallOptions *options,
                              bool filtered, MlcCandidates *labels)
{
    MlcScoreRequest request = {.k = k, .beam = (uint32_t)options->beam};
    if (filtered && options->eligible) {
        request.eligible = options->eligible_trained;
        request.eligible_print = options->eligible_print;
        request.k = MLC_MIN(k, options->eligible_trained_count);
    }
    MlcCombine combine = options->by_mean_score ? MLC_COMBINE_MEAN : model->ensemble.combine;
    return mlc_ensemble_score(&model->ensemble, combine, request, labels);
}

/* To rank a label without rows would give away that a held-out row has it. */
static void hide_held_out_labels(const MlcModel *model, MlcCandidates *labels)
{
    size_t kept = 0;
    for (size_t i = 0; i < labels->count; i++) {
        labels->items[kept] = labels->items[i];
        kept += model->dictionary.support[labels->items[i].id] > 0;
    }
    labels->count = kept;
}

/* Those of a long or filtered ranking that are not among the best. */
static bool find_further_labels(MlcModel *model, uint64_t k, const MlcCallOptions *options)
{
    const MlcCandidates *best = &model->slate.candidates;
    MlcCandidates *further = &model->further;
    further->count = 0;
    if (!options->eligible && k <= model->header->candidates)
        return true;
    if (!score_first_stage(model, MLC_MAX(k, model->header->candidates), options, true, further))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < further->count; i++) {
        bool is_new = true;
        for (size_t j = 0; j < best->count; j++)
            is_new &= best->items[j].id != further->items[i].id;
        further->items[kept] = further->items[i];
        kept += is_new;
    }
    further->count = kept;
    return true;
}

bool mlc_fill_slate(MlcModel *model, MlcText body, uint64_t k, const MlcCallOptions *options)
{
    MlcSlate *slate = &model->slate;
    body = mlc_readable_part(model, body);
    if (!read_body(model, body) ||
        !score_first_stage(model, model->header->candidates, options, false, &slate->candidates) ||
        !find_further_labels(model, k, options))
        return false;
    if (model->is_on_trial)
        hide_held_out_labels(model, &slate->candidates);
    slate->ranked_count = slate->usual_count = slate->candidates.count;
    slate->clues.count = 0;
    if (!model->evidence) {
        for (size_t i = 0; i < model->further.count; i++) {
            if (!MLC_PUSH(model->arena, &slate->candidates, model->further.items[i]))
                return false;
        }
        return true;
    }
    if (!mlc_gather_evidence(model->evidence, body, &model->further, slate))
        return false;
    slate->clues.count = slate->candidates.count;
    return true;
}

/* MLC_LOWEST_LOG_SCORE where nothing speaks for the label. A heading is never suggested. */
static float suggestion_score(const MlcClues *clues)
{
    const float *of = clues->of;
    float name = (of[MLC_CLUE_NAME_WHOLE] + of[MLC_CLUE_NAME_STEM]) / 2;
    float match = MLC_MAX(name * name, of[MLC_CLUE_TEXT]);
    return match > 0 && of[MLC_CLUE_HAS_CHILDREN] == 0 ? logf(SUGGESTION_SCORE * match)
                                                       : MLC_LOWEST_LOG_SCORE;
}

/* The first stage's order is nearly right, which suits an insertion sort. */
static void sort_labels(MlcCandidates *labels)
{
    if (labels->count > MLC_MAX_CANDIDATES) {
        mlc_sort_candidates(labels->items, labels->count);
        return;
    }
    for (size_t next = 1; next < labels->count; next++) {
        MlcCandidate moving = labels->items[next];
        size_t at = next;
        for (; at > 0 && mlc_outranks(moving, labels->items[at - 1]); at--)
            labels->items[at] = labels->items[at - 1];
        labels->items[at] = moving;
    }
}

bool mlc_score_slate(MlcArena *arena, const MlcLaterStages *stages, const MlcSlate *slate,
                     float *odds, MlcCandidates *labels)
{
    size_t count = slate->candidates.count;
    if (!MLC_RESERVE(arena, labels, count))
        return false;
    memset(odds, 0, count * sizeof(*odds));
    void (*add_odds)(const MlcHalfNetwork *, const MlcClues *, size_t, float, float *) =
        MLC_PICK_KERNEL(arena->run, mlc_add_odds_avx2, mlc_add_odds_portable);
    for (int i = 0; i < stages->half_count; i++)
        add_odds(&stages->halves[i], slate->clues.items, count, 1 / (float)stages->half_count,
                 odds);

    labels->count = 0;
    for (size_t i = 0; i < count; i++) {
        MlcCandidate label = slate->candidates.items[i];
        bool is_unseen = slate->clues.count > 0 && slate->clues.items[i].of[MLC_CLUE_UNSEEN] > 0;
        if (is_unseen && !stages->network_scores_unseen) {
            label.log_score = suggestion_score(&slate->clues.items[i]);
            if (label.log_score <= MLC_LOWEST_LOG_SCORE)
                continue;
        } else if (stages->half_count > 0) {
            label.log_score = mlc_log_score_of_odds(
                stages->calibration
                    ? stages->calibration->odds_slope * odds[i] + stages->calibration->offset
                    : odds[i]);
        } else if (i >= slate->ranked_count && i < slate->usual_count &&
                   label.log_score == MLC_LOWEST_LOG_SCORE) {
            continue;
        } else if (stages->calibration) {
            label.log_score = mlc_calibrate(stages->calibration, label.log_score);
        }
        labels->items[labels->count++] = label;
    }
    sort_labels(labels);
    return true;
}

static bool lower_filler_scores(MlcModel *model, MlcText body)
{
    const MlcMember *first = &model->ensemble.members[0];
    const MlcTokens *words = first->method->reads_words ? &first->tokens : &model->words;
    if (model->filler.count == 0)
        return true;
    if (!first->method->reads_words &&
        !mlc_read_words(&model->words, mlc_readable_part(model, body)))
        return false;
    if (mlc_is_filler(&model->filler, words)) {
        for (size_t i = 0; i < model->labels.count; i++)
            model->labels.items[i].log_score -= FILLER_PENALTY;
    }
    return true;
}

bool mlc_weigh_labels(MlcModel *model, MlcText body, uint64_t k, const MlcCallOptions *options)
{
    MlcLaterStages stages = {
        .halves = model->network ? model->network->halves : NULL,
        .half_count = model->network ? MLC_NETWORK_HALVES : 0,
        .network_scores_unseen = model->network && model->rescoring->network_scores_unseen,
        .calibration = model->calibration,
    };
    return mlc_fill_slate(model, body, k, options) &&
           MLC_RESERVE(model->arena, &model->odds, model->slate.candidates.count) &&
           mlc_score_slate(model->arena, &stages, &model->slate, model->odds.items,
                           &model->labels) &&
           lower_filler_scores(model, body);
}

/* With no stage that compares labels, the first stage's k best are the answer. */
static bool weigh_few_labels(MlcModel *model, MlcText body, uint64_t k,
                             const MlcCallOptions *options)
{
    MlcCandidates *labels = &model->labels;
    if (!read_body(model, mlc_readable_part(model, body)) ||
        !score_first_stage(model, k, options, true, labels))
        return false;
    for (size_t i = 0; model->calibration && i < labels->count; i++)
        labels->items[i].log_score = mlc_calibrate(model->calibration, labels->items[i].log_score);
    return lower_filler_scores(model, body);
}

/* A filter asks for its labels by name, so those that nothing speaks for still fill up the k. */
static bool fill_up(MlcModel *model, uint64_t k, const bool *eligible)
{
    MlcCandidates *labels = &model->labels;
    MLC_SCRATCH(scratch, model->arena->run);
    bool *is_present = MLC_NEW(&scratch, bool, model->dictionary.count);
    if (!is_present)
        return false;
    for (size_t i = 0; i < labels->count; i++)
        is_present[labels->items[i].id] = true;
    float last = labels->count > 0 ? labels->items[labels->count - 1].log_score : 0;
    const bool *next = eligible, *end = eligible + model->dictionary.count;
    for (; labels->count < k && (next = memchr(next, true, (size_t)(end - next))); next++) {
        uint32_t label = (uint32_t)(next - eligible);
        if (!is_present[label] &&
            !MLC_PUSH(model->arena, labels,
                      (MlcCandidate){label, MLC_MIN(last, MLC_LOWEST_LOG_SCORE)}))
            return false;
    }
    return true;
}

static bool rank_labels(MlcModel *model, MlcText body, uint64_t k, const MlcCallOptions *options,
                        double min_score, bool *has_more)
{
    MlcCandidates *labels = &model->labels;
    bool adds = mlc_adds_ancestors(&model->answerer, options->ancestors);
    bool drops = model->hierarchy.edge_count > 0 && options->ancestors == MLC_ANCESTORS_NONE;
    bool is_plain = !model->evidence && !adds && !drops && !options->fills_up;
    if (is_plain ? !weigh_few_labels(model, body, k, options)
                 : !mlc_weigh_labels(model, body, k, options))
        return false;
    bool knows_text = labels->count > 0;
    if (adds && !mlc_add_ancestors(&model->answerer, labels))
        return false;
    mlc_filter_labels(labels, options->eligible, min_score);
    *has_more = labels->count >= k;
    if (drops)
        return mlc_keep_specific_labels(&model->answerer, true, labels);
    bool is_short = labels->count < MLC_MIN(k, options->eligible_count);
    return !(options->fills_up && knows_text && min_score == 0 && is_short) ||
           fill_up(model, k, options->eligible);
}

bool mlc_model_predict(MlcModel *model, MlcText body, uint64_t k, const MlcCallOptions *options,
                       MlcRanking *labels)
{
    bool has_more;
    if (!rank_labels(model, body, k, options, options->min_score, &has_more))
        return false;
    *labels = (MlcRanking){model->labels.items, MLC_MIN(model->labels.count, k)};
    return true;
}

double mlc_tag_cut_off(const MlcCalibration *calibration, const MlcCallOptions *options)
{
    if (options->min_precision > 0) {
        /* The small term keeps 0.9, which is stored as a little more, from rounding up to 0.91. */
        int step = (int)ceil(options->min_precision * MLC_PRECISION_STEPS - 1e-6);
        return fmax(options->min_score,
                    calibration ? calibration->precision_cut_offs[step] : options->min_precision);
    }
    if (options->min_score > 0)
        return options->min_score;
    return calibration ? calibration->cut_off : UNCALIBRATED_CUT_OFF;
}

bool mlc_model_tags(MlcModel *model, MlcText body, const MlcCallOptions *options,
                    MlcRanking *labels)
{
    if (model->generates_tags && options->min_score == 0 && options->min_precision == 0)
        return mlc_generate_tags(model, body, options, labels);
    double cut_off = fmax(mlc_tag_cut_off(model->calibration, options), 1e-9);
    MlcCallOptions tagging = *options;
    tagging.by_mean_score = mlc_scores_are_ranks(model) && options->min_score == 0;
    bool has_more = true;
    for (uint64_t k = model->header->candidates; has_more; k *= 4) {
        if (!rank_labels(model, body, k, &tagging, cut_off, &has_more))
            return false;
    }
    *labels = (MlcRanking){model->labels.items, model->labels.count};
    return true;
}

bool mlc_model_rank_clusters(MlcModel *model, MlcText body, uint64_t k,
                             const MlcCallOptions *options, MlcRanking *clusters)
{
    MlcMember *first = mlc_member_for(model, MLC_CAN_RANK_CLUSTERS);
    if (!first)
        return false;
    MlcScoreRequest request = {&first->tokens, k, (uint32_t)options->beam,
                               .eligible = options->eligible_trained,
                               .eligible_print = options->eligible_print};
    if (!first->method->read(first->view, mlc_readable_part(model, body), &first->tokens) ||
        !first->method->rank_clusters(first->view, &request, &model->labels))
        return false;
    mlc_filter_labels(&model->labels, NULL, options->min_score);
    *clusters = (MlcRanking){model->labels.items, model->labels.count};
    return true;
}

bool mlc_model_cluster_labels(MlcModel *model, uint32_t cluster, const MlcCallOptions *options,
                              MlcList *labels)
{
    const MlcMember *first = mlc_member_for(model, MLC_CAN_RANK_CLUSTERS);
    if (!first)
        return false;
    MlcList own = first->method->cluster_labels(first->view, cluster);
    if (!MLC_RESERVE(model->arena, &model->ids, own.count))
        return false;
    *labels = (MlcList){model->ids.items, 0};
    for (uint32_t i = 0; i < own.count; i++) {
        if (!options->eligible || options->eligible_trained[own.ids[i]])
            model->ids.items[labels->count++] = model->ensemble.trained[own.ids[i]];
    }
    return true;
}
