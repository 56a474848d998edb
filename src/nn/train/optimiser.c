#include "nn/train/optimiser.h"

#include "base/parallel.h"
#include "nn/autograd/graph.h"
#include "nn/kernels/cpu_variants.h"

#define FIRST_DECAY 0.9F
#define SECOND_DECAY 0.999F
#define EPSILON 1e-8F

/* Lets a row that starts at zero move. */
#define LEAST_ROW_RATE 1e-2F

#define CHUNK_VALUES ((size_t)1 << 15)

/* A stretch of one weight's sums, which is one task. It holds whole rows. */
typedef struct MlcChunk {
    const MlcWeight *weight;
    MlcRange values;
    double squares;
} MlcChunk;

typedef struct Factors {
    float gradient, step, second, kept;
} Factors;

typedef struct Step {
    MlcOptimiser *optimiser;
    MlcUpdate update;
    float clipping;
} Step;

bool mlc_start_optimiser(MlcArena *arena, const MlcWeights *weights, uint32_t shard_count,
                         MlcOptimiser *optimiser)
{
    *optimiser = (MlcOptimiser){.weights = weights,
                                .shards = MLC_NEW(arena, MlcGradients, shard_count),
                                .shard_count = shard_count,
                                .moments = MLC_NEW(arena, float *, weights->list.count),
                                .arena = arena};
    if (!optimiser->shards || !optimiser->moments)
        return false;
    for (size_t slot = 0; slot < weights->list.count; slot++) {
        optimiser->moments[slot] =
            mlc_alloc(arena, mlc_weight_count(weights->list.items[slot]), 2 * sizeof(float));
        if (!optimiser->moments[slot])
            return false;
    }
    for (uint32_t i = 0; i < shard_count; i++) {
        if (!mlc_start_gradients(arena, weights, &optimiser->shards[i]))
            return false;
    }
    return true;
}

bool mlc_make_steps_relative(MlcOptimiser *optimiser)
{
    MlcArena *arena = optimiser->arena;
    optimiser->row_rates = MLC_NEW(arena, float *, optimiser->weights->list.count);
    for (size_t slot = 0; optimiser->row_rates && slot < optimiser->weights->list.count; slot++) {
        const MlcWeight *weight = optimiser->weights->list.items[slot];
        float *rates = optimiser->row_rates[slot] = MLC_NEW(arena, float, weight->rows);
        if (!rates)
            return false;
        for (size_t row = 0; row < weight->rows; row++) {
            if (!mlc_poll_at(arena->ctx, row))
                return false;
            const float *values = weight->trained + row * weight->columns;
            float squares = mlc_dot(values, values, weight->columns);
            rates[row] = fmaxf(sqrtf(squares / (float)weight->columns), LEAST_ROW_RATE);
        }
    }
    return optimiser->row_rates != NULL;
}

static void move_sums(const MlcContext *ctx, float *target, float *source, size_t count)
{
    mlc_accumulate(ctx, target, source, count);
    memset(source, 0, count * sizeof(float));
}

static bool merge_table(MlcOptimiser *optimiser, const MlcWeight *table)
{
    for (uint32_t shard = 1; shard < optimiser->shard_count; shard++) {
        MlcGradient *other = &optimiser->shards[shard].by_slot[table->slot];
        for (size_t i = 0; i < other->used.count; i++) {
            float *sums = mlc_row_gradients(&optimiser->shards[0], table, other->used.items[i]);
            if (!sums)
                return false;
            move_sums(optimiser->arena->ctx, sums, other->sums.items + i * table->columns,
                      table->columns);
        }
        mlc_forget_rows(other);
    }
    return true;
}

static MlcGradient *total_of(const MlcOptimiser *optimiser, const MlcWeight *weight)
{
    return &optimiser->shards[0].by_slot[weight->slot];
}

static bool cut_chunks(MlcOptimiser *optimiser, const MlcWeight *weight)
{
    size_t count = mlc_weight_count(weight), stride = mlc_round_up(CHUNK_VALUES, weight->columns);
    if (weight->role == MLC_ROLE_TABLE) {
        if (!merge_table(optimiser, weight))
            return false;
        count = total_of(optimiser, weight)->used.count * weight->columns;
    }
    for (size_t i = 0; i * stride < count; i++) {
        if (!MLC_PUSH(optimiser->arena, &optimiser->chunks,
                      (MlcChunk){weight, mlc_batch(i, stride, count), 0}))
            return false;
    }
    return true;
}

MLC_CPU_VARIANTS(sum_squares, (const float *values, size_t count, double *sum),
                 (values, count, sum))
{
    *sum = mlc_dot(values, values, count);
}

static bool total_chunk(void *context, size_t task, int worker)
{
    (void)worker;
    const MlcOptimiser *optimiser = context;
    const MlcContext *ctx = optimiser->arena->ctx;
    MlcChunk *chunk = &optimiser->chunks.items[task];
    const MlcWeight *weight = chunk->weight;
    size_t from = chunk->values.from, count = chunk->values.to - from;
    float *total = total_of(optimiser, weight)->sums.items + from;
    for (uint32_t i = 1; weight->role != MLC_ROLE_TABLE && i < optimiser->shard_count; i++)
        move_sums(ctx, total, mlc_weight_gradients(&optimiser->shards[i], weight) + from, count);
    sum_squares(ctx, total, count, &chunk->squares);
    return true;
}

MLC_CPU_VARIANTS(adam,
                 (float *restrict values, float *restrict first, float *restrict second,
                  float *restrict gradients, size_t count, Factors factors),
                 (values, first, second, gradients, count, factors))
{
    for (size_t i = 0; i < count; i++) {
        float gradient = gradients[i] * factors.gradient;
        first[i] = FIRST_DECAY * first[i] + (1 - FIRST_DECAY) * gradient;
        second[i] = SECOND_DECAY * second[i] + (1 - SECOND_DECAY) * gradient * gradient;
        values[i] = values[i] * factors.kept -
                    factors.step * first[i] / (sqrtf(second[i]) * factors.second + EPSILON);
        gradients[i] = 0;
    }
}

static bool update_chunk(void *context, size_t task, int worker)
{
    (void)worker;
    const Step *step = context;
    const MlcOptimiser *optimiser = step->optimiser;
    const MlcChunk *chunk = &optimiser->chunks.items[task];
    const MlcWeight *weight = chunk->weight;
    bool is_table = weight->role == MLC_ROLE_TABLE;
    float rate = is_table ? step->update.table_rate : step->update.rate;
    Factors factors = {
        .gradient = step->clipping,
        .step = rate / (1 - powf(FIRST_DECAY, (float)optimiser->steps)),
        .second = 1 / sqrtf(1 - powf(SECOND_DECAY, (float)optimiser->steps)),
        .kept = weight->role == MLC_ROLE_MATRIX ? 1 - rate * step->update.decay : 1,
    };
    const MlcGradient *total = total_of(optimiser, weight);
    float *first = optimiser->moments[weight->slot], *second = first + mlc_weight_count(weight);
    const float *row_rates = optimiser->row_rates ? optimiser->row_rates[weight->slot] : NULL;
    size_t width = weight->columns;
    MlcFloatMode mode = mlc_flush_tiny_floats();
    for (size_t from = chunk->values.from; from < chunk->values.to; from += width) {
        size_t row = is_table ? total->used.items[from / width] : from / width, at = row * width;
        Factors own = factors;
        own.step *= row_rates ? row_rates[row] : 1;
        adam(optimiser->arena->ctx, weight->trained + at, first + at, second + at,
             total->sums.items + from, width, own);
    }
    mlc_restore_float_mode(mode);
    return true;
}

bool mlc_optimise(MlcOptimiser *optimiser, MlcUpdate update, double *norm)
{
    MlcContext *ctx = optimiser->arena->ctx;
    const MlcWeights *weights = optimiser->weights;
    optimiser->chunks.count = 0;
    for (size_t slot = 0; slot < weights->list.count; slot++) {
        if (!cut_chunks(optimiser, weights->list.items[slot]))
            return false;
    }
    if (!mlc_parallel(ctx, optimiser->chunks.count, total_chunk, optimiser))
        return false;
    double squares = 0;
    for (size_t i = 0; i < optimiser->chunks.count; i++)
        squares += optimiser->chunks.items[i].squares;
    *norm = sqrt(squares);
    if (!isfinite(*norm))
        return true;

    bool clips = update.clip > 0 && *norm > update.clip;
    Step step = {optimiser, update, clips ? (float)(update.clip / *norm) : 1};
    optimiser->steps++;
    if (!mlc_parallel(ctx, optimiser->chunks.count, update_chunk, &step))
        return false;
    for (size_t slot = 0; slot < weights->list.count; slot++)
        mlc_forget_rows(&optimiser->shards[0].by_slot[slot]);
    return true;
}
