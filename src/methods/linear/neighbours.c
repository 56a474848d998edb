#include "methods/linear/neighbours.h"

#include "base/parallel.h"
#include "base/top.h"
#include "nn/kernels/gemm.h"

#define BATCH_ROWS 256

/* A row is compared with about this many others, which keeps the time linear in a larger table. */
#define MOST_COMPARED 30000

typedef struct Search {
    MlcContext *ctx;
    MlcDense rows;
    uint32_t count, k;
    uint32_t *nearest; /* [count, k] */
} Search;

static bool search_batch(void *context, size_t batch, int worker)
{
    (void)worker;
    const Search *search = context;
    MLC_SCRATCH(scratch, search->ctx);
    MlcRange own = mlc_batch(batch, BATCH_ROWS, search->count);
    size_t width = search->rows.width, compared = MLC_MIN(search->count, MOST_COMPARED);
    size_t first =
        MLC_MIN(own.from / (MOST_COMPARED / 2) * (MOST_COMPARED / 2), search->count - compared);
    float *cosines = mlc_alloc(&scratch, BATCH_ROWS, compared * sizeof(float));
    if (!cosines)
        return false;
    mlc_gemm(search->ctx, NULL,
             &(MlcGemm){.rows = own.to - own.from,
                        .columns = compared,
                        .depth = width,
                        .left = mlc_row_major(mlc_dense_row(search->rows, own.from), width),
                        .right = mlc_transposed(mlc_dense_row(search->rows, first), width),
                        .result = cosines,
                        .result_stride = compared});
    MlcTop top = {0};
    MlcCandidates best = {0};
    for (size_t row = own.from; row < own.to; row++, cosines += compared) {
        if (!mlc_poll(search->ctx) || !mlc_top_start(&scratch, &top, search->k))
            return false;
        for (size_t i = 0; i < compared; i++) {
            if (cosines[i] >= top.floor && first + i != row)
                mlc_top_offer(&top, (MlcCandidate){(uint32_t)(first + i), cosines[i]});
        }
        if (!mlc_top_finish(&scratch, &top, &best))
            return false;
        for (size_t i = 0; i < search->k; i++)
            search->nearest[row * search->k + i] = best.items[i].id;
    }
    mlc_advance(search->ctx, 1);
    return true;
}

bool mlc_link_neighbours(MlcArena *arena, MlcDense rows, uint32_t count, uint32_t k, MlcSpan span,
                         MlcLists *graph)
{
    MLC_SCRATCH(scratch, arena->ctx);
    k = MLC_MIN(k, count - 1);
    Search search = {arena->ctx, rows, count, k, MLC_NEW(&scratch, uint32_t, (size_t)count * k)};
    size_t *starts = MLC_NEW(arena, size_t, (size_t)count + 2);
    uint32_t *ids = MLC_NEW(arena, uint32_t, (size_t)count * k * 2);
    size_t batches = k > 0 ? mlc_divide_up(count, BATCH_ROWS) : 0, links = (size_t)count * k;
    mlc_begin_phase(arena->ctx, "finding similar rows", span, batches);
    if (!search.nearest || !starts || !ids ||
        !mlc_parallel(arena->ctx, batches, search_batch, &search))
        return false;

    /* A counting sort. Row r's count goes to starts[r + 2], and its cursor is starts[r + 1]. */
    for (size_t i = 0; i < links; i++) {
        starts[i / k + 2]++;
        starts[search.nearest[i] + 2]++;
    }
    for (size_t row = 0; row < count; row++)
        starts[row + 2] += starts[row + 1];
    for (size_t i = 0; i < links; i++) {
        ids[starts[i / k + 1]++] = search.nearest[i];
        ids[starts[search.nearest[i] + 1]++] = (uint32_t)(i / k);
    }
    *graph = (MlcLists){starts, ids, count};
    return true;
}
