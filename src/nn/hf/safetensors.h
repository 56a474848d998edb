/*
 * Reads tensors from safetensors files. Opening reads and checks only the headers. Everything
 * lives in the arena that it was opened with, and there is nothing to close.
 */
#ifndef MLC_NN_HF_SAFETENSORS_H
#define MLC_NN_HF_SAFETENSORS_H

#include "base/files.h"

#define MLC_MAX_TENSOR_RANK 8

typedef struct MlcShape {
    uint32_t rank;
    uint64_t sizes[MLC_MAX_TENSOR_RANK];
} MlcShape;

/* For example, MLC_SHAPE(rows, columns). */
#define MLC_SHAPE(...)                                                                             \
    ((MlcShape){sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t), {__VA_ARGS__}})

typedef struct MlcFileTensor {
    const char *name;
    const char *type; /* as the file spells it, such as "F32" */
    MlcShape shape;
    size_t count; /* of values */
    const MlcFile *file;
    uint64_t offset, bytes;
} MlcFileTensor;

typedef struct MlcSafetensors {
    MlcContext *ctx;
    const char *path;             /* of the file, or of the shards' index */
    const MlcFileTensor *tensors; /* in order of name */
    size_t count;
} MlcSafetensors;

/* model.safetensors, or else the shards that model.safetensors.index.json names. */
bool mlc_open_safetensors(MlcArena *arena, const MlcFolder *folder, MlcSafetensors *tensors);

bool mlc_open_safetensors_file(MlcArena *arena, const MlcFolder *folder, const char *name,
                               MlcSafetensors *tensors);

/* NULL, with no error, if there is none. */
const MlcFileTensor *mlc_find_tensor(const MlcSafetensors *tensors, const char *name);

/* NULL, with an error, if there is none or it has another shape. */
const MlcFileTensor *mlc_expect_tensor(const MlcSafetensors *tensors, const char *name,
                                       MlcShape shape);

/* Fills values [tensor->count] from F32, F16 or BF16. A value that is not finite is an error. */
bool mlc_read_tensor(MlcContext *ctx, const MlcFileTensor *tensor, float *values);

#endif
