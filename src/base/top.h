/* Picks the best candidates: the top k of a stream, or one at a time from a heap. */
#ifndef MLC_BASE_TOP_H
#define MLC_BASE_TOP_H

#include "base/candidate.h"
#include "base/order.h"

/*
 * Up to this k, the best are kept in order by a chain of compare-and-swaps with no branch. Beyond
 * it, candidates are gathered and thinned out whenever there are twice too many.
 */
#define MLC_TOP_CHAIN_LIMIT 12

/* Start it zeroed, and reuse it. */
typedef struct MlcTop {
    MLC_VECTOR(uint64_t) keys; /* smaller is better */
    size_t k;
    float floor; /* no candidate below this can be among the best */
} MlcTop;

/* k is at least 1. */
bool mlc_top_start(MlcArena *arena, MlcTop *top, size_t k);

void mlc_top_thin_out(MlcTop *top);

/* The ids offered must be distinct, and the scores finite. */
static inline void mlc_top_offer(MlcTop *top, MlcCandidate candidate)
{
    uint64_t *keys = top->keys.items, key = mlc_order_key(0 - candidate.log_score, candidate.id);
    size_t k = top->k;
    if (k > MLC_TOP_CHAIN_LIMIT) {
        keys[top->keys.count++] = key;
        if (top->keys.count == k || top->keys.count == 2 * k)
            mlc_top_thin_out(top);
        return;
    }
    for (size_t i = 0; i < k; i++) {
        uint64_t held = keys[i];
        keys[i] = MLC_MIN(held, key);
        key = MLC_MAX(held, key);
    }
    top->keys.count = MLC_MIN(top->keys.count + 1, k);
    top->floor = 0 - mlc_order_value(keys[k - 1]);
}

static inline bool mlc_top_is_full(const MlcTop *top)
{
    return top->keys.count >= top->k;
}

/* Replaces the contents of best, which grows in arena. They come best first. */
bool mlc_top_finish(MlcArena *arena, MlcTop *top, MlcCandidates *best);

/* A binary heap with the best on top. The caller reserves the room. */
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
