/* A binary heap of candidates. The caller reserves the room. */
#ifndef MLC_BASE_HEAP_H
#define MLC_BASE_HEAP_H

#include "base/candidate.h"

typedef enum MlcHeapOrder {
    MLC_BEST_ON_TOP,
    MLC_WORST_ON_TOP,
} MlcHeapOrder;

static inline bool mlc_heap_above(MlcCandidate a, MlcCandidate b, MlcHeapOrder order)
{
    return order == MLC_BEST_ON_TOP ? mlc_outranks(a, b) : mlc_outranks(b, a);
}

static inline void mlc_heap_push(MlcCandidates *heap, MlcCandidate added, MlcHeapOrder order)
{
    size_t at = heap->count++;
    for (; at > 0 && mlc_heap_above(added, heap->items[(at - 1) / 2], order); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = added;
}

static inline void mlc_heap_replace_top(MlcCandidates *heap, MlcCandidate added, MlcHeapOrder order)
{
    MlcCandidate *items = heap->items;
    size_t at = 0;
    for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        if (child + 1 < heap->count)
            child += mlc_heap_above(items[child + 1], items[child], order);
        if (!mlc_heap_above(items[child], added, order))
            break;
        items[at] = items[child];
    }
    items[at] = added;
}

static inline MlcCandidate mlc_heap_pop(MlcCandidates *heap, MlcHeapOrder order)
{
    MlcCandidate top = heap->items[0];
    heap->count--;
    mlc_heap_replace_top(heap, heap->items[heap->count], order);
    return top;
}

#endif
