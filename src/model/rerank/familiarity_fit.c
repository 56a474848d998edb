#include <math.h>

#include "base/order.h"
#include "model/rerank/familiarity.h"
#include "text/words.h"

#define FEWEST_BUCKETS 256
#define MOST_BUCKETS 16384

/* The edge leaves this fraction of the rows outside, and is at least this far from the mean. */
#define FRACTION_OUTSIDE 0.03
#define NEAREST_EDGE (-1.8F)

/* The fall inside the range mostly orders texts that the model is equally sure of. */
#define FULL_SLOPE 0.05F

/* A sample of few rows shows the range poorly: it gets less slope, and a wider edge. */
#define HALF_TRUSTED_ROWS 200
#define EDGE_MARGIN 0.8F

/* Rows from one template hardly vary, but what people type does. In levels. */
#define LEAST_DEVIATION 1.4F

/* A word of a label's name or description counts as if one row in this many had it. */
#define NAME_ONE_IN 20

/* A word is common in one row of this many, and filler is rare below one row in that many. */
#define COMMON_ONE_IN 8
#define RARE_ONE_IN 200

/* Fewer rows cannot show that a word tells of nothing. */
#define FEWEST_COMMON_ROWS 10

/* A word tells of a label if it raises its fraction of the rows by this much, or halfway to all. */
#define INFORMATIVE_RISE 0.2

/* Halfway counts only if chance would leave this many of the word's rows without the label. */
#define FEWEST_EXPECTED_EXCEPTIONS 10

typedef struct Word {
    uint64_t hash;
    uint32_t rows, last_row; /* the second counts from 1 */
    bool is_in_name, is_filler;
} Word;

typedef struct Sample {
    MlcArena *scratch;
    MlcRowStore *store;
    MlcIds rows;
    MlcListBuilder row_words;  /* by sampled row: numbers in words */
    MLC_VECTOR(float) weights; /* of each of those */
    MlcKeyTable numbers;
    MLC_VECTOR(Word) words;
} Sample;

static Word *find_word(Sample *sample, uint64_t hash)
{
    if (!mlc_key_table_reserve(sample->scratch, &sample->numbers, 1))
        return NULL;
    uint32_t number = mlc_key_table_add(&sample->numbers, hash)->id_plus_one - 1;
    if (number == sample->words.count &&
        !MLC_PUSH(sample->scratch, &sample->words, (Word){.hash = hash}))
        return NULL;
    return &sample->words.items[number];
}

static bool add_row(Sample *sample, uint32_t row)
{
    MlcTokens *tokens = &sample->store->tokens;
    if (!mlc_read_words(tokens, sample->store->rows.items[row].text))
        return false;
    if (tokens->list.count == 0)
        return true;
    size_t count = MLC_MIN(tokens->list.count, MLC_FAMILIAR_WORDS);
    if (!MLC_PUSH(sample->scratch, &sample->rows, row) ||
        !MLC_RESERVE(sample->scratch, &sample->weights, sample->weights.count + count))
        return false;
    mlc_weigh_words(tokens, count, sample->weights.items + sample->weights.count);
    sample->weights.count += count;
    for (size_t i = 0; i < count; i++) {
        Word *word = find_word(sample, tokens->list.items[i].id);
        if (!word || !MLC_PUSH(sample->scratch, &sample->row_words.ids,
                               (uint32_t)(word - sample->words.items)))
            return false;
        word->rows += word->last_row != sample->rows.count;
        word->last_row = (uint32_t)sample->rows.count;
    }
    return mlc_end_list(sample->scratch, &sample->row_words);
}

/* One row of a group of duplicates, or each would seem familiar through the others. */
static bool draw_rows(Sample *sample, const MlcNearDuplicates *duplicates)
{
    MlcContext *ctx = sample->scratch->ctx;
    size_t count = 0, total = sample->store->rows.count;
    bool *is_listed = MLC_NEW(sample->scratch, bool, total);
    uint64_t *order = MLC_NEW(sample->scratch, uint64_t, total);
    if (!is_listed || !order || !mlc_start_lists(sample->scratch, &sample->row_words))
        return false;
    for (uint32_t row = 0; row < total; row++) {
        if (!mlc_poll_at(ctx, row))
            return false;
        /* Beside names alone, every real text would seem strange. */
        const MlcStoredRow *stored = &sample->store->rows.items[row];
        if (!mlc_is_learnt(stored, MLC_NO_FOLD) || stored->origin == MLC_FROM_NAME ||
            is_listed[duplicates->groups[row]])
            continue;
        is_listed[duplicates->groups[row]] = true;
        order[count++] = duplicates->keys[row].exact >> 32 << 32 | row;
    }
    if (count > MLC_FAMILIAR_ROWS)
        mlc_select_smallest(order, count, MLC_FAMILIAR_ROWS);
    for (size_t i = 0; i < MLC_MIN(count, MLC_FAMILIAR_ROWS); i++) {
        if (!mlc_poll(ctx) || !add_row(sample, (uint32_t)order[i]))
            return false;
    }
    return true;
}

static bool add_names(Sample *sample, const MlcLabelSpace *space)
{
    MlcTokens *tokens = &sample->store->tokens;
    for (uint32_t label = 0; label < space->dictionary.count; label++) {
        if (!mlc_poll(sample->scratch->ctx) || !mlc_read_words(tokens, space->texts[label]))
            return false;
        for (size_t i = 0; i < MLC_MIN(tokens->list.count, MLC_FAMILIAR_WORDS); i++) {
            Word *word = find_word(sample, tokens->list.items[i].id);
            if (!word)
                return false;
            word->is_in_name = true;
        }
    }
    return true;
}

/* How many of a word's rows must have a label with this fraction of all rows, for it to tell. */
static double informative_rows(double fraction, uint32_t word_rows)
{
    bool halfway_counts = (1 - fraction) * word_rows >= FEWEST_EXPECTED_EXCEPTIONS;
    return (fraction + MLC_MIN(INFORMATIVE_RISE, halfway_counts ? (1 - fraction) / 2 : 1)) *
           word_rows;
}

/* A common word is no filler if it tells of a label, as "acme" does in a pile of invoices. */
static bool spare_informative_words(Sample *sample, const uint32_t *label_rows)
{
    MlcLists row_words = mlc_built_lists(&sample->row_words);
    MlcKeyTable together = {0}; /* the rows that have both a word and a label */
    for (uint32_t row = 0; row < row_words.count; row++) {
        MlcList labels = mlc_stored_labels(sample->store, sample->rows.items[row]);
        MlcList words = mlc_list(&row_words, row);
        for (uint32_t i = 0; i < words.count; i++) {
            Word *word = &sample->words.items[words.ids[i]];
            if (!word->is_filler || word->last_row == row + 1)
                continue;
            word->last_row = row + 1;
            if (!mlc_poll(sample->scratch->ctx) ||
                !mlc_key_table_reserve(sample->scratch, &together, labels.count))
                return false;
            for (uint32_t j = 0; j < labels.count; j++) {
                uint32_t rows = label_rows[labels.ids[j]];
                double needed = informative_rows((double)rows / row_words.count, word->rows);
                uint64_t pair = (uint64_t)words.ids[i] << 32 | labels.ids[j];
                if (rows >= needed && ++mlc_key_table_add(&together, pair)->payload >= needed)
                    word->is_filler = false;
            }
        }
    }
    return true;
}

/* There is no filler where real rows are made of such words alone. */
static bool find_filler(Sample *sample)
{
    MlcLists row_words = mlc_built_lists(&sample->row_words);
    Word *words = sample->words.items;
    uint32_t *label_rows =
        MLC_NEW(sample->scratch, uint32_t, sample->store->label_set.labels.count);
    if (!label_rows)
        return false;
    for (uint32_t row = 0; row < row_words.count; row++) {
        MlcList labels = mlc_stored_labels(sample->store, sample->rows.items[row]);
        for (uint32_t i = 0; i < labels.count; i++)
            label_rows[labels.ids[i]]++;
    }
    for (size_t i = 0; i < sample->words.count; i++) {
        words[i].is_filler =
            words[i].rows >= FEWEST_COMMON_ROWS && words[i].rows * COMMON_ONE_IN >= row_words.count;
        words[i].last_row = 0;
    }
    if (!spare_informative_words(sample, label_rows))
        return false;
    uint32_t filler_rows = 0;
    for (uint32_t row = 0; row < row_words.count; row++) {
        MlcList list = mlc_list(&row_words, row);
        bool is_filler = true;
        for (uint32_t i = 0; is_filler && i < list.count; i++)
            is_filler = words[list.ids[i]].is_filler;
        filler_rows += is_filler;
    }
    for (size_t i = 0; filler_rows * RARE_ONE_IN >= row_words.count && i < sample->words.count; i++)
        words[i].is_filler = false;
    return true;
}

static uint16_t level_of(const Sample *sample, const Word *word, uint32_t rows)
{
    if (word->is_in_name)
        rows = MLC_MAX(rows, (uint32_t)sample->rows.count / NAME_ONE_IN + 1);
    return (uint16_t)lroundf(MLC_LEVELS_PER_NAT * log1pf((float)rows));
}

/* The commonest words go first, so a full bucket turns away those that matter least. */
static bool fill_buckets(MlcArena *arena, const Sample *sample, MlcFamiliarity *familiarity)
{
    size_t count = sample->words.count;
    familiarity->bucket_count = FEWEST_BUCKETS;
    while (familiarity->bucket_count < MLC_MIN(count, MOST_BUCKETS))
        familiarity->bucket_count *= 2;
    MlcWordBucket *buckets = MLC_NEW(arena, MlcWordBucket, familiarity->bucket_count);
    MlcSortItem *order = MLC_NEW(sample->scratch, MlcSortItem, count);
    familiarity->buckets = buckets;
    for (uint32_t i = 0; order && i < count; i++)
        order[i] =
            (MlcSortItem){.major = MLC_FAMILIAR_ROWS - sample->words.items[i].rows, .payload = i};
    if (!buckets || !order || !mlc_sort_items(arena->ctx, order, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!mlc_poll_at(arena->ctx, i))
            return false;
        const Word *word = &sample->words.items[order[i].payload];
        uint16_t *entries = buckets[mlc_word_bucket(familiarity, word->hash)].entries;
        int free = 0;
        while (free < MLC_WORD_BUCKET_SIZE && entries[free] != 0)
            free++;
        if (free < MLC_WORD_BUCKET_SIZE)
            entries[free] = (uint16_t)((word->hash & MLC_WORD_CHECK) |
                                       (word->is_filler ? MLC_WORD_IS_FILLER : 0) |
                                       level_of(sample, word, word->rows));
    }
    return true;
}

/* Sets each row's mean level as if the sample lacked that row. */
static bool measure_rows(const Sample *sample, const MlcFamiliarity *familiarity,
                         MlcMeanLevel *means)
{
    MlcLists row_words = mlc_built_lists(&sample->row_words);
    uint16_t *levels = MLC_NEW(sample->scratch, uint16_t, sample->words.count);
    for (size_t i = 0; levels && i < sample->words.count; i++) {
        const Word *word = &sample->words.items[i];
        if (word->rows > 0 && mlc_word_entry(familiarity, word->hash))
            levels[i] = level_of(sample, word, word->rows - 1);
    }
    const float *weights = sample->weights.items;
    for (uint32_t row = 0; levels && row < row_words.count; row++) {
        MlcList list = mlc_list(&row_words, row);
        uint8_t own[MLC_FAMILIAR_WORDS];
        for (uint32_t i = 0; i < list.count; i++)
            own[i] = (uint8_t)levels[list.ids[i]];
        means[row] = mlc_mean_level(own, weights, list.count);
        weights += list.count;
    }
    return levels != NULL;
}

static bool find_range(const Sample *sample, const MlcFamiliarity *familiarity,
                       MlcFamiliarRange *range)
{
    MlcLists row_words = mlc_built_lists(&sample->row_words);
    uint32_t count = row_words.count;
    MlcMeanLevel *means = MLC_NEW(sample->scratch, MlcMeanLevel, count);
    uint64_t *order = MLC_NEW(sample->scratch, uint64_t, count);
    *range = (MlcFamiliarRange){.deviation = LEAST_DEVIATION, .edge = NEAREST_EDGE};
    if (!means || !order || !measure_rows(sample, familiarity, means))
        return false;
    if (count == 0)
        return true;
    double total = 0, inverse_lengths = 0, inverse_counts = 0, squares = 0;
    for (uint32_t row = 0; row < count; row++) {
        total += means[row].level;
        inverse_lengths += 1.0 / means[row].words;
        inverse_counts += 1.0 / mlc_list(&row_words, row).count;
    }
    range->mean = (float)(total / count);
    range->words = (float)fmin(count / inverse_lengths, MLC_FAMILIAR_WORDS);
    for (uint32_t row = 0; row < count; row++) {
        float distance = mlc_level_distance(range, means[row]);
        squares += (double)distance * distance;
        order[row] = mlc_order_key(distance, row);
    }
    size_t outside = (size_t)(FRACTION_OUTSIDE * count) + 1;
    mlc_select_smallest(order, count, outside);
    float quantile = -INFINITY, doubt = HALF_TRUSTED_ROWS / ((float)count + HALF_TRUSTED_ROWS);
    for (size_t i = 0; i < outside; i++)
        quantile = fmaxf(quantile, mlc_order_value(order[i]));
    /* A mean that rests on the few words of the heavy fields varies more. */
    double least = fmin(LEAST_DEVIATION * sqrt(inverse_lengths / inverse_counts), MLC_WORD_LEVEL);
    range->deviation = (float)fmax(sqrt(squares / count), least);
    range->edge = fminf(quantile / range->deviation, NEAREST_EDGE - EDGE_MARGIN * doubt * doubt);
    range->slope = FULL_SLOPE * (1 - doubt * doubt);
    return true;
}

bool mlc_fit_familiarity(MlcArena *arena, MlcRowStore *store, const MlcNearDuplicates *duplicates,
                         const MlcLabelSpace *space, MlcFamiliarity *familiarity)
{
    MLC_SCRATCH(scratch, arena->ctx);
    Sample sample = {.scratch = &scratch, .store = store};
    MlcFamiliarRange *range = MLC_NEW(arena, MlcFamiliarRange, 1);
    familiarity->range = range;
    return range && draw_rows(&sample, duplicates) && add_names(&sample, space) &&
           find_filler(&sample) && fill_buckets(arena, &sample, familiarity) &&
           find_range(&sample, familiarity, range);
}
