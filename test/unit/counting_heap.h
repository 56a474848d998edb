/* A host allocator that counts what is in use, and can refuse one request. */
#ifndef MLC_TEST_COUNTING_HEAP_H
#define MLC_TEST_COUNTING_HEAP_H

#include "base/context.h"

/* Start it zeroed, or with refused_request set. */
typedef struct Heap {
    size_t refused_request; /* counting from 1; 0 for none */
    atomic_size_t requests, bytes, peak_bytes;
} Heap;

MlcAllocator heap_allocator(Heap *heap);

#endif
