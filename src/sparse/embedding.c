#include "sparse/embedding.h"

#include <math.h>

#include "base/order.h"
#include "base/parallel.h"
#include "sparse/dense.h"

#define BATCH_LABELS 64

/* A sum of rows. */
typedef struct Accumulator {
    _Alignas(MLC_CACHE_LINE) float *sums; /* [columns]; all zero between labels */
    uint8_t *listed;                      /* [columns]; likewise */
    uint32_t *columns;                    /* those in use */
    uint32_t count;
    MlcDense dense; /* one row: that of the label's embedding */
    MLC_VECTOR(uint64_t) order;
    MlcPool entries;
} Accumulator;

typedef struct Embedder {
    MlcArena *arena, *scratch;
    const MlcExamples *examples;
    MlcLists label_rows;
    const float *row_factors;
    const MlcMatrix *label_features;
    float alpha;
    uint32_t max_entries;
    MlcMatrix *embeddings;
    Accumulator *totals;
} Embedder;

static void add_row(Accumulator *total, const MlcMatrix *matrix, size_t index, float factor)
{
    if (total->dense.width > 0)
        mlc_dense_add(total->dense.values, mlc_dense_row(matrix->dense, index), factor,
                      total->dense.width);
    MlcSparseRow row = matrix->rows[index];
    float *sums = total->sums;
    uint8_t *listed = total->listed;
    uint32_t *columns = total->columns, count = total->count;
    for (uint32_t i = 0; i < row.count; i++) {
        MlcEntry entry = row.entries[i];
        sums[entry.column] += factor * entry.value;
        columns[count] = entry.column;
        count += !listed[entry.column];
        listed[entry.column] = 1;
    }
    total->count = count;
}

static float take_column(Accumulator *total, uint32_t column)
{
    float sum = total->sums[column];
    total->sums[column] = 0;
    total->listed[column] = 0;
    return sum;
}

static bool keep_largest(MlcArena *scratch, Accumulator *total, uint32_t wanted)
{
    if (total->count <= wanted)
        return true;
    if (!MLC_RESERVE(scratch, &total->order, total->count))
        return false;
    uint64_t *order = total->order.items;
    for (uint32_t i = 0; i < total->count; i++)
        order[i] = mlc_order_key(-fabsf(total->sums[total->columns[i]]), total->columns[i]);
    mlc_select_smallest(order, total->count, wanted);
    for (uint32_t i = 0; i < wanted; i++)
        total->columns[i] = (uint32_t)order[i];
    for (uint32_t i = wanted; i < total->count; i++)
        (void)take_column(total, (uint32_t)order[i]);
    total->count = wanted;
    return true;
}

static void scale_to_length(Accumulator *total, float length)
{
    float squares = mlc_dense_dot(total->dense.values, total->dense.values, total->dense.width);
    for (uint32_t i = 0; i < total->count; i++)
        squares += total->sums[total->columns[i]] * total->sums[total->columns[i]];
    float scale = squares > 0 ? length / sqrtf(squares) : 0;
    for (uint32_t i = 0; i < total->count; i++)
        total->sums[total->columns[i]] *= scale;
    for (uint32_t i = 0; i < total->dense.width; i++)
        total->dense.values[i] *= scale;
}

static bool add_pifa(const Embedder *embedder, Accumulator *total, size_t label)
{
    const MlcExamples *examples = embedder->examples;
    MlcList rows = mlc_list(&embedder->label_rows, label);
    /* Most labels have few rows, so the prefetching runs on into the next labels'. */
    const size_t *starts = embedder->label_rows.starts;
    size_t left = starts[examples->label_count] - starts[label];
    for (uint32_t i = 0; i < rows.count; i++) {
        if (!mlc_poll_at(embedder->arena->ctx, i))
            return false;
        mlc_prefetch_rows(examples->rows, rows.ids + i, left - i);
        add_row(total, examples->rows, rows.ids[i], embedder->row_factors[rows.ids[i]]);
    }
    if (!keep_largest(embedder->scratch, total, embedder->max_entries))
        return false;
    scale_to_length(total, embedder->alpha);
    return true;
}

static bool embed_label(const Embedder *embedder, Accumulator *total, size_t label)
{
    MlcDense dense = embedder->embeddings->dense;
    total->dense = (MlcDense){mlc_dense_row(dense, label), dense.width};
    total->count = 0;
    if (embedder->alpha > 0 && !add_pifa(embedder, total, label))
        return false;
    if (embedder->alpha < 1)
        add_row(total, embedder->label_features, label, 1 - embedder->alpha);

    MlcEntry *entries =
        mlc_pool_take(embedder->arena, &total->entries, total->count * sizeof(MlcEntry));
    if (!entries)
        return false;
    for (uint32_t i = 0; i < total->count; i++)
        entries[i] = (MlcEntry){total->columns[i], take_column(total, total->columns[i])};
    embedder->embeddings->rows[label] = (MlcSparseRow){entries, total->count};
    return true;
}

static bool embed_batch(void *context, size_t batch, int worker)
{
    const Embedder *embedder = context;
    Accumulator *total = &embedder->totals[worker];
    if (!total->sums) {
        size_t columns = embedder->embeddings->column_count;
        total->sums = MLC_NEW(embedder->scratch, float, columns);
        total->listed = MLC_NEW(embedder->scratch, uint8_t, columns);
        total->columns = MLC_NEW(embedder->scratch, uint32_t, columns + 1);
        if (!total->sums || !total->listed || !total->columns)
            return false;
    }
    MlcRange labels = mlc_batch(batch, BATCH_LABELS, embedder->embeddings->row_count);
    for (size_t label = labels.from; label < labels.to; label++) {
        if (!embed_label(embedder, total, label))
            return false;
    }
    mlc_advance(embedder->arena->ctx, 1);
    return true;
}

static const float *weigh_rows(MlcArena *scratch, const MlcExamples *examples)
{
    float *factors = MLC_NEW(scratch, float, examples->labels.count);
    for (uint32_t row = 0; factors && row < examples->labels.count; row++) {
        uint32_t label_count = MLC_MAX(mlc_list(&examples->labels, row).count, 1);
        factors[row] = examples->weights[row] / sqrtf((float)label_count);
    }
    return factors;
}

bool mlc_embed_labels(MlcArena *arena, const MlcExamples *examples, const MlcMatrix *label_features,
                      float alpha, uint32_t max_entries, MlcSpan span, MlcMatrix *embeddings)
{
    MLC_SCRATCH(scratch, arena->ctx);
    uint32_t labels = examples->label_count, width = examples->rows->dense.width;
    *embeddings = (MlcMatrix){MLC_NEW(arena, MlcSparseRow, labels),
                              labels,
                              examples->rows->column_count,
                              {mlc_alloc(arena, labels, width * sizeof(float)), width}};
    Embedder embedder = {
        .arena = arena,
        .scratch = &scratch,
        .examples = examples,
        .row_factors = weigh_rows(&scratch, examples),
        .label_features = label_features,
        .alpha = alpha,
        .max_entries = max_entries,
        .embeddings = embeddings,
        .totals = MLC_NEW(&scratch, Accumulator, arena->ctx->threads),
    };
    size_t batches = mlc_divide_up(labels, BATCH_LABELS);
    mlc_begin_phase(arena->ctx, "embedding the labels", span, batches);
    if (!embeddings->rows || !embeddings->dense.values || !embedder.row_factors || !embedder.totals)
        return false;
    return mlc_invert_lists(&scratch, &examples->labels, labels, &embedder.label_rows) &&
           mlc_parallel(arena->ctx, batches, embed_batch, &embedder);
}
