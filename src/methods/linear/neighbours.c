#include "methods/linear/neighbours.h"

#include "base/parallel.h"
#include "base/top.h"
#include "nn/kernels/gemm.h"

#define BATCH_ROWS 256

/* A row is compared with about this many others, which keeps the time linear in a larger table. */
#define MOST_COMPARED 30000

typedef struct Search {
    MlcContext *ctx;
    MlcDense queries, rows; /* if they are the same, a row is not its own neighbour */
    uint32_t query_count, row_count, k;
    MlcCandidate *nearest; /* [query_count, k]; a log_score is a cosine */
} Search;

static bool search_batch(void *context, size_t batch, int worker)
{
    (void)worker;
    const Search *search = context;
    MLC_SCRATCH(scratch, search->ctx);
    MlcRange own = mlc_batch(batch, BATCH_ROWS, search->query_count);
    bool is_same = search->queries.values == search->rows.values;
    size_t width = search->rows.width, first = 0, step = 1;
    /* A graph needs mutual neighbours, so it compares within windows. Else an even sample does. */
    if (!is_same)
        step = mlc_divide_up(search->row_count, MOST_COMPARED);
    size_t compared = MLC_MIN(search->row_count / step, MOST_COMPARED);
    if (is_same)
        first = MLC_MIN(own.from / (MOST_COMPARED / 2) * (MOST_COMPARED / 2),
                        search->row_count - compared);
    float *cosines = mlc_alloc(&scratch, BATCH_ROWS, compared * sizeof(float));
    if (!cosines)
        return false;
    mlc_gemm(search->ctx, NULL,
             &(MlcGemm){.rows = own.to - own.from,
                        .columns = compared,
                        .depth = width,
                        .left = mlc_row_major(mlc_dense_row(search->queries, own.from), width),
                        .right = mlc_transposed(mlc_dense_row(search->rows, first), width * step),
                        .result = cosines,
                        .result_stride = compared});
    MlcTop top = {0};
    MlcCandidates best = {0};
    for (size_t row = own.from; row < own.to; row++, cosines += compared) {
        if (!mlc_poll(search->ctx) || !mlc_top_start(&scratch, &top, search->k))
            return false;
        for (size_t i = 0; i < compared; i++) {
            if (cosines[i] >= top.floor && !(is_same && first + i == row))
                mlc_top_offer(&top, (MlcCandidate){(uint32_t)(first + i * step), cosines[i]});
        }
        if (!mlc_top_finish(&scratch, &top, &best))
            return false;
        memcpy(search->nearest + row * search->k, best.items, search->k * sizeof(MlcCandidate));
    }
    mlc_advance(search->ctx, 1);
    return true;
}

static bool run_search(MlcArena *arena, Search *search, MlcSpan span)
{
    size_t batches = search->k > 0 ? mlc_divide_up(search->query_count, BATCH_ROWS) : 0;
    search->nearest = MLC_NEW(arena, MlcCandidate, (size_t)search->query_count * search->k);
    mlc_begin_phase(arena->ctx, "finding similar rows", span, batches);
    return search->nearest && mlc_parallel(arena->ctx, batches, search_batch, search);
}

bool mlc_raise_to_nearest(MlcContext *ctx, MlcDense queries, uint32_t query_count, MlcDense rows,
                          uint32_t row_count, MlcSpan span, float *cosines)
{
    MLC_SCRATCH(scratch, ctx);
    Search search = {ctx, queries, rows, query_count, row_count, .k = row_count > 0};
    if (!run_search(&scratch, &search, span))
        return false;
    for (size_t i = 0; i < (size_t)query_count * search.k; i++)
        cosines[i] = MLC_MAX(cosines[i], search.nearest[i].log_score);
    return true;
}

bool mlc_link_neighbours(MlcArena *arena, MlcDense rows, uint32_t count, uint32_t k, MlcSpan span,
                         MlcLists *graph)
{
    MLC_SCRATCH(scratch, arena->ctx);
    k = MLC_MIN(k, count - 1);
    Search search = {arena->ctx, rows, rows, count, count, .k = k};
    size_t *starts = MLC_NEW(arena, size_t, (size_t)count + 2);
    uint32_t *ids = MLC_NEW(arena, uint32_t, (size_t)count * k * 2);
    size_t links = (size_t)count * k;
    if (!starts || !ids || !run_search(&scratch, &search, span))
        return false;

    /* A counting sort. Row r's count goes to starts[r + 2], and its cursor is starts[r + 1]. */
    for (size_t i = 0; i < links; i++) {
        starts[i / k + 2]++;
        starts[search.nearest[i].id + 2]++;
    }
    for (size_t row = 0; row < count; row++)
        starts[row + 2] += starts[row + 1];
    for (size_t i = 0; i < links; i++) {
        ids[starts[i / k + 1]++] = search.nearest[i].id;
        ids[starts[search.nearest[i].id + 1]++] = (uint32_t)(i / k);
    }
    *graph = (MlcLists){starts, ids, count};
    return true;
}
