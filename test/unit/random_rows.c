#include "random_rows.h"

MlcSparseRow random_row(MlcArena *arena, MlcRandom *random, uint32_t count, uint32_t column_count)
{
    MlcSparseRow row = {NEW(arena, MlcEntry, count), 0};
    while (row.count < count) {
        uint32_t column = mlc_random_below(random, column_count);
        if (value_at(row, column) == 0)
            row.entries[row.count++] = (MlcEntry){column, random_between(random, 0.2F, 1)};
    }
    scale_to_length_one(row);
    return row;
}

void scale_to_length_one(MlcSparseRow row)
{
    float squares = 0;
    for (uint32_t i = 0; i < row.count; i++)
        squares += row.entries[i].value * row.entries[i].value;
    for (uint32_t i = 0; i < row.count; i++)
        row.entries[i].value /= sqrtf(squares);
}

float value_at(MlcSparseRow row, uint32_t column)
{
    for (uint32_t i = 0; i < row.count; i++) {
        if (row.entries[i].column == column)
            return row.entries[i].value;
    }
    return 0;
}
