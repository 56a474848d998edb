#include "sparse/embedding.h"

#include <math.h>

#include "base/order.h"
#include "base/parallel.h"
#include "sparse/dense.h"

#define BATCH_LABELS 64

/* A sum of rows. */
typedef struct Summer {
    _Alignas(MLC_CACHE_LINE) float *sums; /* [columns]; all zero between labels */
    uint8_t *listed;                      /* [columns]; likewise */
    uint32_t *columns;                    /* those in use */
    uint32_t count;
    MlcDense dense; /* one row: that of the label's embedding */
    MLC_VECTOR(uint64_t) order;
    MlcPool entries;
} Summer;

typedef struct Embedder {
    MlcArena *arena, *scratch;
    const MlcExamples *examples;
    MlcLists label_rows;
    const float *row_factors;
    const MlcMatrix *label_features;
    float alpha;
    uint32_t max_entries;
    MlcMatrix *embeddings;
    Summer *summers;
} Embedder;

static void add_row(Summer *summer, const MlcMatrix *matrix, size_t index, float factor)
{
    if (summer->dense.width > 0)
        mlc_dense_add(summer->dense.values, mlc_dense_row(matrix->dense, index), factor,
                      summer->dense.width);
    MlcSparseRow row = matrix->rows[index];
    float *sums = summer->sums;
    uint8_t *listed = summer->listed;
    uint32_t *columns = summer->columns, count = summer->count;
    for (uint32_t i = 0; i < row.count; i++) {
        MlcEntry entry = row.entries[i];
        sums[entry.column] += factor * entry.value;
        columns[count] = entry.column;
        count += !listed[entry.column];
        listed[entry.column] = 1;
    }
    summer->count = count;
}

static float take_column(Summer *summer, uint32_t column)
{
    float sum = summer->sums[column];
    summer->sums[column] = 0;
    summer->listed[column] = 0;
    return sum;
}

static bool keep_largest(MlcArena *scratch, Summer *summer, uint32_t wanted)
{
    if (summer->count <= wanted)
        return true;
    if (!MLC_RESERVE(scratch, &summer->order, summer->count))
        return false;
    uint64_t *order = summer->order.items;
    for (uint32_t i = 0; i < summer->count; i++)
        order[i] = mlc_order_key(-fabsf(summer->sums[summer->columns[i]]), summer->columns[i]);
    mlc_select_smallest(order, summer->count, wanted);
    for (uint32_t i = 0; i < wanted; i++)
        summer->columns[i] = (uint32_t)order[i];
    for (uint32_t i = wanted; i < summer->count; i++)
        (void)take_column(summer, (uint32_t)order[i]);
    summer->count = wanted;
    return true;
}

static void scale_to_length(Summer *summer, float length)
{
    float squares = mlc_dense_dot(summer->dense.values, summer->dense.values, summer->dense.width);
    for (uint32_t i = 0; i < summer->count; i++)
        squares += summer->sums[summer->columns[i]] * summer->sums[summer->columns[i]];
    float scale = squares > 0 ? length / sqrtf(squares) : 0;
    for (uint32_t i = 0; i < summer->count; i++)
        summer->sums[summer->columns[i]] *= scale;
    for (uint32_t i = 0; i < summer->dense.width; i++)
        summer->dense.values[i] *= scale;
}

static bool add_pifa(const Embedder *embedder, Summer *summer, size_t label)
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
        add_row(summer, examples->rows, rows.ids[i], embedder->row_factors[rows.ids[i]]);
    }
    if (!keep_largest(embedder->scratch, summer, embedder->max_entries))
        return false;
    scale_to_length(summer, embedder->alpha);
    return true;
}

static bool embed_label(const Embedder *embedder, Summer *summer, size_t label)
{
    MlcDense dense = embedder->embeddings->dense;
    summer->dense = (MlcDense){mlc_dense_row(dense, label), dense.width};
    summer->count = 0;
    if (embedder->alpha > 0 && !add_pifa(embedder, summer, label))
        return false;
    if (embedder->alpha < 1)
        add_row(summer, embedder->label_features, label, 1 - embedder->alpha);

    MlcEntry *entries =
        mlc_pool_take(embedder->arena, &summer->entries, summer->count * sizeof(MlcEntry));
    if (!entries)
        return false;
    for (uint32_t i = 0; i < summer->count; i++)
        entries[i] = (MlcEntry){summer->columns[i], take_column(summer, summer->columns[i])};
    embedder->embeddings->rows[label] = (MlcSparseRow){entries, summer->count};
    return true;
}

static bool embed_batch(void *context, size_t batch, int worker)
{
    const Embedder *embedder = context;
    Summer *summer = &embedder->summers[worker];
    if (!summer->sums) {
        size_t columns = embedder->embeddings->column_count;
        summer->sums = MLC_NEW(embedder->scratch, float, columns);
        summer->listed = MLC_NEW(embedder->scratch, uint8_t, columns);
        summer->columns = MLC_NEW(embedder->scratch, uint32_t, columns + 1);
        if (!summer->sums || !summer->listed || !summer->columns)
            return false;
    }
    MlcRange labels = mlc_batch(batch, BATCH_LABELS, embedder->embeddings->row_count);
    for (size_t label = labels.from; label < labels.to; label++) {
        if (!embed_label(embedder, summer, label))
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
        .summers = MLC_NEW(&scratch, Summer, arena->ctx->threads),
    };
    size_t batches = mlc_divide_up(labels, BATCH_LABELS);
    mlc_begin_phase(arena->ctx, "embedding the labels", span, batches);
    return embeddings->rows && embeddings->dense.values && embedder.row_factors &&
           embedder.summers &&
           mlc_invert_lists(&scratch, &examples->labels, labels, &embedder.label_rows) &&
           mlc_parallel(arena->ctx, batches, embed_batch, &embedder);
}
