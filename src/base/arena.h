/*
 * An arena owns blocks of memory until it is released, so a function that fails can simply
 * return. Blocks are zeroed, aligned to a cache line, and counted against the context's memory
 * limit. Threads may share an arena.
 */
#ifndef MLC_BASE_ARENA_H
#define MLC_BASE_ARENA_H

#include "base/context.h"
#include "base/slice.h"

#define MLC_CACHE_LINE 64

typedef struct MlcBlock MlcBlock;

/* Start one as (MlcArena){.ctx = ctx}. */
typedef struct MlcArena {
    MlcContext *ctx;
    MlcBlock *blocks;
    struct MlcArena *first_child, *next_sibling;
} MlcArena;

/* An arena that can be released on its own, and is released with its parent. Threads may share the
 * parent. */
MlcArena *mlc_child_arena(MlcArena *parent);

/* Frees every block. The arena can be used again. */
void mlc_arena_release(MlcArena *arena);

/* Declares an arena that is released when it goes out of scope. */
#define MLC_SCRATCH(name, owner)                                                                   \
    MlcArena name __attribute__((cleanup(mlc_arena_release))) = {.ctx = (owner)}

/* NULL on failure, which includes an overflow of count * size. A count of 0 is fine. */
void *mlc_alloc(MlcArena *arena, size_t count, size_t size);
#define MLC_NEW(arena, type, count) ((type *)mlc_alloc(arena, count, sizeof(type)))

/* Frees one block early. NULL is fine. */
void mlc_free(MlcArena *arena, void *block);

/*
 * Says that a block will not be written again, and is read mostly in order. If memory runs short,
 * a large one then moves to the host's temporary file, at the same address.
 */
void mlc_seal(MlcArena *arena, void *block);

/* Notes a likely peak of more_bytes beyond what is in use, for the advice in a later error. */
void mlc_expect_memory(MlcContext *ctx, size_t more_bytes);

/* Fails at once if more_bytes that are certain to be needed are more than the limit. */
bool mlc_require_memory(MlcContext *ctx, size_t more_bytes);

/* Records that the limit is too low, and returns false. */
bool mlc_fail_over_limit(MlcContext *ctx);

/* A growing array. Start it zeroed, and always give it the same arena. */
#define MLC_VECTOR(type)                                                                           \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

bool mlc_grow(MlcArena *arena, void *items_field, size_t *capacity, size_t wanted, size_t size);

/* Makes room for wanted items in all. Contents are kept, new room is zeroed, and items is never
 * NULL after. */
#define MLC_RESERVE(arena, vector, wanted)                                                         \
    (((vector)->items && (size_t)(wanted) <= (vector)->capacity) ||                                \
     mlc_grow(arena, &(vector)->items, &(vector)->capacity, wanted, sizeof(*(vector)->items)))

#define MLC_PUSH(arena, vector, ...)                                                               \
    (MLC_RESERVE(arena, vector, (vector)->count + 1) &&                                            \
     ((vector)->items[(vector)->count++] = (__VA_ARGS__), true))

typedef MLC_VECTOR(uint8_t) MlcBytes;
typedef MLC_VECTOR(uint32_t) MlcIds;

bool mlc_append_text(MlcArena *arena, MlcBytes *bytes, MlcText text);

/* Hands out small pieces that never move, without a block for each. Start it zeroed. */
typedef struct MlcPool {
    uint8_t *next;
    size_t left, slab_bytes;
    void *slab;
    bool seals; /* set it if each piece is written for good before the next is taken */
} MlcPool;

/* A piece of bytes, aligned to 8. It lives as long as the arena. */
void *mlc_pool_take(MlcArena *arena, MlcPool *pool, size_t bytes);

/* Such a piece, filled from source, which may be NULL if there are no bytes. */
static inline void *mlc_pool_copy(MlcArena *arena, MlcPool *pool, const void *source, size_t bytes)
{
    void *copy = mlc_pool_take(arena, pool, bytes);
    return copy && bytes > 0 ? memcpy(copy, source, bytes) : copy;
}

#endif
