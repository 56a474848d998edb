#include "model/learn/nearest.h"

#include <math.h>

#include "base/cpu.h"
#include "sparse/dense.h"
#include "sparse/packed.h"

/* The shortest lists of postings are read first, until about this many entries have been. */
#define POSTINGS_READ 1000

/* How many examples each way of finding them puts forward to be compared in full. */
#define CANDIDATES 28

/* The embeddings' part of a cosine, where the model has them. */
#define DENSE_FRACTION 0.6F

#define RIDGE 0.2F

/* A key holds a score above the example's number, so that ties do not depend on slots. */
#define SCORE_LIMIT ((1 << 24) - 1)

typedef struct Finder {
    MlcExampleSearch *search;
    const MlcExampleSet *set;
    MlcEmbeddingKind kind;
    uint32_t width; /* 0 without a direction */
    void (*sum_dense)(const int8_t *, const int16_t *, size_t, uint32_t, int32_t *);
    MlcBag bag;
    MlcNearestExamples *nearest;
} Finder;

static inline uint64_t rank_key(uint32_t score, int64_t number)
{
    return (uint64_t)(SCORE_LIMIT - MLC_MIN(score, SCORE_LIMIT)) * MLC_EXAMPLE_NUMBERS +
           (uint64_t)(MLC_EXAMPLE_NUMBERS - 1 - number);
}

static void spread_bag(uint8_t *spread, MlcList bag, bool on)
{
    for (uint32_t i = 0; i < bag.count; i++)
        spread[bag.ids[i] >> 8] = on ? (uint8_t)bag.ids[i] : 0;
}

/* NULL if the example or the text lacks one. */
static const int8_t *direction_of(const Finder *finder, const MlcHeldExample *example)
{
    return finder->width > 0 ? example->directions[finder->kind] : NULL;
}

static float joint_cosine(bool have_directions, float of_words, float of_directions)
{
    float cosine = have_directions
                       ? (1 - DENSE_FRACTION) * of_words + DENSE_FRACTION * of_directions
                       : of_words;
    return MLC_MAX(MLC_MIN(cosine, 1), 0);
}

static int32_t dense_sum(const Finder *finder, const MlcHeldExample *example)
{
    int32_t sum = 0;
    const int8_t *direction = direction_of(finder, example);
    if (direction)
        finder->sum_dense(direction, finder->search->query.items, finder->width, 1, &sum);
    return sum;
}

static bool is_nearer(MlcNearExample a, MlcNearExample b)
{
    return a.cosine > b.cosine || (a.cosine == b.cosine && a.example->number > b.example->number);
}

static void offer(MlcNearestExamples *nearest, MlcNearExample offered)
{
    uint32_t at = nearest->count;
    while (at > 0 && is_nearer(offered, nearest->items[at - 1]))
        at--;
    if (offered.cosine <= 0 || at == MLC_LOCAL_ROWS ||
        (at > 0 && nearest->items[at - 1].example == offered.example))
        return;
    nearest->count = MLC_MIN(nearest->count + 1, MLC_LOCAL_ROWS);
    memmove(&nearest->items[at + 1], &nearest->items[at],
            (nearest->count - 1 - at) * sizeof(offered));
    nearest->items[at] = offered;
}

/* Of the examples in search->keys. */
static void compare_best(const Finder *finder)
{
    MlcExampleSearch *search = finder->search;
    const MlcHeldExample *best[CANDIDATES];
    size_t count = MLC_MIN(search->keys.count, CANDIDATES);
    if (search->keys.count > count)
        mlc_select_smallest(search->keys.items, search->keys.count, count);
    for (size_t i = 0; i < count; i++) {
        best[i] = mlc_example_with_number(
            finder->set,
            MLC_EXAMPLE_NUMBERS - 1 - (int64_t)(search->keys.items[i] % MLC_EXAMPLE_NUMBERS));
        for (size_t at = 0; at < 4; at++)
            __builtin_prefetch((const char *)best[i] + at * MLC_CACHE_LINE);
    }
    MlcList bag = {finder->bag.entries, finder->bag.count};
    spread_bag(search->maker.spread, bag, true);
    for (size_t i = 0; i < count; i++) {
        float cosine = joint_cosine(direction_of(finder, best[i]),
                                    mlc_packed_dot(best[i]->bag, search->maker.spread),
                                    (float)dense_sum(finder, best[i]) * MLC_DIRECTION_QUERY_UNIT);
        offer(finder->nearest, (MlcNearExample){best[i], cosine});
    }
    spread_bag(search->maker.spread, bag, false);
}

/* Leaves each example's part of the dot product in sums, and lists those that have one. */
static void read_postings(const Finder *finder)
{
    MlcExampleSearch *search = finder->search;
    uint32_t count = MLC_MIN(finder->bag.count, MLC_KEY_BAG_ENTRIES);
    MlcList lists[MLC_KEY_BAG_ENTRIES];
    uint64_t order[MLC_KEY_BAG_ENTRIES];
    for (uint32_t i = 0, at; i < count; i++) {
        lists[i] = mlc_postings_of(finder->set, finder->bag.entries[i] >> 8);
        __builtin_prefetch(lists[i].ids);
        uint64_t key = (uint64_t)lists[i].count << 32 | i;
        for (at = i; at > 0 && order[at - 1] > key; at--)
            order[at] = order[at - 1];
        order[at] = key;
    }
    uint32_t *sums = search->sums.items, *matched = search->matched.items;
    size_t matched_count = 0;
    for (size_t i = 0, read = 0; i < count; i++) {
        MlcList list = lists[(uint32_t)order[i]];
        uint32_t value = finder->bag.entries[(uint32_t)order[i]] & MLC_PACKED_ONE;
        if (read > 0 && read + list.count > POSTINGS_READ)
            break;
        read += list.count;
        for (uint32_t j = 0; j < list.count; j++) {
            uint32_t slot = list.ids[j] >> 8;
            matched[matched_count] = slot;
            matched_count += sums[slot] == 0;
            sums[slot] += value * (list.ids[j] & MLC_PACKED_ONE) + 1;
        }
    }
    search->matched.count = matched_count;
}

static void find_by_words(const Finder *finder)
{
    enum {
        BINS = 128,
        BIN_WIDTH = 512
    };
    MlcExampleSearch *search = finder->search;
    read_postings(finder);

    /* A histogram rules most of them out before the slower selection. */
    uint32_t *sums = search->sums.items, histogram[BINS] = {0}, bin = BINS;
    for (size_t i = 0; i < search->matched.count; i++)
        histogram[MLC_MIN(sums[search->matched.items[i]] / BIN_WIDTH, BINS - 1)]++;
    for (uint32_t above = 0; bin > 0 && above < CANDIDATES;)
        above += histogram[--bin];
    search->keys.count = 0;
    for (size_t i = 0; i < search->matched.count; i++) {
        uint32_t slot = search->matched.items[i];
        if (sums[slot] >= bin * BIN_WIDTH)
            search->keys.items[search->keys.count++] =
                rank_key(sums[slot], finder->set->new_numbers.items[slot]);
        sums[slot] = 0;
    }
    compare_best(finder);
}

static bool find_by_direction(const Finder *finder)
{
    const MlcExampleSet *set = finder->set;
    MlcExampleSearch *search = finder->search;
    search->keys.count = 0;
    for (size_t slot = 0; slot < set->slots.count; slot++) {
        int64_t number = set->new_numbers.items[slot];
        int32_t sum = number >= 0 ? dense_sum(finder, set->slots.items[slot]) : 0;
        if (sum > 0)
            search->keys.items[search->keys.count++] = rank_key((uint32_t)sum, number);
        if (!mlc_poll_at(set->arena->ctx, slot))
            return false;
    }
    compare_best(finder);
    return true;
}

static inline float kernel(float cosine)
{
    return cosine * sqrtf(cosine);
}

static void regress(const Finder *finder)
{
    MlcExampleSearch *search = finder->search;
    MlcNearestExamples *nearest = finder->nearest;
    const MlcNearExample *items = nearest->items;
    size_t width = finder->width;
    MlcLocalRidge problem;
    problem.count = nearest->count;
    for (uint32_t i = 0; i < problem.count; i++) {
        problem.with_text[i] = kernel(items[i].cosine);
        const MlcHeldExample *example = items[i].example;
        int32_t sums[MLC_LOCAL_ROWS] = {0};
        const int8_t *own = direction_of(finder, example);
        if (own) {
            int16_t *query = search->query.items;
            memcpy(search->directions.items + i * width, own, width);
            mlc_widen_direction(own, width, query);
            finder->sum_dense(search->directions.items, query, width, i, sums);
        }
        spread_bag(search->maker.spread, example->bag, true);
        for (uint32_t j = 0; j < i; j++)
            problem.between[i][j] =
                kernel(joint_cosine(own && direction_of(finder, items[j].example),
                                    mlc_packed_dot(items[j].example->bag, search->maker.spread),
                                    (float)sums[j] * MLC_DIRECTION_PAIR_UNIT));
        spread_bag(search->maker.spread, example->bag, false);
    }
    nearest->explained = mlc_solve_local_ridge(&problem, RIDGE, nearest->weights);
}

bool mlc_find_nearest_examples(MlcExampleSearch *search, const MlcExampleSet *set,
                               MlcExampleQuery query, MlcNearestExamples *nearest)
{
    MlcArena *arena = set->arena;
    Finder finder = {search,
                     set,
                     query.kind,
                     query.direction ? set->widths[query.kind] : 0,
                     MLC_PICK_KERNEL(arena->ctx, mlc_sum_dense_avx2, mlc_sum_dense_portable),
                     .nearest = nearest};
    nearest->count = 0;
    if (!MLC_RESERVE(arena, &search->sums, set->slots.count) ||
        !MLC_RESERVE(arena, &search->matched, set->slots.count + 1) ||
        !MLC_RESERVE(arena, &search->keys, set->slots.count) ||
        !MLC_RESERVE(arena, &search->query, finder.width) ||
        !MLC_RESERVE(arena, &search->directions, (size_t)MLC_LOCAL_ROWS * finder.width))
        return false;
    mlc_make_bag(&search->maker, query.words, &finder.bag);
    if (finder.width > 0)
        mlc_direction_as_query(query.direction, finder.width, search->query.items);
    find_by_words(&finder);
    /* Reading every direction costs little beside an encoder's pass, or where there are few. */
    bool reads_all = query.kind == MLC_ENCODER_EMBEDDING || set->new_count <= 4 * CANDIDATES;
    if (finder.width > 0 && reads_all && !find_by_direction(&finder))
        return false;
    regress(&finder);
    return true;
}
