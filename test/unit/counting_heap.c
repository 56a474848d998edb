#include "counting_heap.h"

#include <stdlib.h>

static void *allocate_zeroed(void *context, size_t bytes)
{
    Heap *heap = context;
    if (++heap->requests == heap->refused_request)
        return NULL;
    size_t in_use = atomic_fetch_add(&heap->bytes, bytes) + bytes;
    size_t peak = atomic_load(&heap->peak_bytes);
    while (peak < in_use && !atomic_compare_exchange_weak(&heap->peak_bytes, &peak, in_use))
        continue;
    return calloc(1, bytes);
}

static void release(void *context, void *block, size_t bytes)
{
    Heap *heap = context;
    heap->bytes -= bytes;
    free(block);
}

MlcAllocator heap_allocator(Heap *heap)
{
    return (MlcAllocator){allocate_zeroed, release, heap};
}
