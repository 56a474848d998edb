/*
 * Logistic regression with a normal prior on each coefficient, so that it needs no least number
 * of observations: with none, the result is the prior.
 */
#ifndef MLC_MODEL_RERANK_REGRESSION_H
#define MLC_MODEL_RERANK_REGRESSION_H

#include "base/arena.h"

#define MLC_MAX_COEFFICIENTS 12

/* No coefficient is larger in size. */
#define MLC_MAX_COEFFICIENT 100.0F

typedef struct MlcPrior {
    float mean, deviation;
    float least; /* a bound on the coefficient */
} MlcPrior;

/*
 * Observations come in groups, in each of which at most one is right. Their log odds are against
 * the event that none is. That is the conditional logit, and with groups of one the usual kind.
 */
typedef struct MlcObservation {
    float covariates[MLC_MAX_COEFFICIENTS];
    float offset; /* added to its log odds */
    bool is_right, ends_group;
} MlcObservation;

typedef struct MlcRegression {
    const MlcObservation *observations; /* the last ends its group */
    size_t count;
    const MlcPrior *priors;
    int width; /* the number of coefficients */
} MlcRegression;

/* gain is how far the log posterior rose from the prior's means. */
bool mlc_fit_regression(MlcContext *ctx, const MlcRegression *regression, float *coefficients,
                        double *gain);

#endif
