/* Adam with decoupled weight decay (AdamW), and clipping by the norm of all gradients. */
#ifndef MLC_NN_TRAIN_OPTIMISER_H
#define MLC_NN_TRAIN_OPTIMISER_H

#include "nn/autograd/gradients.h"

typedef struct MlcUpdate {
    float rate;
    float table_rate; /* for the tables, of which only the rows in use and their moments change */
    float decay;      /* of the matrices alone; with 0 this is plain Adam */
    float clip;       /* 0 for none */
} MlcUpdate;

typedef struct MlcOptimiser {
    const MlcWeights *weights;
    MlcGradients *shards; /* one for each thread that adds gradients */
    uint32_t shard_count;
    float **row_rates; /* by slot, for relative steps; or NULL */
    float **moments;   /* by slot: [2, the weight's count] */
    uint64_t steps;

    MlcArena *arena;
    MLC_VECTOR(struct MlcChunk) chunks;
} MlcOptimiser;

/* The listed weights are all trained. */
bool mlc_start_optimiser(MlcArena *arena, const MlcWeights *weights, uint32_t shard_count,
                         MlcOptimiser *optimiser);

/*
 * Scales each row's steps by the root mean square that it has now, as Adafactor does. A T5 was
 * pretrained that way, so its weights differ in size by hundreds of times, and no one rate suits.
 */
bool mlc_make_steps_relative(MlcOptimiser *optimiser);

/* Sums and zeroes the shards, and updates the weights unless *norm is not finite. */
bool mlc_optimise(MlcOptimiser *optimiser, MlcUpdate update, double *norm);

#endif
