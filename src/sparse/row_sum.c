#include "sparse/row_sum.h"

#include <math.h>

#define SLOTS_PER_ENTRY 4

bool mlc_add_to_row_sum(MlcArena *arena, MlcRowSum *sum, MlcSparseRow row, float weight)
{
    if (!MLC_RESERVE(arena, &sum->entries, sum->entries.count + row.count))
        return false;
    MlcEntry *added = sum->entries.items + sum->entries.count;
    for (uint32_t i = 0; i < row.count; i++)
        added[i] = (MlcEntry){row.entries[i].column, weight * row.entries[i].value};
    sum->entries.count += row.count;
    return true;
}

bool mlc_finish_row_sum(MlcArena *arena, MlcRowSum *sum, MlcSparseRow *row)
{
    int bits = 4;
    while ((size_t)1 << bits < SLOTS_PER_ENTRY * sum->entries.count)
        bits++;
    size_t mask = ((size_t)1 << bits) - 1;
    if (!MLC_RESERVE(arena, &sum->slots, mask + 1))
        return false;
    uint32_t *slots = memset(sum->slots.items, 0, (mask + 1) * sizeof(*slots)), count = 0;
    MlcEntry *entries = sum->entries.items;
    for (size_t i = 0; i < sum->entries.count; i++) {
        MlcEntry entry = entries[i];
        size_t slot = entry.column * 0x9E3779B97F4A7C15U >> (64 - bits);
        while (slots[slot] && entries[slots[slot] - 1].column != entry.column)
            slot = (slot + 1) & mask;
        if (slots[slot]) {
            entries[slots[slot] - 1].value += entry.value;
        } else {
            entries[count++] = entry;
            slots[slot] = count;
        }
    }
    *row = (MlcSparseRow){entries, count};
    return true;
}

float mlc_row_length(MlcSparseRow row)
{
    float squares = 0;
#pragma omp simd reduction(+ : squares)
    for (uint32_t i = 0; i < row.count; i++)
        squares += row.entries[i].value * row.entries[i].value;
    return sqrtf(squares);
}

void mlc_scale_row_to(MlcSparseRow row, float length)
{
    float before = mlc_row_length(row), scale = before > 0 ? length / before : 0;
    for (uint32_t i = 0; i < row.count; i++)
        row.entries[i].value *= scale;
}
