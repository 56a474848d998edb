#include "methods/linear/outliers.h"

#include "base/order.h"

#define ROUNDS 8

/*
 * What is near depends on the encoder and the texts, so the measure is the nearest tenth of the
 * unlabelled rows themselves. On held-out intents, this fraction of their cosine parted nine in ten
 * texts on other subjects from all but a few in a hundred of the rest.
 */
#define NEAREST_ONE_IN 10
#define LEAST_FRACTION 0.47F

#define NOTICED_ONE_IN 10

/* A row that is far from the labelled ones may still lie among rows that are near them. */
static const float *smooth(MlcArena *arena, const MlcLists *graph, const float *own)
{
    float *buffers = MLC_NEW(arena, float, 2 * (size_t)graph->count);
    const float *last = own;
    for (size_t round = 0; buffers && round < ROUNDS; round++) {
        float *next = buffers + round % 2 * graph->count;
        for (uint32_t row = 0; row < graph->count; row++) {
            MlcList near = mlc_list(graph, row);
            float sum = 0;
            if (!mlc_poll_at(arena->ctx, row))
                return NULL;
            for (uint32_t i = 0; i < near.count; i++)
                sum += last[near.ids[i]];
            next[row] = near.count > 0 ? (own[row] + sum / (float)near.count) / 2 : own[row];
        }
        last = next;
    }
    return buffers ? last : NULL;
}

const bool *mlc_flag_outliers(MlcArena *arena, const MlcLists *graph, const float *cosines)
{
    MLC_SCRATCH(scratch, arena->ctx);
    uint32_t count = graph->count, nearest = count / NEAREST_ONE_IN + 1, outliers = 0;
    bool *flags = MLC_NEW(arena, bool, count);
    uint64_t *order = MLC_NEW(&scratch, uint64_t, count);
    const float *smoothed = smooth(&scratch, graph, cosines);
    if (!flags || !order || !smoothed)
        return NULL;
    for (uint32_t row = 0; row < count; row++)
        order[row] = mlc_order_key(-cosines[row], row);
    if (nearest < count)
        mlc_select_smallest(order, count, nearest);
    float usual = 1;
    for (uint32_t i = 0; i < nearest; i++)
        usual = MLC_MIN(usual, -mlc_order_value(order[i]));
    for (uint32_t row = 0; row < count; row++)
        outliers += flags[row] = smoothed[row] < LEAST_FRACTION * usual;
    if (outliers > count / NOTICED_ONE_IN + 1)
        mlc_notice(arena->ctx,
                   "If they do belong to a label, label some of them. mlc_review can pick those.",
                   "%u of %u unlabelled rows are unlike all labelled ones, and get no guess",
                   outliers, count);
    return flags;
}
