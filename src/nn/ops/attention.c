#include "nn/ops/attention.h"

#include "nn/kernels/cpu_variants.h"

/* Rows of scores are padded to whole vectors, so that no loop over one has a slow tail. */
#define LANES 8

/* A score this far below the best gets no share, which keeps subnormal numbers out of products. */
#define NEGLIGIBLE (-50.0F)

typedef struct Attended {
    MlcAttention attention;
    MlcTensor *result;
    MlcDropout dropout;
    float *shares;  /* of every head in turn on a tape, and else of one; before dropout */
    size_t largest; /* the most scores that one head has */
} Attended;

/* One head at work. */
typedef struct Turn {
    MlcHead head;
    size_t first_share; /* among those of all heads */
    float *shares;
    float *scratch; /* as large as the shares */
} Turn;

typedef void (*HeadStep)(MlcGraph *graph, const Attended *attended, const Turn *turn);

static MlcHead first_head(const MlcAttention *attention, uint32_t sequence)
{
    uint32_t key_count = mlc_sequence_length(attention->key_sequences, sequence);
    return (MlcHead){.sequence = sequence,
                     .first_query = attention->query_sequences.starts[sequence],
                     .query_count = mlc_sequence_length(attention->query_sequences, sequence),
                     .first_key = attention->key_sequences.starts[sequence],
                     .key_count = key_count,
                     .step = (uint32_t)mlc_round_up(key_count, LANES)};
}

static size_t score_count(const MlcHead *head)
{
    return (size_t)head->query_count * head->step;
}

static bool for_each_head(MlcGraph *graph, const Attended *attended, bool keeps_shares,
                          HeadStep step)
{
    const MlcAttention *attention = &attended->attention;
    Turn turn = {.scratch = MLC_TAKE(graph, float, keeps_shares ? attended->largest : 0)};
    if (!turn.scratch)
        return false;
    for (uint32_t sequence = 0; sequence < attention->query_sequences.count; sequence++) {
        turn.head = first_head(attention, sequence);
        for (; turn.head.index < attention->heads; turn.head.index++) {
            turn.shares = attended->shares + (keeps_shares ? turn.first_share : 0);
            step(graph, attended, &turn);
            turn.first_share += score_count(&turn.head);
            if (!mlc_poll(graph->ctx))
                return false;
        }
    }
    return true;
}

/* A head's part of a tensor. */
typedef struct Part {
    float *values, *gradients; /* gradients may be NULL */
    size_t step;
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

/* The softmax of the first visible scores, in place. The others get shares of 0. */
MLC_INLINE void share_out_row(float *scores, int32_t visible, int32_t step, float scale)
{
    float largest = -INFINITY, sum = 0;
#pragma omp simd reduction(max : largest)
    for (int32_t j = 0; j < step; j++) {
        float score = scores[j];
        scores[j] = score = j < visible ? score : -INFINITY;
        largest = largest > score ? largest : score;
    }
#pragma omp simd reduction(+ : sum)
    for (int32_t j = 0; j < step; j++) {
        float gap = (scores[j] - largest) * scale;
        float share = mlc_exp(gap);
        scores[j] = share = gap < NEGLIGIBLE ? 0 : share;
        sum += share;
    }
    float factor = 1 / sum;
    for (int32_t j = 0; j < step; j++)
        scores[j] *= factor;
}

MLC_CPU_VARIANTS(share_out, (const MlcAttention *attention, const Turn *turn), (attention, turn))
{
    const MlcHead *head = &turn->head;
    for (uint32_t i = 0; i < head->query_count; i++) {
        float *scores = turn->shares + (size_t)i * head->step;
        uint32_t hidden = attention->is_causal ? head->query_count - 1 - i : 0;
        if (hidden < head->key_count)
            share_out_row(scores, (int32_t)(head->key_count - hidden), (int32_t)head->step,
                          attention->scale);
        else
            memset(scores, 0, head->step * sizeof(float));
    }
}

/* Sets the scratch to values, which may be the scratch, times the head's dropout factors. */
MLC_CPU_VARIANTS(drop_out, (MlcDropout dropout, const Turn *turn, const float *values),
                 (dropout, turn, values))
{
    size_t count = score_count(&turn->head);
    uint32_t first = (uint32_t)turn->first_share;
    float *kept = turn->scratch;
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        kept[i] = values[i] * mlc_dropout_factor(dropout, first + (uint32_t)i);
}

static const float *kept_shares(const MlcGraph *graph, const Attended *attended, const Turn *turn)
{
    if (!attended->dropout.threshold)
        return turn->shares;
    drop_out(graph->ctx, attended->dropout, turn, turn->shares);
    return turn->scratch;
}

static void attend_with_head(MlcGraph *graph, const Attended *attended, const Turn *turn)
{
    const MlcAttention *attention = &attended->attention;
    const MlcHead *head = &turn->head;
    Parts parts = parts_of(attended, head);
    size_t queries = head->query_count, keys = head->key_count, width = attention->head_width;

    mlc_graph_multiply(graph, (MlcProduct){queries, keys, width,
                                           mlc_as_is(parts.queries.values, parts.queries.step),
                                           mlc_transposed(parts.keys.values, parts.keys.step),
                                           turn->shares, head->step, false});
    if (attention->term.add)
        attention->term.add(graph, attention->term.context, head, turn->shares);
    share_out(graph->ctx, attention, turn);
    mlc_graph_multiply(graph,
                       (MlcProduct){queries, width, keys,
                                    mlc_as_is(kept_shares(graph, attended, turn), head->step),
                                    mlc_as_is(parts.values.values, parts.values.step),
                                    parts.result.values, parts.result.step, false});
}

/* Turns the shares' gradients, in the scratch, into the scores'. */
MLC_CPU_VARIANTS(undo_sharing, (const Turn *turn, float scale), (turn, scale))
{
    size_t keys = turn->head.key_count, step = turn->head.step;
    for (size_t i = 0; i < turn->head.query_count; i++) {
        float *gradients = turn->scratch + i * step;
        const float *shares = turn->shares + i * step;
        float mean = mlc_dot(gradients, shares, keys);
#pragma omp simd
        for (size_t j = 0; j < step; j++)
            gradients[j] = scale * shares[j] * (gradients[j] - mean);
    }
}

/* The gradients of [rows, width] += left [rows, depth] * right [depth, width] */
static void add_to_part(const MlcGraph *graph, Part part, size_t rows, size_t width, size_t depth,
                        MlcOperand left, MlcOperand right)
{
    if (part.gradients)
        mlc_graph_multiply(
            graph, (MlcProduct){rows, width, depth, left, right, part.gradients, part.step, true});
}

static void undo_head(MlcGraph *graph, const Attended *attended, const Turn *turn)
{
    const MlcAttention *attention = &attended->attention;
    const MlcHead *head = &turn->head;
    Parts parts = parts_of(attended, head);
    size_t queries = head->query_count, keys = head->key_count, width = attention->head_width;
    MlcOperand arriving = mlc_as_is(parts.result.gradients, parts.result.step);

    add_to_part(graph, parts.values, keys, width, queries,
                mlc_transposed(kept_shares(graph, attended, turn), head->step), arriving);
    mlc_graph_multiply(graph, (MlcProduct){queries, keys, width, arriving,
                                           mlc_transposed(parts.values.values, parts.values.step),
                                           turn->scratch, head->step, false});
    if (attended->dropout.threshold)
        drop_out(graph->ctx, attended->dropout, turn, turn->scratch);
    undo_sharing(graph->ctx, turn, attention->scale);
    if (attention->term.backward)
        attention->term.backward(graph, attention->term.context, head, turn->scratch);
    add_to_part(graph, parts.queries, queries, width, keys, mlc_as_is(turn->scratch, head->step),
                mlc_as_is(parts.keys.values, parts.keys.step));
    add_to_part(graph, parts.keys, keys, width, queries, mlc_transposed(turn->scratch, head->step),
                mlc_as_is(parts.queries.values, parts.queries.step));
}

static void undo_attention(MlcGraph *graph, const void *record)
{
    const Attended *attended = record;
    (void)mlc_gradients_of(graph, attended->attention.queries.tensor);
    (void)mlc_gradients_of(graph, attended->attention.keys.tensor);
    (void)mlc_gradients_of(graph, attended->attention.values.tensor);
    (void)for_each_head(graph, attended, true, undo_head);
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
    for (uint32_t sequence = 0; sequence < attention->query_sequences.count; sequence++) {
        MlcHead head = first_head(attention, sequence);
        attended.largest = MLC_MAX(attended.largest, score_count(&head));
        total += score_count(&head);
    }
    attended.shares = graph->records ? mlc_take(graph, total, attention->heads * sizeof(float))
                                     : MLC_TAKE(graph, float, attended.largest);
    if (!attended.result || !attended.shares ||
        !for_each_head(graph, &attended, graph->records, attend_with_head))
        return NULL;
    return mlc_record(graph, attended.result, undo_attention, &attended, sizeof(attended));
}
