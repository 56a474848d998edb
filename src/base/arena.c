#include "base/arena.h"

#include <errno.h>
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
    MlcExtent extent; /* once it is sealed */
};

/*
 * Large blocks are mapped, so that they return to the system as soon as they are freed and can use
 * huge pages. Training reads them at random, and small pages cost it many faults and TLB misses.
 */
static bool is_mapped(const MlcHost *host, size_t bytes)
{
#ifdef __SANITIZE_ADDRESS__
    if (!host->open_temporary_file)
        return false;
#endif
    return bytes >= HUGE_PAGE && !host->allocator.allocate_zeroed;
}

static void *allocate(const MlcHost *host, size_t bytes)
{
    if (host->allocator.allocate_zeroed)
        return host->allocator.allocate_zeroed(host->allocator.context, bytes);
    if (!is_mapped(host, bytes))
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

static void release(const MlcHost *host, void *block, size_t bytes)
{
    if (host->allocator.allocate_zeroed) {
        host->allocator.release(host->allocator.context, block, bytes);
    } else if (is_mapped(host, bytes)) {
#ifdef __SANITIZE_ADDRESS__
        ASAN_UNPOISON_MEMORY_REGION(block, bytes);
#endif
        (void)munmap(block, mlc_round_up(bytes, HUGE_PAGE));
    } else {
        free(block);
    }
}

bool mlc_fail_over_limit(MlcContext *ctx)
{
    return MLC_FAIL(ctx, MLC_OVER_MEMORY_LIMIT,
                    "Fewer rows or threads, a lower max_chars or a smaller model need less.",
                    "training needs more memory than the limit of %zu MB",
                    ctx->host.memory_limit / MEGABYTE);
}

static bool fail_to_spill(MlcContext *ctx, int error)
{
    if (error == EFBIG && ctx->host.file_limit)
        return MLC_FAIL(ctx, MLC_OVER_FILE_LIMIT,
                        "Use fewer rows or a lower max_chars, or allow more of either.",
                        "training needs more than %zu MB of memory and %zu MB of temporary file",
                        ctx->host.memory_limit / MEGABYTE, ctx->host.file_limit / MEGABYTE);
    char reason[128];
    return MLC_FAIL(ctx, error == ENOSPC || error == EDQUOT ? MLC_DISK_FULL : MLC_UNREADABLE_FILE,
                    "Free some disk space, use fewer rows, or allow more memory.",
                    "could not write to training's temporary file: %s",
                    strerror_r(error, reason, sizeof(reason)));
}

/* Moves sealed blocks to the file until the bytes fit. */
static bool charge(MlcContext *ctx, size_t bytes)
{
    MlcSpill *spill = &ctx->spill;
    for (bool has_asked = false;; has_asked = true) {
        pthread_mutex_lock(&ctx->lock);
        size_t needed =
            ctx->memory_used + bytes + (spill->spilled.first ? mlc_mapping_allowance(ctx) : 0);
        bool fits = !ctx->host.memory_limit || needed <= ctx->host.memory_limit;
        bool can_spill = spill->waiting.first && (spill->has_file || !has_asked);
        int error = 0;
        if (fits) {
            ctx->memory_used += bytes;
            ctx->memory_peak = MLC_MAX(ctx->memory_peak, needed);
        } else if (can_spill && spill->has_file) {
            size_t moved = 0;
            error = mlc_spill_oldest(spill, ctx->host.file_limit ? ctx->host.file_limit : SIZE_MAX,
                                     &moved);
            ctx->memory_used -= moved;
        } else if (!can_spill) {
            ctx->memory_estimate = MLC_MAX(ctx->memory_estimate, needed);
        }
        pthread_mutex_unlock(&ctx->lock);
        if (fits)
            return true;
        if (!can_spill || error)
            return error ? fail_to_spill(ctx, error) : mlc_fail_over_limit(ctx);
        mlc_open_temporary_file(ctx);
        if (!mlc_poll(ctx))
            return false;
    }
}

static void refund(MlcContext *ctx, size_t bytes, MlcExtent *extent)
{
    pthread_mutex_lock(&ctx->lock);
    ctx->memory_used -= bytes - (extent ? mlc_spill_withdraw(&ctx->spill, extent) : 0);
    pthread_mutex_unlock(&ctx->lock);
}

void mlc_expect_memory(MlcContext *ctx, size_t more_bytes)
{
    ctx->memory_estimate = MLC_MAX(ctx->memory_estimate, ctx->memory_used + more_bytes);
}

bool mlc_require_memory(MlcContext *ctx, size_t more_bytes)
{
    mlc_expect_memory(ctx, more_bytes);
    return !ctx->host.memory_limit || more_bytes <= ctx->host.memory_limit ||
           mlc_fail_over_limit(ctx);
}

void mlc_seal(MlcArena *arena, void *block)
{
    MlcContext *ctx = arena->ctx;
    MlcBlock *header = (MlcBlock *)block - 1;
    if (!ctx->host.open_temporary_file || !is_mapped(&ctx->host, header->bytes))
        return;
    uint8_t *start = block, *end = (uint8_t *)header->allocation + header->bytes;
    pthread_mutex_lock(&ctx->lock);
    mlc_spill_offer(&ctx->spill, &header->extent, start, (size_t)(end - start));
    pthread_mutex_unlock(&ctx->lock);
    atomic_store(&ctx->has_sealed, true);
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
    uint8_t *allocation = allocate(&ctx->host, bytes);
    if (!allocation) {
        refund(ctx, bytes, NULL);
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
    pthread_mutex_unlock(&ctx->lock);
    refund(ctx, header->bytes, &header->extent);
    release(&ctx->host, header->allocation, header->bytes);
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
        refund(arena->ctx, block->bytes, &block->extent);
        release(&arena->ctx->host, block->allocation, block->bytes);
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
        if (pool->seals && pool->slab)
            mlc_seal(arena, pool->slab);
        pool->slab_bytes = MLC_MAX(pool->slab_bytes * 2, MLC_MAX(bytes * 2, FIRST_SLAB_BYTES));
        pool->slab_bytes = MLC_MIN(pool->slab_bytes, LARGEST_SLAB_BYTES);
        /* Leaves room for the header, so that a full slab is a whole number of huge pages. */
        pool->left = pool->slab_bytes - 3 * (size_t)MLC_CACHE_LINE;
        pool->next = pool->slab = mlc_alloc(arena, pool->left, 1);
        if (!pool->next)
            return NULL;
    }
    void *piece = pool->next;
    pool->next += bytes;
    pool->left -= bytes;
    return piece;
}
