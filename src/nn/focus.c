#include "nn/focus.h"

#include "nn/twins.h"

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

MLC_TWINS(find_shares, (Glance at, Sizes sizes), (at, sizes))
{
    for (size_t i = 0; i < sizes.tokens; i++) {
        const float *key = at.keys + i * sizes.key_width;
        at.shares[i] = at.probe ? score_additively(at.query, key, at.probe, sizes.key_width)
                                : mlc_dot(at.query, key, sizes.key_width);
    }
    mlc_softmax_of(at.shares, sizes.tokens);
}

/* The tanh is worked out again, which is quicker than storing it. */
MLC_TWINS(undo_glance, (Glance at, Glance to, Sizes sizes), (at, to, sizes))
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
        undo_glance(graph->run, glance_of(focus, row, false, shares),
                    glance_of(focus, row, true, to_shares), sizes_of(focus, row));
        shares += sizes_of(focus, row).tokens;
    }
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
        for (; row < queries->rows && owners[row] == owners[first]; row++, shares += sizes.tokens) {
            if (!mlc_poll(graph->run))
                return NULL;
            find_shares(graph->run, glance_of(&focus, row, false, shares), sizes);
        }
        mlc_graph_multiply(graph, (MlcProduct){row - first, sizes.value_width, sizes.tokens,
                                               mlc_as_is(at.shares, sizes.tokens),
                                               mlc_as_is(at.values, sizes.value_width), at.context,
                                               sizes.value_width, false});
    }
    return mlc_record(graph, focus.contexts, undo_focus, &focus, sizeof(focus));
}
