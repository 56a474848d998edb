#include "methods/linear/dense_weight.h"

#include "methods/linear/comparison.h"
#include "sparse/dense.h"

#define HELD_OUT_ONE_IN 5
#define FEWEST_HELD_OUT 20
#define MOST_HELD_OUT 4000
#define MOST_HALVINGS 3

/* The first weight suits few rows, so only a clear gain moves it. */
#define FIRST_STANDARD_ERRORS 1.5

/* A row of this weight is as good as left out, and the matrix need not be copied. */
#define NO_WEIGHT 1e-9F

bool mlc_weigh_dense_part(MlcContext *ctx, const MlcMatrix *matrix, uint32_t rows, float weight)
{
    for (uint32_t row = 0; row < rows; row++) {
        if (!mlc_poll_at(ctx, row))
            return false;
        MlcSparseRow sparse = matrix->rows[row];
        float *dense = mlc_dense_row(matrix->dense, row), squares = 0;
        for (uint32_t i = 0; i < sparse.count; i++)
            squares += sparse.entries[i].value * sparse.entries[i].value;
        for (uint32_t i = 0; squares > 0 && i < sparse.count; i++)
            sparse.entries[i].value /= sqrtf(squares);
        mlc_scale_dense_to(dense, matrix->dense.width, 1);
        mlc_join_parts(sparse, dense, matrix->dense.width, weight);
    }
    return true;
}

/* Sets each held-out row's reciprocal rank. Those rows are stride apart. */
static bool try_weight(MlcContext *ctx, const MlcWeightSearch *search, float weight, size_t stride,
                       MlcSpan span, float *ranks)
{
    MLC_SCRATCH(scratch, ctx);
    const MlcMatrix *matrix = search->examples->rows;
    MlcRanker ranker = {.tree = *search->tree};
    MlcRankJudge judge = {.searcher.arena = &scratch, .ranker = &ranker};
    if (!mlc_weigh_dense_part(ctx, matrix, matrix->row_count, weight) ||
        !mlc_fit_ranker(&scratch, search->examples, &search->options, span, &ranker))
        return false;
    for (size_t row = stride - 1; row < search->labelled_rows; row += stride) {
        if (!mlc_reciprocal_rank(&judge, matrix->rows[row], mlc_dense_row(matrix->dense, row),
                                 mlc_list(&search->examples->labels, row), ranks++))
            return false;
    }
    return true;
}

bool mlc_choose_dense_weight(MlcContext *ctx, const MlcWeightSearch *search, MlcSpan span,
                             float *weight)
{
    MLC_SCRATCH(scratch, ctx);
    size_t stride = MLC_MAX(search->labelled_rows / MOST_HELD_OUT, HELD_OUT_ONE_IN);
    uint32_t count = (uint32_t)(search->labelled_rows / stride),
             rows = search->examples->labels.count;
    if (count < FEWEST_HELD_OUT)
        return true;
    float *weights = MLC_NEW(&scratch, float, rows);
    float *best = MLC_NEW(&scratch, float, count), *next = MLC_NEW(&scratch, float, count);
    if (!weights || !best || !next)
        return false;
    for (size_t row = 0; row < rows; row++) {
        bool is_held_out = row < search->labelled_rows && row % stride == stride - 1;
        weights[row] = is_held_out ? NO_WEIGHT : search->examples->weights[row];
    }
    MlcExamples learnt = *search->examples;
    MlcWeightSearch own = *search;
    learnt.weights = weights;
    own.examples = &learnt;

    for (uint32_t step = 0; step <= MOST_HALVINGS; step++) {
        float tried = step == 0 ? *weight : *weight / 2;
        if (!try_weight(ctx, &own, tried, stride, mlc_span_part(span, step, MOST_HALVINGS + 1),
                        next))
            return false;
        MlcGain gain = mlc_mean_gain(best, next, count);
        if (step > 0 && gain.mean <= (step == 1 ? FIRST_STANDARD_ERRORS * gain.standard_error : 0))
            break;
        *weight = tried;
        memcpy(best, next, count * sizeof(*best));
    }
    return true;
}
