#include "model/rerank/scoring_v1.h"

#include <math.h>
#include <stdlib.h>

#include "base/order.h"
#include "model/rerank/regression.h"

/* The score of a label without rows whose whole name, or text, matches. */
#define SUGGESTION_SCORE 0.45F

/* Filler scores a tenth of what it would. */
#define FILLER_PENALTY 2.3F

/* The filler's ids need no check: out of order, they would only be missed. */
bool mlc_read_scoring_v1(const MlcImageReader *reader, MlcScoringV1 *scoring)
{
    if (mlc_has_section(reader, "rescoring")) {
        scoring->rescoring = mlc_read_exact(reader, "rescoring", 0, sizeof(MlcRescoringV1), 1);
        if (!scoring->rescoring)
            return false;
    }
    if (!mlc_has_section(reader, "calibration"))
        return true;
    const MlcCalibrationV1 *curve = mlc_read_exact(reader, "calibration", 0, sizeof(*curve), 1);
    scoring->calibration = curve;
    scoring->filler = mlc_read_array(reader, "filler", 0, sizeof(uint64_t), &scoring->filler_count);
    if (!curve || !scoring->filler)
        return false;
    return (mlc_all_within(&curve->odds_slope, 1, 0, MLC_MAX_COEFFICIENT) &&
            mlc_all_within(&curve->margin_slope, 1, 0, MLC_MAX_COEFFICIENT) &&
            mlc_all_within(&curve->offset, 1, -MLC_MAX_COEFFICIENT, MLC_MAX_COEFFICIENT) &&
            mlc_cut_offs_are_valid(&curve->cut_offs)) ||
           MLC_DAMAGED(reader->ctx, "calibration");
}

static bool is_filler(const MlcScoringV1 *scoring, const MlcTokens *words)
{
    bool is_common = scoring->filler_count > 0 && words->list.count > 0;
    for (size_t i = 0; is_common && i < words->list.count; i++)
        is_common = bsearch(&words->list.items[i].id, scoring->filler, scoring->filler_count,
                            sizeof(uint64_t), mlc_compare_u64) != NULL;
    return is_common;
}

/* MLC_LOWEST_LOG_SCORE where nothing speaks for the label. A heading is never suggested. */
static float suggestion_score(const MlcFeatureRow *features)
{
    const float *of = features->of;
    float name = (of[MLC_RERANK_NAME_WHOLE] + of[MLC_RERANK_NAME_STEM]) / 2;
    float match = MLC_MAX(name * name, of[MLC_RERANK_TEXT]);
    return match > 0 && of[MLC_RERANK_HAS_CHILDREN] == 0 ? logf(SUGGESTION_SCORE * match)
                                                         : MLC_LOWEST_LOG_SCORE;
}

static float calibrate(const MlcCalibrationV1 *curve, float log_score)
{
    log_score = MLC_MAX(log_score, MLC_LOWEST_LOG_SCORE);
    return mlc_log_score_of_odds(curve->odds_slope * mlc_odds_of_log_score(log_score) +
                                 curve->margin_slope * (1 - cbrtf(-log_score)) + curve->offset);
}

void mlc_score_shortlist_v1(const MlcScoringV1 *scoring, const MlcShortlist *shortlist,
                            const float *odds, const MlcTokens *words, MlcCandidates *labels)
{
    const MlcCalibrationV1 *curve = scoring->calibration;
    bool has_reranker = scoring->rescoring && scoring->rescoring->has_reranker;
    float penalty = is_filler(scoring, words) ? FILLER_PENALTY : 0;
    labels->count = 0;
    for (size_t i = 0; i < shortlist->candidates.count; i++) {
        MlcCandidate label = shortlist->candidates.items[i];
        bool is_unseen =
            shortlist->features.count > 0 && shortlist->features.items[i].of[MLC_RERANK_UNSEEN] > 0;
        if (is_unseen && !(has_reranker && scoring->rescoring->reranker_scores_unseen)) {
            label.log_score = suggestion_score(&shortlist->features.items[i]);
            if (label.log_score <= MLC_LOWEST_LOG_SCORE)
                continue;
        } else if (has_reranker) {
            label.log_score = mlc_log_score_of_odds(
                curve ? curve->odds_slope * odds[i] + curve->offset : odds[i]);
        } else if (i >= shortlist->ranked_count && i < shortlist->usual_count &&
                   label.log_score == MLC_LOWEST_LOG_SCORE) {
            continue;
        } else if (curve) {
            label.log_score = calibrate(curve, label.log_score);
        }
        labels->items[labels->count++] = label;
    }
    mlc_sort_candidates(labels->items, labels->count);
    for (size_t i = 0; i < labels->count; i++)
        labels->items[i].log_score -= penalty;
}
