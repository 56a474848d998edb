#include "nn/ops/additive_attention.h"

#include "base/parallel.h"
#include "nn/kernels/cpu_variants.h"

#define LARGEST_EXPONENT 20

typedef struct Focus {
    MlcMemory memory;
    MlcTensor *queries, *contexts;
    const uint32_t *owners;
    float *shares; /* each query's, one after another */
} Focus;

/* One query's values, or their gradients. */
typedef struct Glance {
    float *query, *probe, *keys, *values, *context, *shares;
} Glance;

typedef struct Sizes {
    size_t tokens, key_width, value_width;
} Sizes;

MLC_INLINE float score_additively(const float *query, const float *key, const float *probe,
                                  size_t width)
{
    float score = 0;
#pragma omp simd reduction(+ : score)
    for (size_t j = 0; j < width; j++)
        score += probe[j] * mlc_tanh(query[j] + key[j]);
    return score;
}

MLC_CPU_VARIANTS(find_shares, (Glance at, Sizes sizes), (at, sizes))
{
    for (size_t i = 0; i < sizes.tokens; i++) {
        const float *key = at.keys + i * sizes.key_width;
        at.shares[i] = at.probe ? score_additively(at.query, key, at.probe, sizes.key_width)
                                : mlc_dot(at.query, key, sizes.key_width);
    }
    mlc_softmax_of(at.shares, sizes.tokens);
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
MLC_CPU_VARIANTS(find_shares_by_powers, (Glance at, Sizes sizes), (at, sizes))
{
    for (size_t i = 0; i < sizes.tokens; i++) {
        const float *key = at.keys + i * sizes.key_width;
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (size_t j = 0; j < sizes.key_width; j++)
            sum += at.probe[j] / (1 + at.query[j] * key[j]);
        at.shares[i] = -2 * sum;
    }
    mlc_softmax_of(at.shares, sizes.tokens);
}

/* The tanh is worked out again, which is quicker than storing it. */
MLC_CPU_VARIANTS(undo_glance, (Glance at, Glance to, Sizes sizes), (at, to, sizes))
{
    for (size_t i = 0; i < sizes.tokens; i++) {
        size_t start = i * sizes.value_width;
        to.shares[i] = mlc_dot(to.context, at.values + start, sizes.value_width);
        mlc_add_scaled(to.values + start, to.context, at.shares[i], sizes.value_width);
    }
    mlc_undo_softmax(to.shares, at.shares, sizes.tokens);
    for (size_t i = 0; i < sizes.tokens; i++) {
        const float *key = at.keys + i * sizes.key_width;
        float *to_key = to.keys + i * sizes.key_width, to_score = to.shares[i];
        if (!at.probe) {
            mlc_add_scaled(to.query, key, to_score, sizes.key_width);
            mlc_add_scaled(to_key, at.query, to_score, sizes.key_width);
            continue;
        }
#pragma omp simd
        for (size_t j = 0; j < sizes.key_width; j++) {
            float bent = mlc_tanh(at.query[j] + key[j]);
            float to_sum = to_score * at.probe[j] * (1 - bent * bent);
            to.probe[j] += to_score * bent;
            to.query[j] += to_sum;
            to_key[j] += to_sum;
        }
    }
}

static Sizes sizes_of(const Focus *focus, size_t row)
{
    const MlcMemory *memory = &focus->memory;
    return (Sizes){mlc_sequence_length(memory->sequences, focus->owners[row]),
                   memory->keys->columns, memory->values->columns};
}

static float *row_in(const MlcTensor *tensor, size_t row, bool of_gradients)
{
    if (!tensor)
        return NULL;
    return (of_gradients ? tensor->gradients : tensor->values) + row * tensor->columns;
}

static Glance glance_of(const Focus *focus, size_t row, bool of_gradients, float *shares)
{
    const MlcMemory *memory = &focus->memory;
    size_t first = memory->sequences.starts[focus->owners[row]];
    return (Glance){
        row_in(focus->queries, row, of_gradients),  row_in(memory->probe, 0, of_gradients),
        row_in(memory->keys, first, of_gradients),  row_in(memory->values, first, of_gradients),
        row_in(focus->contexts, row, of_gradients), shares};
}

static void undo_focus(MlcGraph *graph, const void *record)
{
    const Focus *focus = record;
    const MlcMemory *memory = &focus->memory;
    if (!mlc_gradients_of(graph, focus->queries) || !mlc_gradients_of(graph, memory->keys) ||
        !mlc_gradients_of(graph, memory->values) ||
        (memory->probe && !mlc_gradients_of(graph, memory->probe)))
        return;
    float *shares = focus->shares, *to_shares = MLC_TAKE(graph, float, memory->keys->rows);
    for (size_t row = 0; to_shares && row < focus->queries->rows; row++) {
        undo_glance(graph->ctx, glance_of(focus, row, false, shares),
                    glance_of(focus, row, true, to_shares), sizes_of(focus, row));
        shares += sizes_of(focus, row).tokens;
    }
}

/* The rows look at one sequence. Their shares are set, one row's after another's. */
static bool share_out_rows(MlcGraph *graph, const Focus *focus, MlcRange rows, float *shares)
{
    Sizes sizes = sizes_of(focus, rows.from);
    MlcMark mark = graph->next;
    bool keys_fit = focus->memory.probe && !graph->records, query_fits = false;
    size_t key_values = keys_fit ? sizes.tokens * sizes.key_width : 0;
    float *powers = MLC_TAKE(graph, float, key_values + sizes.key_width);
    if (!powers)
        return false;
    if (keys_fit)
        exponentiate(graph->ctx, powers, glance_of(focus, rows.from, false, shares).keys,
                     key_values, &keys_fit);
    for (size_t row = rows.from; row < rows.to; row++, shares += sizes.tokens) {
        if (!mlc_poll(graph->ctx))
            return false;
        Glance at = glance_of(focus, row, false, shares);
        if (keys_fit)
            exponentiate(graph->ctx, powers + key_values, at.query, sizes.key_width, &query_fits);
        if (keys_fit && query_fits) {
            at.keys = powers;
            at.query = powers + key_values;
            find_shares_by_powers(graph->ctx, at, sizes);
        } else {
            find_shares(graph->ctx, at, sizes);
        }
    }
    mlc_rewind(graph, mark);
    return true;
}

MlcTensor *mlc_focus(MlcGraph *graph, const MlcMemory *memory, MlcTensor *queries,
                     const uint32_t *owners)
{
    if (!queries || !memory->keys || !memory->values)
        return NULL;
    Focus focus = {*memory, queries, mlc_new_tensor(graph, queries->rows, memory->values->columns),
                   owners, NULL};
    size_t share_count = 0;
    for (size_t row = 0; row < queries->rows; row++)
        share_count += sizes_of(&focus, row).tokens;
    float *shares = focus.shares = MLC_TAKE(graph, float, share_count);
    if (!focus.contexts || !shares)
        return NULL;
    /* Neighbours that look at one sequence read its values together. */
    for (size_t first = 0, row = 0; first < queries->rows; first = row) {
        Sizes sizes = sizes_of(&focus, first);
        Glance at = glance_of(&focus, first, false, shares);
        while (row < queries->rows && owners[row] == owners[first])
            row++;
        if (!share_out_rows(graph, &focus, (MlcRange){first, row}, shares))
            return NULL;
        shares += (row - first) * sizes.tokens;
        mlc_graph_multiply(graph, (MlcProduct){row - first, sizes.value_width, sizes.tokens,
                                               mlc_as_is(at.shares, sizes.tokens),
                                               mlc_as_is(at.values, sizes.value_width), at.context,
                                               sizes.value_width, false});
    }
    return mlc_record(graph, focus.contexts, undo_focus, &focus, sizeof(focus));
}
