#include "model/rerank/calibration.h"

#include <math.h>

#include "base/cpu.h"
#include "model/rerank/regression.h"

#define HIGHEST_LOG_SCORE (-1e-12F)

/* Keeps the odds themselves within a float. */
#define LARGEST_LOG_ODDS 55.0F

/* The margin of a ranker that knows nothing for its label. */
#define UNRANKED_MARGIN (-1.0F)

/* A whole name in a long text makes a label nearly as likely as not, and the name alone likely. */
#define NAME_OFFSET (-6.0F)
#define NAME_WEIGHT 5.6F
#define NAME_ALONE_WEIGHT 2.0F

bool mlc_calibration_is_valid(const MlcCalibration *calibration)
{
    const float most = MLC_MAX_COEFFICIENT;
    return mlc_all_within(calibration->weights, MLC_COVARIATES, -most, most) &&
           mlc_all_within(calibration->corrections, MLC_CORRECTIONS, -most, most) &&
           mlc_all_within(calibration->coverage, MLC_RARITY_CLASSES, 0, 1) &&
           mlc_all_within(&calibration->exclusion, 1, -1, 1) &&
           mlc_cut_offs_are_valid(&calibration->cut_offs);
}

float mlc_log_score_of_odds(float log_odds)
{
    /* log1pf takes several times as long. Dividing by what was really added keeps the digits. */
    float odds = expf(-fabsf(log_odds)), sum = 1 + odds;
    float log_score = MLC_MIN(log_odds, 0) - (sum > 1 ? logf(sum) * odds / (sum - 1) : odds);
    return MLC_MIN(log_score, HIGHEST_LOG_SCORE);
}

float mlc_odds_of_log_score(float log_score)
{
    log_score = MLC_MIN(log_score, HIGHEST_LOG_SCORE);
    return log_score - logf(-expm1f(log_score));
}

size_t mlc_rival_count(const MlcShortlist *shortlist)
{
    return shortlist->features.count > 0 ? shortlist->usual_count
                                         : MLC_MIN(shortlist->usual_count, MLC_PLAIN_RIVALS);
}

static inline float margin_of(const MlcShortlist *shortlist, size_t place)
{
    if (shortlist->features.count == 0)
        return 1 - mlc_cube_root(-MLC_MAX(shortlist->candidates.items[place].log_score,
                                          MLC_LOWEST_LOG_SCORE));
    const float *of = shortlist->features.items[place].of;
    return of[MLC_RERANK_RANKED] > 0 ? 1 + of[MLC_RERANK_MARGIN] : UNRANKED_MARGIN;
}

static inline float margin_at_rank(const MlcShortlist *shortlist, size_t rank)
{
    return rank < shortlist->ranked_count ? margin_of(shortlist, rank) : UNRANKED_MARGIN;
}

/* From 0 to 1. */
static inline float name_match(const MlcFeatureRow *features)
{
    float name = (features->of[MLC_RERANK_NAME_WHOLE] + features->of[MLC_RERANK_NAME_STEM]) / 2;
    return MLC_MAX(name * name, features->of[MLC_RERANK_TEXT]);
}

MLC_INLINE void find_covariates(const MlcShortlist *shortlist, size_t place, float best_margin,
                                float *of)
{
    float margin = margin_of(shortlist, place), shortfall = 1 - margin;
    memset(of, 0, MLC_COVARIATES * sizeof(*of));
    of[MLC_COVARIATE_ONE] = 1;
    of[MLC_COVARIATE_MARGIN] = margin;
    of[MLC_COVARIATE_LOG_SCORE] = -shortfall * shortfall * shortfall;
    of[MLC_COVARIATE_BEST_MARGIN] = best_margin;
    if (place == 0)
        of[MLC_COVARIATE_LEAD] = MLC_MAX(margin - margin_at_rank(shortlist, 1), 0);
    if (shortlist->features.count == 0)
        return;
    const MlcFeatureRow *features = &shortlist->features.items[place];
    float rows = (float)(1 << mlc_rarity_class(features));
    of[MLC_COVARIATE_UNRANKED] = 1 - features->of[MLC_RERANK_RANKED];
    of[MLC_COVARIATE_CENTROID] = features->of[MLC_RERANK_CENTROID];
    of[MLC_COVARIATE_NAME] = name_match(features);
    of[MLC_COVARIATE_RARE_NAME] = name_match(features) / rows;
    of[MLC_COVARIATE_HEADING] = mlc_is_heading(features);
}

void mlc_find_covariates(const MlcShortlist *shortlist, size_t place,
                         float covariates[MLC_COVARIATES])
{
    find_covariates(shortlist, place, margin_at_rank(shortlist, 0), covariates);
}

MLC_INLINE float regression_odds(const MlcCalibration *calibration, const MlcShortlist *shortlist,
                                 size_t place, float best_margin)
{
    float covariates[MLC_COVARIATES], odds = 0;
    find_covariates(shortlist, place, best_margin, covariates);
    for (int i = 0; i < MLC_COVARIATES; i++)
        odds += calibration->weights[i] * covariates[i];
    return odds;
}

float mlc_regression_odds(const MlcCalibration *calibration, const MlcShortlist *shortlist,
                          size_t place)
{
    return regression_odds(calibration, shortlist, place, margin_at_rank(shortlist, 0));
}

int mlc_rarity_class(const MlcFeatureRow *features)
{
    return mlc_is_heading(features)
               ? MLC_HEADING_CLASS
               : MLC_MIN((int)features->of[MLC_RERANK_SUPPORT], MLC_HEADING_CLASS - 1);
}

float mlc_name_odds(const MlcFeatureRow *features)
{
    float match = name_match(features);
    if (match <= 0)
        return -INFINITY;
    return NAME_OFFSET + NAME_WEIGHT * sqrtf(match) +
           NAME_ALONE_WEIGHT * features->of[MLC_RERANK_TEXT];
}

void mlc_run_reranker(MlcContext *ctx, const MlcSecondStage *stages, const MlcShortlist *shortlist,
                      float *odds)
{
    memset(odds, 0, shortlist->candidates.count * sizeof(*odds));
    void (*add_odds)(const MlcRerankerHalf *, const MlcFeatureRow *, size_t, float, float *) =
        MLC_PICK_KERNEL(ctx, mlc_add_odds_avx2, mlc_add_odds_portable);
    for (int i = 0; i < stages->half_count; i++)
        add_odds(&stages->halves[i], shortlist->features.items, shortlist->features.count,
                 1 / (float)stages->half_count, odds);
}

/* Steps 2 and 3. */
static inline float rescore(const MlcCalibration *calibration, const MlcFeatureRow *features,
                            float odds, float reranker_odds)
{
    const float *weights = calibration->corrections;
    float coverage = calibration->coverage[mlc_rarity_class(features)];
    odds +=
        coverage * (weights[MLC_CORRECTION_ONE] + weights[MLC_CORRECTION_RERANKER] * reranker_odds +
                    weights[MLC_CORRECTION_REGRESSION] * odds);
    float by_name = mlc_name_odds(features);
    return by_name > odds ? by_name + coverage * (odds - by_name) : odds;
}

/* Step 4. A candidate that is no rival competes with those that are, and changes no other score. */
static void apply_softmax(const MlcShortlist *shortlist, const float *odds, MlcCandidate *labels)
{
    size_t rivals = mlc_rival_count(shortlist), best = 0;
    for (size_t i = 1; i < rivals; i++)
        best = odds[i] > odds[best] ? i : best;
    /* The best is kept apart, so that a score near 1 keeps its digits. */
    float others = 1;
    for (size_t i = 0; i < rivals; i++)
        others += i == best ? 0 : expf(odds[i]);
    float log_total = logf(others + (rivals > 0 ? expf(odds[best]) : 0));
    for (size_t i = 0; i < shortlist->candidates.count; i++) {
        if (i < rivals && i != best)
            labels[i].log_score = MLC_MIN(odds[i] - log_total, HIGHEST_LOG_SCORE);
        else
            labels[i].log_score =
                mlc_log_score_of_odds(odds[i] - (i < rivals ? logf(others) : log_total));
    }
}

bool mlc_score_shortlist(MlcArena *arena, const MlcSecondStage *stages,
                         const MlcShortlist *shortlist, float *odds, MlcCandidates *labels)
{
    const MlcCalibration *calibration = stages->calibration;
    size_t count = shortlist->candidates.count;
    if (!MLC_RESERVE(arena, labels, count))
        return false;
    labels->count = count;
    for (size_t i = 0; i < count; i++)
        labels->items[i] = shortlist->candidates.items[i];
    if (calibration && count > 0) {
        float best_margin = margin_at_rank(shortlist, 0);
        mlc_run_reranker(arena->ctx, stages, shortlist, odds);
        for (size_t i = 0; i < count; i++) {
            float own = regression_odds(calibration, shortlist, i, best_margin);
            if (shortlist->features.count > 0)
                own = rescore(calibration, &shortlist->features.items[i], own, odds[i]);
            odds[i] = MLC_MAX(MLC_MIN(own, LARGEST_LOG_ODDS), -LARGEST_LOG_ODDS);
            if (!calibration->is_single_label)
                labels->items[i].log_score = mlc_log_score_of_odds(odds[i]);
        }
        if (calibration->is_single_label)
            apply_softmax(shortlist, odds, labels->items);
    }
    mlc_sort_candidates(labels->items, count);
    return true;
}
