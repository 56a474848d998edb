#include "model/rerank/count_levels.h"

#include <math.h>

#include "base/order.h"

typedef MLC_VECTOR(MlcSortItem) Counts; /* a label's rows outside a fold, and those in it */

static bool count_fold(MlcArena *scratch, const MlcRowStore *store, uint8_t fold, Counts *counts)
{
    size_t first = counts->count, label_count = store->label_set.labels.count;
    if (!MLC_RESERVE(scratch, counts, first + label_count))
        return false;
    MlcSortItem *labels = memset(counts->items + first, 0, label_count * sizeof(*labels));
    counts->count += label_count;
    for (size_t i = 0; i < store->rows.count; i++) {
        const MlcStoredRow *row = &store->rows.items[i];
        MlcList list = mlc_stored_labels(store, i);
        if (!mlc_poll_at(scratch->ctx, i))
            return false;
        for (uint32_t j = 0; j < list.count; j++) {
            labels[list.ids[j]].major += mlc_is_learnt(row, fold);
            labels[list.ids[j]].payload += row->fold == fold && row->origin == MLC_FROM_QUERY;
        }
    }
    return true;
}

/* Pools the last level with those before it, for as long as it does not rise above them. */
static void pool_violators(MlcCountLevels *levels)
{
    for (; levels->count > 1; levels->count--) {
        MlcCountLevel *last = &levels->items[levels->count - 1], *before = last - 1;
        if (last->held_out * before->labels > before->held_out * last->labels)
            return;
        before->labels += last->labels;
        before->rows += last->rows;
        before->held_out += last->held_out;
    }
}

bool mlc_find_count_levels(MlcArena *arena, const MlcRowStore *store, uint8_t fold_count,
                           MlcCountLevels *levels)
{
    MLC_SCRATCH(scratch, arena->ctx);
    Counts counts = {0};
    *levels = (MlcCountLevels){0};
    for (uint8_t fold = 0; fold < fold_count; fold++) {
        if (!count_fold(&scratch, store, fold, &counts))
            return false;
    }
    if (!mlc_sort_items(arena->ctx, counts.items, counts.count))
        return false;
    for (size_t i = 0; i < counts.count;) {
        MlcCountLevel level = {.from = counts.items[i].major};
        for (; i < counts.count && counts.items[i].major == level.from; i++) {
            level.labels++;
            level.rows += level.from;
            level.held_out += counts.items[i].payload;
        }
        if (level.from > 0 && !MLC_PUSH(arena, levels, level))
            return false;
        pool_violators(levels);
    }
    return true;
}

uint32_t mlc_pooled_count(const MlcCountLevels *levels, uint32_t count)
{
    if (levels->count == 0 || count < levels->items[0].from)
        return count;
    size_t low = 0;
    for (size_t left = levels->count; left > 1; left -= left / 2)
        low += levels->items[low + left / 2].from <= count ? left / 2 : 0;
    return (uint32_t)lround(levels->items[low].rows / levels->items[low].labels);
}
