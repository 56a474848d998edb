/*
 * The training loop of every neural network. A method describes its rows and its loss in an
 * MlcTrainingTask, and calls mlc_train_network.
 *
 * Each step splits a shuffled batch among the threads by the rows' costs. A thread has
 * its own tape and gradients, and works in micro-batches, so memory does not grow with batch_size.
 * AdamW then sums the gradients and updates the weights (optimiser.h). A loss or a gradient that is
 * not finite is an ordinary error.
 *
 * After each epoch the held-out rows give a loss and a score. The best-scoring epoch is kept, and
 * training stops once neither has improved for `patience` epochs. A time limit shortens the
 * schedule rather than cutting it off, and a job saves checkpoints to resume from (checkpoint.h).
 *
 * The same seed and thread count give the same weights, whether or not training was resumed, unless
 * it ran short of time.
 */
#ifndef MLC_NN_TRAIN_TRAINING_H
#define MLC_NN_TRAIN_TRAINING_H

#include "base/budget.h"
#include "base/history.h"
#include "base/options.h"
#include "nn/autograd/graph.h"

typedef enum MlcSchedule {
    MLC_SCHEDULE_LINEAR,
    MLC_SCHEDULE_COSINE,
    MLC_SCHEDULE_HALVING,
    MLC_SCHEDULE_CONSTANT,
} MlcSchedule;

extern const char *const mlc_schedule_names[];

typedef struct MlcTrainingOptions {
    int64_t epochs, min_steps, batch_size, patience;
    double learning_rate, embedding_rate_factor, warmup, weight_decay, clip_norm, dropout;
    MlcSchedule schedule;
    bool mixed_precision;
    bool relative_steps; /* learning_rate is then the option relative_rate; see optimiser.h */
} MlcTrainingOptions;

/* clang-format off */
#define MLC_TRAINING_OPTION(holder, field, kind, value)                                            \
    .name = #field, .type = MLC_OPTION_##kind, .offset = offsetof(holder, training.field),         \
    .initial = (value)

/* Rows of an option table, for a holder with a member `training`. The arguments are defaults. */
#define MLC_TRAINING_OPTIONS(holder, epochs_, min_steps_, batch_size_, learning_rate_,             \
                             embedding_rate_, warmup_, weight_decay_, dropout_)                    \
    {MLC_TRAINING_OPTION(holder, epochs, INTEGER, epochs_), .min = 1, .max = 1000,                 \
     .help = "The passes over the rows."},                                                         \
    {MLC_TRAINING_OPTION(holder, min_steps, INTEGER, min_steps_), .min = 0, .max = 1e6,            \
     .help = "Epochs grow up to tenfold to reach this many steps."},                               \
    {MLC_TRAINING_OPTION(holder, patience, INTEGER, 3), .min = 0, .max = 1000,                     \
     .help = "Training stops after this many epochs without improvement. 0 means never."},         \
    {MLC_TRAINING_OPTION(holder, batch_size, INTEGER, batch_size_), .min = 1, .max = 4096,         \
     .help = "The rows in one step."},                                                             \
    {MLC_TRAINING_OPTION(holder, learning_rate, NUMBER, learning_rate_), .min = 1e-8, .max = 10,   \
     .help = "The peak learning rate of AdamW."},                                                  \
    {MLC_TRAINING_OPTION(holder, embedding_rate_factor, NUMBER, embedding_rate_), .min = 0,        \
     .max = 1000,                                                                                  \
     .help = "The token embeddings' learning rate, as a multiple of learning_rate."},              \
    {MLC_TRAINING_OPTION(holder, schedule, CHOICE, MLC_SCHEDULE_LINEAR),                           \
     .choices = mlc_schedule_names,                                                                \
     .help = "How the learning rate falls. Halving happens after each epoch."},                    \
    {MLC_TRAINING_OPTION(holder, warmup, NUMBER, warmup_), .min = 0, .max = 0.5,                   \
     .help = "The fraction of steps in which the learning rate rises."},                           \
    {MLC_TRAINING_OPTION(holder, weight_decay, NUMBER, weight_decay_), .min = 0, .max = 10,        \
     .help = "AdamW's weight decay, for matrices only."},                                          \
    {MLC_TRAINING_OPTION(holder, clip_norm, NUMBER, 1), .min = 0, .max = 1e6,                      \
     .help = "A step's gradients are scaled down to this norm. 0 turns that off."},                \
    {MLC_TRAINING_OPTION(holder, mixed_precision, BOOLEAN, true),                                  \
     .help = "Whether training multiplies in bfloat16 where that is quicker."},                    \
    {MLC_TRAINING_OPTION(holder, dropout, NUMBER, dropout_), .min = 0, .max = 0.9,                 \
     .help = "The fraction of activations that training drops."}
/* clang-format on */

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
} MlcMicroBatch;

typedef struct MlcTrainingTask {
    const MlcWeights *weights; /* those to train, each with values of its own */
    const MlcTrainingOptions *options;
    uint32_t row_count, held_out_count;

    /* Both are [row_count + held_out_count]. */
    const uint32_t *costs;     /* in tokens, say; threads get equal sums */
    const float *loss_weights; /* what a row counts for in a mean loss, such as its weight */
    uint32_t micro_batch_cost; /* the most that is on a tape at once, unless one row costs more */

    double prediction_time; /* of a row, against that to learn it once; for budget->later_rows */

    /* Runs the network forwards on any thread, and adds the rows' losses times micro->scale. */
    bool (*add_loss)(void *context, MlcGraph *graph, const MlcMicroBatch *micro);
    void *context;

    uint64_t seed;
    uint64_t fingerprint; /* of the rows and the options; a file with another is not resumed */
    MlcBudget *budget;
    MlcHistory *history;
    const char *phase;
    MlcSpan span;
} MlcTrainingTask;

/* The epochs that the schedule is laid out for. There is at least one row. */
uint32_t mlc_epoch_count(const MlcTrainingOptions *options, uint32_t row_count);

/* Leaves the weights as they were after the best epoch, or with no held-out rows the last. */
bool mlc_train_network(MlcContext *ctx, const MlcTrainingTask *task);

/* The peak bytes of that, for weights that may be only declared, given those of one graph. */
size_t mlc_training_bytes(const MlcWeights *weights, int threads, size_t graph_bytes);

#endif
