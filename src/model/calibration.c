#include "model/calibration.h"

#include <math.h>

#include "base/order.h"

#define MAX_COEFFICIENT 100.0F
#define HIGHEST_LOG_SCORE (-1e-12F)

#define NEWTON_STEPS 25
#define LONGEST_STEP 1.0

/* Pulls the fit towards leaving scores alone, as hard as a few rows would. */
#define PRIOR_STRENGTH 1.0

/* A precision is held if it is this many standard errors below the one that was measured. */
#define STANDARD_ERRORS 1.64

/* The odds' slope never reaches 0, so that unequal scores stay unequal. */
#define LEAST_ODDS_SLOPE 0.01

/* Lower scores belong mostly to labels that held-out rows never had as candidates. */
#define LOWEST_CUT_OFF 0.02F

enum {
    ODDS,
    MARGIN,
    OFFSET,
    TERMS
};

bool mlc_calibration_is_valid(const MlcCalibration *calibration)
{
    return mlc_all_within(&calibration->odds_slope, 1, 0, MAX_COEFFICIENT) &&
           mlc_all_within(&calibration->margin_slope, 1, 0, MAX_COEFFICIENT) &&
           mlc_all_within(&calibration->offset, 1, -MAX_COEFFICIENT, MAX_COEFFICIENT) &&
           mlc_all_within(&calibration->cut_off, 1, 0, MLC_UNREACHABLE_CUT_OFF) &&
           mlc_all_within(calibration->precision_cut_offs, MLC_PRECISION_STEPS + 1, 0,
                          MLC_UNREACHABLE_CUT_OFF);
}

float mlc_log_score_of_odds(float log_odds)
{
    float log_score = MLC_MIN(log_odds, 0) - log1pf(expf(-fabsf(log_odds)));
    return MLC_MIN(log_score, HIGHEST_LOG_SCORE);
}

float mlc_odds_of_log_score(float log_score)
{
    log_score = MLC_MIN(log_score, HIGHEST_LOG_SCORE);
    return log_score - logf(-expm1f(log_score));
}

static void read_score(float log_score, float terms[TERMS])
{
    log_score = MLC_MAX(log_score, MLC_LOWEST_LOG_SCORE);
    terms[ODDS] = mlc_odds_of_log_score(log_score);
    terms[MARGIN] = 1 - cbrtf(-log_score);
    terms[OFFSET] = 1;
}

float mlc_calibrate(const MlcCalibration *calibration, float log_score)
{
    float terms[TERMS];
    read_score(log_score, terms);
    return mlc_log_score_of_odds(calibration->odds_slope * terms[ODDS] +
                                 calibration->margin_slope * terms[MARGIN] + calibration->offset);
}

/* Gauss-Jordan elimination. The matrix is positive definite, so no pivot is 0. */
static void solve(double system[TERMS][TERMS + 1])
{
    for (int pivot = 0; pivot < TERMS; pivot++) {
        for (int row = 0; row < TERMS; row++) {
            double factor = system[row][pivot] / system[pivot][pivot];
            for (int column = 0; row != pivot && column <= TERMS; column++)
                system[row][column] -= factor * system[pivot][column];
        }
    }
    for (int row = 0; row < TERMS; row++)
        system[row][TERMS] /= system[row][row];
}

typedef struct Regression {
    const MlcVerdict *verdicts;
    float (*terms)[TERMS];
    size_t count;
    double coefficients[TERMS];
    bool is_fixed[TERMS];
} Regression;

/* One damped Newton step on the logistic loss. Returns its length. */
static double improve(Regression *regression)
{
    static const double prior[TERMS] = {[ODDS] = 1};
    double *coefficients = regression->coefficients, system[TERMS][TERMS + 1] = {0};
    for (size_t i = 0; i < regression->count; i++) {
        const float *terms = regression->terms[i];
        double odds = coefficients[ODDS] * terms[ODDS] + coefficients[MARGIN] * terms[MARGIN] +
                      coefficients[OFFSET];
        double chance = 1 / (1 + exp(fmin(-odds, 50)));
        for (int row = 0; row < TERMS; row++) {
            system[row][TERMS] += (regression->verdicts[i].is_right - chance) * terms[row];
            for (int column = 0; column < TERMS; column++)
                system[row][column] += chance * (1 - chance) * terms[row] * terms[column];
        }
    }
    for (int row = 0; row < TERMS; row++) {
        system[row][row] += regression->is_fixed[row] ? 1e30 : PRIOR_STRENGTH;
        system[row][TERMS] += PRIOR_STRENGTH * (prior[row] - coefficients[row]);
    }
    solve(system);
    double length = fmax(fabs(system[ODDS][TERMS]) * 4,
                         fmax(fabs(system[MARGIN][TERMS]), fabs(system[OFFSET][TERMS])));
    for (int row = 0; row < TERMS; row++)
        coefficients[row] += system[row][TERMS] * fmin(1, LONGEST_STEP / length);
    return length;
}

static bool regress(MlcRun *run, Regression *regression)
{
    for (int step = 0; step < NEWTON_STEPS && mlc_poll(run) && improve(regression) > 1e-3; step++) {
    }
    return mlc_poll(run);
}

bool mlc_fit_calibration(MlcRun *run, const MlcVerdict *verdicts, size_t count, bool may_be_margins,
                         MlcCalibration *calibration)
{
    MLC_SCRATCH(scratch, run);
    Regression regression = {verdicts,
                             mlc_alloc(&scratch, count, sizeof(float[TERMS])),
                             count,
                             {[ODDS] = 0.5},
                             {[MARGIN] = !may_be_margins}};
    for (size_t i = 0; regression.terms && i < count; i++)
        read_score(verdicts[i].log_score, regression.terms[i]);
    if (!regression.terms || !regress(run, &regression))
        return false;

    /* A slope that came out too low is held at its bound, and the rest fitted again. */
    static const double least[] = {[ODDS] = LEAST_ODDS_SLOPE, [MARGIN] = 0};
    double *coefficients = regression.coefficients;
    for (int round = 0; round < 2; round++) {
        int low = coefficients[ODDS] < least[ODDS] && !regression.is_fixed[ODDS] ? ODDS : MARGIN;
        if (coefficients[low] >= least[low] || regression.is_fixed[low])
            break;
        coefficients[low] = least[low];
        regression.is_fixed[low] = true;
        if (!regress(run, &regression))
            return false;
    }
    calibration->odds_slope = (float)fmax(coefficients[ODDS], least[ODDS]);
    calibration->margin_slope = (float)fmax(coefficients[MARGIN], least[MARGIN]);
    calibration->offset = (float)coefficients[OFFSET];
    return true;
}

/* The lower end of Wilson's interval. */
static double safe_precision(double hits, double tags)
{
    double z2 = STANDARD_ERRORS * STANDARD_ERRORS;
    return (hits + z2 / 2 - STANDARD_ERRORS * sqrt(hits * (tags - hits) / tags + z2 / 4)) /
           (tags + z2);
}

bool mlc_fit_cut_offs(MlcRun *run, const MlcVerdict *verdicts, size_t count, uint64_t true_labels,
                      MlcCalibration *calibration)
{
    MLC_SCRATCH(scratch, run);
    MlcSortItem *ranked = MLC_NEW(&scratch, MlcSortItem, count);
    for (size_t i = 0; ranked && i < count; i++)
        ranked[i] = (MlcSortItem){0, (uint32_t)(mlc_order_key(0 - verdicts[i].log_score, 0) >> 32),
                                  (uint32_t)i};
    if (!ranked || !mlc_sort_items(run, ranked, count))
        return false;

    float *cut_offs = calibration->precision_cut_offs;
    for (int step = 0; step <= MLC_PRECISION_STEPS; step++)
        cut_offs[step] = MLC_UNREACHABLE_CUT_OFF;
    double hits = 0, best_f1 = 0;
    for (size_t i = 0; i < count; i++) {
        MlcVerdict verdict = verdicts[ranked[i].payload];
        hits += verdict.is_right;
        if (i + 1 < count && ranked[i + 1].major == ranked[i].major)
            continue;
        double tags = (double)i + 1;
        best_f1 = fmax(best_f1, 2 * hits / (tags + (double)true_labels));
        cut_offs[(int)(safe_precision(hits, tags) * MLC_PRECISION_STEPS)] =
            MLC_MAX(nextafterf(expf(verdict.log_score), 0), LOWEST_CUT_OFF);
    }
    for (int step = MLC_PRECISION_STEPS; step > 0; step--)
        cut_offs[step - 1] = MLC_MIN(cut_offs[step - 1], cut_offs[step]);

    /* For true probabilities, half the best F1 is the best cut-off (Lipton et al., ECML 2014). */
    calibration->cut_off = (float)fmax(best_f1 / 2, LOWEST_CUT_OFF);
    return true;
}

double mlc_highest_precision(const MlcCalibration *calibration)
{
    int step = MLC_PRECISION_STEPS;
    while (step > 0 && calibration->precision_cut_offs[step] > 1)
        step--;
    return (double)step / MLC_PRECISION_STEPS;
}
