#include "methods/sgm/word2vec.h"

#include "base/clock.h"
#include "base/random.h"
#include "nn/kernels/cpu_variants.h"
#include "nn/kernels/maths.h"

/* A wide window groups words by subject rather than by grammar. */
#define WINDOW 15U
#define NEGATIVES 5
#define FIRST_RATE 0.05F

/* The table's fresh values shrink by this, so that little of them is left in the end. */
#define FRESH_FACTOR 0.1F

/* A word with more than this fraction of the tokens is often skipped. */
#define COMMON_FRACTION 3e-4
#define NOISE_POWER 0.75
#define NOISE_PLACES_PER_WORD 16

/* Of the result. Large beside Adam's steps, so that training keeps what was learnt here. */
#define STDDEV 0.4F
#define LEAST_VARIANCE 1e-12F

typedef struct Learner {
    size_t width;
    float *inputs, *outputs; /* [words, width] */
    float *mean, *gradient;  /* [width] */
    float *keep_chances;     /* [words] */
    MlcIds noise;            /* words, each as often as it is to be drawn */
    MlcIds kept;             /* of one text */
    MlcRandom random;
    float rate;
} Learner;

static bool count_words(MlcArena *arena, const MlcLists *texts, uint32_t words, Learner *learner)
{
    size_t tokens = texts->starts[texts->count];
    double *counts = MLC_NEW(arena, double, words), noise = 0;
    if (!counts)
        return false;
    for (size_t i = 0; i < tokens; i++) {
        if (!mlc_poll_at(arena->ctx, i))
            return false;
        counts[texts->ids[i]]++;
    }
    for (uint32_t word = 1; word < words; word++)
        noise += pow(counts[word], NOISE_POWER);
    for (uint32_t word = 1; word < words; word++) {
        if (counts[word] == 0)
            continue;
        learner->keep_chances[word] = (float)sqrt(COMMON_FRACTION * (double)tokens / counts[word]);
        double places = pow(counts[word], NOISE_POWER) / noise * NOISE_PLACES_PER_WORD * words;
        for (size_t i = 0; i <= (size_t)places; i++) {
            if (!mlc_poll_at(arena->ctx, learner->noise.count) ||
                !MLC_PUSH(arena, &learner->noise, word))
                return false;
        }
    }
    return true;
}

/* Predicts the word at this place among the kept ones from the mean of those around it. */
MLC_CPU_VARIANTS(learn_word, (Learner * learner, size_t place), (learner, place))
{
    const uint32_t *words = learner->kept.items;
    size_t width = learner->width, reach = 1 + mlc_random_below(&learner->random, WINDOW);
    size_t from = place - MLC_MIN(place, reach),
           to = MLC_MIN(place + reach + 1, learner->kept.count);
    uint32_t targets[1 + NEGATIVES] = {words[place]};
    for (size_t i = 1; i <= NEGATIVES; i++) {
        targets[i] = learner->noise
                         .items[mlc_random_below(&learner->random, (uint32_t)learner->noise.count)];
        for (size_t j = 0; j < width; j += MLC_SIMD_LANES)
            __builtin_prefetch(learner->outputs + targets[i] * width + j);
    }
    memset(learner->mean, 0, width * sizeof(float));
    memset(learner->gradient, 0, width * sizeof(float));
    for (size_t i = from; i < to; i++) {
        if (i != place)
            mlc_add_scaled(learner->mean, learner->inputs + words[i] * width,
                           1 / (float)(to - from - 1), width);
    }
    for (size_t i = 0; i <= NEGATIVES; i++) {
        float *output = learner->outputs + targets[i] * width;
        float error = (float)(i == 0) - mlc_sigmoid(mlc_dot(learner->mean, output, width));
        mlc_add_scaled(learner->gradient, output, error * learner->rate, width);
        mlc_add_scaled(output, learner->mean, error * learner->rate, width);
    }
    for (size_t i = from; i < to; i++) {
        if (i != place)
            mlc_add_scaled(learner->inputs + words[i] * width, learner->gradient, 1, width);
    }
}

static void learn_text(const MlcContext *ctx, Learner *learner, MlcList text)
{
    const uint32_t levels = 1U << 24;
    learner->kept.count = 0;
    for (uint32_t i = 0; i < text.count; i++) {
        float draw = (float)mlc_random_below(&learner->random, levels) / (float)levels;
        if (draw < learner->keep_chances[text.ids[i]])
            learner->kept.items[learner->kept.count++] = text.ids[i];
    }
    for (size_t place = 0; place < learner->kept.count; place++)
        learn_word(ctx, learner, place);
}

/* Takes away what all the words share, and gives each the same spread. */
static bool standardise(MlcContext *ctx, const Learner *learner, uint32_t words)
{
    size_t width = learner->width;
    memset(learner->mean, 0, width * sizeof(float));
    for (size_t word = 0; word < words && mlc_poll_at(ctx, word); word++)
        mlc_add_scaled(learner->mean, learner->inputs + word * width, 1 / (float)words, width);
    for (size_t word = 1; word < words && mlc_poll_at(ctx, word); word++) {
        float *values = learner->inputs + word * width;
        mlc_add_scaled(values, learner->mean, -1, width);
        float variance = mlc_dot(values, values, width) / (float)width;
        float scale = STDDEV / sqrtf(fmaxf(variance, LEAST_VARIANCE));
        for (size_t i = 0; i < width; i++)
            values[i] *= scale;
    }
    return mlc_poll(ctx);
}

bool mlc_fit_word2vec(MlcContext *ctx, const MlcWord2vec *task, MlcWeight *table)
{
    MLC_SCRATCH(scratch, ctx);
    const MlcLists *texts = &task->texts;
    Learner learner = {.width = table->columns,
                       .inputs = table->trained,
                       .outputs = MLC_NEW(&scratch, float, mlc_weight_count(table)),
                       .mean = MLC_NEW(&scratch, float, table->columns),
                       .gradient = MLC_NEW(&scratch, float, table->columns),
                       .keep_chances = MLC_NEW(&scratch, float, table->rows),
                       .random = {task->seed}};
    uint32_t *order = MLC_NEW(&scratch, uint32_t, texts->count);
    if (!learner.outputs || !learner.mean || !learner.gradient || !learner.keep_chances || !order ||
        !count_words(&scratch, texts, table->rows, &learner))
        return false;
    for (size_t i = 0; i < mlc_weight_count(table); i++)
        learner.inputs[i] *= FRESH_FACTOR;
    for (uint32_t row = 0; row < texts->count; row++)
        order[row] = row;
    mlc_shuffle(&learner.random, order, texts->count);

    uint64_t steps = (uint64_t)task->epochs * texts->count;
    mlc_begin_phase(ctx, "embedding the words", task->span, steps);
    for (uint64_t step = 0; step < steps; step++) {
        MlcList text = mlc_list(texts, order[step % texts->count]);
        if (!mlc_poll(ctx) || !MLC_RESERVE(&scratch, &learner.kept, text.count))
            return false;
        if (task->deadline > 0 && mlc_now() > task->deadline)
            break;
        learner.rate = FIRST_RATE * (float)(1 - (double)step / (double)steps);
        learn_text(ctx, &learner, text);
        mlc_advance(ctx, 1);
    }
    return standardise(ctx, &learner, table->rows);
}
