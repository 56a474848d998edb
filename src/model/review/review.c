#include "model/review/review.h"

#include <inttypes.h>
#include <math.h>

#include "base/random.h"
#include "model/learn/bag.h"
#include "model/predict/abilities.h"
#include "model/predict/open_model.h"
#include "model/predict/overlay.h"
#include "model/predict/predict.h"
#include "model/review/worth.h"
#include "text/words.h"

/* The usual size of the sample, that for a neural model, and the least for each row wanted. */
#define SAMPLED_ROWS 20000
#define NEURAL_SAMPLED_ROWS 2000
#define SAMPLED_PER_PICK 4

/* Each of these is compared with all the others, and with so many labelled rows. */
#define COMPARED_ROWS 3000
#define COMPARED_PER_PICK 2
#define COMPARED_LABELLED_ROWS 5000

/* A Bloom filter of 8 MB. With ten million labelled texts, it hides one other text in twenty. */
#define FILTER_BITS ((uint64_t)1 << 26)
#define FILTER_HASHES 3

/* A row's chance to be among the compared ones goes by this power of its weight. */
#define WEIGHT_POWER 4

/* The gain that scores 0.5. */
#define MIDDLING_GAIN 0.1

#define OPTION(field, kind) MLC_OPTION(MlcReviewOptions, field, kind)
const MlcOption mlc_review_options[] = {
    {OPTION(max_unlabelled, INTEGER), .initial = 0, .min = 0, .max = 1000000,
     .help =
         "The most unlabelled rows scored. 0 means 20000, or 2000 if a neural network may run."},
    {OPTION(seed, INTEGER), .initial = 0, .min = 0, .max = UINT32_MAX,
     .help = "The seed for sampling them."},
    {0},
};

struct MlcReview {
    MlcArena *arena;
    MlcModel *model;
    size_t n;
    uint64_t seed;
    MlcTextSample unlabelled, labelled;
    uint8_t *filter; /* of every labelled text's key */
    MlcTokens words;
    MlcBagMaker bag_maker;
};

MlcReview *mlc_review_create(MlcArena *arena, MlcModel *model, uint64_t n, const char *options_json)
{
    MlcReviewOptions options;
    MlcOptionGroup group = {mlc_review_options, &options};
    mlc_default_options(group);
    if (!mlc_model_check_labels(model, arena->ctx) ||
        !mlc_parse_options(arena, options_json, &group, 1))
        return NULL;
    if (n > MLC_MAX_REVIEW_ROWS) {
        mlc_record_error(arena->ctx, MLC_TOO_LARGE, "Label some, train again, and ask for more.",
                         "n is %" PRIu64 ", but a review has at most %d rows", n,
                         MLC_MAX_REVIEW_ROWS);
        return NULL;
    }
    size_t usual = mlc_model_is_neural(model) ? NEURAL_SAMPLED_ROWS : SAMPLED_ROWS;
    size_t limit = options.max_unlabelled > 0 ? (size_t)options.max_unlabelled
                                              : MLC_MAX(usual, SAMPLED_PER_PICK * n);
    MlcReview *review = MLC_NEW(arena, MlcReview, 1);
    uint8_t *filter = mlc_alloc(arena, FILTER_BITS / 8, 1);
    if (!review || !filter)
        return NULL;
    review->arena = arena;
    review->model = model;
    review->n = n;
    /* So each round of labelling and training sees another sample of a large table. */
    review->seed = mlc_derive_seed((uint64_t)options.seed, mlc_model_training_rows(model));
    review->unlabelled = (MlcTextSample){.arena = arena, .limit = limit};
    review->labelled = (MlcTextSample){.arena = arena, .limit = COMPARED_LABELLED_ROWS};
    review->filter = filter;
    review->words = (MlcTokens){.arena = arena, .unfolded = model->reads_literally};
    mlc_start_bag_maker(&review->bag_maker, &model->familiarity, mlc_model_training_rows(model));
    return review;
}

/* Texts that differ only in case, punctuation or numbers have one key. */
static bool read_row(MlcReview *review, const MlcRow *row, MlcKeyedText *read)
{
    if (!mlc_model_input_text(review->model, &row->input, &read->text) ||
        !mlc_read_words(&review->words, read->text))
        return false;
    read->key = mlc_derive_seed(review->seed, mlc_text_keys(&review->words).without_numbers);
    return true;
}

static uint64_t filter_bit(uint64_t key, uint64_t hash)
{
    return mlc_derive_seed(key, hash) % FILTER_BITS;
}

bool mlc_review_add_labelled(MlcReview *review, const MlcRow *row)
{
    MlcKeyedText read = {0};
    if (!read_row(review, row, &read))
        return false;
    for (uint64_t hash = 0; hash < FILTER_HASHES; hash++) {
        uint64_t bit = filter_bit(read.key, hash);
        review->filter[bit / 8] |= 1U << bit % 8;
    }
    return review->words.list.count == 0 || mlc_offer_text(&review->labelled, read);
}

static bool is_labelled(const MlcReview *review, uint64_t key)
{
    bool found = true;
    for (uint64_t hash = 0; hash < FILTER_HASHES; hash++) {
        uint64_t bit = filter_bit(key, hash);
        found &= review->filter[bit / 8] >> bit % 8 & 1;
    }
    return found;
}

bool mlc_review_add_unlabelled(MlcReview *review, const MlcRow *row, MlcText id)
{
    MlcKeyedText read = {.id = id};
    /* Training would not learn its label. */
    if (row->weight == 0 || row->split == MLC_SPLIT_TEST)
        return true;
    if (!read_row(review, row, &read))
        return false;
    if (review->words.list.count == 0 || !mlc_sample_may_take(&review->unlabelled, read.key) ||
        mlc_is_example(review->model, &review->words) ||
        mlc_has_learnt(&review->model->learnt, read.text, &review->words))
        return true;
    return mlc_offer_text(&review->unlabelled, read);
}

/* entries has room for a bag. */
static bool make_vector(MlcReview *review, MlcText text, MlcEntry *entries, MlcSparseRow *vector)
{
    MlcBag bag;
    if (!mlc_poll(review->arena->ctx) || !mlc_read_words(&review->words, text))
        return false;
    mlc_make_bag(&review->bag_maker, &review->words, &bag);
    for (uint32_t i = 0; i < bag.count; i++)
        entries[i] =
            (MlcEntry){bag.entries[i] >> 8, (float)(bag.entries[i] & 0xFF) / MLC_PACKED_ONE};
    *vector = (MlcSparseRow){entries, bag.count};
    return true;
}

/* The rows that are compared. */
typedef struct Pool {
    MlcMatrix matrix;
    MlcCoveredRow *rows;
    MlcKeyedText *texts;
} Pool;

/*
 * A sample by weight (Efraimidis and Spirakis, 2006). The heaviest rows might all come from one
 * template, and leave no others to pick.
 */
static uint64_t priority(const MlcKeyedText *text, float weight, uint32_t place)
{
    double uniform = ((double)(mlc_mix(text->key) >> 11) + 0.5) * 0x1p-53;
    return mlc_order_key((float)(log(-log(uniform)) - WEIGHT_POWER * log(weight + 1e-9)), place);
}

static bool fill_pool(MlcReview *review, MlcArena *arena, Pool *pool)
{
    MlcKeyedText *texts = review->unlabelled.texts.items;
    size_t count = 0;
    for (size_t i = 0; i < review->unlabelled.texts.count; i++) {
        texts[count] = texts[i];
        count += !is_labelled(review, texts[i].key);
    }
    size_t kept = MLC_MIN(count, MLC_MAX(COMPARED_ROWS, COMPARED_PER_PICK * review->n));
    MlcCoveredRow *weighed = MLC_NEW(arena, MlcCoveredRow, count);
    MlcSortItem *order = MLC_NEW(arena, MlcSortItem, count);
    MlcEntry *entries = MLC_NEW(arena, MlcEntry, kept * MLC_MOST_BAG_ENTRIES);
    pool->matrix = (MlcMatrix){MLC_NEW(arena, MlcSparseRow, kept), (uint32_t)kept,
                               .column_count = MLC_BAG_FEATURES};
    pool->rows = MLC_NEW(arena, MlcCoveredRow, kept);
    pool->texts = MLC_NEW(arena, MlcKeyedText, kept);
    if (!weighed || !order || !entries || !pool->matrix.rows || !pool->rows || !pool->texts ||
        !mlc_weigh_texts(review->model, texts, count, weighed))
        return false;
    for (uint32_t i = 0; i < count; i++)
        order[i] = (MlcSortItem){priority(&texts[i], weighed[i].weight, i), 0, i};
    if (!mlc_sort_items(arena->ctx, order, count))
        return false;
    for (size_t i = 0; i < kept; i++) {
        pool->rows[i] = weighed[order[i].payload];
        pool->texts[i] = texts[order[i].payload];
        if (!make_vector(review, pool->texts[i].text, entries, &pool->matrix.rows[i]))
            return false;
        entries += pool->matrix.rows[i].count;
    }
    return true;
}

static bool pick_rows(MlcReview *review, MlcArena *arena, const Pool *pool, MlcRanking *picks)
{
    MlcCoverage *coverage = mlc_coverage_create(arena, &pool->matrix, pool->rows,
                                                mlc_model_label_count(review->model) + 1);
    if (!coverage)
        return false;
    for (size_t i = 0; i < review->labelled.texts.count; i++) {
        MlcEntry entries[MLC_MOST_BAG_ENTRIES];
        MlcSparseRow vector;
        if (!make_vector(review, review->labelled.texts.items[i].text, entries, &vector) ||
            !mlc_cover(coverage, vector))
            return false;
    }
    return mlc_pick_rows(coverage, review->n, picks);
}

static bool guess_labels(const MlcReview *review, MlcText text, MlcList *labels)
{
    const MlcCallOptions defaults = {0};
    MlcRanking guess;
    if (!mlc_poll(review->arena->ctx) || !mlc_model_tags(review->model, text, &defaults, &guess) ||
        (guess.count == 0 && !mlc_model_predict(review->model, text, 1, &defaults, &guess)))
        return false;
    uint32_t *ids = MLC_NEW(review->arena, uint32_t, guess.count);
    for (size_t i = 0; ids && i < guess.count; i++)
        ids[i] = guess.items[i].id;
    *labels = (MlcList){ids, (uint32_t)guess.count};
    return ids != NULL;
}

bool mlc_review_finish(MlcReview *review, const MlcReviewRow **rows, size_t *count)
{
    MLC_SCRATCH(scratch, review->arena->ctx);
    Pool pool;
    MlcRanking picks;
    *count = 0;
    if (review->n == 0 || review->unlabelled.texts.count == 0)
        return true;
    if (!mlc_trim_sample(&review->unlabelled) || !mlc_trim_sample(&review->labelled) ||
        !fill_pool(review, &scratch, &pool) || !pick_rows(review, &scratch, &pool, &picks))
        return false;
    MlcReviewRow *listed = MLC_NEW(review->arena, MlcReviewRow, picks.count);
    if (!listed)
        return false;
    for (size_t i = 0; i < picks.count; i++) {
        const MlcKeyedText *picked = &pool.texts[picks.items[i].id];
        double gain = picks.items[i].log_score;
        listed[i] =
            (MlcReviewRow){picked->id, picked->text, .score = gain / (gain + MIDDLING_GAIN)};
        if (!guess_labels(review, picked->text, &listed[i].labels))
            return false;
    }
    *rows = listed;
    *count = picks.count;
    return true;
}
