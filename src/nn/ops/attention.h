/*
 * Multi-head attention over packed sequences. For each head of each sequence:
 *
 *     probs = softmax(scale * (queries * keys' + term))
 *     result = dropout(probs) * values
 *
 * Unless the graph records, it holds the scores of one head at a time.
 */
#ifndef MLC_NN_OPS_ATTENTION_H
#define MLC_NN_OPS_ATTENTION_H

#include "nn/autograd/graph.h"

/* heads * head_width columns of a tensor, so that one projection can serve for several inputs. */
typedef struct MlcColumns {
    MlcTensor *tensor;
    uint32_t first;
} MlcColumns;

/*
 * One head of one sequence. Where positions matter, the queries are those of the last keys:
 * query i stands at key i + key_count - query_count.
 */
typedef struct MlcHead {
    uint32_t sequence, index;
    uint32_t first_query, query_count; /* rows of the queries */
    uint32_t first_key, key_count;     /* rows of the keys and the values */
    uint32_t stride;                   /* between the rows of its scores, [query_count, stride] */
} MlcHead;

/*
 * Something added to the scores, such as a bias by distance. What either function takes from the
 * graph is not freed for it. If one fails, the context has the error.
 */
typedef struct MlcScoreTerm {
    void (*add)(MlcGraph *graph, const void *context, const MlcHead *head, float *scores);
    /* Adds to the gradients of what the term was made from. */
    void (*backward)(MlcGraph *graph, const void *context, const MlcHead *head,
                     const float *score_gradients);
    const void *context; /* must last until the backward pass */
} MlcScoreTerm;

typedef struct MlcAttention {
    MlcColumns queries, keys, values;
    MlcSequences query_sequences, key_sequences; /* as many of each */
    uint32_t heads, head_width;
    float scale, dropout;
    bool is_causal;    /* a query sees no key after its own */
    MlcScoreTerm term; /* or zeroed */

    /*
     * Unless it is 0, query i sees only the keys from i - reach to i + reach. The queries are then
     * taken in blocks, so that time and memory grow with the reach and not with the square of the
     * length. It rules out is_causal, a term, and more queries than keys.
     */
    uint32_t reach;
} MlcAttention;

/* [the queries' rows, heads * head_width]. A query without keys gives zeros. */
MlcTensor *mlc_attend(MlcGraph *graph, const MlcAttention *attention);

#endif
