#include "nn/ops/xlnet.h"

/* Queries times a table of vectors, of which each pair of a query and a key picks one. */
typedef struct Lookup {
    MlcTensor *queries, *table;
} Lookup;

typedef struct Relative {
    Lookup positions, segments;
    uint32_t head_width, longest;
    float *products; /* one head's: [queries, the rows of a table that it can pick] */
} Relative;

bool mlc_declare_relative(MlcWeights *weights, MlcRelativeWeights *relative, uint32_t width,
                          float stddev)
{
    MlcWeight bias = {.role = MLC_ROLE_PLAIN, .rows = 1, .columns = width, .stddev = stddev};
    MlcWeight pair = bias;
    pair.rows = 2;
    return mlc_declare_linear(weights, &relative->positions, width, width, false, stddev) &&
           mlc_declare_weight(weights, &relative->content_bias, bias) &&
           mlc_declare_weight(weights, &relative->position_bias, bias) &&
           mlc_declare_weight(weights, &relative->segment_bias, bias) &&
           mlc_declare_weight(weights, &relative->segments, pair);
}

MlcTensor *mlc_sinusoids(MlcGraph *graph, uint32_t longest, uint32_t width)
{
    MlcTensor *table = mlc_new_tensor(graph, 2 * (size_t)longest - 1, width);
    if (!table)
        return NULL;
    table->is_tracked = false;
    for (uint32_t k = 0, half = width / 2; k < half; k++) {
        float frequency = powf(10000, -(float)k / (float)half);
        for (uint32_t distance = 0; distance < longest; distance++) {
            float *back = mlc_row_of(table, longest - 1 - distance);
            float *ahead = mlc_row_of(table, longest - 1 + distance);
            back[k] = sinf((float)distance * frequency);
            ahead[k] = -back[k];
            back[half + k] = ahead[half + k] = cosf((float)distance * frequency);
        }
        if (!mlc_poll(graph->ctx))
            return NULL;
    }
    return table;
}

/* The rows of a lookup's table that one head can pick. */
typedef struct Reach {
    Lookup lookup;
    size_t queries_at, table_at, rows;
} Reach;

static Reach reach_of(const Relative *relative, const MlcHead *head, Lookup lookup,
                      size_t first_row, size_t rows)
{
    size_t width = lookup.table->columns, column = (size_t)head->index * relative->head_width;
    return (Reach){lookup, head->first_query * width + column, first_row * width + column, rows};
}

/* Query i and key j pick the row query_count - 1 - i + j of these. */
static Reach distances_of(const Relative *relative, const MlcHead *head)
{
    return reach_of(relative, head, relative->positions, relative->longest - head->key_count,
                    (size_t)head->key_count + head->query_count - 1);
}

static bool segments_differ(const MlcHead *head, size_t query, size_t key)
{
    return (query + 1 == head->query_count) != (key + 1 == head->key_count);
}

static void multiply(MlcGraph *graph, const Relative *relative, const MlcHead *head, Reach reach)
{
    const MlcTensor *queries = reach.lookup.queries, *table = reach.lookup.table;
    mlc_graph_gemm(graph,
                   (MlcGemm){head->query_count, reach.rows, relative->head_width,
                             mlc_row_major(queries->values + reach.queries_at, table->columns),
                             mlc_transposed(table->values + reach.table_at, table->columns),
                             relative->products, reach.rows, false});
}

/* relative->products holds the products' gradients. */
static void multiplying_backward(MlcGraph *graph, const Relative *relative, const MlcHead *head,
                                 Reach reach)
{
    MlcTensor *queries = reach.lookup.queries, *table = reach.lookup.table;
    size_t width = table->columns;
    float *sums = mlc_gradients_of(graph, queries);
    if (sums)
        mlc_graph_gemm(graph, (MlcGemm){head->query_count, relative->head_width, reach.rows,
                                        mlc_row_major(relative->products, reach.rows),
                                        mlc_row_major(table->values + reach.table_at, width),
                                        sums + reach.queries_at, width, true});
    sums = mlc_gradients_of(graph, table);
    if (sums)
        mlc_graph_gemm(graph, (MlcGemm){reach.rows, relative->head_width, head->query_count,
                                        mlc_transposed(relative->products, reach.rows),
                                        mlc_row_major(queries->values + reach.queries_at, width),
                                        sums + reach.table_at, width, true});
}

static void add_terms(MlcGraph *graph, const void *context, const MlcHead *head, float *scores)
{
    const Relative *relative = context;
    const float *products = relative->products;
    Reach distances = distances_of(relative, head);
    multiply(graph, relative, head, distances);
    for (size_t i = 0; i < head->query_count; i++)
        mlc_add_scaled(scores + i * head->stride,
                       products + i * distances.rows + (head->query_count - 1 - i), 1,
                       head->key_count);

    multiply(graph, relative, head, reach_of(relative, head, relative->segments, 0, 2));
    for (size_t i = 0; i < head->query_count; i++) {
        for (size_t j = 0; j < head->key_count; j++)
            scores[i * head->stride + j] += products[2 * i + segments_differ(head, i, j)];
    }
}

static void terms_backward(MlcGraph *graph, const void *context, const MlcHead *head,
                           const float *gradients)
{
    const Relative *relative = context;
    float *products = relative->products;
    Reach distances = distances_of(relative, head);
    memset(products, 0, head->query_count * distances.rows * sizeof(float));
    for (size_t i = 0; i < head->query_count; i++)
        memcpy(products + i * distances.rows + (head->query_count - 1 - i),
               gradients + i * head->stride, head->key_count * sizeof(float));
    multiplying_backward(graph, relative, head, distances);

    for (size_t i = 0; i < head->query_count; i++) {
        products[2 * i] = products[2 * i + 1] = 0;
        for (size_t j = 0; j < head->key_count; j++)
            products[2 * i + segments_differ(head, i, j)] += gradients[i * head->stride + j];
    }
    multiplying_backward(graph, relative, head, reach_of(relative, head, relative->segments, 0, 2));
}

MlcTensor *mlc_attend_relatively(MlcGraph *graph, const MlcRelativeWeights *weights,
                                 MlcTensor *sinusoids, MlcAttention attention)
{
    MlcTensor *queries = attention.queries.tensor;
    Relative *relative = MLC_TAKE(graph, Relative, 1);
    if (!queries || !sinusoids || !relative)
        return NULL;
    uint32_t longest = (sinusoids->rows + 1) / 2;
    *relative = (Relative){.head_width = attention.head_width, .longest = longest};
    relative->products = MLC_TAKE(graph, float, 2 * (size_t)longest * longest);
    relative->positions.queries = mlc_add_bias(graph, &weights->position_bias, queries);
    relative->positions.table = mlc_linear(graph, &weights->positions, sinusoids);
    relative->segments.queries = mlc_add_bias(graph, &weights->segment_bias, queries);
    relative->segments.table = mlc_weight_tensor(graph, &weights->segments);
    attention.queries.tensor = mlc_add_bias(graph, &weights->content_bias, queries);
    attention.term = (MlcScoreTerm){add_terms, terms_backward, relative};
    return mlc_poll(graph->ctx) ? mlc_attend(graph, &attention) : NULL;
}
