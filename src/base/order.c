#include "base/order.h"

#include "base/random.h"

#define DIGIT_BITS 11
#define DIGIT_VALUES (1U << DIGIT_BITS)
#define MINOR_DIGITS 6
#define MAJOR_DIGITS 3

/* Partitions around the last key, without a branch, and returns where that key ends up. */
static size_t partition(uint64_t *keys, size_t count)
{
    uint64_t pivot = keys[count - 1];
    size_t smaller = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t key = keys[i];
        keys[i] = keys[smaller];
        keys[smaller] = key;
        smaller += key < pivot;
    }
    return smaller;
}

void mlc_select_smallest(uint64_t *keys, size_t count, size_t wanted)
{
    MlcRandom random = {count};
    while (wanted > 0 && wanted < count) {
        size_t pick = mlc_random_below(&random, (uint32_t)count);
        uint64_t pivot = keys[pick];
        keys[pick] = keys[count - 1];
        keys[count - 1] = pivot;

        size_t place = partition(keys, count);
        if (place >= wanted) {
            count = place;
        } else {
            keys += place + 1;
            count -= place + 1;
            wanted -= place + 1;
        }
    }
}

static uint32_t digit_of(const MlcSortItem *item, int digit)
{
    uint64_t shifted = digit < MINOR_DIGITS ? item->minor >> (digit * DIGIT_BITS)
                                            : item->major >> ((digit - MINOR_DIGITS) * DIGIT_BITS);
    return (uint32_t)shifted % DIGIT_VALUES;
}

/* False, with nothing moved, where all items share the digit. */
static bool sort_by_digit(const MlcSortItem *from, MlcSortItem *to, size_t count, int digit)
{
    size_t starts[DIGIT_VALUES + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[digit_of(&from[i], digit) + 1]++;
    if (starts[digit_of(&from[0], digit) + 1] == count)
        return false;
    for (uint32_t value = 0; value < DIGIT_VALUES; value++)
        starts[value + 1] += starts[value];
    for (size_t i = 0; i < count; i++)
        to[starts[digit_of(&from[i], digit)]++] = from[i];
    return true;
}

bool mlc_sort_items(MlcContext *ctx, MlcSortItem *items, size_t count)
{
    if (count < 2)
        return true;
    MLC_SCRATCH(scratch, ctx);
    MlcSortItem *sorted = items, *spare = MLC_NEW(&scratch, MlcSortItem, count);
    if (!spare)
        return false;
    for (int digit = 0; digit < MINOR_DIGITS + MAJOR_DIGITS; digit++) {
        if (!mlc_poll(ctx))
            return false;
        if (sort_by_digit(sorted, spare, count, digit)) {
            MlcSortItem *emptied = sorted;
            sorted = spare;
            spare = emptied;
        }
    }
    if (sorted != items)
        memcpy(items, sorted, count * sizeof(*items));
    return true;
}

int mlc_compare_u32(const void *left, const void *right)
{
    uint32_t a = mlc_load32(left), b = mlc_load32(right);
    return (a > b) - (a < b);
}

int mlc_compare_u64(const void *left, const void *right)
{
    uint64_t a = mlc_load64(left), b = mlc_load64(right);
    return (a > b) - (a < b);
}
