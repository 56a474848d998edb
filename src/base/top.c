#include "base/top.h"

#include <math.h>

/* Up to this many are ordered by counting, which has no branch to mispredict. */
#define COUNTING_LIMIT 48

bool mlc_top_start(MlcArena *arena, MlcTop *top, size_t k)
{
    if (!MLC_RESERVE(arena, &top->keys, 2 * k))
        return false;
    for (size_t i = 0; i < MLC_MIN(k, MLC_TOP_CHAIN_LIMIT); i++)
        top->keys.items[i] = mlc_order_key(INFINITY, 0);
    top->keys.count = 0;
    top->k = k;
    top->floor = -INFINITY;
    return true;
}

void mlc_top_thin_out(MlcTop *top)
{
    mlc_select_smallest(top->keys.items, top->keys.count, top->k);
    top->keys.count = top->k;
    uint64_t worst = 0;
    for (size_t i = 0; i < top->k; i++)
        worst = MLC_MAX(worst, top->keys.items[i]);
    top->floor = 0 - mlc_order_value(worst);
}

static size_t count_smaller(const MlcTop *top, uint64_t key)
{
    size_t smaller = 0;
    for (size_t i = 0; i < top->keys.count; i++)
        smaller += top->keys.items[i] < key;
    return smaller;
}

bool mlc_top_finish(MlcArena *arena, MlcTop *top, MlcCandidates *best)
{
    if (top->keys.count > top->k)
        mlc_top_thin_out(top);
    if (!MLC_RESERVE(arena, best, top->keys.count))
        return false;
    best->count = top->keys.count;
    bool is_sorted = top->k <= MLC_TOP_CHAIN_LIMIT, is_short = best->count <= COUNTING_LIMIT;
    for (size_t i = 0; i < best->count; i++) {
        uint64_t key = top->keys.items[i];
        size_t place = !is_sorted && is_short ? count_smaller(top, key) : i;
        best->items[place] = (MlcCandidate){(uint32_t)key, 0 - mlc_order_value(key)};
    }
    if (!is_sorted && !is_short)
        mlc_sort_candidates(best->items, best->count);
    return true;
}
