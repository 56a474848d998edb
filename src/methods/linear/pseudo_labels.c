#include "methods/linear/pseudo_labels.h"

#include <math.h>

#include "base/order.h"
#include "base/parallel.h"
#include "base/top.h"
#include "sparse/search.h"

#define KEPT_LABELS 8 /* of each row, at each step */
#define ROUNDS 8
#define BATCH_ROWS 256

/* The neighbours' part in a row's probabilities, where nearly all rows are unlabelled. */
#define MOST_SMOOTHING 0.8F

/* Where a row has one label, its rivals count against it too. */
#define SOFTMAX_SLOPE (2 * MLC_ODDS_PER_MARGIN)

/* Up to this fraction of the rows may have no label, and still each is taken to have one. */
#define MOST_EMPTY_ROWS 0.1

/* Labelled rows may have been picked for their labels, so they move the threshold only this far. */
#define LOWEST_THRESHOLD 0.25F
#define HIGHEST_THRESHOLD 0.5F

#define LEAST_WEIGHT 1e-3F

/* Likeliest first. A candidate's score is here a probability, and 0 in an unused place. */
typedef struct Guess {
    MlcCandidate labels[KEPT_LABELS];
} Guess;

typedef struct Labeller {
    MlcArena *scratch;
    const MlcSelfTraining *training;
    const MlcExamples *examples;
    uint32_t first, count; /* the unlabelled rows */
    size_t most_labels;    /* of a row */
    bool is_single_label;  /* nearly every row has exactly one */
    Guess *guesses;
    bool *is_left_out;
} Labeller;

static void normalise(Guess *guess)
{
    float total = 0;
    for (int i = 0; i < KEPT_LABELS; i++)
        total += guess->labels[i].log_score;
    for (int i = 0; total > 0 && i < KEPT_LABELS; i++)
        guess->labels[i].log_score /= total;
}

static bool guess_batch(void *context, size_t batch, int worker)
{
    (void)worker;
    const Labeller *labeller = context;
    const MlcRanker *ranker = labeller->training->ranker;
    const MlcMatrix *matrix = labeller->examples->rows;
    MLC_SCRATCH(scratch, labeller->scratch->ctx);
    MlcSearcher searcher = {.arena = &scratch};
    MlcCandidates best = {0};
    MlcRange rows = mlc_batch(batch, BATCH_ROWS, labeller->count);
    for (size_t row = rows.from; row < rows.to; row++) {
        MlcSearchRequest request = {KEPT_LABELS, labeller->training->beam, ranker->tree.level_count,
                                    .dense = mlc_dense_row(matrix->dense, labeller->first + row)};
        if (!mlc_poll(scratch.ctx) ||
            !mlc_search(&searcher, ranker, matrix->rows[labeller->first + row], &request, &best))
            return false;
        /* The words may show what the embedding does not. */
        labeller->is_left_out[row] = labeller->training->is_outlier[row] &&
                                     (best.count == 0 || mlc_margin_of(ranker, best.items[0]) < 0);
        if (labeller->is_left_out[row])
            continue;
        Guess *guess = &labeller->guesses[row];
        for (size_t i = 0; i < best.count; i++) {
            float margin = mlc_margin_of(ranker, best.items[i]),
                  lead = mlc_margin_of(ranker, best.items[0]) - margin;
            guess->labels[i] = (MlcCandidate){
                best.items[i].id, labeller->is_single_label
                                      ? expf(-SOFTMAX_SLOPE * lead)
                                      : 1 / (1 + expf(-MLC_ODDS_PER_MARGIN * fmaxf(margin, -10)))};
        }
        if (labeller->is_single_label)
            normalise(guess);
    }
    mlc_advance(scratch.ctx, 1);
    return true;
}

/*
 * A label with a typical example draws in its neighbours' rows. So the guesses move halfway to the
 * labelled rows' proportions. All the way would be wrong where those were picked a few for each.
 */
static bool align_proportions(const Labeller *labeller)
{
    const MlcExamples *examples = labeller->examples;
    float *wanted = MLC_NEW(labeller->scratch, float, examples->label_count);
    float *guessed = MLC_NEW(labeller->scratch, float, examples->label_count);
    if (!wanted || !guessed)
        return false;
    uint32_t sampled = labeller->training->sampled_rows;
    for (size_t i = 0; i < examples->labels.starts[sampled]; i++)
        wanted[examples->labels.ids[i]] += (float)labeller->count / (float)sampled;
    for (size_t i = 0; i < (size_t)labeller->count * KEPT_LABELS; i++) {
        MlcCandidate label = labeller->guesses[i / KEPT_LABELS].labels[i % KEPT_LABELS];
        guessed[label.id] += label.log_score;
    }
    for (size_t row = 0; row < labeller->count; row++) {
        MlcCandidate *labels = labeller->guesses[row].labels;
        for (int i = 0; i < KEPT_LABELS; i++)
            labels[i].log_score *= sqrtf((wanted[labels[i].id] + 1) / (guessed[labels[i].id] + 1));
        normalise(&labeller->guesses[row]);
    }
    return mlc_poll(labeller->scratch->ctx);
}

typedef struct Mixer {
    float *sums; /* by label; all zero between rows */
    MlcIds touched;
    MlcTop top;
    MlcCandidates best;
} Mixer;

static bool mix_in(MlcArena *arena, Mixer *mixer, const Guess *guess, float weight)
{
    for (int i = 0; i < KEPT_LABELS; i++) {
        MlcCandidate label = guess->labels[i];
        float part = weight * label.log_score;
        if (part > 0 && mixer->sums[label.id] == 0 && !MLC_PUSH(arena, &mixer->touched, label.id))
            return false;
        mixer->sums[label.id] += part;
    }
    return true;
}

static bool take_mixture(MlcArena *arena, Mixer *mixer, Guess *guess)
{
    if (!mlc_top_start(arena, &mixer->top, KEPT_LABELS))
        return false;
    for (size_t i = 0; i < mixer->touched.count; i++) {
        uint32_t label = mixer->touched.items[i];
        if (mixer->sums[label] >= mixer->top.floor)
            mlc_top_offer(&mixer->top, (MlcCandidate){label, mixer->sums[label]});
        mixer->sums[label] = 0;
    }
    mixer->touched.count = 0;
    if (!mlc_top_finish(arena, &mixer->top, &mixer->best))
        return false;
    *guess = (Guess){0};
    for (size_t i = 0; i < mixer->best.count; i++)
        guess->labels[i] = mixer->best.items[i];
    return true;
}

/* The more rows have labels, the better the ranker is than a row's neighbours. */
static bool propagate(Labeller *labeller)
{
    MlcArena *arena = labeller->scratch;
    float count = (float)labeller->count;
    float smoothing = MOST_SMOOTHING * count / (count + 2 * (float)labeller->first);
    const Guess *own = labeller->guesses, *last = own;
    Guess *buffers = MLC_NEW(arena, Guess, 2 * (size_t)labeller->count);
    Mixer mixer = {.sums = MLC_NEW(arena, float, labeller->examples->label_count)};
    if (!buffers || !mixer.sums)
        return false;
    for (size_t round = 0; round < ROUNDS; round++, last = labeller->guesses) {
        labeller->guesses = buffers + round % 2 * labeller->count;
        for (uint32_t row = 0; row < labeller->count; row++) {
            MlcList near = mlc_list(labeller->training->graph, row);
            bool is_mixed = mlc_poll(arena->ctx) && mix_in(arena, &mixer, &own[row], 1 - smoothing);
            for (uint32_t i = 0; is_mixed && i < near.count; i++)
                is_mixed = mix_in(arena, &mixer, &last[near.ids[i]], smoothing / (float)near.count);
            if (!is_mixed || !take_mixture(arena, &mixer, &labeller->guesses[row]))
                return false;
        }
    }
    return true;
}

/* The probability that as many guesses reach as the labelled rows would have labels. */
static bool find_threshold(const Labeller *labeller, size_t most, float *threshold)
{
    uint32_t sampled = labeller->training->sampled_rows;
    double per_row = (double)labeller->examples->labels.starts[sampled] / sampled;
    size_t count = labeller->count * most;
    size_t wanted = MLC_MIN((size_t)ceil(per_row * labeller->count), count);
    uint64_t *order = MLC_NEW(labeller->scratch, uint64_t, count);
    if (!order)
        return false;
    for (size_t i = 0; i < count; i++)
        order[i] =
            mlc_order_key(-labeller->guesses[i / most].labels[i % most].log_score, (uint32_t)i);
    if (wanted < count)
        mlc_select_smallest(order, count, wanted);
    *threshold = 1;
    for (size_t i = 0; i < wanted; i++)
        *threshold = fminf(*threshold, -mlc_order_value(order[i]));
    if (!labeller->is_single_label)
        *threshold = fminf(fmaxf(*threshold, LOWEST_THRESHOLD), HIGHEST_THRESHOLD);
    return true;
}

static bool extend_examples(MlcArena *arena, const Labeller *labeller, MlcExamples *examples)
{
    size_t most = labeller->most_labels, first = labeller->first;
    size_t total = first + labeller->count, used = examples->labels.starts[first];
    float *weights = MLC_NEW(arena, float, total), threshold;
    size_t *starts = MLC_NEW(arena, size_t, total + 1);
    uint32_t *ids = MLC_NEW(arena, uint32_t, used + most * labeller->count);
    if (!weights || !starts || !ids || !find_threshold(labeller, most, &threshold))
        return false;
    memcpy(weights, examples->weights, first * sizeof(*weights));
    memcpy(starts, examples->labels.starts, (first + 1) * sizeof(*starts));
    memcpy(ids, examples->labels.ids, used * sizeof(*ids));
    for (size_t row = first; row < total; row++) {
        const MlcCandidate *labels = labeller->guesses[row - first].labels;
        starts[row + 1] = used;
        weights[row] = LEAST_WEIGHT;
        if (labeller->is_left_out[row - first])
            continue;
        for (size_t i = 0; i < most && labels[i].log_score >= threshold && labels[i].log_score > 0;
             i++)
            ids[used++] = labels[i].id;
        starts[row + 1] = used;
        float best = labels[0].log_score;
        float confidence = best >= threshold ? best : 1 - best / threshold;
        weights[row] = fmaxf(labeller->training->weight * confidence, LEAST_WEIGHT);
    }
    examples->weights = weights;
    examples->labels = (MlcLists){starts, ids, (uint32_t)total};
    return true;
}

bool mlc_add_pseudo_labels(MlcArena *arena, const MlcSelfTraining *training, MlcExamples *examples)
{
    MLC_SCRATCH(scratch, arena->ctx);
    uint32_t count = training->graph->count;
    Labeller labeller = {&scratch,
                         training,
                         examples,
                         examples->labels.count,
                         count,
                         .most_labels = 1,
                         .guesses = MLC_NEW(&scratch, Guess, count),
                         .is_left_out = MLC_NEW(&scratch, bool, count)};
    uint32_t empty_rows = 0;
    for (uint32_t row = 0; row < training->sampled_rows; row++) {
        uint32_t labels = mlc_list(&examples->labels, row).count;
        labeller.most_labels = labels > 1 ? KEPT_LABELS : labeller.most_labels;
        empty_rows += labels == 0;
    }
    labeller.is_single_label = labeller.most_labels == 1 && examples->label_count > 1 &&
                               empty_rows <= MOST_EMPTY_ROWS * training->sampled_rows;

    size_t batches = mlc_divide_up(count, BATCH_ROWS);
    mlc_begin_phase(scratch.ctx, "labelling the unlabelled rows", training->span, batches);
    if (!labeller.guesses || !labeller.is_left_out ||
        !mlc_parallel(scratch.ctx, batches, guess_batch, &labeller))
        return false;
    if (labeller.is_single_label && !align_proportions(&labeller))
        return false;
    return propagate(&labeller) && extend_examples(arena, &labeller, examples);
}
