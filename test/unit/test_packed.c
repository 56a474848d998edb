/* Packed rows and inverted indexes, against brute force. */
#include "random_rows.h"
#include "sparse/packed.h"

enum {
    ROWS = 60,
    COLUMNS = 30,
    ENTRIES = 6
};

/* Each value of a product of two rows of length 1 is off by at most half a step. */
#define TOLERANCE (sqrt(ENTRIES) / MLC_PACKED_ONE)

static MlcMatrix random_matrix(MlcArena *arena, MlcRandom *random)
{
    MlcSparseRow *rows = NEW(arena, MlcSparseRow, ROWS);
    for (int i = 1; i < ROWS; i++)
        rows[i] = random_row(arena, random, ENTRIES, COLUMNS - 1);
    return (MlcMatrix){rows, ROWS, COLUMNS, {0}}; /* the first row and the last column are empty */
}

static double dot(MlcSparseRow a, MlcSparseRow b)
{
    double sum = 0;
    for (uint32_t i = 0; i < a.count; i++)
        sum += (double)a.entries[i].value * value_at(b, a.entries[i].column);
    return sum;
}

static void a_packed_row_keeps_its_cosines(void **state)
{
    MlcArena *arena = *state;
    MlcRandom random = {1};
    MlcMatrix matrix = random_matrix(arena, &random);
    MlcLists packed;
    assert_ok(arena->ctx, mlc_pack_rows(arena, &matrix, &packed));
    MlcSparseRow query = random_row(arena, &random, ENTRIES, COLUMNS);
    uint8_t spread[COLUMNS];
    for (uint32_t column = 0; column < COLUMNS; column++)
        spread[column] = mlc_pack_value(value_at(query, column));
    for (size_t i = 0; i < ROWS; i++)
        assert_near(mlc_packed_dot(mlc_list(&packed, i), spread), dot(matrix.rows[i], query),
                    TOLERANCE);
}

static void a_column_keeps_its_largest_values(void **state)
{
    MlcArena *arena = *state;
    MlcRandom random = {2};
    MlcMatrix matrix = random_matrix(arena, &random);
    for (uint32_t most = 1; most < 20; most += 3) {
        MlcLists columns;
        assert_ok(arena->ctx, mlc_pack_columns(arena, &matrix, most, &columns));
        for (uint32_t column = 0; column < COLUMNS; column++) {
            MlcList kept = mlc_list(&columns, column);
            uint32_t next = 0, filled = 0, lowest_kept = MLC_PACKED_ONE, highest_dropped = 0;
            for (uint32_t row = 0; row < ROWS; row++) {
                uint32_t value = mlc_pack_value(value_at(matrix.rows[row], column));
                filled += value > 0;
                if (next < kept.count && kept.ids[next] == (row << 8 | value)) {
                    lowest_kept = MLC_MIN(lowest_kept, value);
                    next++;
                } else {
                    highest_dropped = MLC_MAX(highest_dropped, value);
                }
            }
            assert_int_equal(next, kept.count);
            assert_int_equal(kept.count, MLC_MIN(filled, most));
            assert_true(lowest_kept >= highest_dropped);
        }
    }
}

static void a_match_finds_the_nearest_rows(void **state)
{
    MlcArena *arena = *state;
    MlcRandom random = {3};
    MlcMatrix matrix = random_matrix(arena, &random);
    MlcLists columns;
    assert_ok(arena->ctx, mlc_pack_columns(arena, &matrix, ROWS, &columns));
    MlcMatcher matcher = {.arena = arena};
    for (size_t k = 1; k <= ROWS; k += 4) {
        MlcSparseRow query = random_row(arena, &random, ENTRIES, COLUMNS);
        assert_ok(arena->ctx, mlc_match(&matcher, &columns, ROWS, query, k));
        MlcCandidate all[ROWS];
        size_t matching = 0;
        for (uint32_t row = 0; row < ROWS; row++) {
            all[row] = (MlcCandidate){row, matcher.cosines.items[row]};
            assert_near(all[row].log_score, dot(matrix.rows[row], query), TOLERANCE);
            matching += all[row].log_score > 0;
        }
        mlc_sort_candidates(all, ROWS);
        assert_int_equal(matcher.best.count, MLC_MIN(k, matching));
        assert_memory_equal(matcher.best.items, all, matcher.best.count * sizeof(*all));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_packed_row_keeps_its_cosines),
        TEST(a_column_keeps_its_largest_values),
        TEST(a_match_finds_the_nearest_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
