/* Newton's method, projected on the bounds, with steps that are halved until they help. */
#include "model/rerank/regression.h"

#include <math.h>

#include "base/bits.h"

#define WIDTH MLC_MAX_COEFFICIENTS
#define MOST_EVALUATIONS 60

/* It ends when a step promises to lower the loss by less than this. */
#define LEAST_GAIN 0.1

/* A curvature that holds a coefficient where it is. */
#define IMMOVABLE 1e30

/* The negative log posterior at a point, with its derivatives. */
typedef struct Point {
    double at[WIDTH];
    double loss, gradient[WIDTH], hessian[WIDTH][WIDTH];
} Point;

static double log_odds(const Point *point, const MlcObservation *observation, int width)
{
    double odds = observation->offset;
    for (int i = 0; i < width; i++)
        odds += point->at[i] * observation->covariates[i];
    return fmax(fmin(odds, 200), -200);
}

static void add_product(Point *point, const double *values, double factor, int width)
{
    for (int row = 0; row < width; row++) {
        for (int column = 0; column <= row; column++)
            point->hessian[row][column] += factor * values[row] * values[column];
    }
}

static void add_group(Point *point, const MlcObservation *group, size_t count, int width)
{
    double total = 1, odds = 0, mean[WIDTH] = {0}, own[WIDTH];
    for (size_t i = 0; i < count; i++) {
        double logarithm = log_odds(point, &group[i], width);
        point->loss -= group[i].is_right ? logarithm : 0;
        total += odds = exp(logarithm);
    }
    point->loss += log(total);
    for (size_t i = 0; i < count; i++) {
        double probability = (count == 1 ? odds : exp(log_odds(point, &group[i], width))) / total;
        for (int j = 0; j < width; j++) {
            own[j] = group[i].covariates[j];
            mean[j] += probability * own[j];
            point->gradient[j] += (probability - group[i].is_right) * own[j];
        }
        add_product(point, own, count == 1 ? probability * (1 - probability) : probability, width);
    }
    if (count > 1)
        add_product(point, mean, -1, width);
}

static bool evaluate(MlcContext *ctx, const MlcRegression *regression, Point *point)
{
    for (int i = 0; i < regression->width; i++) {
        MlcPrior prior = regression->priors[i];
        double precision = 1 / ((double)prior.deviation * prior.deviation);
        point->gradient[i] = precision * (point->at[i] - prior.mean);
        point->hessian[i][i] = precision;
        point->loss += point->gradient[i] * (point->at[i] - prior.mean) / 2;
    }
    for (size_t first = 0, i = 0; i < regression->count; i++) {
        if (!mlc_poll_at(ctx, i))
            return false;
        if (regression->observations[i].ends_group) {
            add_group(point, regression->observations + first, i + 1 - first, regression->width);
            first = i + 1;
        }
    }
    return true;
}

/* Gauss-Jordan elimination. The matrix is positive definite, so no pivot is 0. */
static void solve(double system[WIDTH][WIDTH + 1], int width, double *solution)
{
    for (int pivot = 0; pivot < width; pivot++) {
        for (int row = 0; row < width; row++) {
            double factor = system[row][pivot] / system[pivot][pivot];
            for (int column = 0; row != pivot && column <= width; column++)
                system[row][column] -= factor * system[pivot][column];
        }
    }
    for (int row = 0; row < width; row++)
        solution[row] = system[row][width] / system[row][row];
}

/* A coefficient that the step would take further past its bound stays. Returns the likely gain. */
static double find_step(const MlcRegression *regression, const Point *point, double *step)
{
    int width = regression->width;
    bool is_held[WIDTH] = {false};
    for (bool held_another = true; held_another;) {
        double system[WIDTH][WIDTH + 1];
        for (int row = 0; row < width; row++) {
            for (int column = 0; column < width; column++)
                system[row][column] = point->hessian[MLC_MAX(row, column)][MLC_MIN(row, column)];
            system[row][row] += is_held[row] ? IMMOVABLE : 0;
            system[row][width] = -point->gradient[row];
        }
        solve(system, width, step);
        int worst = -1;
        for (int i = 0; i < width; i++) {
            if (!is_held[i] && point->at[i] <= regression->priors[i].least && step[i] < 0 &&
                (worst < 0 || point->gradient[i] > point->gradient[worst]))
                worst = i;
        }
        held_another = worst >= 0;
        if (held_another)
            is_held[worst] = true;
    }
    double gain = 0;
    for (int i = 0; i < width; i++)
        gain -= point->gradient[i] * step[i] / 2;
    return gain;
}

bool mlc_fit_regression(MlcContext *ctx, const MlcRegression *regression, float *coefficients,
                        double *gain)
{
    Point best = {0};
    for (int i = 0; i < regression->width; i++)
        best.at[i] = regression->priors[i].mean;
    if (!evaluate(ctx, regression, &best))
        return false;
    double first_loss = best.loss, length = 1, step[WIDTH];
    for (int round = 0; round < MOST_EVALUATIONS && find_step(regression, &best, step) > LEAST_GAIN;
         round++) {
        Point next = {0};
        for (int i = 0; i < regression->width; i++)
            next.at[i] = fmin(fmax(best.at[i] + length * step[i], regression->priors[i].least),
                              MLC_MAX_COEFFICIENT);
        if (!evaluate(ctx, regression, &next))
            return false;
        length = next.loss < best.loss ? 1 : length / 2;
        if (next.loss < best.loss)
            best = next;
    }
    for (int i = 0; i < regression->width; i++)
        coefficients[i] = (float)best.at[i];
    *gain = first_loss - best.loss;
    return true;
}
