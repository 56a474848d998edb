/*
 * Pieces match typos, compounds and product codes, but give a text several times as many features.
 * So two small models are fitted on a sample, one with pieces and one without, and compared on
 * held-out rows by the reciprocal rank of the first true label.
 */
#include "methods/linear/pieces.h"

#include <math.h>

#include "base/random.h"
#include "methods/linear/comparison.h"
#include "text/words.h"
#include "text/fields.h"

/* With more labels, a sample has too few rows of each to stand for the whole. */
#define MAX_LABELS 1024

/* The sample's size keeps the comparison to a small part of training. */
#define SAMPLE_FRACTION 0.02
#define MIN_SAMPLE_BYTES 200e3
#define MAX_SAMPLE_BYTES 2e6
#define MIN_SAMPLE_ROWS 400
#define MAX_SAMPLE_ROWS 4000
#define HELD_OUT_ONE_IN 4 /* one row in this many */

/* In texts of up to this mean length, pieces are cheap, and stay unless they do harm. */
#define SHORT_TEXT_BYTES 100

/* Longer ones must gain in proportion. A sample overstates the gain, as it knows few words. */
#define MIN_GAIN 0.02
#define LONG_TEXT_BYTES 1000

/* A word's weight is spread over about ten pieces. */
#define MIN_WEIGHT_FACTOR 0.25

MlcLinearOptions mlc_settle_pieces(const MlcLinearOptions *given, bool uses_pieces)
{
    MlcLinearOptions options = *given;
    if (!uses_pieces)
        options.features.piece_weight = 0;
    else if (mlc_prunes(given))
        options.min_weight *= MIN_WEIGHT_FACTOR;
    return options;
}

typedef struct Sample {
    const MlcFitRequest *request;
    uint32_t count, learnt_count; /* the rest are held out */
    MlcText *texts;
    float *weights;
    MlcLists labels;
} Sample;

/* Selection sampling (Knuth's algorithm S), and then a shuffle, since rows may come sorted. */
static void draw_rows(uint64_t seed, uint32_t total, uint32_t *rows, uint32_t count)
{
    for (uint32_t row = 0, taken = 0; taken < count; row++) {
        uint64_t random = mlc_derive_seed(seed, row);
        if (mlc_scale32((uint32_t)random, total - row) >= count - taken)
            continue;
        uint32_t place = mlc_scale32((uint32_t)(random >> 32), taken + 1);
        rows[taken++] = rows[place];
        rows[place] = row;
    }
}

static bool draw_sample(MlcArena *arena, Sample *sample)
{
    const MlcDataset *data = sample->request->data;
    uint32_t *rows = MLC_NEW(arena, uint32_t, sample->count);
    sample->texts = MLC_NEW(arena, MlcText, sample->count);
    sample->weights = MLC_NEW(arena, float, sample->count);
    MlcListBuilder labels;
    if (!rows || !sample->texts || !sample->weights || !mlc_start_lists(arena, &labels))
        return false;
    draw_rows(sample->request->seed, data->row_count, rows, sample->count);
    for (uint32_t i = 0; i < sample->count; i++) {
        sample->texts[i] = data->texts[rows[i]];
        sample->weights[i] = data->weights[rows[i]];
        MlcList own = mlc_list(&data->labels, rows[i]);
        for (uint32_t j = 0; j < own.count; j++) {
            if (!MLC_PUSH(arena, &labels.ids, own.ids[j]))
                return false;
        }
        if (!mlc_end_list(arena, &labels))
            return false;
    }
    sample->labels = mlc_built_lists(&labels);
    sample->learnt_count = sample->count - sample->count / HELD_OUT_ONE_IN;
    return true;
}

static bool fit_model(MlcArena *arena, const Sample *sample, const MlcLinearOptions *options,
                      MlcTfidf *tfidf, MlcRanker *ranker)
{
    const MlcFitRequest *request = sample->request;
    MlcSpan span = mlc_subspan(request->span, 0, 0);
    MlcMatrix matrix;
    MlcExamples examples = {&matrix, sample->weights, sample->labels, request->data->label_count};
    examples.labels.count = sample->learnt_count;
    MlcRankerOptions ranking = mlc_trial_ranker_options(request->seed, (float)options->min_weight);
    return mlc_fit_features(sample->texts, sample->learnt_count, &options->features, span, arena,
                            tfidf, arena, &matrix) &&
           mlc_build_trial_tree(arena, &examples, request->data->support, request->seed, span,
                                &ranker->tree) &&
           mlc_fit_ranker(arena, &examples, &ranking, span, ranker);
}

/* Sets each held-out row's reciprocal rank. */
static bool score_model(MlcContext *ctx, const Sample *sample, bool has_pieces, float *ranks)
{
    MLC_SCRATCH(scratch, ctx);
    MlcLinearOptions options = mlc_settle_pieces(sample->request->options, has_pieces);
    options.features.min_word_rows = 1; /* the option is meant for all the rows */
    MlcTfidf tfidf;
    MlcRanker ranker = {0};
    if (!fit_model(&scratch, sample, &options, &tfidf, &ranker))
        return false;

    MlcTokens words = {.arena = &scratch};
    MlcVectorizer vectorizer = {.arena = &scratch};
    MlcRankJudge judge = {.ranker = &ranker, .searcher.arena = &scratch};
    for (uint32_t i = sample->learnt_count; i < sample->count; i++) {
        MlcSparseRow row;
        if (!mlc_read_words(&words, sample->texts[i]) ||
            !mlc_vectorize(&vectorizer, &tfidf, &words, &row) ||
            !mlc_reciprocal_rank(&judge, row, NULL, mlc_list(&sample->labels, i), ranks++))
            return false;
    }
    return true;
}

static double text_bytes(const MlcDataset *data)
{
    double bytes = 0;
    for (uint32_t row = 0; row < data->row_count; row++)
        bytes += (double)mlc_field_lines(data->texts[row]).length;
    return bytes;
}

bool mlc_has_short_texts_and_few_labels(const MlcDataset *data)
{
    return data->label_count <= MAX_LABELS &&
           text_bytes(data) <= (double)SHORT_TEXT_BYTES * data->row_count;
}

bool mlc_choose_pieces(MlcContext *ctx, const MlcFitRequest *request, bool *uses_pieces)
{
    const MlcDataset *data = request->data;
    const MlcLinearOptions *options = request->options;
    *uses_pieces = options->pieces == MLC_PIECES_ALWAYS;
    if (options->pieces != MLC_PIECES_AUTO || options->features.piece_weight == 0)
        return true;
    /* Few rows cannot show a gain of a point, and pieces help such models most. */
    *uses_pieces = data->row_count < MLC_FEW_ROWS;
    if (*uses_pieces || data->label_count > MAX_LABELS)
        return true;

    double bytes = text_bytes(data);
    double sample_bytes = fmin(fmax(bytes * SAMPLE_FRACTION, MIN_SAMPLE_BYTES), MAX_SAMPLE_BYTES);
    double sample_rows = data->row_count * fmin(sample_bytes / bytes, 1);
    if (sample_rows < MIN_SAMPLE_ROWS)
        return true;

    MLC_SCRATCH(scratch, ctx);
    Sample sample = {.request = request, .count = (uint32_t)fmin(sample_rows, MAX_SAMPLE_ROWS)};
    uint32_t count = sample.count / HELD_OUT_ONE_IN;
    float *without = MLC_NEW(&scratch, float, count), *with = MLC_NEW(&scratch, float, count);
    if (!without || !with || !draw_sample(&scratch, &sample) ||
        !score_model(ctx, &sample, false, without) || !score_model(ctx, &sample, true, with))
        return false;
    MlcGain gain = mlc_mean_gain(without, with, count);
    double length = bytes / data->row_count;
    *uses_pieces = length <= SHORT_TEXT_BYTES ? gain.mean + gain.standard_error >= 0
                                              : gain.mean - 2 * gain.standard_error >=
                                                    MIN_GAIN * fmin(length / LONG_TEXT_BYTES, 1);
    return true;
}
