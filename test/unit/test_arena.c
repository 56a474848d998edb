/* Arenas, vectors and pools, and their accounting against the memory limit. */
#include "counting_heap.h"
#include "harness.h"

static void blocks_are_zeroed_and_aligned(void **state)
{
    MlcArena *arena = *state;
    for (size_t bytes = 0; bytes < 300; bytes++) {
        uint8_t *block = NEW(arena, uint8_t, bytes);
        assert_int_equal((uintptr_t)block % MLC_CACHE_LINE, 0);
        for (size_t i = 0; i < bytes; i++)
            assert_int_equal(block[i], 0);
        memset(block, 0xFF, bytes);
        mlc_free(arena, block);
    }
    assert_int_equal(arena->ctx->memory_used, 0);
}

static void blocks_can_be_freed_in_any_order(void **state)
{
    MlcArena *arena = *state;
    Heap heap = {0};
    arena->ctx->host.allocator = heap_allocator(&heap);
    void *blocks[6];
    for (size_t i = 0; i < MLC_COUNT_OF(blocks); i++)
        blocks[i] = NEW(arena, char, 100);
    size_t each = heap.bytes / MLC_COUNT_OF(blocks);
    mlc_free(arena, blocks[2]);
    mlc_free(arena, blocks[5]);
    mlc_free(arena, blocks[0]);
    mlc_free(arena, blocks[1]);
    mlc_free(arena, NULL);
    assert_int_equal(heap.bytes, 2 * each);
    assert_int_equal(arena->ctx->memory_used, 2 * each);
    assert_int_equal(arena->ctx->memory_peak, 6 * each);
    mlc_arena_release(arena);
    assert_int_equal(heap.bytes, 0);
}

static void scratch_ends_with_its_scope(void **state)
{
    MlcContext *ctx = ((MlcArena *)*state)->ctx;
    {
        MLC_SCRATCH(scratch, ctx);
        NEW(&scratch, char, 1000);
        assert_true(ctx->memory_used >= 1000);
    }
    assert_int_equal(ctx->memory_used, 0);
}

static void overflowing_sizes_are_refused(void **state)
{
    MlcArena *arena = *state;
    const size_t sizes[][2] = {{SIZE_MAX / 2 + 2, 2}, {SIZE_MAX, 1}, {1, SIZE_MAX - 8}};
    for (size_t i = 0; i < MLC_COUNT_OF(sizes); i++)
        assert_refused(arena->ctx, mlc_alloc(arena, sizes[i][0], sizes[i][1]), MLC_OUT_OF_MEMORY,
                       "cannot allocate");
    MlcIds ids = {0};
    assert_refused(arena->ctx, MLC_RESERVE(arena, &ids, SIZE_MAX / 4 + 2), MLC_OUT_OF_MEMORY,
                   "cannot allocate");
    assert_int_equal(ids.capacity, 0);
}

static void the_limit_covers_all_arenas_of_a_context(void **state)
{
    MlcArena *arena = *state;
    MlcContext *ctx = arena->ctx;
    MLC_SCRATCH(other, ctx);
    ctx->host.memory_limit = 1 << 20;
    void *first = NEW(arena, char, 600000);
    assert_refused(ctx, mlc_alloc(&other, 600000, 1), MLC_OVER_MEMORY_LIMIT, "limit of 1 MB");
    assert_true(ctx->memory_peak <= ctx->host.memory_limit);
    mlc_free(arena, first);
    assert_ok(ctx, mlc_alloc(&other, 600000, 1));
}

static void only_a_certain_need_fails_at_once(void **state)
{
    MlcArena *arena = *state;
    MlcContext *ctx = arena->ctx;
    ctx->host.memory_limit = 4 << 20;
    mlc_expect_memory(ctx, 8 << 20);
    NEW(arena, char, 1 << 20);
    assert_ok(ctx, mlc_require_memory(ctx, 4 << 20));
    assert_refused(ctx, mlc_require_memory(ctx, 5 << 20), MLC_OVER_MEMORY_LIMIT, "limit of 4 MB");
}

static void a_vector_survives_growth_and_a_refusal(void **state)
{
    MlcArena *arena = *state;
    Heap heap = {.refused_request = 5};
    arena->ctx->host.allocator = heap_allocator(&heap);
    MlcIds ids = {0};
    while (ids.count < 10000 && MLC_PUSH(arena, &ids, 7))
        continue;
    assert_refused(arena->ctx, ids.count == 10000, MLC_OUT_OF_MEMORY, "out of memory");
    assert_int_equal(arena->ctx->memory_used, heap.bytes);

    assert_ok(arena->ctx, MLC_RESERVE(arena, &ids, 5000));
    assert_in_range(ids.count, 1, 4999);
    for (size_t i = 0; i < 5000; i++)
        assert_int_equal(ids.items[i], i < ids.count ? 7 : 0);
    mlc_arena_release(arena);
}

static void pool_pieces_never_overlap(void **state)
{
    MlcArena *arena = *state;
    MlcRandom random = {1};
    MlcPool pool = {0};
    uint8_t *pieces[250];
    size_t sizes[250];
    for (size_t i = 0; i < MLC_COUNT_OF(pieces); i++) {
        sizes[i] = i == 100 ? 600000 : mlc_random_below(&random, 1U << i % 16);
        pieces[i] = mlc_pool_take(arena, &pool, sizes[i]);
        assert_ok(arena->ctx, pieces[i]);
        assert_int_equal((uintptr_t)pieces[i] % 8, 0);
        memset(pieces[i], (int)i, sizes[i]);
    }
    for (size_t i = 0; i < MLC_COUNT_OF(pieces); i++) {
        for (size_t at = 0; at < sizes[i]; at++)
            assert_that(pieces[i][at] == i, "piece %zu was overwritten", i);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(blocks_are_zeroed_and_aligned),
        TEST(blocks_can_be_freed_in_any_order),
        TEST(scratch_ends_with_its_scope),
        TEST(overflowing_sizes_are_refused),
        TEST(the_limit_covers_all_arenas_of_a_context),
        TEST(only_a_certain_need_fails_at_once),
        TEST(a_vector_survives_growth_and_a_refusal),
        TEST(pool_pieces_never_overlap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
