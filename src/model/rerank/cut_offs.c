#include "model/rerank/cut_offs.h"

#include <math.h>

#include "base/order.h"

/* Above any score. */
#define UNREACHABLE 2.0F

/* A cut-off holds the lower Wilson bound of its precision, at this many standard errors. */
#define STANDARD_ERRORS 1.64

/* Lower scores belong mostly to labels that held-out rows never had as candidates. */
#define LOWEST_CUT_OFF 0.02F

/* The estimate of the best F1 starts from this one, which weighs as much as this many tags. */
#define PRIOR_F1 0.7
#define PRIOR_TAGS 10

bool mlc_cut_offs_are_valid(const MlcCutOffs *cut_offs)
{
    return mlc_all_within(&cut_offs->for_f1, 1, 0, UNREACHABLE) &&
           mlc_all_within(cut_offs->for_precision, MLC_PRECISION_STEPS + 1, 0, UNREACHABLE);
}

/* The lower end of Wilson's interval. */
static double safe_precision(double hits, double tags)
{
    double z2 = STANDARD_ERRORS * STANDARD_ERRORS;
    return (hits + z2 / 2 - STANDARD_ERRORS * sqrt(hits * (tags - hits) / tags + z2 / 4)) /
           (tags + z2);
}

bool mlc_fit_cut_offs(MlcContext *ctx, const MlcScoredLabel *scored, size_t count,
                      uint64_t true_labels, MlcCutOffs *cut_offs)
{
    MLC_SCRATCH(scratch, ctx);
    MlcSortItem *ranked = MLC_NEW(&scratch, MlcSortItem, count);
    for (size_t i = 0; ranked && i < count; i++)
        ranked[i] = (MlcSortItem){0, (uint32_t)(mlc_order_key(0 - scored[i].log_score, 0) >> 32),
                                  (uint32_t)i};
    if (!ranked || !mlc_sort_items(ctx, ranked, count))
        return false;

    float *for_precision = cut_offs->for_precision;
    for (int step = 0; step <= MLC_PRECISION_STEPS; step++)
        for_precision[step] = UNREACHABLE;
    double hits = 0, best_f1 = 0;
    for (size_t i = 0; i < count; i++) {
        MlcScoredLabel label = scored[ranked[i].payload];
        hits += label.is_right;
        if (i + 1 < count && ranked[i + 1].major == ranked[i].major)
            continue;
        double tags = (double)i + 1;
        best_f1 = fmax(best_f1, 2 * hits / (tags + (double)true_labels));
        for_precision[(int)(safe_precision(hits, tags) * MLC_PRECISION_STEPS)] =
            MLC_MAX(nextafterf(expf(label.log_score), 0), LOWEST_CUT_OFF);
    }
    for (int step = MLC_PRECISION_STEPS; step > 0; step--)
        for_precision[step - 1] = MLC_MIN(for_precision[step - 1], for_precision[step]);
    for (int step = 0; true_labels < MLC_FEWEST_HELD_OUT_LABELS && step <= MLC_PRECISION_STEPS;
         step++)
        for_precision[step] = (float)step / MLC_PRECISION_STEPS;

    /* For true probabilities, half the best F1 is the best cut-off (Lipton et al., ECML 2014). */
    double f1 = (best_f1 * (double)true_labels + PRIOR_F1 * PRIOR_TAGS) /
                ((double)true_labels + PRIOR_TAGS);
    cut_offs->for_f1 = (float)fmax(f1 / 2, LOWEST_CUT_OFF);
    return true;
}

double mlc_highest_precision(const MlcCutOffs *cut_offs)
{
    int step = MLC_PRECISION_STEPS;
    while (step > 0 && cut_offs->for_precision[step] > 1)
        step--;
    return (double)step / MLC_PRECISION_STEPS;
}
