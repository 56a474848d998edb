#include "base/candidate.h"

#include <math.h>
#include <stdlib.h>

double mlc_score(MlcCandidate candidate)
{
    return exp((double)candidate.log_score);
}

static int compare_candidates(const void *left, const void *right)
{
    const MlcCandidate *a = left, *b = right;
    return mlc_outranks(*b, *a) - mlc_outranks(*a, *b);
}

void mlc_sort_candidates(MlcCandidate *candidates, size_t count)
{
    if (count > 1)
        qsort(candidates, count, sizeof(*candidates), compare_candidates);
}
