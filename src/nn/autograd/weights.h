/*
 * A network's weights. The network declares them once, in a fixed order, and that list then drives
 * initialising, training, storing and opening. A weight is a read-only handle into an image, or
 * into a copy that training changes.
 */
#ifndef MLC_NN_AUTOGRAD_WEIGHTS_H
#define MLC_NN_AUTOGRAD_WEIGHTS_H

#include "base/image.h"
#include "nn/kernels/gemm.h"

typedef enum MlcWeightRole {
    MLC_ROLE_MATRIX, /* [outputs, inputs] of a linear layer; stored packed for its kernel */
    MLC_ROLE_TABLE,  /* [tokens, width], of which a step reads and updates a few rows */
    MLC_ROLE_PLAIN,  /* anything else, such as a bias; always f32, row by row */
} MlcWeightRole;

/* How matrices and tables are stored. It is part of the format. */
typedef enum MlcPrecision {
    MLC_PRECISION_F32,
    MLC_PRECISION_INT8,
} MlcPrecision;

extern const char *const mlc_precision_names[]; /* for option tables */

typedef enum MlcWeightForm {
    MLC_WEIGHT_ROWS, /* f32, row by row */
    MLC_WEIGHT_PANELS,
    MLC_WEIGHT_INT8_ROWS,
    MLC_WEIGHT_INT8_PANELS,
} MlcWeightForm;

/* Where a weight's values are while it holds none. The first member of its owner's own struct. */
typedef struct MlcWeightOrigin {
    bool (*read)(MlcContext *ctx, const struct MlcWeightOrigin *source, float *rows);
} MlcWeightOrigin;

typedef struct MlcWeight {
    MlcWeightRole role;
    uint32_t rows, columns;
    float mean, stddev; /* fresh values are uniform, with this mean and standard deviation */

    MlcWeightForm form;
    const void *bytes;
    const MlcWeightOrigin *source; /* or NULL */

    float *trained; /* the same as bytes where training may change it, and else NULL */
    uint32_t slot;  /* its place among those that an optimiser trains */
} MlcWeight;

/* Start it as (MlcWeights){.arena = ...}. The weights that it lists must not move. */
typedef struct MlcWeights {
    MlcArena *arena;
    MLC_VECTOR(MlcWeight *) list;
} MlcWeights;

/* For the sizes in a network's stored shape. */
static inline bool mlc_is_size(uint64_t size, uint32_t most)
{
    return size >= 1 && size <= most;
}

/* Sets *weight to shape, whose first five members count, and lists it. */
bool mlc_declare_weight(MlcWeights *weights, MlcWeight *weight, MlcWeight shape);

/* Lists a weight that another list has declared. */
bool mlc_list_weight(MlcWeights *weights, MlcWeight *weight);

/* Adds to tuned the weights of all from this one to the last. */
bool mlc_list_weights_from(const MlcWeights *all, const MlcWeight *first, MlcWeights *tuned);

/* About the bytes that they take when stored. */
size_t mlc_weights_bytes(const MlcWeights *weights, MlcPrecision precision);

/* The values of a weight in the form MLC_WEIGHT_ROWS, as every plain one is. */
static inline const float *mlc_plain_values(const MlcWeight *weight)
{
    return weight->bytes;
}

static inline size_t mlc_weight_count(const MlcWeight *weight)
{
    return (size_t)weight->rows * weight->columns;
}

/* Gives a weight f32 rows of its own to train: a copy of what it holds, or zeros if nothing. */
bool mlc_make_trainable(MlcArena *arena, MlcWeight *weight);
bool mlc_make_all_trainable(MlcArena *arena, const MlcWeights *weights);

/*
 * Gives the weights that are not trained the form in which they will be stored. At int8 they then
 * run several times as fast, and the trained ones learn from what they will see in prediction.
 */
bool mlc_round_frozen_weights(MlcArena *arena, const MlcWeights *weights, MlcPrecision precision);

/* Reads a weight that has a source into f32 rows of its own. */
bool mlc_fetch_weight(MlcArena *arena, MlcWeight *weight);

/* Gives each listed weight that has neither values nor a source fresh values of its own. */
bool mlc_initialise_weights(MlcWeights *weights, uint64_t seed);

/*
 * The section "weights" of this index: all that are listed, from whatever form each is in.
 * A value that is not finite, or is beyond a million, is an error. If the first has a source, they
 * are written only as the image is finished, and must last until then.
 */
bool mlc_write_weights(MlcImageWriter *writer, uint32_t index, const MlcWeights *weights,
                       MlcPrecision precision);

/* Points the listed weights into that section, whose size must match their shapes. */
bool mlc_read_weights(const MlcImageReader *reader, uint32_t index, MlcWeights *weights,
                      MlcPrecision precision);

/* One row as f32, from any form. values is [columns]. */
void mlc_copy_weight_row(const MlcWeight *weight, uint32_t row, float *values);

/*
 * The bytes of a matrix once it is packed, or SIZE_MAX, and the packing itself. The target is
 * 64-aligned. For int8, the values are finite and there are at most 65,536 columns.
 */
size_t mlc_packed_bytes(const MlcWeight *matrix, MlcPrecision precision);
void mlc_pack_matrix(MlcOperand values, uint32_t rows, uint32_t columns, MlcPrecision precision,
                     void *bytes, MlcWeight *packed);

/* result [rows, matrix->rows] = inputs [rows, matrix->columns] * matrix' + bias */
typedef struct MlcProjection {
    size_t rows;
    const float *inputs;
    size_t input_stride;
    const MlcWeight *matrix; /* in any form but MLC_WEIGHT_INT8_ROWS */
    const float *bias;       /* or NULL */
    float *result;
    size_t result_stride;
    bool adds;
    void *scratch; /* of mlc_projection_scratch bytes, 64-aligned */
} MlcProjection;

size_t mlc_projection_scratch(const MlcWeight *matrix, size_t rows);

/* The product without its bias, for a matrix in the form MLC_WEIGHT_ROWS. */
MlcGemm mlc_projection_gemm(const MlcProjection *projection);

/* As mlc_gemm. Packed weights never go to blas. */
void mlc_project(MlcContext *ctx, const MlcBlas *blas, const MlcProjection *projection);

#endif
