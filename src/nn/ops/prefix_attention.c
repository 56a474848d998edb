#include "nn/ops/prefix_attention.h"

#include "nn/kernels/cpu_variants.h"
#include "nn/ops/relative_bias.h"

/* A smaller probability becomes 0, which keeps subnormal numbers out of the products. */
#define LEAST_PROB 1e-20F

bool mlc_trace_chains(MlcGraph *graph, const uint32_t *previous, uint32_t first_slot,
                      uint32_t slot_count, MlcChains *chains)
{
    uint32_t count = slot_count - first_slot, longest = 1;
    size_t *starts = MLC_TAKE(graph, size_t, (size_t)count + 1);
    if (!starts)
        return false;
    starts[0] = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t length = 0;
        for (uint32_t slot = first_slot + i; slot != MLC_NO_ID; slot = previous[slot])
            length++;
        starts[i + 1] = starts[i] + length;
        longest = MLC_MAX(longest, length);
    }
    uint32_t *slots = MLC_TAKE(graph, uint32_t, starts[count]);
    for (uint32_t i = 0; slots && i < count; i++) {
        size_t at = starts[i + 1];
        for (uint32_t slot = first_slot + i; slot != MLC_NO_ID; slot = previous[slot])
            slots[--at] = slot;
    }
    *chains = (MlcChains){{starts, slots, count}, longest};
    return slots != NULL;
}

typedef struct Attended {
    MlcPrefixAttention attention;
    MlcTensor *result;
    MlcDropout dropout;
    float *probs;       /* [heads, its chain] for each token in turn; before dropout */
    const float *pairs; /* slot 0's keys, and then its values */
    size_t pair_stride;
} Attended;

/* One token at work. Its arrays of probabilities are [heads, chain.count]. */
typedef struct Token {
    MlcList chain;
    size_t heads, head_width, width;
    size_t first_prob;
    float *probs;
} Token;

MLC_INLINE Token token_at(const Attended *attended, uint32_t row)
{
    const MlcPrefixAttention *attention = &attended->attention;
    size_t heads = attention->heads, first = attention->chains.slots.starts[row] * heads;
    return (Token){mlc_list(&attention->chains.slots, row), heads, attention->head_width,
                   heads * attention->head_width,           first, attended->probs + first};
}

/* products[head, j] = that head's part of vector, times its part of the chain's row j */
MLC_INLINE void dot_with_chain(const Token *token, const float *vector, const float *rows,
                               size_t step, float *products)
{
    for (size_t j = 0; j < token->chain.count; j++) {
        const float *row = rows + token->chain.ids[j] * step;
        for (size_t head = 0, at = 0; head < token->heads; head++, at += token->head_width)
            products[head * token->chain.count + j] =
                mlc_dot(vector + at, row + at, token->head_width);
    }
}

/* sums += the chain's rows, each head's part times factors[head, j] */
MLC_INLINE void gather_from_chain(const Token *token, const float *factors, const float *rows,
                                  size_t step, float *sums)
{
    for (size_t j = 0; j < token->chain.count; j++) {
        const float *row = rows + token->chain.ids[j] * step;
        for (size_t head = 0, at = 0; head < token->heads; head++, at += token->head_width)
            mlc_add_scaled(sums + at, row + at, factors[head * token->chain.count + j],
                           token->head_width);
    }
}

/* The chain's row j += vector, each head's part times factors[head, j] */
MLC_INLINE void scatter_to_chain(const Token *token, const float *factors, const float *vector,
                                 float *rows, size_t step)
{
    for (size_t j = 0; j < token->chain.count; j++) {
        float *row = rows + token->chain.ids[j] * step;
        for (size_t head = 0, at = 0; head < token->heads; head++, at += token->head_width)
            mlc_add_scaled(row + at, vector + at, factors[head * token->chain.count + j],
                           token->head_width);
    }
}

/* kept may be values. */
MLC_INLINE void drop_out(const Token *token, MlcDropout dropout, const float *values, float *kept)
{
    size_t count = token->heads * token->chain.count;
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        kept[i] = values[i] * mlc_dropout_factor(dropout, (uint32_t)(token->first_prob + i));
}

MLC_CPU_VARIANTS(attend_from, (const Attended *attended, uint32_t row, float *scratch),
                 (attended, row, scratch))
{
    const MlcPrefixAttention *attention = &attended->attention;
    Token token = token_at(attended, row);
    uint32_t count = token.chain.count;
    dot_with_chain(&token, mlc_row_of(attention->projected, row), attended->pairs,
                   attended->pair_stride, token.probs);
    for (uint32_t head = 0; head < token.heads; head++) {
        float *probs = token.probs + (size_t)head * count;
        mlc_add_scaled(probs,
                       attention->bias->values + mlc_first_bias(attention->bias, head, count - 1),
                       1, count);
        mlc_softmax_of(probs, count);
        for (size_t j = 0; j < count; j++)
            probs[j] = probs[j] < LEAST_PROB ? 0 : probs[j];
    }
    drop_out(&token, attended->dropout, token.probs, scratch);
    gather_from_chain(&token, scratch, attended->pairs + token.width, attended->pair_stride,
                      mlc_row_of(attended->result, row));
}

static void add_path_loss(MlcGraph *graph, const Attended *attended, uint32_t row)
{
    MlcPathLoss *loss = attended->attention.path_loss;
    Token token = token_at(attended, row);
    double off_path = 0;
    for (size_t j = 0; j < token.chain.count; j++) {
        for (size_t head = 0; !loss->on_path[row][j] && head < token.heads; head++)
            off_path += token.probs[head * token.chain.count + j];
    }
    off_path /= (double)token.heads;
    loss->off_path += off_path;
    graph->loss += loss->scales[row] * off_path;
}

/* Turns the gradients of a token's probabilities, after dropout, into those of its scores. */
MLC_INLINE void scores_backward(const Attended *attended, const Token *token, uint32_t row,
                                float *gradients)
{
    const MlcPathLoss *loss = attended->attention.path_loss;
    const MlcTensor *bias = attended->attention.bias;
    uint32_t count = token->chain.count;
    for (uint32_t head = 0; head < token->heads; head++, gradients += count) {
        for (size_t j = 0; loss && j < count; j++)
            gradients[j] += loss->on_path[row][j] ? 0 : loss->scales[row] / (float)token->heads;
        mlc_softmax_backward(gradients, token->probs + (size_t)head * count, count);
        if (bias->gradients)
            mlc_add_scaled(bias->gradients + mlc_first_bias(bias, head, count - 1), gradients, 1,
                           count);
    }
}

MLC_CPU_VARIANTS(token_backward, (const Attended *attended, uint32_t row, float *scratch),
                 (attended, row, scratch))
{
    const MlcTensor *projected = attended->attention.projected;
    Token token = token_at(attended, row);
    size_t step = projected->columns, width = token.width;
    const float *arriving = attended->result->gradients + row * width;

    drop_out(&token, attended->dropout, token.probs, scratch);
    scatter_to_chain(&token, scratch, arriving, projected->gradients + 2 * width, step);
    dot_with_chain(&token, arriving, projected->values + 2 * width, step, scratch);
    drop_out(&token, attended->dropout, scratch, scratch);
    scores_backward(attended, &token, row, scratch);
    gather_from_chain(&token, scratch, projected->values + width, step,
                      projected->gradients + row * step);
    scatter_to_chain(&token, scratch, mlc_row_of(projected, row), projected->gradients + width,
                     step);
}

static float *take_scratch(MlcGraph *graph, const MlcPrefixAttention *attention)
{
    return MLC_TAKE(graph, float, (size_t)attention->heads * attention->chains.longest);
}

static void attention_backward(MlcGraph *graph, const void *record)
{
    const Attended *attended = record;
    float *scratch = take_scratch(graph, &attended->attention);
    (void)mlc_gradients_of(graph, attended->attention.bias);
    if (!scratch || !mlc_gradients_of(graph, attended->attention.projected))
        return;
    for (uint32_t row = 0; row < attended->result->rows && mlc_poll(graph->ctx); row++)
        token_backward(graph->ctx, attended, row, scratch);
}

static void fill_cache(const MlcPrefixAttention *attention, size_t width)
{
    for (uint32_t row = 0; row < attention->projected->rows; row++) {
        MlcList chain = mlc_list(&attention->chains.slots, row);
        memcpy(attention->cache + chain.ids[chain.count - 1] * attention->cache_stride,
               mlc_row_of(attention->projected, row) + width, 2 * width * sizeof(float));
    }
}

MlcTensor *mlc_attend_to_prefixes(MlcGraph *graph, const MlcPrefixAttention *attention)
{
    const MlcTensor *projected = attention->projected;
    if (!projected || !attention->bias)
        return NULL;
    size_t width = (size_t)attention->heads * attention->head_width;
    Attended attended = {
        .attention = *attention,
        .result = mlc_zeros(graph, projected->rows, width),
        .dropout = mlc_draw_dropout(graph, attention->dropout),
        .probs = mlc_take(graph, attention->chains.slots.starts[projected->rows],
                          attention->heads * sizeof(float)),
        .pairs = attention->cache ? attention->cache : projected->values + width,
        .pair_stride = attention->cache ? attention->cache_stride : projected->columns,
    };
    float *scratch = take_scratch(graph, attention);
    if (!attended.result || !attended.probs || !scratch)
        return NULL;
    if (attention->cache)
        fill_cache(attention, width);
    for (uint32_t row = 0; row < projected->rows; row++) {
        if (!mlc_poll(graph->ctx))
            return NULL;
        attend_from(graph->ctx, &attended, row, scratch);
        if (attention->path_loss)
            add_path_loss(graph, &attended, row);
    }
    return mlc_record(graph, attended.result, attention_backward, &attended, sizeof(attended));
}
