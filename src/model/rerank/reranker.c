#include "model/rerank/reranker.h"

#include <math.h>

#include "base/cpu.h"
#include "base/random.h"

#define MAX_WEIGHT 1e5F

#define BATCH 64
#define MOST_BATCHES 100000
#define LEARNING_RATE 0.01F
#define WEIGHT_DECAY 0.01F
#define FIRST_MOMENT_DECAY 0.9F
#define SECOND_MOMENT_DECAY 0.995F

/* Most candidates are plainly wrong. A smaller error than this is raised to it, or else skipped. */
#define SMALL_ERROR 0.03F

/* A half as a flat array, for the optimiser. */
#define PARAMETERS (sizeof(MlcRerankerHalf) / sizeof(float))

#define DECAYED_PARAMETERS (offsetof(MlcRerankerHalf, output_bias) / sizeof(float))

/* The compiler splits these where the CPU's registers are narrower. */
typedef float Eight __attribute__((vector_size(32), aligned(4), may_alias));
typedef int32_t EightFlags __attribute__((vector_size(32)));
#define EIGHTS (MLC_HIDDEN_UNITS / 8)

_Static_assert(MLC_RERANK_FEATURES % 2 == 0, "the gradient takes features in pairs");
_Static_assert(MLC_RERANK_FEATURES <= 32, "a mask has a bit for each");

bool mlc_reranker_is_valid(const MlcReranker *reranker)
{
    return mlc_all_within((const float *)reranker, MLC_RERANKER_HALVES * PARAMETERS, -MAX_WEIGHT,
                          MAX_WEIGHT);
}

/* Two candidates at a time, so that each load of weights serves both. used has a bit by feature. */
MLC_INLINE void forward(const MlcRerankerHalf *half, uint32_t used, const MlcFeatureRow *first,
                        const MlcFeatureRow *second, Eight hidden[2][EIGHTS], float odds[2])
{
    Eight a[EIGHTS], b[EIGHTS];
    for (int j = 0; j < EIGHTS; j++)
        a[j] = b[j] = ((const Eight *)half->biases)[j];
    for (; used; used &= used - 1) {
        int feature = __builtin_ctz(used);
        for (int j = 0; j < EIGHTS; j++) {
            Eight weights = ((const Eight *)half->weights[feature])[j];
            a[j] += weights * first->of[feature];
            b[j] += weights * second->of[feature];
        }
    }
    for (int i = 0; i < 2; i++) {
        Eight sum = {0};
        for (int j = 0; j < EIGHTS; j++) {
            Eight input = i == 0 ? a[j] : b[j];
            hidden[i][j] = (Eight)((EightFlags)input & ~((EightFlags)input >> 31));
            sum += hidden[i][j] * ((const Eight *)half->outputs)[j];
        }
        odds[i] =
            half->output_bias +
            half->margin_weight * (i == 0 ? first : second)->of[MLC_RERANK_MARGIN] +
            (((sum[0] + sum[4]) + (sum[1] + sum[5])) + ((sum[2] + sum[6]) + (sum[3] + sum[7])));
    }
}

MLC_INLINE void add_odds(const MlcRerankerHalf *half, const MlcFeatureRow *features, size_t count,
                         float weight, float *odds)
{
    /* A model without names or neighbours leaves half the features at 0. */
    uint32_t bits[MLC_RERANK_FEATURES] = {0}, used = 0;
    for (size_t i = 0; i < count; i++) {
#pragma omp simd
        for (int feature = 0; feature < MLC_RERANK_FEATURES; feature++)
            bits[feature] |= mlc_load32(&features[i].of[feature]);
    }
    for (int feature = 0; feature < MLC_RERANK_FEATURES; feature++)
        used |= (uint32_t)(bits[feature] != 0) << feature;
    for (size_t i = 0; i < count; i += 2) {
        Eight hidden[2][EIGHTS];
        float pair[2];
        bool has_second = i + 1 < count;
        forward(half, used, &features[i], &features[i + has_second], hidden, pair);
        odds[i] += weight * pair[0];
        if (has_second)
            odds[i + 1] += weight * pair[1];
    }
}

typedef struct Learner {
    MlcRerankerHalf half, gradient;
    float first_moments[PARAMETERS], second_moments[PARAMETERS];
    MlcFeatureRow means, scales; /* the half is trained on standardised features */
    MlcFeatureRow batch[BATCH];
    Eight errors[BATCH][EIGHTS]; /* the loss's gradient at each unit's input */
    float skipped_error;
    uint32_t varying; /* a bit by feature */
} Learner;

/* Importance sampling: on average, the errors that it returns add up to those that it is given. */
static inline float sample_error(Learner *learner, float error)
{
    if (fabsf(error) >= SMALL_ERROR)
        return error;
    learner->skipped_error += fabsf(error);
    if (learner->skipped_error < SMALL_ERROR)
        return 0;
    learner->skipped_error -= SMALL_ERROR;
    return copysignf(SMALL_ERROR, error);
}

/* The gradient of the summed logistic loss. */
MLC_INLINE void find_gradient(Learner *learner, const MlcRerankerRow *examples)
{
    const MlcRerankerHalf *half = &learner->half;
    for (int i = 0; i < BATCH; i++) {
#pragma omp simd
        for (int feature = 0; feature < MLC_RERANK_FEATURES; feature++)
            learner->batch[i].of[feature] =
                (examples[i].features->of[feature] - learner->means.of[feature]) *
                learner->scales.of[feature];
    }
    MlcRerankerHalf *gradient = memset(&learner->gradient, 0, sizeof(*gradient));
    const MlcFeatureRow *used[BATCH];
    int used_count = 0;
    for (int first = 0; first < BATCH; first += 2) {
        Eight hidden[2][EIGHTS];
        float odds[2];
        forward(half, learner->varying, &learner->batch[first], &learner->batch[first + 1], hidden,
                odds);
        for (int i = 0; i < 2; i++) {
            float error =
                1 / (1 + expf(MLC_MIN(-odds[i], 20))) - (float)examples[first + i].is_right;
            error = sample_error(learner, error);
            if (error == 0)
                continue;
            gradient->output_bias += error;
            gradient->margin_weight += error * learner->batch[first + i].of[MLC_RERANK_MARGIN];
            for (int j = 0; j < EIGHTS; j++) {
                EightFlags is_active = -(EightFlags)hidden[i][j] >> 31;
                Eight unit_errors =
                    (Eight)((EightFlags)(((const Eight *)half->outputs)[j] * error) & is_active);
                learner->errors[used_count][j] = unit_errors;
                ((Eight *)gradient->biases)[j] += unit_errors;
                ((Eight *)gradient->outputs)[j] += hidden[i][j] * error;
            }
            used[used_count++] = &learner->batch[first + i];
        }
    }
    /* Two features at a time, so that each load of errors serves both. */
    for (int feature = 0; feature < MLC_RERANK_FEATURES; feature += 2) {
        if (!(learner->varying >> feature & 3))
            continue;
        Eight sums[2][EIGHTS] = {0};
        for (int i = 0; i < used_count; i++) {
            for (int j = 0; j < EIGHTS; j++) {
                sums[0][j] += learner->errors[i][j] * used[i]->of[feature];
                sums[1][j] += learner->errors[i][j] * used[i]->of[feature + 1];
            }
        }
        memcpy(&gradient->weights[feature], sums, sizeof(sums));
    }
}

/* AdamW. The small constants keep the moments from fading into slow, subnormal numbers. */
MLC_INLINE void take_step(Learner *learner, const MlcRerankerRow *examples, float rate)
{
    find_gradient(learner, examples);
    float *parameters = (float *)&learner->half;
    const float *gradient = (const float *)&learner->gradient;
    float kept = 1 - rate * WEIGHT_DECAY;
    for (size_t i = 0; i < PARAMETERS; i++) {
        float first = learner->first_moments[i], second = learner->second_moments[i];
        first += (1 - FIRST_MOMENT_DECAY) * (gradient[i] + 1e-15F - first);
        second += (1 - SECOND_MOMENT_DECAY) * (gradient[i] * gradient[i] + 1e-8F - second);
        parameters[i] =
            parameters[i] * (i < DECAYED_PARAMETERS ? kept : 1) - rate * first / sqrtf(second);
        learner->first_moments[i] = first;
        learner->second_moments[i] = second;
    }
}

static void take_step_portable(Learner *learner, const MlcRerankerRow *examples, float rate)
{
    take_step(learner, examples, rate);
}

void mlc_add_odds_portable(const MlcRerankerHalf *half, const MlcFeatureRow *features, size_t count,
                           float weight, float *odds)
{
    add_odds(half, features, count, weight, odds);
}

#if MLC_HAVE_AVX2
MLC_AVX2 static void take_step_avx2(Learner *learner, const MlcRerankerRow *examples, float rate)
{
    take_step(learner, examples, rate);
}

MLC_AVX2_UNFUSED void mlc_add_odds_avx2(const MlcRerankerHalf *half, const MlcFeatureRow *features,
                                        size_t count, float weight, float *odds)
{
    add_odds(half, features, count, weight, odds);
}
#endif

/* A feature that never varies gets the scale 0, and so no say. A rare one is not blown up. */
static void standardise_features(Learner *learner, const MlcRerankerRow *examples, size_t count)
{
    double sums[MLC_RERANK_FEATURES] = {0}, squares[MLC_RERANK_FEATURES] = {0};
    for (size_t i = 0; i < count; i++) {
        for (int feature = 0; feature < MLC_RERANK_FEATURES; feature++) {
            double value = examples[i].features->of[feature];
            sums[feature] += value;
            squares[feature] += value * value;
        }
    }
    for (int feature = 0; feature < MLC_RERANK_FEATURES; feature++) {
        double mean = sums[feature] / (double)count,
               variance = squares[feature] / (double)count - mean * mean;
        learner->means.of[feature] = (float)mean;
        learner->scales.of[feature] = variance > 1e-8 ? (float)(1 / sqrt(variance + 0.01)) : 0;
        learner->varying |= (uint32_t)(learner->scales.of[feature] > 0) << feature;
    }
}

static float small_weight(MlcRandom *random)
{
    return ((float)mlc_random_below(random, 2001) - 1000) * 1.5e-4F;
}

static void start_half(Learner *learner, MlcRandom *random)
{
    for (int unit = 0; unit < MLC_HIDDEN_UNITS; unit++) {
        for (int feature = 0; feature < MLC_RERANK_FEATURES; feature++)
            learner->half.weights[feature][unit] = small_weight(random);
        learner->half.outputs[unit] = small_weight(random);
    }
    learner->half.output_bias = -3;
    learner->half.margin_weight = 2;
    for (size_t i = 0; i < PARAMETERS; i++)
        learner->second_moments[i] = 1;
}

/* Folds the standardising into the weights. */
static void finish_half(const Learner *learner, MlcRerankerHalf *half)
{
    *half = learner->half;
    memset(half->padding, 0, sizeof(half->padding));
    half->margin_weight *= learner->scales.of[MLC_RERANK_MARGIN];
    half->output_bias -= half->margin_weight * learner->means.of[MLC_RERANK_MARGIN];
    for (int feature = 0; feature < MLC_RERANK_FEATURES; feature++) {
        for (int unit = 0; unit < MLC_HIDDEN_UNITS; unit++) {
            half->weights[feature][unit] *= learner->scales.of[feature];
            half->biases[unit] -= half->weights[feature][unit] * learner->means.of[feature];
        }
    }
}

static void draw_batch(const MlcRerankerRow *examples, size_t count, MlcRandom *random,
                       MlcRerankerRow *batch)
{
    for (int i = 0; i < BATCH; i++)
        batch[i] = examples[mlc_random_below(random, (uint32_t)count)];
    for (int i = 0; i < BATCH; i++) {
        __builtin_prefetch(batch[i].features);
        __builtin_prefetch(batch[i].features->of + MLC_RERANK_FEATURES - 1);
    }
}

bool mlc_fit_reranker_half(MlcContext *ctx, const MlcRerankerRow *examples, size_t count,
                           uint32_t passes, uint64_t seed, MlcRerankerHalf *half)
{
    MLC_SCRATCH(scratch, ctx);
    Learner *learner = MLC_NEW(&scratch, Learner, 1);
    if (!learner)
        return false;
    MlcRandom random = {seed};
    standardise_features(learner, examples, count);
    start_half(learner, &random);

    size_t steps = MLC_MIN(count * passes / BATCH + 1, MOST_BATCHES);
    MlcRerankerRow batches[2][BATCH];
    draw_batch(examples, count, &random, batches[0]);
    for (size_t step = 0; step < steps; step++) {
        if (!mlc_poll(ctx))
            return false;
        draw_batch(examples, count, &random, batches[(step + 1) % 2]);
        MLC_PICK_KERNEL(ctx, take_step_avx2, take_step_portable)
        (learner, batches[step % 2], LEARNING_RATE * (1 - (float)step / (float)steps));
        mlc_advance(ctx, (step + 1) * 1000 / steps - step * 1000 / steps);
    }
    finish_half(learner, half);
    return true;
}
