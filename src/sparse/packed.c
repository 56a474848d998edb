#include "sparse/packed.h"

static bool is_packable(uint32_t id, float value)
{
    return id < MLC_PACKED_IDS && mlc_pack_value(value) > 0;
}

static size_t entry_count(const MlcMatrix *matrix)
{
    size_t count = 0;
    for (uint32_t row = 0; row < matrix->row_count; row++)
        count += matrix->rows[row].count;
    return count;
}

bool mlc_pack_rows(MlcArena *arena, const MlcMatrix *matrix, MlcLists *rows)
{
    size_t *starts = MLC_NEW(arena, size_t, (size_t)matrix->row_count + 1), count = 0;
    uint32_t *packed = MLC_NEW(arena, uint32_t, entry_count(matrix));
    if (!starts || !packed)
        return false;
    for (uint32_t row = 0; row < matrix->row_count; row++) {
        if (!mlc_poll_at(arena->ctx, row))
            return false;
        for (uint32_t i = 0; i < matrix->rows[row].count; i++) {
            MlcEntry entry = matrix->rows[row].entries[i];
            if (is_packable(entry.column, entry.value))
                packed[count++] = entry.column << 8 | mlc_pack_value(entry.value);
        }
        starts[row + 1] = count;
    }
    *rows = (MlcLists){starts, packed, matrix->row_count};
    return true;
}

static bool transpose(MlcArena *arena, const MlcMatrix *matrix, MlcLists *columns)
{
    uint32_t rows = MLC_MIN(matrix->row_count, MLC_PACKED_IDS);
    /* Counted two places up, so that filling leaves each start in its own place. */
    size_t *starts = MLC_NEW(arena, size_t, (size_t)matrix->column_count + 2);
    uint32_t *packed = MLC_NEW(arena, uint32_t, entry_count(matrix));
    if (!starts || !packed)
        return false;
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t row = 0; row < rows; row++) {
            if (!mlc_poll_at(arena->ctx, row))
                return false;
            for (uint32_t i = 0; i < matrix->rows[row].count; i++) {
                MlcEntry entry = matrix->rows[row].entries[i];
                if (!is_packable(row, entry.value))
                    continue;
                if (pass == 0)
                    starts[entry.column + 2]++;
                else
                    packed[starts[entry.column + 1]++] = row << 8 | mlc_pack_value(entry.value);
            }
        }
        for (uint32_t column = 0; pass == 0 && column < matrix->column_count; column++)
            starts[column + 2] += starts[column + 1];
    }
    *columns = (MlcLists){starts, packed, matrix->column_count};
    return true;
}

/* Copies the wanted entries with the largest values, in their order. */
static void keep_largest(MlcList column, uint32_t wanted, uint32_t *kept)
{
    uint32_t with_value[MLC_PACKED_ONE + 1] = {0}, lowest = MLC_PACKED_ONE, room = wanted;
    for (uint32_t i = 0; i < column.count; i++)
        with_value[column.ids[i] & 0xFF]++;
    for (; with_value[lowest] < room; lowest--)
        room -= with_value[lowest];
    for (uint32_t i = 0; i < column.count; i++) {
        uint32_t value = column.ids[i] & 0xFF;
        if (value > lowest || (value == lowest && room > 0)) {
            room -= value == lowest;
            *kept++ = column.ids[i];
        }
    }
}

bool mlc_pack_columns(MlcArena *arena, const MlcMatrix *matrix, uint32_t most_entries,
                      MlcLists *columns)
{
    MLC_SCRATCH(scratch, arena->ctx);
    MlcLists whole;
    size_t *starts = MLC_NEW(arena, size_t, (size_t)matrix->column_count + 1);
    if (!starts || !transpose(&scratch, matrix, &whole))
        return false;
    for (uint32_t i = 0; i < whole.count; i++)
        starts[i + 1] = starts[i] + MLC_MIN(mlc_list(&whole, i).count, most_entries);
    uint32_t *packed =
        MLC_NEW(arena, uint32_t, starts[whole.count] + MLC_IMAGE_SLACK / sizeof(uint32_t));
    for (uint32_t i = 0; packed && i < whole.count; i++) {
        MlcList column = mlc_list(&whole, i);
        if (!mlc_poll_at(arena->ctx, i))
            return false;
        if (column.count > most_entries)
            keep_largest(column, most_entries, packed + starts[i]);
        else
            memcpy(packed + starts[i], column.ids, column.count * sizeof(*packed));
    }
    *columns = (MlcLists){starts, packed, whole.count};
    return packed != NULL;
}

float mlc_packed_dot(MlcList row, const uint8_t *spread)
{
    uint32_t sum = 0;
#pragma GCC unroll 4
    for (uint32_t i = 0; i < row.count; i++)
        sum += (row.ids[i] & 0xFF) * spread[row.ids[i] >> 8];
    return (float)sum * (1.0F / (MLC_PACKED_ONE * MLC_PACKED_ONE));
}

/*
 * Copies the columns end to end, each entry beside the query's value. Most columns are short, and
 * copying a fixed stretch of each leaves one long loop in place of many unpredictable ones.
 */
static bool line_up_columns(MlcMatcher *matcher, const MlcLists *columns, MlcSparseRow query,
                            size_t *total)
{
    enum {
        STRETCH = MLC_IMAGE_SLACK / sizeof(uint32_t)
    };
    size_t most = STRETCH;
    for (uint32_t i = 0; i < query.count; i++) {
        MlcList column = mlc_list(columns, query.entries[i].column);
        __builtin_prefetch(column.ids);
        __builtin_prefetch(column.ids + STRETCH - 1);
        most += column.count;
    }
    if (!MLC_RESERVE(matcher->arena, &matcher->matched, most) ||
        !MLC_RESERVE(matcher->arena, &matcher->factors, most))
        return false;
    uint32_t *entries = matcher->matched.items;
    float *factors = matcher->factors.items;
    size_t count = 0;
    for (uint32_t i = 0; i < query.count; i++) {
        MlcList column = mlc_list(columns, query.entries[i].column);
        float factor = query.entries[i].value / MLC_PACKED_ONE;
        uint32_t at = 0;
        do {
            memcpy(entries + count + at, column.ids + at, STRETCH * sizeof(uint32_t));
            for (int j = 0; j < STRETCH; j++)
                factors[count + at + j] = factor;
            at += STRETCH;
        } while (at < column.count);
        count += column.count;
    }
    *total = count;
    return true;
}

/* Sums the lined-up entries, and leaves the distinct ids in their place. */
static void add_entries(MlcMatcher *matcher, size_t total)
{
    float *cosines = matcher->cosines.items;
    uint32_t *matched = matcher->matched.items;
    const float *factors = matcher->factors.items;
    size_t count = 0;
    for (size_t i = 0; i < total; i++) {
        uint32_t entry = matched[i], id = entry >> 8;
        matched[count] = id;
        count += mlc_load32(&cosines[id]) == 0;
        /* Never adding 0 means that an id is listed once. */
        cosines[id] += factors[i] * (float)(entry & 0xFF) + 1e-12F;
    }
    matcher->matched.count = count;
}

bool mlc_match(MlcMatcher *matcher, const MlcLists *columns, uint32_t id_count, MlcSparseRow query,
               size_t k)
{
    MlcArena *arena = matcher->arena;
    for (uint32_t i = 0; i < query.count; i++)
        __builtin_prefetch(&columns->starts[query.entries[i].column]);
    if (!MLC_RESERVE(arena, &matcher->cosines, id_count) || !mlc_top_start(arena, &matcher->top, k))
        return false;
    float *cosines = matcher->cosines.items;
    for (size_t i = 0; i < matcher->matched.count; i++)
        cosines[matcher->matched.items[i]] = 0;
    matcher->matched.count = 0;

    size_t total;
    if (!line_up_columns(matcher, columns, query, &total))
        return false;
    add_entries(matcher, total);
    for (size_t i = 0; i < matcher->matched.count; i++) {
        uint32_t id = matcher->matched.items[i];
        if (cosines[id] >= matcher->top.floor)
            mlc_top_offer(&matcher->top, (MlcCandidate){id, cosines[id]});
    }
    return mlc_top_finish(arena, &matcher->top, &matcher->best);
}
