#include "methods/linear/outliers.h"

#include <stdlib.h>

#include "base/order.h"
#include "sparse/dense.h"

#define ROUNDS 8

/*
 * What is near depends on the encoder and the texts, so the measure is the nearest tenth of the
 * unlabelled rows themselves. On held-out intents, this fraction of their cosine parted nine in ten
 * texts on other subjects from all but a few in a hundred of the rest.
 */
#define NEAREST_ONE_IN 10
#define LEAST_FRACTION 0.47F

#define SAMPLED_ROWS 63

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

/* The median cosine of a labelled row with the nearest other, or 0 if there is no other. */
static bool find_labelled_cosine(MlcContext *ctx, MlcDense rows, uint32_t count, float *median)
{
    uint64_t order[SAMPLED_ROWS] = {0};
    uint32_t sampled = MLC_MIN(count, SAMPLED_ROWS);
    for (uint32_t i = 0; i < sampled; i++) {
        uint32_t row = (uint32_t)((uint64_t)i * count / sampled);
        float nearest = 0;
        for (uint32_t other = 0; other < count; other++) {
            if (!mlc_poll_at(ctx, other))
                return false;
            float cosine =
                mlc_dense_dot(mlc_dense_row(rows, row), mlc_dense_row(rows, other), rows.width);
            nearest = other == row ? nearest : MLC_MAX(nearest, cosine);
        }
        order[i] = mlc_order_key(nearest, i);
    }
    qsort(order, sampled, sizeof(*order), mlc_compare_u64);
    *median = sampled > 0 ? mlc_order_value(order[sampled / 2]) : 0;
    return true;
}

const bool *mlc_flag_outliers(MlcArena *arena, const MlcLists *graph, const float *cosines,
                              MlcDense labelled, uint32_t labelled_count)
{
    MLC_SCRATCH(scratch, arena->ctx);
    uint32_t count = graph->count, nearest = count / NEAREST_ONE_IN + 1, outliers = 0;
    bool *flags = MLC_NEW(arena, bool, count);
    uint64_t *order = MLC_NEW(&scratch, uint64_t, count);
    const float *smoothed = smooth(&scratch, graph, cosines);
    float among_labelled;
    if (!flags || !order || !smoothed ||
        !find_labelled_cosine(arena->ctx, labelled, labelled_count, &among_labelled))
        return NULL;
    for (uint32_t row = 0; row < count; row++)
        order[row] = mlc_order_key(-cosines[row], row);
    if (nearest < count)
        mlc_select_smallest(order, count, nearest);
    float usual = 1;
    for (uint32_t i = 0; i < nearest; i++)
        usual = MLC_MIN(usual, -mlc_order_value(order[i]));
    /* People may have left just those rows unlabelled that no label fits. */
    usual = MLC_MAX(usual, among_labelled);
    for (uint32_t row = 0; row < count; row++)
        outliers += flags[row] = smoothed[row] < LEAST_FRACTION * usual;
    if (outliers > count / NOTICED_ONE_IN + 1)
        mlc_notice(arena->ctx,
                   "If they do belong to a label, label some of them. mlc_review can pick those.",
                   "%u of %u unlabelled rows are unlike all labelled ones, and get no guess",
                   outliers, count);
    return flags;
}
