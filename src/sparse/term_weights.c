#include "sparse/term_weights.h"

#include <math.h>

#include "base/bits.h"
#include "base/parallel.h"

/* A feature's labels are smoothed as if it were in this many average rows too. */
#define PRIOR_ROWS 2.0F

/* The fewer rows a label has, the more chance is in the information, and the higher the base. */
#define LEAST_BASE 0.15F
#define BASE_ROWS 10.0F
#define MOST_BASE 1.0F

/* An even sample of the rows stands for more entries than this. */
#define MOST_ENTRIES 64e6

#define BATCH_LABELS 16

/* Sums are in fixed point, so that their order does not matter. */
#define UNITS_PER_NAT 4096.0F

typedef struct Totals {
    uint32_t rows, labels;
    atomic_uint information;
} Totals;

typedef struct Counter {
    _Alignas(MLC_CACHE_LINE) uint32_t *rows; /* by feature; all zero between labels */
    uint32_t *features;                      /* those in use */
} Counter;

typedef struct Fitting {
    MlcArena *scratch;
    const MlcCorpus *corpus;
    MlcIds texts; /* the sample */
    MlcLists label_rows;
    Totals *totals; /* by feature */
    Counter *counters;
} Fitting;

static bool draw_sample(Fitting *fitting, const uint32_t *texts, const MlcLists *labels,
                        uint32_t label_count)
{
    MlcArena *scratch = fitting->scratch;
    double entries = 0;
    for (uint32_t row = 0; row < labels->count; row++)
        entries += fitting->corpus->rows[texts[row]].count;
    size_t count = (size_t)ceil(labels->count * fmin(MOST_ENTRIES / (entries + 1), 1));
    MlcListBuilder sampled;
    if (!mlc_start_lists(scratch, &sampled))
        return false;
    for (size_t i = 0; i < count; i++) {
        size_t row = i * labels->count / count;
        MlcList own = mlc_list(labels, row), text = fitting->corpus->rows[texts[row]];
        if (!mlc_poll_at(scratch->ctx, i) || !MLC_PUSH(scratch, &fitting->texts, texts[row]) ||
            !mlc_append_list(scratch, &sampled, own))
            return false;
        for (uint32_t j = 0; j < text.count; j++) {
            Totals *totals = &fitting->totals[text.ids[j] >> MLC_COUNT_BITS];
            totals->rows++;
            totals->labels += own.count;
        }
    }
    MlcLists lists = mlc_built_lists(&sampled);
    return mlc_invert_lists(scratch, &lists, label_count, &fitting->label_rows);
}

static bool add_label(const Fitting *fitting, Counter *counter, MlcList rows)
{
    uint32_t *counts = counter->rows, *features = counter->features, used = 0;
    for (uint32_t at = 0; at < rows.count; at++) {
        if (!mlc_poll_at(fitting->scratch->ctx, at))
            return false;
        MlcList text = fitting->corpus->rows[fitting->texts.items[rows.ids[at]]];
        for (uint32_t i = 0; i < text.count; i++) {
            uint32_t feature = text.ids[i] >> MLC_COUNT_BITS;
            features[used] = feature;
            used += counts[feature]++ == 0;
        }
    }
    /* Most features meet the label once, so those are cleared first, without a branch. */
    uint32_t repeated = 0;
    for (uint32_t i = 0; i < used; i++) {
        uint32_t feature = features[repeated] = features[i], is_repeated = counts[feature] > 1;
        counts[feature] &= 0U - is_repeated;
        repeated += is_repeated;
    }
    float prior = (float)rows.count / (float)fitting->texts.count;
    for (uint32_t i = 0; i < repeated; i++) {
        Totals *totals = &fitting->totals[features[i]];
        float posterior = ((float)counts[features[i]] - 1 + PRIOR_ROWS * prior) /
                          ((float)totals->rows - 1 + PRIOR_ROWS);
        counts[features[i]] = 0;
        if (posterior > prior)
            atomic_fetch_add_explicit(
                &totals->information,
                (unsigned)(posterior * logf(posterior / prior) * UNITS_PER_NAT + 0.5F),
                memory_order_relaxed);
    }
    return true;
}

static bool add_labels(void *context, size_t batch, int worker)
{
    const Fitting *fitting = context;
    Counter *counter = &fitting->counters[worker];
    if (!counter->rows) {
        counter->rows = MLC_NEW(fitting->scratch, uint32_t, fitting->corpus->keys.count);
        counter->features = MLC_NEW(fitting->scratch, uint32_t, fitting->corpus->keys.count + 1);
    }
    if (!counter->rows || !counter->features)
        return false;
    MlcRange labels = mlc_batch(batch, BATCH_LABELS, fitting->label_rows.count);
    for (size_t label = labels.from; label < labels.to; label++) {
        MlcList rows = mlc_list(&fitting->label_rows, label);
        if (rows.count > 1 && !add_label(fitting, counter, rows))
            return false;
    }
    return true;
}

bool mlc_fit_term_weights(MlcArena *arena, const MlcCorpus *corpus, const uint32_t *texts,
                          const MlcLists *labels, uint32_t label_count, MlcTermWeights *weights)
{
    MLC_SCRATCH(scratch, arena->ctx);
    Fitting fitting = {&scratch, corpus, .totals = MLC_NEW(&scratch, Totals, corpus->keys.count),
                       .counters = MLC_NEW(&scratch, Counter, arena->ctx->threads)};
    float *information = MLC_NEW(arena, float, corpus->keys.count);
    if (!fitting.totals || !fitting.counters || !information ||
        !draw_sample(&fitting, texts, labels, label_count) ||
        !mlc_parallel(arena->ctx, mlc_divide_up(label_count, BATCH_LABELS), add_labels, &fitting))
        return false;
    for (size_t feature = 0; feature < corpus->keys.count; feature++) {
        const Totals *totals = &fitting.totals[feature];
        information[feature] = (float)atomic_load(&totals->information) / UNITS_PER_NAT *
                               (float)totals->rows / (float)MLC_MAX(totals->labels, 1);
    }
    float rows_a_label = (float)(fitting.label_rows.starts[label_count] + 1) / (float)label_count;
    *weights =
        (MlcTermWeights){information, fminf(LEAST_BASE + BASE_ROWS / rows_a_label, MOST_BASE)};
    return true;
}

float mlc_term_weight(const MlcTermWeights *weights, uint32_t feature)
{
    return sqrtf(1 + weights->information[feature] / weights->base);
}
