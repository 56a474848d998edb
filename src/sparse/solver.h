/*
 * Trains up to 16 binary classifiers, the lanes, on the same rows at once. Each lane minimises
 *
 *     |w|^2 / 2 + sum over rows of cost * loss(y * margin),   margin = prior + w . [x, bias]
 *
 * by dual coordinate descent (Hsieh et al., ICML 2008; Shalev-Shwartz and Zhang, JMLR 2013 for the
 * logistic step). Weights are laid out [feature][lane], so each entry of a row costs two vector
 * multiply-adds for all lanes together.
 *
 * A feature that only one row has gets no weight here: it is always that row's dual times its
 * value. Most features of a small node are like that, and leaving them out keeps w in cache.
 * The rows' dense part, if any, needs no column numbers, and its weights are read in order.
 */
#ifndef MLC_SPARSE_SOLVER_H
#define MLC_SPARSE_SOLVER_H

#include "base/context.h"
#include "base/random.h"
#include "sparse/matrix.h"

#define MLC_LANES 16

/* A step is not worth taking where the gradient is below this fraction of the tolerance. */
#define MLC_NEGLIGIBLE_FRACTION 0.1F

typedef enum MlcLoss {
    MLC_LOSS_SQUARED_HINGE,
    MLC_LOSS_LOGISTIC,
} MlcLoss;

typedef struct MlcLanes {
    _Alignas(MLC_LANES * sizeof(float)) float of[MLC_LANES];
} MlcLanes;

typedef struct MlcSolverRow {
    const MlcEntry *entries; /* the features that other rows have too */
    uint32_t count;
    float cost;
    float squares;     /* of all its values, and the bias */
    float own_squares; /* of the values that are left out of entries */
} MlcSolverRow;

/* A bit for each lane. A row is a negative in the trained lanes where it is not a positive. */
typedef struct MlcTargets {
    uint16_t positive, trained;
} MlcTargets;

typedef struct MlcSolverOptions {
    MlcLoss loss;
    /* The largest gradient of a solved lane. It can be looser than PECOS's, for int8 weights. */
    float tolerance;
    uint32_t max_passes;
    float bias, prior; /* most rows are negatives, so a prior below 0 saves passes */
    double deadline;   /* by mlc_now, or 0 for none; after it, a solve ends with its second pass */
} MlcSolverOptions;

typedef struct MlcBlockProblem {
    MlcSolverOptions options;
    const MlcSolverRow *rows;
    const MlcTargets *targets;      /* [rows] */
    const float *const *dense_rows; /* [rows], unless dense_width is 0 */
    uint32_t row_count, feature_count, dense_width;

    /*
     * Unless it is 0, rows are shuffled only within each window of this many, so that a pass reads
     * their entries nearly in order. Each window must be a fair sample of the rows.
     */
    uint32_t window_rows;

    MlcLanes *weights;       /* [features] */
    MlcLanes *dense_weights; /* [dense_width] */
    MlcLanes *duals;         /* [rows]: y times the dual variable */
    MlcLanes intercept;      /* prior + bias * its weight */
} MlcBlockProblem;

/* Fills the weights, the duals and the intercept. order is room for row_count numbers. */
bool mlc_solve_block(MlcContext *ctx, MlcBlockProblem *problem, uint64_t seed, uint32_t *order);

/*
 * The kernels: one step for each listed row. They move the rows worth another visit to kept, which
 * may be order or lie before it.
 */
typedef struct MlcSweep {
    uint32_t kept;
    float violation; /* the largest projected gradient */
} MlcSweep;

MlcSweep mlc_sweep_portable(MlcBlockProblem *problem, const uint32_t *order, uint32_t count,
                            float slack, uint32_t *kept);
MlcSweep mlc_sweep_avx2(MlcBlockProblem *problem, const uint32_t *order, uint32_t count,
                        float slack, uint32_t *kept);
MlcSweep mlc_sweep_avx512(MlcBlockProblem *problem, const uint32_t *order, uint32_t count,
                          float slack, uint32_t *kept);

/* The logistic loss's step on one row, which all kernels use. Returns the largest gradient. */
float mlc_logistic_step(const MlcSolverRow *row, MlcTargets targets, const MlcLanes *margins,
                        const MlcLanes *duals, MlcLanes *step);

#endif
