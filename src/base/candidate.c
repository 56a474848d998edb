#include "base/candidate.h"

#include <math.h>
#include <stdlib.h>

/* Short lists mostly come nearly in order, which suits an insertion sort. */
#define MOST_TO_INSERT 100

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
    if (count > MOST_TO_INSERT) {
        qsort(candidates, count, sizeof(*candidates), compare_candidates);
        return;
    }
    for (size_t next = 1; next < count; next++) {
        MlcCandidate moving = candidates[next];
        size_t at = next;
        for (; at > 0 && mlc_outranks(moving, candidates[at - 1]); at--)
            candidates[at] = candidates[at - 1];
        candidates[at] = moving;
    }
}
