/*
 * The file from which an interrupted training run goes on: some blocks of memory, as they are, with
 * a checksum. It is for the build that wrote it, on the same machine.
 */
#ifndef MLC_NN_TRAIN_CHECKPOINT_H
#define MLC_NN_TRAIN_CHECKPOINT_H

#include "base/arena.h"

typedef struct MlcStateBlock {
    void *bytes;
    size_t length;
} MlcStateBlock;

typedef struct MlcCheckpoint {
    const char *path;
    uint64_t fingerprint;
    MLC_VECTOR(MlcStateBlock) blocks;
} MlcCheckpoint;

/* Replaces the file whole or not at all. A file error is no failure: *problem gets its errno. */
bool mlc_save_checkpoint(MlcContext *ctx, const MlcCheckpoint *file, int *problem);

/* Fills the blocks, but only from an intact file with the same fingerprint and sizes. */
bool mlc_load_checkpoint(MlcContext *ctx, const MlcCheckpoint *file, bool *found);

#endif
