/* The AVX2 variant of mlc_sweep_portable. */
#include "base/cpu.h"
#include "sparse/solver.h"

#if MLC_HAVE_AVX2
#include <immintrin.h>

/* The weights of this many features stay in a core's own cache, and need no prefetching. */
#define CACHED_FEATURES 12000

/* 16 lanes in two registers. */
typedef struct Lanes {
    __m256 low, high;
} Lanes;

MLC_AVX2 MLC_INLINE Lanes load(const MlcLanes *from)
{
    return (Lanes){_mm256_load_ps(from->of), _mm256_load_ps(from->of + 8)};
}

MLC_AVX2 MLC_INLINE void store(MlcLanes *to, Lanes lanes)
{
    _mm256_store_ps(to->of, lanes.low);
    _mm256_store_ps(to->of + 8, lanes.high);
}

MLC_AVX2 MLC_INLINE Lanes add_scaled(Lanes sum, float factor, Lanes lanes)
{
    __m256 factors = _mm256_set1_ps(factor);
    return (Lanes){_mm256_fmadd_ps(factors, lanes.low, sum.low),
                   _mm256_fmadd_ps(factors, lanes.high, sum.high)};
}

MLC_AVX2 MLC_INLINE Lanes dot(const MlcLanes *weights, const MlcSolverRow *row, Lanes start)
{
    /* Four running totals, so that no multiply-add waits for the one before. */
    Lanes a = start, b = {0}, c = {0}, d = {0};
    const MlcEntry *entry = row->entries;
    uint32_t left = row->count;
    for (; left >= 4; left -= 4, entry += 4) {
        a = add_scaled(a, entry[0].value, load(&weights[entry[0].column]));
        b = add_scaled(b, entry[1].value, load(&weights[entry[1].column]));
        c = add_scaled(c, entry[2].value, load(&weights[entry[2].column]));
        d = add_scaled(d, entry[3].value, load(&weights[entry[3].column]));
    }
    for (; left > 0; left--, entry++)
        b = add_scaled(b, entry->value, load(&weights[entry->column]));
    return (Lanes){(a.low + c.low) + (b.low + d.low), (a.high + c.high) + (b.high + d.high)};
}

MLC_AVX2 MLC_INLINE void update(MlcLanes *weights, const MlcSolverRow *row, Lanes step)
{
    const MlcEntry *entry = row->entries; /* NULL for a row that is all dense */
#pragma GCC unroll 2
    for (uint32_t left = row->count; left > 0; left--, entry++) {
        MlcLanes *target = &weights[entry->column];
        store(target, add_scaled(load(target), entry->value, step));
    }
}

MLC_AVX2 MLC_INLINE Lanes dot_dense(const MlcLanes *weights, const float *values, size_t width,
                                    Lanes start)
{
    Lanes a = start, b = {0}, c = {0}, d = {0};
    size_t i = 0;
    for (; i + 4 <= width; i += 4) {
        a = add_scaled(a, values[i], load(&weights[i]));
        b = add_scaled(b, values[i + 1], load(&weights[i + 1]));
        c = add_scaled(c, values[i + 2], load(&weights[i + 2]));
        d = add_scaled(d, values[i + 3], load(&weights[i + 3]));
    }
    for (; i < width; i++)
        b = add_scaled(b, values[i], load(&weights[i]));
    return (Lanes){(a.low + c.low) + (b.low + d.low), (a.high + c.high) + (b.high + d.high)};
}

MLC_AVX2 MLC_INLINE void update_dense(MlcLanes *weights, const float *values, size_t width,
                                      Lanes step)
{
#pragma GCC unroll 2
    for (size_t i = 0; i < width; i++)
        store(&weights[i], add_scaled(load(&weights[i]), values[i], step));
}

/* 1 in each of 8 lanes whose bit is set, else 0. */
MLC_AVX2 MLC_INLINE __m256 spread_bits(unsigned bits)
{
    __m256i shifted =
        _mm256_srlv_epi32(_mm256_set1_epi32((int)bits), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    return _mm256_cvtepi32_ps(_mm256_and_si256(shifted, _mm256_set1_epi32(1)));
}

MLC_AVX2 MLC_INLINE float largest_magnitude(Lanes lanes)
{
    __m256 sign = _mm256_set1_ps(-0.0F);
    __m256 eight =
        _mm256_max_ps(_mm256_andnot_ps(sign, lanes.low), _mm256_andnot_ps(sign, lanes.high));
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps(eight, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
}

typedef struct Hinge {
    float curvature, rate, slack;
} Hinge;

/* The step for 8 lanes. It sets bits of unsettled for the lanes that still need the row. */
MLC_AVX2 MLC_INLINE __m256 hinge_step(Hinge hinge, unsigned positive, unsigned trained,
                                      __m256 margins, __m256 duals, unsigned *unsettled)
{
    __m256 is_trained = spread_bits(trained);
    __m256 y = (spread_bits(positive) * 2 - 1) * is_trained;
    __m256 dual = y * duals;
    __m256 gradient = _mm256_fmadd_ps(y, margins, hinge.curvature * dual - is_trained);
    __m256 needed = _mm256_or_ps(_mm256_cmp_ps(dual, _mm256_setzero_ps(), _CMP_GT_OQ),
                                 _mm256_cmp_ps(gradient, _mm256_set1_ps(hinge.slack), _CMP_LE_OQ));
    *unsettled |= (unsigned)_mm256_movemask_ps(needed) & trained;
    return y * _mm256_max_ps(-dual, gradient * -hinge.rate);
}

/*
 * The rows come in random order, so the hardware cannot foresee them. Each load needs the one
 * before: a row, then its entries, then their weights.
 */
MLC_AVX2 MLC_INLINE void prefetch_rows(const MlcBlockProblem *problem, const uint32_t *order,
                                       uint32_t left, uint32_t dense_width)
{
    if (left < 6)
        return;
    __builtin_prefetch(&problem->rows[order[5]]);
    __builtin_prefetch(&problem->duals[order[3]]);
    __builtin_prefetch(&problem->targets[order[3]]);
    const MlcSolverRow *row = &problem->rows[order[3]];
    for (size_t line = 0; line < 4; line++)
        __builtin_prefetch((const void *)((uintptr_t)row->entries + line * 64));
    for (size_t i = 0; i < dense_width; i += 64 / sizeof(float))
        __builtin_prefetch(problem->dense_rows[order[1]] + i);
    if (problem->feature_count <= CACHED_FEATURES)
        return;
    for (size_t i = 32; i < row->count + 7; i += 8)
        __builtin_prefetch(row->entries + i);
    row = &problem->rows[order[1]];
#pragma GCC unroll 4
    for (uint32_t i = 0; i < row->count; i++)
        __builtin_prefetch(&problem->weights[row->entries[i].column]);
}

MLC_AVX2 MLC_INLINE MlcSweep sweep_rows(MlcBlockProblem *problem, const uint32_t *order,
                                        uint32_t count, float slack, uint32_t *kept,
                                        uint32_t dense_width)
{
    MlcSweep sweep = {0};
    MlcSolverOptions options = problem->options;
    MlcLanes *weights = problem->weights;
    Lanes intercept = load(&problem->intercept);
    float negligible = MLC_NEGLIGIBLE_FRACTION * options.tolerance;
    for (uint32_t at = 0; at < count; at++) {
        prefetch_rows(problem, order + at, count - at, dense_width);
        uint32_t index = order[at];
        const MlcSolverRow *row = &problem->rows[index];
        MlcTargets targets = problem->targets[index];
        Lanes margins = dot(weights, row, intercept), duals = load(&problem->duals[index]), step;
        const float *dense = dense_width ? problem->dense_rows[index] : NULL;
        if (dense)
            margins = dot_dense(problem->dense_weights, dense, dense_width, margins);

        unsigned unsettled = options.loss == MLC_LOSS_LOGISTIC;
        float violation;
        if (options.loss == MLC_LOSS_LOGISTIC) {
            MlcLanes plain_margins, plain_step;
            store(&plain_margins, margins);
            violation = mlc_logistic_step(row, targets, &plain_margins, &problem->duals[index],
                                          &plain_step);
            step = load(&plain_step);
        } else {
            float diagonal = 0.5F / row->cost;
            Hinge hinge = {diagonal + row->own_squares, 1 / (row->squares + diagonal), slack};
            step.low = hinge_step(hinge, targets.positive, targets.trained, margins.low, duals.low,
                                  &unsettled);
            step.high = hinge_step(hinge, targets.positive >> 8, targets.trained >> 8, margins.high,
                                   duals.high, &unsettled);
            violation = largest_magnitude(step) * (row->squares + diagonal);
        }
        sweep.violation = MLC_MAX(sweep.violation, violation);
        kept[sweep.kept] = index;
        sweep.kept += unsettled != 0;
        if (violation > negligible) {
            store(&problem->duals[index], add_scaled(duals, 1, step));
            intercept = add_scaled(intercept, options.bias * options.bias, step);
            update(weights, row, step);
            if (dense)
                update_dense(problem->dense_weights, dense, dense_width, step);
        }
    }
    store(&problem->intercept, intercept);
    return sweep;
}

/* Compiled twice, so that rows without a dense part pay nothing for it. */
MLC_AVX2 MlcSweep mlc_sweep_avx2(MlcBlockProblem *problem, const uint32_t *order, uint32_t count,
                                 float slack, uint32_t *kept)
{
    return problem->dense_width == 0
               ? sweep_rows(problem, order, count, slack, kept, 0)
               : sweep_rows(problem, order, count, slack, kept, problem->dense_width);
}
#endif
