#include "nn/ops/attention.h"

#include <float.h>

#include "nn/kernels/cpu_variants.h"

/* A score this far below the best counts for 0, which keeps subnormal numbers out of products. */
#define NEGLIGIBLE (-50.0F)

/* Where attention has a reach. A larger block scores more keys that are out of it. */
#define BLOCK_QUERIES 64U

#define SOFTMAX_ROWS 16U

typedef struct Attended {
    MlcAttention attention;
    MlcTensor *result;
    MlcDropout dropout;
    float *probs;   /* of every head in turn on a tape, and else of one; before dropout */
    size_t largest; /* the most scores that one head has */
} Attended;

/* One head at work. */
typedef struct Turn {
    MlcHead head;
    size_t first_prob; /* among those of all heads */
    float *probs;
    float *scratch; /* as large as the probabilities */
} Turn;

typedef void (*HeadStep)(MlcGraph *graph, const Attended *attended, const Turn *turn);

/* For the block that starts at this query of the sequence. */
static MlcHead first_head(const MlcAttention *attention, uint32_t sequence, uint32_t query)
{
    uint32_t queries = mlc_sequence_length(attention->query_sequences, sequence) - query;
    uint32_t first_key = 0, end_key = mlc_sequence_length(attention->key_sequences, sequence);
    if (attention->reach) {
        queries = MLC_MIN(queries, BLOCK_QUERIES);
        first_key = query - MLC_MIN(query, attention->reach);
        end_key = (uint32_t)MLC_MIN(end_key, (uint64_t)query + queries + attention->reach);
    }
    /* Rows of scores are padded to whole vectors, so that no loop over one has a slow tail. */
    return (MlcHead){.sequence = sequence,
                     .first_query = attention->query_sequences.starts[sequence] + query,
                     .query_count = queries,
                     .first_key = attention->key_sequences.starts[sequence] + first_key,
                     .key_count = end_key - first_key,
                     .stride = (uint32_t)mlc_round_up(end_key - first_key, MLC_SIMD_LANES)};
}

/* Moves *head, which starts zeroed, to the next block's first head. False after the last. */
static bool next_block(const MlcAttention *attention, MlcHead *head)
{
    MlcSequences queries = attention->query_sequences;
    for (uint32_t sequence = head->sequence; sequence < queries.count; sequence++) {
        uint32_t row = MLC_MAX(head->first_query + head->query_count, queries.starts[sequence]);
        if (row < queries.starts[sequence + 1]) {
            *head = first_head(attention, sequence, row - queries.starts[sequence]);
            return true;
        }
    }
    return false;
}

static size_t score_count(const MlcHead *head)
{
    return (size_t)head->query_count * head->stride;
}

static bool for_each_head(MlcGraph *graph, const Attended *attended, bool keeps_probs,
                          HeadStep stride)
{
    const MlcAttention *attention = &attended->attention;
    Turn turn = {.scratch = MLC_TAKE(graph, float, keeps_probs ? attended->largest : 0)};
    if (!turn.scratch)
        return false;
    while (next_block(attention, &turn.head)) {
        for (; turn.head.index < attention->heads; turn.head.index++) {
            turn.probs = attended->probs + (keeps_probs ? turn.first_prob : 0);
            stride(graph, attended, &turn);
            turn.first_prob += score_count(&turn.head);
            if (!mlc_poll(graph->ctx))
                return false;
        }
    }
    return true;
}

/* A head's part of a tensor. */
typedef struct Part {
    float *values, *gradients; /* gradients may be NULL */
    size_t stride;
} Part;

static Part part_of(const Attended *attended, MlcColumns columns, uint32_t row, uint32_t head)
{
    const MlcTensor *tensor = columns.tensor;
    size_t at = (size_t)row * tensor->columns + columns.first +
                (size_t)head * attended->attention.head_width;
    return (Part){tensor->values + at, tensor->gradients ? tensor->gradients + at : NULL,
                  tensor->columns};
}

typedef struct Parts {
    Part queries, keys, values, result;
} Parts;

static Parts parts_of(const Attended *attended, const MlcHead *head)
{
    const MlcAttention *attention = &attended->attention;
    return (Parts){
        part_of(attended, attention->queries, head->first_query, head->index),
        part_of(attended, attention->keys, head->first_key, head->index),
        part_of(attended, attention->values, head->first_key, head->index),
        part_of(attended, (MlcColumns){attended->result, 0}, head->first_query, head->index),
    };
}

/* Hides all but the first visible scores, and returns the largest of those. */
MLC_INLINE float find_peak(float *scores, uint32_t visible, uint32_t stride)
{
    float peaks[MLC_SIMD_LANES];
    MLC_EACH_LANE (j, MLC_SIMD_LANES)
        peaks[j] = -FLT_MAX;
    uint32_t at = 0;
    for (; at + MLC_SIMD_LANES <= visible; at += MLC_SIMD_LANES) {
        MLC_EACH_LANE (j, MLC_SIMD_LANES)
            peaks[j] = MLC_MAX(peaks[j], scores[at + j]);
    }
    for (; at < stride; at += MLC_SIMD_LANES) {
        float *part = scores + at;
        int32_t shown = (int32_t)visible - (int32_t)at;
#pragma omp simd
        for (int32_t j = 0; j < MLC_SIMD_LANES; j++) {
            float score = part[j];
            part[j] = score = j < shown ? score : -INFINITY;
            peaks[j] = MLC_MAX(peaks[j], score);
        }
    }
    return mlc_largest_lane(peaks);
}

/* Returns the sum. */
MLC_INLINE float exponentiate(float *scores, uint32_t stride, float peak, float scale)
{
    float sums[MLC_SIMD_LANES] = {0};
    for (float *part = scores; part < scores + stride; part += MLC_SIMD_LANES) {
        MLC_EACH_LANE (j, MLC_SIMD_LANES) {
            float gap = (part[j] - peak) * scale;
            float prob = mlc_unclamped_exp(gap);
            part[j] = prob = gap < NEGLIGIBLE ? 0 : prob;
            sums[j] += prob;
        }
    }
    return mlc_sum_lanes(sums);
}

/* Each step is taken for several rows in turn, so that the CPU need not wait for a reduction. */
MLC_CPU_VARIANTS(softmax_rows, (const MlcAttention *attention, const Turn *turn), (attention, turn))
{
    const MlcHead head = turn->head;
    for (uint32_t first = 0; first < head.query_count; first += SOFTMAX_ROWS) {
        uint32_t count = MLC_MIN(SOFTMAX_ROWS, head.query_count - first);
        float *scores = turn->probs + (size_t)first * head.stride, peaks[SOFTMAX_ROWS];
        float sums[SOFTMAX_ROWS];
        for (size_t i = 0; i < count; i++) {
            uint32_t hidden = attention->is_causal ? head.query_count - 1 - first - (uint32_t)i : 0;
            peaks[i] = find_peak(scores + i * head.stride,
                                 head.key_count - MLC_MIN(hidden, head.key_count), head.stride);
        }
        for (size_t i = 0; i < count; i++)
            sums[i] =
                exponentiate(scores + i * head.stride, head.stride, peaks[i], attention->scale);
        for (size_t i = 0; i < count; i++, scores += head.stride) {
            float factor = sums[i] == 0 ? 0 : 1 / sums[i];
            for (float *part = scores; part < scores + head.stride; part += MLC_SIMD_LANES) {
                MLC_EACH_LANE (j, MLC_SIMD_LANES)
                    part[j] *= factor;
            }
        }
    }
}

/* Sets the scratch to values, which may be the scratch, times the head's dropout factors. */
MLC_CPU_VARIANTS(drop_out, (MlcDropout dropout, const Turn *turn, const float *values),
                 (dropout, turn, values))
{
    size_t count = score_count(&turn->head);
    uint32_t first = (uint32_t)turn->first_prob;
    float *kept = turn->scratch;
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        kept[i] = values[i] * mlc_dropout_factor(dropout, first + (uint32_t)i);
}

static const float *kept_probs(const MlcGraph *graph, const Attended *attended, const Turn *turn)
{
    if (!attended->dropout.threshold)
        return turn->probs;
    drop_out(graph->ctx, attended->dropout, turn, turn->probs);
    return turn->scratch;
}

static void hide_far_keys(const MlcAttention *attention, const Turn *turn)
{
    const MlcHead *head = &turn->head;
    size_t reach = attention->reach;
    size_t first_query = head->first_query - attention->query_sequences.starts[head->sequence];
    size_t first_key = head->first_key - attention->key_sequences.starts[head->sequence];
    for (size_t i = 0; i < head->query_count; i++) {
        float *scores = turn->probs + i * head->stride;
        size_t own = first_query + i - first_key;
        for (size_t j = 0; j + reach < own; j++)
            scores[j] = -INFINITY;
        for (size_t j = own + reach + 1; j < head->key_count; j++)
            scores[j] = -INFINITY;
    }
}

static void attend_with_head(MlcGraph *graph, const Attended *attended, const Turn *turn)
{
    const MlcAttention *attention = &attended->attention;
    const MlcHead *head = &turn->head;
    Parts parts = parts_of(attended, head);
    size_t queries = head->query_count, keys = head->key_count, width = attention->head_width;

    mlc_graph_gemm(graph, (MlcGemm){queries, keys, width,
                                    mlc_row_major(parts.queries.values, parts.queries.stride),
                                    mlc_transposed(parts.keys.values, parts.keys.stride),
                                    turn->probs, head->stride, false});
    if (attention->term.add)
        attention->term.add(graph, attention->term.context, head, turn->probs);
    if (attention->reach)
        hide_far_keys(attention, turn);
    softmax_rows(graph->ctx, attention, turn);
    mlc_graph_gemm(graph, (MlcGemm){queries, width, keys,
                                    mlc_row_major(kept_probs(graph, attended, turn), head->stride),
                                    mlc_row_major(parts.values.values, parts.values.stride),
                                    parts.result.values, parts.result.stride, false});
}

/* Turns the probabilities' gradients, in the scratch, into the scores'. */
MLC_CPU_VARIANTS(scores_backward, (const Turn *turn, float scale), (turn, scale))
{
    size_t keys = turn->head.key_count, stride = turn->head.stride;
    for (size_t i = 0; i < turn->head.query_count; i++) {
        float *gradients = turn->scratch + i * stride;
        const float *probs = turn->probs + i * stride;
        float mean = mlc_dot(gradients, probs, keys);
#pragma omp simd
        for (size_t j = 0; j < stride; j++)
            gradients[j] = scale * probs[j] * (gradients[j] - mean);
    }
}

/* The gradients of [rows, width] += left [rows, depth] * right [depth, width] */
static void add_to_part(const MlcGraph *graph, Part part, size_t rows, size_t width, size_t depth,
                        MlcOperand left, MlcOperand right)
{
    if (part.gradients)
        mlc_graph_gemm(
            graph, (MlcGemm){rows, width, depth, left, right, part.gradients, part.stride, true});
}

static void head_backward(MlcGraph *graph, const Attended *attended, const Turn *turn)
{
    const MlcAttention *attention = &attended->attention;
    const MlcHead *head = &turn->head;
    Parts parts = parts_of(attended, head);
    size_t queries = head->query_count, keys = head->key_count, width = attention->head_width;
    MlcOperand arriving = mlc_row_major(parts.result.gradients, parts.result.stride);

    add_to_part(graph, parts.values, keys, width, queries,
                mlc_transposed(kept_probs(graph, attended, turn), head->stride), arriving);
    mlc_graph_gemm(graph, (MlcGemm){queries, keys, width, arriving,
                                    mlc_transposed(parts.values.values, parts.values.stride),
                                    turn->scratch, head->stride, false});
    if (attended->dropout.threshold)
        drop_out(graph->ctx, attended->dropout, turn, turn->scratch);
    scores_backward(graph->ctx, turn, attention->scale);
    if (attention->term.backward)
        attention->term.backward(graph, attention->term.context, head, turn->scratch);
    add_to_part(graph, parts.queries, queries, width, keys,
                mlc_row_major(turn->scratch, head->stride),
                mlc_row_major(parts.keys.values, parts.keys.stride));
    add_to_part(graph, parts.keys, keys, width, queries,
                mlc_transposed(turn->scratch, head->stride),
                mlc_row_major(parts.queries.values, parts.queries.stride));
}

static void attention_backward(MlcGraph *graph, const void *record)
{
    const Attended *attended = record;
    (void)mlc_gradients_of(graph, attended->attention.queries.tensor);
    (void)mlc_gradients_of(graph, attended->attention.keys.tensor);
    (void)mlc_gradients_of(graph, attended->attention.values.tensor);
    (void)for_each_head(graph, attended, true, head_backward);
}

MlcTensor *mlc_attend(MlcGraph *graph, const MlcAttention *attention)
{
    if (!attention->queries.tensor || !attention->keys.tensor || !attention->values.tensor)
        return NULL;
    Attended attended = {
        .attention = *attention,
        .result = mlc_new_tensor(graph, attention->queries.tensor->rows,
                                 (size_t)attention->heads * attention->head_width),
        .dropout = mlc_draw_dropout(graph, attention->dropout),
    };
    size_t total = 0;
    for (MlcHead head = {0}; next_block(attention, &head);) {
        attended.largest = MLC_MAX(attended.largest, score_count(&head));
        total += score_count(&head);
    }
    attended.probs = graph->records ? mlc_take(graph, total, attention->heads * sizeof(float))
                                    : MLC_TAKE(graph, float, attended.largest);
    if (!attended.result || !attended.probs ||
        !for_each_head(graph, &attended, graph->records, attend_with_head))
        return NULL;
    return mlc_record(graph, attended.result, attention_backward, &attended, sizeof(attended));
}
