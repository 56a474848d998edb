#include "methods/linear/kept_rows.h"

#include <float.h>
#include <math.h>

#include "base/cpu.h"
#include "labels/reader.h"
#include "nn/models/encoder.h"
#include "sparse/dense.h"
#include "sparse/search.h"

/* By kind. To read them all takes a fraction of the time that it took to embed the text. */
static const uint32_t most_rows[MLC_EMBEDDING_KINDS] = {256, 32768};

/* A lighter row, such as an unsure pseudo-label, would vote like any other. */
#define LEAST_ROW_WEIGHT 0.1F

#define SCANNED_AT_ONCE 256
#define MEASURED_ROWS 256
#define NEARNESS_ROWS 4

/* Rows from one template are all equally near, but what people type is not. */
#define LEAST_DEVIATION 0.08

#define RIDGE 0.1F

/* With one row a label, as from names alone, its cosine is nearly all that there is to go by. */
#define MOST_NEAREST_WEIGHT 0.9F
#define LEAST_NEAREST_WEIGHT 0.1F

/* Passes over the row left_out, unless that is MLC_NO_ID. */
static bool scan(MlcKeptRows *rows, const int16_t *query, float unit, size_t k, uint32_t left_out)
{
    MlcContext *ctx = rows->arena->ctx;
    int32_t sums[SCANNED_AT_ONCE];
    if (!mlc_top_start(rows->arena, &rows->top, k))
        return false;
    for (uint32_t first = 0; first < rows->count; first += SCANNED_AT_ONCE) {
        uint32_t count = MLC_MIN(rows->count - first, SCANNED_AT_ONCE);
        MLC_PICK_KERNEL(ctx, mlc_sum_dense_avx2, mlc_sum_dense_portable)
        (rows->directions + (size_t)first * rows->width, query, rows->width, count, sums);
        for (uint32_t i = 0; i < count; i++) {
            float cosine = (float)sums[i] * unit;
            if (cosine >= rows->top.floor && first + i != left_out)
                mlc_top_offer(&rows->top, (MlcCandidate){first + i, cosine});
        }
    }
    return mlc_top_finish(rows->arena, &rows->top, &rows->nearest);
}

static const int8_t *row_at(const MlcKeptRows *rows, uint32_t row)
{
    return rows->directions + (size_t)row * rows->width;
}

static float mean_cosine(const MlcCandidates *nearest)
{
    size_t count = MLC_MIN(nearest->count, NEARNESS_ROWS);
    float sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += nearest->items[i].log_score;
    return sum / (float)MLC_MAX(count, 1);
}

static bool measure_nearness(MlcKeptRows *rows, MlcNearness *nearness)
{
    int16_t query[MLC_MAX_WIDTH];
    size_t count = MLC_MIN(rows->count, MEASURED_ROWS);
    double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t row = (uint32_t)(i * rows->count / count);
        mlc_widen_direction(row_at(rows, row), rows->width, query);
        if (!mlc_poll(rows->arena->ctx) ||
            !scan(rows, query, MLC_DIRECTION_PAIR_UNIT, NEARNESS_ROWS, row))
            return false;
        double cosine = mean_cosine(&rows->nearest);
        sum += cosine;
        squares += cosine * cosine;
    }
    double mean = sum / (double)MLC_MAX(count, 1);
    double variance = fmax(squares / (double)MLC_MAX(count, 1) - mean * mean, 0);
    nearness->mean = (float)mean;
    nearness->deviation = (float)fmax(sqrt(variance), LEAST_DEVIATION);
    return true;
}

/* With the held-out rows, so that it is about the same in every fit, as the calibration is. */
static float rows_a_label(const MlcFitRequest *request)
{
    const MlcDataset *data = request->data, *held_out = request->held_out;
    size_t uses = data->labels.starts[data->row_count] +
                  (held_out ? held_out->labels.starts[held_out->row_count] : 0);
    return (float)uses / (float)data->label_count;
}

bool mlc_write_kept_rows(MlcImageWriter *writer, MlcEmbeddingKind kind, const MlcExamples *examples,
                         const MlcFitRequest *request)
{
    MlcArena *arena = writer->arena;
    MLC_SCRATCH(scratch, arena->ctx);
    MlcDense all = examples->rows->dense;
    size_t total = examples->labels.count, tried = MLC_MIN(total, most_rows[kind]);
    int8_t *directions = mlc_alloc(arena, tried, all.width);
    MlcNearness *nearness = MLC_NEW(arena, MlcNearness, 1);
    MlcKeptRows rows = {&scratch, nearness, directions, .width = all.width};
    MlcListBuilder labels;
    if (!directions || !nearness || !mlc_start_lists(arena, &labels))
        return false;
    for (size_t i = 0; i < tried; i++) {
        size_t row = i * total / tried;
        if (examples->weights[row] < LEAST_ROW_WEIGHT)
            continue;
        mlc_round_direction(mlc_dense_row(all, row), all.width,
                            directions + (size_t)rows.count++ * all.width);
        if (!mlc_poll_at(arena->ctx, i) ||
            !mlc_append_list(arena, &labels, mlc_list(&examples->labels, row)))
            return false;
    }
    float plenty = fmaxf(rows_a_label(request), 1);
    nearness->nearest_weight = fmaxf(MOST_NEAREST_WEIGHT / (plenty * plenty), LEAST_NEAREST_WEIGHT);
    rows.labels = mlc_built_lists(&labels);
    return measure_nearness(&rows, nearness) &&
           mlc_add_section(writer, "linear.nearness", kind, nearness, sizeof(*nearness)) &&
           mlc_add_section(writer, "linear.rows", kind, directions,
                           (size_t)rows.count * all.width) &&
           (kind != MLC_ENCODER_EMBEDDING ||
            mlc_write_lists(writer, "linear.row_labels", &rows.labels));
}

bool mlc_read_kept_rows(MlcArena *arena, const MlcImageReader *reader, MlcEmbeddingKind kind,
                        uint32_t width, uint32_t label_count, MlcKeptRows *rows)
{
    size_t count = 0;
    const MlcNearness *nearness =
        mlc_read_exact(reader, "linear.nearness", kind, sizeof(*nearness), 1);
    const int8_t *directions = mlc_read_array(reader, "linear.rows", kind, width, &count);
    if (!nearness || !directions)
        return false;
    if (count > most_rows[kind] || !mlc_all_within(&nearness->mean, 1, -2, 2) ||
        !mlc_all_within(&nearness->deviation, 1, FLT_EPSILON, 2) ||
        !mlc_all_within(&nearness->nearest_weight, 1, 0, 1))
        return MLC_DAMAGED(reader->ctx, "linear.nearness");
    *rows = (MlcKeptRows){arena, nearness, directions, (uint32_t)count, .width = width};
    MlcListShape shape = {rows->count, MLC_MAX_LABELS_PER_ROW, label_count};
    return kind != MLC_ENCODER_EMBEDDING ||
           mlc_read_lists(reader, "linear.row_labels", shape, &rows->labels);
}

static inline float kernel(float cosine)
{
    cosine = MLC_MAX(MLC_MIN(cosine, 1), 0);
    return cosine * cosine;
}

static void weigh_nearest(MlcKeptRows *rows, int16_t *query)
{
    const MlcCandidate *nearest = rows->nearest.items;
    MlcLocalRidge problem = {.count = (uint32_t)rows->nearest.count};
    for (uint32_t i = 0; i < problem.count; i++) {
        problem.with_text[i] = kernel(nearest[i].log_score);
        mlc_widen_direction(row_at(rows, nearest[i].id), rows->width, query);
        for (uint32_t j = 0; j < i; j++) {
            int32_t sum;
            MLC_PICK_KERNEL(rows->arena->ctx, mlc_sum_dense_avx2, mlc_sum_dense_portable)
            (row_at(rows, nearest[j].id), query, rows->width, 1, &sum);
            problem.between[i][j] = kernel((float)sum * MLC_DIRECTION_PAIR_UNIT);
        }
    }
    (void)mlc_solve_local_ridge(&problem, RIDGE, rows->weights);
}

bool mlc_find_nearest_rows(MlcKeptRows *rows, const float *direction)
{
    int16_t query[MLC_MAX_WIDTH];
    bool votes = rows->labels.starts != NULL;
    mlc_direction_as_query(direction, rows->width, query);
    if (!scan(rows, query, MLC_DIRECTION_QUERY_UNIT, votes ? MLC_LOCAL_ROWS : NEARNESS_ROWS,
              MLC_NO_ID))
        return false;
    if (votes)
        weigh_nearest(rows, query);
    return true;
}

float mlc_nearest_rows_novelty(const MlcKeptRows *rows)
{
    return (rows->nearness->mean - mean_cosine(&rows->nearest)) / rows->nearness->deviation;
}

/* The vote and the cosine are put on a margin's scale, by constants from held-out rows. */
void mlc_vote_on_labels(const MlcKeptRows *rows, const MlcRanker *ranker, MlcCandidates *labels)
{
    const MlcCandidates *nearest = &rows->nearest;
    /* A text at the centre, as where all rows are alike, has no direction to be near to. */
    if (nearest->count == 0 || nearest->items[0].log_score == 0)
        return;
    float weight = rows->nearness->nearest_weight;
    float best = MLC_MAX(MLC_MIN(nearest->items[0].log_score, 1), -1);
    for (size_t i = 0; i < labels->count; i++) {
        MlcCandidate *label = &labels->items[i];
        /* Where there are so few rows, a label that is not among them has none. */
        float vote = 0, cosine = nearest->count < MLC_LOCAL_ROWS
                                     ? 0
                                     : nearest->items[MLC_LOCAL_ROWS - 1].log_score;
        for (size_t j = nearest->count; j-- > 0;) {
            if (mlc_list_has(mlc_list(&rows->labels, nearest->items[j].id), label->id)) {
                vote += rows->weights[j];
                cosine = nearest->items[j].log_score;
            }
        }
        float fitted = (mlc_margin_of(ranker, *label) + vote - 0.5F) / 1.5F;
        float near = 4 * (MLC_MAX(MLC_MIN(cosine, 1), -1) - 0.75F * best - 0.12F);
        label->log_score = mlc_log_score_at_margin(ranker, (1 - weight) * fitted + weight * near);
    }
    mlc_sort_candidates(labels->items, labels->count);
}
