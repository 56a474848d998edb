/* What a method hands to the training loop: its weights, its rows and its loss. */
#ifndef MLC_NN_TRAIN_TASK_H
#define MLC_NN_TRAIN_TASK_H

#include "base/budget.h"
#include "base/history.h"
#include "nn/autograd/graph.h"

/* The validation score is 2 * true_positives / (predicted + actual), which is micro-F1. */
typedef struct MlcF1Sums {
    uint64_t true_positives, predicted, actual;
} MlcF1Sums;

/* Some rows of a batch. The held-out rows are numbered on from the training rows. */
typedef struct MlcMicroBatch {
    const uint32_t *rows; /* costliest first */
    uint32_t count;
    float scale;   /* 1 / the sum of the whole batch's loss weights */
    MlcF1Sums *f1; /* to add to for held-out rows, and else NULL */
    int worker;    /* below ctx->threads; no two micro-batches run at once with the same */
} MlcMicroBatch;

typedef struct MlcTrainingTask {
    const MlcWeights *weights; /* those to train, each with values of its own */
    const struct MlcTrainingOptions *options;
    uint32_t row_count, held_out_count;

    /* Both are [row_count + held_out_count]. */
    const uint32_t *costs;     /* in tokens, say; threads get equal sums */
    const float *loss_weights; /* what a row counts for in a mean loss, such as its weight */
    uint32_t micro_batch_cost; /* the most that is on a tape at once, unless one row costs more */

    /* Runs the network forwards on any thread, and adds the rows' losses times micro-batch->scale.
     */
    bool (*add_loss)(void *context, MlcGraph *graph, const MlcMicroBatch *micro);
    void *context;

    uint64_t seed;
    uint64_t fingerprint; /* of the rows and the options; a file with another is not resumed */
    MlcBudget *budget;
    MlcHistory *history;
    const char *phase;
    MlcSpan span;
} MlcTrainingTask;

#endif
