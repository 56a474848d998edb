/* A binary heap of candidates with the best on top. The caller reserves the room. */
#ifndef MLC_BASE_HEAP_H
#define MLC_BASE_HEAP_H

#include "base/candidate.h"

static inline void mlc_heap_push(MlcCandidates *heap, MlcCandidate added)
{
    size_t at = heap->count++;
    for (; at > 0 && mlc_outranks(added, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = added;
}

static inline MlcCandidate mlc_heap_pop(MlcCandidates *heap)
{
    MlcCandidate *items = heap->items, top = items[0], last = items[--heap->count];
    size_t at = 0;
    for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        if (child + 1 < heap->count)
            child += mlc_outranks(items[child + 1], items[child]);
        if (!mlc_outranks(items[child], last))
            break;
        items[at] = items[child];
    }
    items[at] = last;
    return top;
}

#endif
