/*
 * Tensors, weights and automatic differentiation. A graph is where operations run: their memory,
 * and in training the tape that replays them backwards. One thread uses a graph at a time.
 *
 * An operation runs at once, and is recorded only while the graph records. So a network has one
 * forward function, which reads like its equations, and no backward pass of its own. A loss adds to
 * graph->loss, and mlc_backward then adds to the thread's sums of the weights' gradients
 * (gradients.h). The weights (weights.h) are not in the graph: in prediction they are read-only
 * handles into the shared image, so a new connection loads nothing.
 *
 * Memory is taken like a stack and kept between uses, so a prediction soon allocates nothing.
 *
 * An operation that fails returns NULL, and one that is given NULL returns NULL too. A network
 * therefore checks only its last result.
 */
#ifndef MLC_NN_AUTOGRAD_GRAPH_H
#define MLC_NN_AUTOGRAD_GRAPH_H

#include "base/lists.h"
#include "base/random.h"
#include "nn/autograd/gradients.h"
#include "nn/kernels/bf16.h"
#include "nn/kernels/maths.h"

/* Row by row, 64-aligned. */
typedef struct MlcTensor {
    float *values;
    float *gradients; /* NULL until the backward pass reaches it */
    uint32_t rows, columns;
    bool is_tracked; /* made while the graph recorded */
} MlcTensor;

/* Sequences packed one after another, without padding, in the rows of a tensor. */
typedef struct MlcSequences {
    const uint32_t *starts; /* [count + 1] */
    uint32_t count;
} MlcSequences;

static inline uint32_t mlc_sequence_length(MlcSequences sequences, uint32_t index)
{
    return sequences.starts[index + 1] - sequences.starts[index];
}

static inline float *mlc_row_of(const MlcTensor *tensor, size_t row)
{
    return tensor->values + row * tensor->columns;
}

static inline size_t mlc_value_count(const MlcTensor *tensor)
{
    return (size_t)tensor->rows * tensor->columns;
}

typedef struct MlcSlab MlcSlab;
typedef struct MlcTapeStep MlcTapeStep;

/* A point in a graph's memory. */
typedef struct MlcMark {
    MlcSlab *slab;
    size_t used;
} MlcMark;

/* For prediction, start it as mlc_graph_in(arena). */
typedef struct MlcGraph {
    MlcContext *ctx;
    MlcArena *arena;
    MlcSlab *first_slab;
    size_t slab_bytes; /* of all slabs, or where there is none, of the next */
    MlcMark next;

    /* A network may clear this around its frozen layers. Dropout acts only while it is set. */
    bool records;
    MlcGradients *gradients; /* of the weights, where it records */
    const MlcBlas *blas;
    void *bf16_scratch; /* for mixed precision while it records, or NULL */
    MlcRandom random;
    MlcTapeStep *last_step;
    double loss; /* the sum of the losses so far, from which the backward pass starts */
} MlcGraph;

static inline MlcGraph mlc_graph_in(MlcArena *arena)
{
    return (MlcGraph){.ctx = arena->ctx, .arena = arena};
}

/* Forgets the tensors, the tape and the loss. It keeps the memory for the next use. */
void mlc_clear_graph(MlcGraph *graph);

/* Memory that is not zeroed. It is 64-aligned, and lasts until the graph is cleared. */
void *mlc_take(MlcGraph *graph, size_t count, size_t size);
#define MLC_TAKE(graph, type, count) ((type *)mlc_take(graph, count, sizeof(type)))

/* Frees all that was taken since the mark was copied from graph->next. */
static inline void mlc_rewind(MlcGraph *graph, MlcMark mark)
{
    graph->next = mark;
}

/* Unless the graph records, frees all since the mark but this tensor, which may move. */
MlcTensor *mlc_keep_only(MlcGraph *graph, MlcMark mark, MlcTensor *tensor);

/* Its values are not set. It polls, which makes every operation a point of cancellation. */
MlcTensor *mlc_new_tensor(MlcGraph *graph, size_t rows, size_t columns);
MlcTensor *mlc_zeros(MlcGraph *graph, size_t rows, size_t columns);

/* A tensor that borrows its values, which no operation then changes, and takes no gradients. */
MlcTensor *mlc_constant(MlcGraph *graph, const float *values, size_t rows, size_t columns);

/* Some lists of ids, one after another in the graph's memory. ids is NULL on failure. */
typedef struct MlcPackedLists {
    uint32_t *ids;
    MlcSequences sequences;
} MlcPackedLists;

MlcPackedLists mlc_pack_lists(MlcGraph *graph, const MlcLists *lists, const uint32_t *picks,
                              uint32_t count);

uint32_t mlc_longest_list(MlcLists lists);

/* The rest is for writing operations. */

/* Adds to the gradients of an operation's inputs. If it fails, the context has the error. */
typedef void (*MlcBackward)(MlcGraph *graph, const void *record);

/*
 * Copies the record to the tape, if the graph records, and returns result or NULL. The backward
 * step is skipped where result gets no gradients. What the record points to must last until then.
 */
MlcTensor *mlc_record(MlcGraph *graph, MlcTensor *result, MlcBackward backward, const void *record,
                      size_t bytes);
#define MLC_RECORD(graph, result, backward, type, ...)                                             \
    mlc_record(graph, result, backward, &(type){__VA_ARGS__}, sizeof(type))

/* The same for a step that always runs, such as a loss or one with several results. */
bool mlc_record_always(MlcGraph *graph, MlcBackward backward, const void *record, size_t bytes);

/* Runs the tape backwards. */
bool mlc_backward(MlcGraph *graph);

/* The gradients to add to, zeroed at first. NULL for an untracked tensor, and on failure. */
float *mlc_gradients_of(MlcGraph *graph, MlcTensor *tensor);

/* The same without the zeroing: where *adds comes back false, the caller sets every value. */
float *mlc_raw_gradients_of(MlcGraph *graph, MlcTensor *tensor, bool *adds);

/* Adds values to a tensor's gradients, or takes them over if it has none, so it may change them. */
void mlc_hand_over_gradients(MlcGraph *graph, MlcTensor *tensor, float *values);

/* A new mask for this fraction of elements, or one that drops nothing unless the graph records. */
MlcDropout mlc_draw_dropout(MlcGraph *graph, float rate);

/* sums[i] += values[i] */
void mlc_accumulate(const MlcContext *ctx, float *sums, const float *values, size_t count);

static inline bool mlc_mixes_precision(const MlcGraph *graph, const MlcGemm *product)
{
    return graph->records && graph->bf16_scratch && mlc_suits_bf16(product);
}

static inline void mlc_graph_gemm(const MlcGraph *graph, MlcGemm product)
{
    if (mlc_mixes_precision(graph, &product))
        mlc_bf16_gemm(graph->ctx, &product, NULL, graph->bf16_scratch);
    else
        mlc_gemm(graph->ctx, graph->blas, &product);
}

#endif
