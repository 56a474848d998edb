#include "nn/ops/additive_attention.h"

#include "base/parallel.h"
#include "nn/kernels/cpu_variants.h"

#define LARGEST_EXPONENT 20

typedef struct Record {
    MlcAttentionMemory memory;
    MlcTensor *queries, *contexts;
    const uint32_t *owners;
    float *probs; /* each query's, one after another */
} Record;

/* One query's values, or their gradients. */
typedef struct Query {
    float *query, *score_vector, *keys, *values, *context, *probs;
} Query;

typedef struct Sizes {
    size_t tokens, key_width, value_width;
} Sizes;

MLC_INLINE float score_additively(const float *query, const float *key, const float *score_vector,
                                  size_t width)
{
    float score = 0;
#pragma omp simd reduction(+ : score)
    for (size_t j = 0; j < width; j++)
        score += score_vector[j] * mlc_tanh(query[j] + key[j]);
    return score;
}

MLC_CPU_VARIANTS(find_probs, (Query at, Sizes sizes), (at, sizes))
{
    for (size_t i = 0; i < sizes.tokens; i++) {
        const float *key = at.keys + i * sizes.key_width;
        at.probs[i] = at.score_vector
                          ? score_additively(at.query, key, at.score_vector, sizes.key_width)
                          : mlc_dot(at.query, key, sizes.key_width);
    }
    mlc_softmax_of(at.probs, sizes.tokens);
}

/* Sets powers to exp(2 x), and *fits to whether a product of two such is sure to be finite. */
MLC_CPU_VARIANTS(exponentiate,
                 (float *restrict powers, const float *restrict x, size_t count, bool *fits),
                 (powers, x, count, fits))
{
    float largest = 0;
#pragma omp simd reduction(max : largest)
    for (size_t i = 0; i < count; i++) {
        powers[i] = mlc_exp(2 * x[i]);
        largest = largest > fabsf(x[i]) ? largest : fabsf(x[i]);
    }
    *fits = largest <= LARGEST_EXPONENT;
}

/*
 * tanh(q + k) is 1 - 2 / (1 + exp(2 q) exp(2 k)), so a beam's queries share the keys' exponentials.
 * Here the query and the keys are those. The 1 adds the same to every score, and is left out.
 */
MLC_CPU_VARIANTS(find_probs_by_powers, (Query at, Sizes sizes), (at, sizes))
{
    for (size_t i = 0; i < sizes.tokens; i++) {
        const float *key = at.keys + i * sizes.key_width;
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (size_t j = 0; j < sizes.key_width; j++)
            sum += at.score_vector[j] / (1 + at.query[j] * key[j]);
        at.probs[i] = -2 * sum;
    }
    mlc_softmax_of(at.probs, sizes.tokens);
}

/* The tanh is worked out again, which is quicker than storing it. */
MLC_CPU_VARIANTS(query_backward, (Query at, Query to, Sizes sizes), (at, to, sizes))
{
    for (size_t i = 0; i < sizes.tokens; i++) {
        size_t start = i * sizes.value_width;
        to.probs[i] = mlc_dot(to.context, at.values + start, sizes.value_width);
        mlc_add_scaled(to.values + start, to.context, at.probs[i], sizes.value_width);
    }
    mlc_softmax_backward(to.probs, at.probs, sizes.tokens);
    for (size_t i = 0; i < sizes.tokens; i++) {
        const float *key = at.keys + i * sizes.key_width;
        float *to_key = to.keys + i * sizes.key_width, to_score = to.probs[i];
        if (!at.score_vector) {
            mlc_add_scaled(to.query, key, to_score, sizes.key_width);
            mlc_add_scaled(to_key, at.query, to_score, sizes.key_width);
            continue;
        }
#pragma omp simd
        for (size_t j = 0; j < sizes.key_width; j++) {
            float bent = mlc_tanh(at.query[j] + key[j]);
            float to_sum = to_score * at.score_vector[j] * (1 - bent * bent);
            to.score_vector[j] += to_score * bent;
            to.query[j] += to_sum;
            to_key[j] += to_sum;
        }
    }
}

static Sizes sizes_of(const Record *attention, size_t row)
{
    const MlcAttentionMemory *memory = &attention->memory;
    return (Sizes){mlc_sequence_length(memory->sequences, attention->owners[row]),
                   memory->keys->columns, memory->values->columns};
}

static float *row_in(const MlcTensor *tensor, size_t row, bool of_gradients)
{
    if (!tensor)
        return NULL;
    return (of_gradients ? tensor->gradients : tensor->values) + row * tensor->columns;
}

static Query query_at(const Record *attention, size_t row, bool of_gradients, float *probs)
{
    const MlcAttentionMemory *memory = &attention->memory;
    size_t first = memory->sequences.starts[attention->owners[row]];
    return (Query){row_in(attention->queries, row, of_gradients),
                   row_in(memory->score_vector, 0, of_gradients),
                   row_in(memory->keys, first, of_gradients),
                   row_in(memory->values, first, of_gradients),
                   row_in(attention->contexts, row, of_gradients),
                   probs};
}

static void attention_backward(MlcGraph *graph, const void *record)
{
    const Record *attention = record;
    const MlcAttentionMemory *memory = &attention->memory;
    if (!mlc_gradients_of(graph, attention->queries) || !mlc_gradients_of(graph, memory->keys) ||
        !mlc_gradients_of(graph, memory->values) ||
        (memory->score_vector && !mlc_gradients_of(graph, memory->score_vector)))
        return;
    float *probs = attention->probs, *to_probs = MLC_TAKE(graph, float, memory->keys->rows);
    for (size_t row = 0; to_probs && row < attention->queries->rows; row++) {
        query_backward(graph->ctx, query_at(attention, row, false, probs),
                       query_at(attention, row, true, to_probs), sizes_of(attention, row));
        probs += sizes_of(attention, row).tokens;
    }
}

/* The rows look at one sequence. Their probabilities are set, one row's after another's. */
static bool softmax_all_rows(MlcGraph *graph, const Record *attention, MlcRange rows, float *probs)
{
    Sizes sizes = sizes_of(attention, rows.from);
    MlcMark mark = graph->next;
    bool keys_fit = attention->memory.score_vector && !graph->records, query_fits = false;
    size_t key_values = keys_fit ? sizes.tokens * sizes.key_width : 0;
    float *powers = MLC_TAKE(graph, float, key_values + sizes.key_width);
    if (!powers)
        return false;
    if (keys_fit)
        exponentiate(graph->ctx, powers, query_at(attention, rows.from, false, probs).keys,
                     key_values, &keys_fit);
    for (size_t row = rows.from; row < rows.to; row++, probs += sizes.tokens) {
        if (!mlc_poll(graph->ctx))
            return false;
        Query at = query_at(attention, row, false, probs);
        if (keys_fit)
            exponentiate(graph->ctx, powers + key_values, at.query, sizes.key_width, &query_fits);
        if (keys_fit && query_fits) {
            at.keys = powers;
            at.query = powers + key_values;
            find_probs_by_powers(graph->ctx, at, sizes);
        } else {
            find_probs(graph->ctx, at, sizes);
        }
    }
    mlc_rewind(graph, mark);
    return true;
}

MlcTensor *mlc_attend_additively(MlcGraph *graph, const MlcAttentionMemory *memory,
                                 MlcTensor *queries, const uint32_t *owners)
{
    if (!queries || !memory->keys || !memory->values)
        return NULL;
    Record attention = {*memory, queries,
                        mlc_new_tensor(graph, queries->rows, memory->values->columns), owners,
                        NULL};
    size_t prob_count = 0;
    for (size_t row = 0; row < queries->rows; row++)
        prob_count += sizes_of(&attention, row).tokens;
    float *probs = attention.probs = MLC_TAKE(graph, float, prob_count);
    if (!attention.contexts || !probs)
        return NULL;
    /* Neighbours that look at one sequence read its values together. */
    for (size_t first = 0, row = 0; first < queries->rows; first = row) {
        Sizes sizes = sizes_of(&attention, first);
        Query at = query_at(&attention, first, false, probs);
        while (row < queries->rows && owners[row] == owners[first])
            row++;
        if (!softmax_all_rows(graph, &attention, (MlcRange){first, row}, probs))
            return NULL;
        probs += (row - first) * sizes.tokens;
        mlc_graph_gemm(graph, (MlcGemm){row - first, sizes.value_width, sizes.tokens,
                                        mlc_row_major(at.probs, sizes.tokens),
                                        mlc_row_major(at.values, sizes.value_width), at.context,
                                        sizes.value_width, false});
    }
    return mlc_record(graph, attention.contexts, attention_backward, &attention, sizeof(attention));
}
