#include "base/arena.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#include "base/bits.h"

#define MEGABYTE ((size_t)1 << 20)
#define HUGE_PAGE (2 * MEGABYTE)
#define FIRST_SLAB_BYTES 4096
#define LARGEST_SLAB_BYTES (4 * MEGABYTE)

/* Sits just before the bytes that the caller sees. */
struct MlcBlock {
    MlcBlock *previous, *next;
    void *allocation;
    size_t bytes;
};

/*
 * Large blocks are mapped, so that they return to the system as soon as they are freed and can use
 * huge pages. Training reads them at random, and small pages cost it many faults and TLB misses.
 */
static bool is_mapped(size_t bytes)
{
#ifdef __SANITIZE_ADDRESS__
    (void)bytes;
    return false;
#else
    return bytes >= HUGE_PAGE;
#endif
}

static void *allocate(const MlcAllocator *allocator, size_t bytes)
{
    if (allocator->allocate_zeroed)
        return allocator->allocate_zeroed(allocator->context, bytes);
    if (!is_mapped(bytes))
        return calloc(1, bytes);
    void *block = mmap(NULL, mlc_round_up(bytes, HUGE_PAGE), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED)
        return NULL;
#ifdef MADV_HUGEPAGE
    /* A huge page that is only partly used would hold memory that the limit does not count. */
    (void)madvise(block, (bytes + MLC_CACHE_LINE) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#endif
    return block;
}

static void release(const MlcAllocator *allocator, void *block, size_t bytes)
{
    if (allocator->allocate_zeroed)
        allocator->release(allocator->context, block, bytes);
    else if (is_mapped(bytes))
        (void)munmap(block, mlc_round_up(bytes, HUGE_PAGE));
    else
        free(block);
}

static bool fail_over_limit(MlcContext *ctx, const char *bound, size_t needed)
{
    return MLC_FAIL(ctx, MLC_OVER_MEMORY_LIMIT,
                    "Use fewer rows, fewer threads, a lower max_chars or a smaller neural model, "
                    "or raise the limit.",
                    "training needs %s %zu MB of memory, but the limit is %zu MB", bound,
                    mlc_divide_up(needed, MEGABYTE), ctx->host.memory_limit / MEGABYTE);
}

static bool charge(MlcContext *ctx, size_t bytes)
{
    pthread_mutex_lock(&ctx->lock);
    size_t needed = ctx->memory_used + bytes;
    bool fits = !ctx->host.memory_limit || needed <= ctx->host.memory_limit;
    if (fits) {
        ctx->memory_used = needed;
        ctx->memory_peak = MLC_MAX(ctx->memory_peak, needed);
    }
    pthread_mutex_unlock(&ctx->lock);
    return fits || fail_over_limit(ctx, "at least", needed);
}

static void refund(MlcContext *ctx, size_t bytes)
{
    pthread_mutex_lock(&ctx->lock);
    ctx->memory_used -= bytes;
    pthread_mutex_unlock(&ctx->lock);
}

bool mlc_expect_memory(MlcContext *ctx, size_t more_bytes)
{
    size_t needed = ctx->memory_used + more_bytes;
    ctx->memory_estimate = MLC_MAX(ctx->memory_estimate, needed);
    if (ctx->host.memory_limit && needed > ctx->host.memory_limit)
        return fail_over_limit(ctx, "about", needed);
    return true;
}

/* The brackets around a name keep out the macros of test/unit/allocation_sites.h. */
void *(mlc_alloc)(MlcArena *arena, size_t count, size_t size)
{
    MlcContext *ctx = arena->ctx;
    size_t bytes;
    /* The bound leaves room for the header, and for sums of sizes, without overflow. */
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4) {
        mlc_record_error(ctx, MLC_OUT_OF_MEMORY, NULL, "cannot allocate %zu items of %zu bytes",
                         count, size);
        return NULL;
    }
    bytes += sizeof(MlcBlock) + MLC_CACHE_LINE;
    if (!charge(ctx, bytes))
        return NULL;
    uint8_t *allocation = allocate(&ctx->host.allocator, bytes);
    if (!allocation) {
        refund(ctx, bytes);
        mlc_record_error(ctx, MLC_OUT_OF_MEMORY, NULL, "out of memory on a request for %zu bytes",
                         bytes);
        return NULL;
    }

    uint8_t *payload = allocation + sizeof(MlcBlock);
    payload += MLC_CACHE_LINE - (uintptr_t)payload % MLC_CACHE_LINE;
#ifdef __SANITIZE_ADDRESS__
    /* The room for alignment would otherwise hide a small overrun. */
    uint8_t *end = payload + count * size;
    ASAN_POISON_MEMORY_REGION(end, (size_t)(allocation + bytes - end));
#endif
    MlcBlock *block = (MlcBlock *)payload - 1;
    pthread_mutex_lock(&ctx->lock);
    *block = (MlcBlock){.next = arena->blocks, .allocation = allocation, .bytes = bytes};
    if (block->next)
        block->next->previous = block;
    arena->blocks = block;
    pthread_mutex_unlock(&ctx->lock);
    return payload;
}

void mlc_free(MlcArena *arena, void *block)
{
    if (!block)
        return;
    MlcContext *ctx = arena->ctx;
    MlcBlock *header = (MlcBlock *)block - 1;
    pthread_mutex_lock(&ctx->lock);
    if (header->next)
        header->next->previous = header->previous;
    if (header->previous)
        header->previous->next = header->next;
    else
        arena->blocks = header->next;
    ctx->memory_used -= header->bytes;
    pthread_mutex_unlock(&ctx->lock);
    release(&ctx->host.allocator, header->allocation, header->bytes);
}

MlcArena *mlc_child_arena(MlcArena *parent)
{
    MlcArena *child = MLC_NEW(parent, MlcArena, 1);
    if (child) {
        pthread_mutex_lock(&parent->ctx->lock);
        *child = (MlcArena){.ctx = parent->ctx, .next_sibling = parent->first_child};
        parent->first_child = child;
        pthread_mutex_unlock(&parent->ctx->lock);
    }
    return child;
}

// NOLINTNEXTLINE(misc-no-recursion): arenas nest only as deeply as the code that makes them
void mlc_arena_release(MlcArena *arena)
{
    for (; arena->first_child; arena->first_child = arena->first_child->next_sibling)
        mlc_arena_release(arena->first_child);
    MlcBlock *next;
    for (MlcBlock *block = arena->blocks; block; block = next) {
        next = block->next;
        refund(arena->ctx, block->bytes);
        release(&arena->ctx->host.allocator, block->allocation, block->bytes);
    }
    arena->blocks = NULL;
}

bool mlc_grow(MlcArena *arena, void *items_field, size_t *capacity, size_t wanted, size_t size)
{
    size_t grown = MLC_MAX(wanted, MLC_MAX(*capacity * 2, 16));
    void *old_items;
    memcpy(&old_items, items_field, sizeof(old_items));
    void *items = mlc_alloc(arena, grown, size);
    if (!items)
        return false;
    if (old_items)
        memcpy(items, old_items, *capacity * size);
    mlc_free(arena, old_items);
    memcpy(items_field, &items, sizeof(items));
    *capacity = grown;
    return true;
}

bool mlc_append_text(MlcArena *arena, MlcBytes *bytes, MlcText text)
{
    if (!MLC_RESERVE(arena, bytes, bytes->count + text.length))
        return false;
    if (text.length > 0)
        memcpy(bytes->items + bytes->count, text.bytes, text.length);
    bytes->count += text.length;
    return true;
}

void *(mlc_pool_take)(MlcArena *arena, MlcPool *pool, size_t bytes)
{
    if (bytes > LARGEST_SLAB_BYTES / 8)
        return mlc_alloc(arena, bytes, 1);
    bytes = mlc_round_up(bytes, 8);
    if (!pool->next || bytes > pool->left) {
        pool->slab_bytes = MLC_MAX(pool->slab_bytes * 2, MLC_MAX(bytes * 2, FIRST_SLAB_BYTES));
        pool->slab_bytes = MLC_MIN(pool->slab_bytes, LARGEST_SLAB_BYTES);
        /* Leaves room for the header, so that a full slab is a whole number of huge pages. */
        pool->left = pool->slab_bytes - 2 * (size_t)MLC_CACHE_LINE;
        pool->next = mlc_alloc(arena, pool->left, 1);
        if (!pool->next)
            return NULL;
    }
    void *piece = pool->next;
    pool->next += bytes;
    pool->left -= bytes;
    return piece;
}
