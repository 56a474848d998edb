#include "model/review/coverage.h"

#include <math.h>

#define NEIGHBOURS 20

/* One word in eight may differ. */
#define NEAR_DUPLICATE_COSINE 0.8F

struct MlcCoverage {
    MlcArena *arena;
    const MlcMatrix *matrix;
    const MlcCoveredRow *rows;
    MlcLists columns;
    MlcMatcher matcher;
    float *covered;           /* by row */
    uint32_t *group_picks;    /* by group */
    MlcCandidate *neighbours; /* [rows, NEIGHBOURS], with cosines; those left over have 0 */
};

MlcCoverage *mlc_coverage_create(MlcArena *arena, const MlcMatrix *matrix,
                                 const MlcCoveredRow *rows, uint32_t group_count)
{
    MlcCoverage *coverage = MLC_NEW(arena, MlcCoverage, 1);
    if (!coverage)
        return NULL;
    *coverage = (MlcCoverage){
        .arena = arena,
        .matrix = matrix,
        .rows = rows,
        .matcher.arena = arena,
        .covered = MLC_NEW(arena, float, matrix->row_count),
        .group_picks = MLC_NEW(arena, uint32_t, group_count),
        .neighbours = MLC_NEW(arena, MlcCandidate, (size_t)matrix->row_count * NEIGHBOURS)};
    if (!coverage->covered || !coverage->group_picks || !coverage->neighbours ||
        !mlc_pack_columns(arena, matrix, UINT32_MAX, &coverage->columns))
        return NULL;
    return coverage;
}

static bool match(MlcCoverage *coverage, MlcSparseRow text, size_t k)
{
    return mlc_poll(coverage->arena->ctx) &&
           mlc_match(&coverage->matcher, &coverage->columns, coverage->matrix->row_count, text, k);
}

bool mlc_cover(MlcCoverage *coverage, MlcSparseRow text)
{
    const MlcMatcher *matcher = &coverage->matcher;
    if (!match(coverage, text, 1))
        return false;
    for (size_t i = 0; i < matcher->matched.count; i++) {
        uint32_t row = matcher->matched.items[i];
        coverage->covered[row] = MLC_MAX(coverage->covered[row], matcher->cosines.items[row]);
    }
    return true;
}

static MlcCandidate gain_of(const MlcCoverage *coverage, uint32_t row)
{
    const MlcCandidate *neighbours = coverage->neighbours + (size_t)row * NEIGHBOURS;
    const MlcCoveredRow *own = &coverage->rows[row];
    float gain = 0;
    for (size_t i = 0; i < NEIGHBOURS; i++) {
        MlcCandidate other = neighbours[i];
        gain += coverage->rows[other.id].weight *
                MLC_MAX(other.log_score - coverage->covered[other.id], 0);
    }
    float picks = (float)coverage->group_picks[own->group];
    return (MlcCandidate){row, own->weight * gain / sqrtf(1 + picks)};
}

/* Gains only fall, so one that is up to date and still on top is the best (Minoux, 1978). */
bool mlc_pick_rows(MlcCoverage *coverage, size_t n, MlcRanking *picks)
{
    const MlcMatrix *matrix = coverage->matrix;
    const MlcCandidates *best = &coverage->matcher.best;
    MlcCandidates heap = {0};
    MlcCandidate *picked = MLC_NEW(coverage->arena, MlcCandidate, MLC_MIN(n, matrix->row_count));
    if (!picked || !MLC_RESERVE(coverage->arena, &heap, matrix->row_count))
        return false;
    for (uint32_t row = 0; row < matrix->row_count; row++) {
        if (!match(coverage, matrix->rows[row], NEIGHBOURS))
            return false;
        for (size_t i = 0; i < best->count; i++)
            coverage->neighbours[(size_t)row * NEIGHBOURS + i] = best->items[i];
        mlc_heap_push(&heap, gain_of(coverage, row));
    }
    *picks = (MlcRanking){picked, 0};
    for (size_t step = 0; picks->count < n && heap.count > 0; step++) {
        if (!mlc_poll_at(coverage->arena->ctx, step))
            return false;
        MlcCandidate top = gain_of(coverage, mlc_heap_pop(&heap).id);
        if (coverage->covered[top.id] >= NEAR_DUPLICATE_COSINE)
            continue;
        if (heap.count > 0 && mlc_outranks(heap.items[0], top)) {
            mlc_heap_push(&heap, top);
            continue;
        }
        picked[picks->count++] = top;
        coverage->group_picks[coverage->rows[top.id].group]++;
        if (!mlc_cover(coverage, matrix->rows[top.id]))
            return false;
    }
    return true;
}
