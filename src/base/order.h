/* Sorting and selecting on integer keys, without the call per comparison that qsort makes. */
#ifndef MLC_BASE_ORDER_H
#define MLC_BASE_ORDER_H

#include "base/arena.h"
#include "base/bits.h"

/* A key that orders by value and then by index. Its low half is the index. */
static inline uint64_t mlc_order_key(float value, uint32_t index)
{
    uint32_t bits = mlc_load32(&value);
    bits ^= (0U - (bits >> 31)) | 0x80000000U;
    return (uint64_t)bits << 32 | index;
}

static inline float mlc_order_value(uint64_t key)
{
    uint32_t bits = (uint32_t)(key >> 32);
    bits ^= ((bits >> 31) - 1) | 0x80000000U;
    float value;
    memcpy(&value, &bits, sizeof(value));
    return value;
}

/* Ascending, for qsort and bsearch. */
int mlc_compare_u32(const void *left, const void *right);
int mlc_compare_u64(const void *left, const void *right);

/* Moves the wanted smallest keys to the front, in no order. The keys must be distinct. */
void mlc_select_smallest(uint64_t *keys, size_t count, size_t wanted);

typedef struct MlcSortItem {
    uint64_t minor;
    uint32_t major;
    uint32_t payload;
} MlcSortItem;

/* Ascending by major, then by minor. Stable. */
bool mlc_sort_items(MlcContext *ctx, MlcSortItem *items, size_t count);

#endif
