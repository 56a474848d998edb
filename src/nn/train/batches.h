/* Runs a task's rows through its network on all threads. */
#ifndef MLC_NN_TRAIN_BATCHES_H
#define MLC_NN_TRAIN_BATCHES_H

#include "base/lists.h"
#include "base/order.h"
#include "nn/train/optimiser.h"
#include "nn/train/task.h"

typedef struct MlcShard MlcShard;

typedef struct MlcBatcher {
    MlcArena *arena;
    const MlcTrainingTask *task;
    MlcShard *shards;
    uint32_t shard_count;
    MLC_VECTOR(MlcSortItem) by_cost;
    float scale;
} MlcBatcher;

/* Each of the optimiser's shards gets a graph. */
bool mlc_start_batcher(MlcArena *arena, const MlcTrainingTask *task, MlcOptimiser *optimiser,
                       const MlcBlas *blas, MlcBatcher *batcher);

/* Adds the gradients of the rows' mean loss to the shards. The seed decides what drops out. */
bool mlc_train_batch(MlcBatcher *batcher, MlcList rows, uint64_t seed, double *loss);

/* The mean loss and the F1 sums of held-out rows. */
bool mlc_validate_batch(MlcBatcher *batcher, MlcList rows, double *loss, MlcF1Sums *f1);

#endif
