/*
 * The unit tests' build puts this before every file of the core. It lists each place that
 * allocates, and lets a test refuse the request there, even one that spare room would have met.
 */
#ifndef MLC_TEST_ALLOCATION_SITES_H
#define MLC_TEST_ALLOCATION_SITES_H

#include "nn/autograd/graph.h"

typedef struct AllocationSite {
    const char *file, *function;
    int line;
    bool was_refused;
} AllocationSite;

/* NULL, or what decides. When it refuses, it records the error. */
extern bool (*allow_allocation)(AllocationSite *site, MlcContext *ctx);

/* The linker gathers the section, from __start_allocation_sites to __stop_allocation_sites. */
#define SITE_ALLOWS(ctx)                                                                           \
    (!allow_allocation || ({                                                                       \
        static AllocationSite site_ __attribute__((section("allocation_sites"), aligned(8))) = {   \
            __FILE__, __func__, __LINE__, false};                                                  \
        allow_allocation(&site_, ctx);                                                             \
    }))

#ifdef LIST_ALLOCATION_SITES
#define mlc_alloc(arena, ...) (SITE_ALLOWS((arena)->ctx) ? mlc_alloc(arena, __VA_ARGS__) : NULL)
#define mlc_pool_take(arena, ...)                                                                  \
    (SITE_ALLOWS((arena)->ctx) ? mlc_pool_take(arena, __VA_ARGS__) : NULL)
#define mlc_take(graph, ...) (SITE_ALLOWS((graph)->ctx) ? mlc_take(graph, __VA_ARGS__) : NULL)
#undef MLC_RESERVE
#define MLC_RESERVE(arena, vector, wanted)                                                         \
    (SITE_ALLOWS((arena)->ctx) &&                                                                  \
     (((vector)->items && (size_t)(wanted) <= (vector)->capacity) ||                               \
      mlc_grow(arena, &(vector)->items, &(vector)->capacity, wanted, sizeof(*(vector)->items))))
#endif

#endif
