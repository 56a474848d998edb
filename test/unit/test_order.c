/* Sorting, selection, the heap and the top k, each against qsort. */
#include "base/top.h"
#include "harness.h"

static const size_t counts[] = {0, 1, 2, 3, 23, 24, 25, 49, 50, 51, 1000};

static void keys_order_as_their_values_do(void **state)
{
    const float rising[] = {-INFINITY, -3e38F, -1, -1e-40F, 0, 1e-40F, 0.5F, 1, 3e38F, INFINITY};
    for (size_t i = 0; i < MLC_COUNT_OF(rising); i++) {
        assert_true(mlc_order_value(mlc_order_key(rising[i], 7)) == rising[i]);
        assert_true(mlc_order_key(rising[i], 1) < mlc_order_key(rising[i], 2));
        if (i > 0)
            assert_true(mlc_order_key(rising[i - 1], UINT32_MAX) < mlc_order_key(rising[i], 0));
    }
}

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void selection_puts_the_smallest_first(void **state)
{
    MlcRandom random = {1};
    uint64_t keys[60], sorted[60];
    for (size_t count = 1; count <= MLC_COUNT_OF(keys); count++) {
        for (size_t wanted = 0; wanted <= count; wanted++) {
            for (size_t i = 0; i < count; i++)
                keys[i] = sorted[i] = random_bits(&random);
            mlc_select_smallest(keys, count, wanted);
            qsort(keys, wanted, sizeof(*keys), compare_keys);
            qsort(keys + wanted, count - wanted, sizeof(*keys), compare_keys);
            qsort(sorted, count, sizeof(*keys), compare_keys);
            assert_memory_equal(keys, sorted, count * sizeof(*keys));
        }
    }
}

static int compare_items(const void *left, const void *right)
{
    const MlcSortItem *a = left, *b = right;
    if (a->major != b->major)
        return a->major < b->major ? -1 : 1;
    if (a->minor != b->minor)
        return a->minor < b->minor ? -1 : 1;
    return a->payload < b->payload ? -1 : 1;
}

static void items_sort_stably_on_every_bit(void **state)
{
    MlcArena *arena = *state;
    MlcRandom random = {2};
    /* Narrow masks make ties, and digits that all items share. */
    const uint64_t masks[] = {UINT64_MAX, 0, 3, 0x8000000080000000U, 0x0010000100400800U};
    MlcSortItem items[1000], sorted[1000];
    for (size_t round = 0; round < MLC_COUNT_OF(counts) * MLC_COUNT_OF(masks); round++) {
        size_t count = counts[round / MLC_COUNT_OF(masks)];
        uint64_t mask = masks[round % MLC_COUNT_OF(masks)];
        for (uint32_t i = 0; i < count; i++) {
            uint32_t major = (uint32_t)(random_bits(&random) & mask);
            items[i] = sorted[i] = (MlcSortItem){random_bits(&random) & mask, major, i};
        }
        assert_ok(arena->ctx, mlc_sort_items(arena->ctx, items, count));
        qsort(sorted, count, sizeof(*sorted), compare_items);
        assert_memory_equal(items, sorted, count * sizeof(*items));
    }
}

static int compare_candidates(const void *left, const void *right)
{
    const MlcCandidate *a = left, *b = right;
    if (a->log_score != b->log_score)
        return a->log_score > b->log_score ? -1 : 1;
    return a->id < b->id ? -1 : 1;
}

/* With shuffled ids and many tied scores. */
static MlcCandidate *random_candidates(MlcArena *arena, MlcRandom *random, size_t count)
{
    MlcCandidate *candidates = NEW(arena, MlcCandidate, count);
    for (uint32_t i = 0; i < count; i++)
        candidates[i] = (MlcCandidate){i * 7919 % 10007, -1 - (float)mlc_random_below(random, 40)};
    return candidates;
}

static void the_top_keeps_the_best_and_breaks_ties_by_id(void **state)
{
    MlcArena *arena = *state;
    MlcRandom random = {3};
    MlcTop top = {0};
    MlcCandidates best = {0};
    for (size_t round = 0; round < MLC_COUNT_OF(counts) * MLC_COUNT_OF(counts); round++) {
        size_t count = counts[round / MLC_COUNT_OF(counts)];
        size_t k = counts[round % MLC_COUNT_OF(counts)] + 1, kept = MLC_MIN(k, count);
        MlcCandidate *candidates = random_candidates(arena, &random, count);
        assert_ok(arena->ctx, mlc_top_start(arena, &top, k));
        for (size_t i = 0; i < count; i++) {
            if (candidates[i].log_score >= top.floor)
                mlc_top_offer(&top, candidates[i]);
        }
        assert_int_equal(mlc_top_is_full(&top), count >= k);
        assert_int_equal(top.floor > -INFINITY, count >= k);
        assert_ok(arena->ctx, mlc_top_finish(arena, &top, &best));
        qsort(candidates, count, sizeof(*candidates), compare_candidates);
        assert_int_equal(best.count, kept);
        assert_memory_equal(best.items, candidates, kept * sizeof(*candidates));
    }
}

static void the_heap_pops_the_best_first(void **state)
{
    MlcArena *arena = *state;
    MlcRandom random = {4};
    MlcCandidates heap = {.items = NEW(arena, MlcCandidate, 300)};
    MlcCandidate *candidates = random_candidates(arena, &random, 300);
    for (size_t i = 0; i < 300; i++)
        mlc_heap_push(&heap, candidates[i]);
    qsort(candidates, 300, sizeof(*candidates), compare_candidates);
    for (size_t i = 0; i < 300; i++)
        assert_int_equal(mlc_heap_pop(&heap).id, candidates[i].id);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(keys_order_as_their_values_do),  TEST(selection_puts_the_smallest_first),
        TEST(items_sort_stably_on_every_bit), TEST(the_top_keeps_the_best_and_breaks_ties_by_id),
        TEST(the_heap_pops_the_best_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
