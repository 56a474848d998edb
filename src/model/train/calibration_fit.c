#include "model/train/calibration_fit.h"

#include <math.h>

#include "base/parallel.h"
#include "base/random.h"
#include "model/rerank/regression.h"

/* More would hardly move so few coefficients. */
#define MOST_REGRESSION_ROWS 2000

/* A class is half covered by this many right labels that are as rare, or rarer. */
#define HALF_COVERAGE 20

/* The first covariates owe nothing to the text. */
#define PLAIN_COVARIATES MLC_COVARIATE_CENTROID

#define FREE (-MLC_MAX_COEFFICIENT)

/*
 * The means are near what held-out rows give models of a few rows a label. The bounds keep a
 * label's score rising with its raw score and with its name.
 */
static const MlcPrior weight_priors[MLC_COVARIATES] = {
    [MLC_COVARIATE_ONE] = {1.2F, 1, FREE},       [MLC_COVARIATE_MARGIN] = {4.5F, 1.5F, 0.1F},
    [MLC_COVARIATE_LOG_SCORE] = {0.1F, 0.3F, 0}, [MLC_COVARIATE_BEST_MARGIN] = {0, 1, FREE},
    [MLC_COVARIATE_LEAD] = {0.5F, 1, 0},         [MLC_COVARIATE_UNRANKED] = {-1, 1, FREE},
    [MLC_COVARIATE_CENTROID] = {0, 1, 0},        [MLC_COVARIATE_NAME] = {1, 1, 0},
    [MLC_COVARIATE_RARE_NAME] = {2, 2, 0},       [MLC_COVARIATE_HEADING] = {0, 3, FREE},
};

static const MlcPrior correction_priors[MLC_CORRECTIONS] = {
    [MLC_CORRECTION_ONE] = {0, 1, FREE},
    [MLC_CORRECTION_RERANKER] = {0, 0.5F, 0},
    [MLC_CORRECTION_REGRESSION] = {0, 0.5F, -1},
};

_Static_assert(MLC_COVARIATES <= MLC_MAX_COEFFICIENTS, "an observation holds every covariate");

typedef MLC_VECTOR(MlcObservation) Observations;

static bool is_right(const MlcHeldOutRow *row, size_t place)
{
    return mlc_list_has(row->truth, row->shortlist.candidates.items[place].id);
}

static size_t stride_of(const MlcHeldOutRows *rows)
{
    return rows->count / MOST_REGRESSION_ROWS + 1;
}

/* Adds an observation, without covariates, for each candidate that the regression sees. */
static bool observe(MlcArena *arena, const MlcCalibration *calibration, const MlcHeldOutRow *row,
                    Observations *observations)
{
    size_t count = calibration->is_single_label ? mlc_rival_count(&row->shortlist)
                                                : row->shortlist.candidates.count;
    for (size_t i = 0; i < count; i++) {
        MlcObservation observation = {.is_right = is_right(row, i),
                                      .ends_group =
                                          !calibration->is_single_label || i + 1 == count};
        if (!MLC_PUSH(arena, observations, observation))
            return false;
    }
    return mlc_poll(arena->ctx);
}

/*
 * No held-out row can have a label that has no rows at all, so its wrong name matches say nothing.
 * A heading's do: they show that rows carry only the labels under it.
 */
static void find_coverage(const MlcHeldOutRows *rows, float *coverage)
{
    double seen[MLC_RARITY_CLASSES] = {0}, rarer = 0;
    for (size_t i = 0; i < rows->count; i++) {
        const MlcHeldOutRow *row = &rows->items[i];
        for (size_t j = 0; j < row->shortlist.features.count; j++) {
            const MlcFeatureRow *features = &row->shortlist.features.items[j];
            int class = mlc_rarity_class(features);
            if (is_right(row, j))
                seen[class]++;
            else if (class == MLC_HEADING_CLASS && mlc_name_odds(features) > -1)
                seen[class] += 4;
        }
    }
    for (int class = 0; class < MLC_RARITY_CLASSES; class ++) {
        rarer = seen[class] + (class == MLC_HEADING_CLASS ? 0 : rarer);
        coverage[class] = (float)(rarer * rarer / (rarer * rarer + HALF_COVERAGE * HALF_COVERAGE));
    }
}

bool mlc_judge_names(MlcContext *ctx, const MlcHeldOutRows *rows, const MlcCalibration *calibration,
                     double *gain)
{
    MLC_SCRATCH(scratch, ctx);
    Observations all = {0};
    size_t true_labels = 1, found_by_name = 0;
    for (size_t i = 0; i < rows->count; i += stride_of(rows)) {
        const MlcShortlist *shortlist = &rows->items[i].shortlist;
        size_t first = all.count;
        if (!observe(&scratch, calibration, &rows->items[i], &all))
            return false;
        true_labels += rows->items[i].truth.count;
        for (size_t j = 0; j < all.count - first; j++) {
            const MlcFeatureRow *features = &shortlist->features.items[j];
            MlcObservation *observation = &all.items[first + j];
            float named = (float)!mlc_is_rare_label(features), covariates[MLC_COVARIATES];
            mlc_find_covariates(shortlist, j, covariates);
            memcpy(observation->covariates, covariates, PLAIN_COVARIATES * sizeof(float));
            observation->covariates[PLAIN_COVARIATES] = named * features->of[MLC_RERANK_NAME_WHOLE];
            observation->covariates[PLAIN_COVARIATES + 1] = named * features->of[MLC_RERANK_TEXT];
            found_by_name += named && observation->is_right && j >= shortlist->ranked_count;
        }
    }
    MlcPrior priors[MLC_COVARIATES];
    memcpy(priors, weight_priors, sizeof(priors));
    priors[PLAIN_COVARIATES] = priors[PLAIN_COVARIATES + 1] = (MlcPrior){0, 2, 0};
    MlcRegression without = {all.items, all.count, priors, PLAIN_COVARIATES}, with = without;
    with.width += 2;
    float weights[MLC_COVARIATES];
    double plain_gain;
    if (!mlc_fit_regression(ctx, &without, weights, &plain_gain) ||
        !mlc_fit_regression(ctx, &with, weights, gain))
        return false;
    *gain = (*gain - plain_gain + (double)found_by_name) / (double)true_labels;
    return true;
}

bool mlc_fit_weights(MlcContext *ctx, const MlcHeldOutRows *rows, MlcCalibration *calibration)
{
    MLC_SCRATCH(scratch, ctx);
    Observations all = {0};
    for (size_t i = 0; i < rows->count; i += stride_of(rows)) {
        size_t first = all.count;
        if (!observe(&scratch, calibration, &rows->items[i], &all))
            return false;
        for (size_t j = first; j < all.count; j++)
            mlc_find_covariates(&rows->items[i].shortlist, j - first, all.items[j].covariates);
    }
    find_coverage(rows, calibration->coverage);
    double gain;
    return mlc_fit_regression(ctx,
                              &(MlcRegression){all.items, all.count, weight_priors, MLC_COVARIATES},
                              calibration->weights, &gain);
}

/* By stretches of rows, since neighbouring rows are often alike. */
static size_t half_of(size_t row)
{
    return row / 16 % MLC_RERANKER_HALVES;
}

const MlcRerankerHalf *mlc_other_half(const MlcReranker *reranker, size_t row)
{
    return &reranker->halves[(half_of(row) + 1) % MLC_RERANKER_HALVES];
}

/* Fewer held-out rows than this make too few steps in one pass, and get twice the passes. */
#define FEW_ROWS 2000
#define PASSES 7

typedef struct RerankerFit {
    MlcContext *ctx;
    const MlcHeldOutRows *rows;
    uint64_t seed;
    MlcReranker *reranker;
} RerankerFit;

static bool fit_half(void *context, size_t half, int worker)
{
    (void)worker;
    const RerankerFit *fit = context;
    MLC_SCRATCH(scratch, fit->ctx);
    MLC_VECTOR(MlcRerankerRow) examples = {0};
    for (size_t i = 0; i < fit->rows->count; i++) {
        const MlcHeldOutRow *row = &fit->rows->items[i];
        for (size_t j = 0; half_of(i) == half && j < row->shortlist.features.count; j++) {
            MlcRerankerRow example = {&row->shortlist.features.items[j], is_right(row, j)};
            if (!mlc_poll_at(fit->ctx, examples.count) || !MLC_PUSH(&scratch, &examples, example))
                return false;
        }
    }
    return examples.count == 0 ||
           mlc_fit_reranker_half(fit->ctx, examples.items, examples.count,
                                 fit->rows->count < FEW_ROWS ? 2 * PASSES : PASSES,
                                 mlc_derive_seed(fit->seed, half), &fit->reranker->halves[half]);
}

bool mlc_fit_reranker(MlcContext *ctx, const MlcHeldOutRows *rows, uint64_t seed,
                      MlcReranker *reranker)
{
    return mlc_parallel(ctx, MLC_RERANKER_HALVES, fit_half,
                        &(RerankerFit){ctx, rows, seed, reranker});
}

bool mlc_fit_corrections(MlcContext *ctx, const MlcHeldOutRows *rows, const MlcReranker *reranker,
                         MlcCalibration *calibration, double *gain)
{
    MLC_SCRATCH(scratch, ctx);
    Observations all = {0};
    MLC_VECTOR(float) odds = {0};
    for (size_t i = 0; i < rows->count; i += stride_of(rows)) {
        const MlcShortlist *shortlist = &rows->items[i].shortlist;
        size_t first = all.count;
        if (!observe(&scratch, calibration, &rows->items[i], &all) ||
            !MLC_RESERVE(&scratch, &odds, shortlist->candidates.count + 1))
            return false;
        mlc_run_reranker(ctx, &(MlcSecondStage){mlc_other_half(reranker, i), 1, NULL}, shortlist,
                         odds.items);
        for (size_t j = 0; j < all.count - first; j++) {
            MlcObservation *observation = &all.items[first + j];
            float coverage = calibration->coverage[mlc_rarity_class(&shortlist->features.items[j])];
            observation->offset = mlc_regression_odds(calibration, shortlist, j);
            observation->covariates[MLC_CORRECTION_ONE] = coverage;
            observation->covariates[MLC_CORRECTION_RERANKER] = coverage * odds.items[j];
            observation->covariates[MLC_CORRECTION_REGRESSION] = coverage * observation->offset;
        }
    }
    return mlc_fit_regression(
        ctx, &(MlcRegression){all.items, all.count, correction_priors, MLC_CORRECTIONS},
        calibration->corrections, gain);
}
