#include "model/train/field_weights.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/order.h"
#include "base/random.h"
#include "methods/linear/comparison.h"
#include "model/object_input.h"
#include "sparse/tfidf_fit.h"
#include "text/words.h"

/* The sample's size and the trials keep this to about the time of the training itself. */
#define MOST_ROWS 8000
#define MOST_BYTES 4e6
#define MOST_CHARS 2000
#define MOST_FIELDS_ALONE 100
#define MOST_REFINED_FIELDS 5
#define MOST_TIME_FRACTION 0.25
#define FOLD_TIME_FRACTION 0.05

/* Folds are held out until they total this many rows. */
#define FOLDS 4
#define ENOUGH_HELD_OUT_ROWS 1000
#define SHORTEST_DUPLICATE 64

/* With fewer rows, a text field has a weight of 1 and the others this. */
#define FEWEST_ROWS 30
#define UNTRIED_WEIGHT 0.5F

/* Much of what a weaker field knows, the best one knows too. */
#define GAIN_POWER 1.5F

/* A field that shows no gain may still have a small one. Together such fields weigh little. */
#define LIGHTEST 0.1F
#define ALL_LIGHT_FIELDS 0.3F
#define RAISED_WEIGHT 0.5F
#define SHORTEST_STEP 0.25F

/* The row of one field, at a weight of 1. */
typedef struct Block {
    MlcSparseRow row;
    uint32_t field;
} Block;

typedef struct Search {
    MlcArena *arena;
    const MlcRowStore *store;
    MlcSchemaDraft *draft;
    uint64_t seed;
    uint8_t unseen_fold; /* of the store */
    double deadline;     /* by mlc_now, or 0 */

    /* The sample, fold after fold. */
    uint32_t count, fold_starts[FOLDS + 1], held_out_folds, held_out_count;
    MlcText *texts;
    MlcLists labels;
    uint32_t label_count, *support;
    MLC_VECTOR(Block) blocks;
    size_t *block_starts; /* [count + 1] */
    uint32_t feature_count;
    float *ones; /* [count] */
    MlcTree tree;

    float *weights, *trial, *lengths; /* by field */
    float *ranks, *trial_ranks;       /* by held-out row */
} Search;

static const MlcSpan no_progress = {0, 0};

/* Rows with the same fields share a fold. */
static MlcSortItem *draw_rows(Search *search, MlcText **texts)
{
    const MlcRowStore *store = search->store;
    MlcObjectReader reader = {search->arena, &search->draft->schema,
                              .max_chars = MLC_MIN(store->max_chars, MOST_CHARS)};
    MlcSortItem *order = MLC_NEW(search->arena, MlcSortItem, store->rows.count);
    *texts = MLC_NEW(search->arena, MlcText, MOST_ROWS);
    if (!order || !*texts)
        return NULL;
    size_t count = 0;
    for (uint32_t row = 0; row < store->rows.count; row++) {
        if (mlc_is_learnt(&store->rows.items[row], search->unseen_fold) &&
            store->rows.items[row].origin != MLC_FROM_NAME &&
            mlc_stored_labels(store, row).count > 0)
            order[count++] = (MlcSortItem){mlc_derive_seed(search->seed, row), 0, row};
    }
    if (!mlc_sort_items(search->arena->ctx, order, count))
        return NULL;
    MlcPool pool = {0};
    for (double bytes = 0; search->count < MLC_MIN(count, MOST_ROWS) && bytes < MOST_BYTES;) {
        MlcSortItem *item = &order[search->count];
        MlcText text;
        if (!mlc_poll(search->arena->ctx) ||
            !mlc_read_fields(&reader, mlc_field_source(store->rows.items[item->payload].text),
                             &text))
            return NULL;
        char *copy = mlc_pool_copy(search->arena, &pool, text.bytes, text.length);
        if (!copy)
            return NULL;
        MlcText lines = mlc_field_lines(text);
        size_t number_bytes = reader.writer.numbers.count * sizeof(float);
        uint64_t hash = mlc_hash_bytes(lines.bytes, lines.length + number_bytes);
        /* Short lines are categories, which new rows will repeat too. */
        item->major = (lines.length > SHORTEST_DUPLICATE ? hash : item->minor) % FOLDS;
        item->minor = search->count;
        (*texts)[search->count++] = (MlcText){copy, text.length};
        bytes += (double)(lines.length + number_bytes);
    }
    return mlc_sort_items(search->arena->ctx, order, search->count) ? order : NULL;
}

/* Its labels are numbered afresh, since it may have few of them. */
static bool draw_sample(Search *search)
{
    MlcArena *arena = search->arena;
    MlcText *texts;
    const MlcSortItem *order = draw_rows(search, &texts);
    if (!order)
        return false;
    uint32_t *numbers = MLC_NEW(arena, uint32_t, search->store->label_set.labels.count);
    search->support = MLC_NEW(arena, uint32_t, search->store->label_set.labels.count);
    search->texts = MLC_NEW(arena, MlcText, search->count);
    search->ones = MLC_NEW(arena, float, search->count);
    MlcListBuilder labels;
    if (!numbers || !search->support || !search->texts || !search->ones ||
        !mlc_start_lists(arena, &labels))
        return false;
    for (uint32_t i = 0; i < search->count; i++) {
        MlcList own = mlc_stored_labels(search->store, order[i].payload);
        if (!mlc_append_list(arena, &labels, own))
            return false;
        for (uint32_t *label = labels.ids.items + labels.ids.count - own.count;
             label < labels.ids.items + labels.ids.count; label++) {
            numbers[*label] = numbers[*label] ? numbers[*label] : ++search->label_count;
            *label = numbers[*label] - 1;
            search->support[*label]++;
        }
        search->texts[i] = texts[order[i].minor];
        search->ones[i] = 1;
        for (uint32_t fold = order[i].major; fold < FOLDS; fold++)
            search->fold_starts[fold + 1]++;
    }
    search->labels = mlc_built_lists(&labels);
    while (search->held_out_folds < FOLDS && search->held_out_count < ENOUGH_HELD_OUT_ROWS)
        search->held_out_count = search->fold_starts[++search->held_out_folds];
    return true;
}

static bool keep_row(MlcArena *arena, MlcPool *pool, MlcRowSum *sum, MlcSparseRow *row)
{
    if (!mlc_finish_row_sum(arena, sum, row))
        return false;
    row->entries = mlc_pool_copy(arena, pool, row->entries, row->count * sizeof(MlcEntry));
    return row->entries != NULL;
}

/* The held-out rows have a part in the idf, which tells nothing of their labels. */
static bool make_blocks(Search *search)
{
    MlcArena *arena = search->arena;
    MLC_SCRATCH(scratch, arena->ctx);
    const MlcSchema *schema = &search->draft->schema;
    MlcCorpusSource corpus = {
        .texts = search->texts,
        .count = search->count,
        .spec = {.weights = {[MLC_FEATURE_WORD] = 1, [MLC_FEATURE_PREFIX] = 0.7F},
                 .prefix_chars = 5},
        .min_rows = {1, 2, 2, 2},
    };
    MlcTfidfFit fit;
    search->block_starts = MLC_NEW(arena, size_t, search->count + 1);
    if (!search->block_starts ||
        !mlc_fit_tfidf_to_texts(&corpus, no_progress, &scratch, &scratch, &fit))
        return false;
    MlcTfidf tfidf = fit.tfidf;
    search->feature_count = tfidf.feature_count;
    MlcTokens tokens = {.arena = &scratch};
    MlcVectorizer vectorizer = {.arena = arena};
    MlcPool pool = {0};
    for (uint32_t row = 0; row < search->count; row++) {
        if (!mlc_poll(arena->ctx) || !mlc_read_words(&tokens, search->texts[row]))
            return false;
        for (size_t i = 0; i < tokens.fields.count; i = mlc_end_of_field(&tokens, i)) {
            const MlcField *field = mlc_find_field(schema, tokens.fields.items[i].value.field);
            Block block = {.field = (uint32_t)(field - schema->fields)};
            mlc_start_row_sum(&vectorizer.sum);
            if (!mlc_add_field_row(&vectorizer, &tfidf, &tokens, i, 1) ||
                !keep_row(arena, &pool, &vectorizer.sum, &block.row) ||
                !MLC_PUSH(arena, &search->blocks, block))
                return false;
        }
        search->block_starts[row + 1] = search->blocks.count;
    }
    return true;
}

static bool make_rows(const Search *search, MlcArena *arena, const float *weights, MlcMatrix *rows)
{
    *rows = (MlcMatrix){MLC_NEW(arena, MlcSparseRow, search->count), search->count,
                        .column_count = search->feature_count};
    MlcRowSum sum = {0};
    MlcPool pool = {0};
    for (uint32_t row = 0; rows->rows && row < search->count; row++) {
        mlc_start_row_sum(&sum);
        for (size_t i = search->block_starts[row]; i < search->block_starts[row + 1]; i++) {
            const Block *block = &search->blocks.items[i];
            if (weights[block->field] > 0 &&
                !mlc_add_to_row_sum(arena, &sum, block->row,
                                    weights[block->field] / search->lengths[block->field]))
                return false;
        }
        if (!mlc_poll(arena->ctx) || !keep_row(arena, &pool, &sum, &rows->rows[row]))
            return false;
        mlc_scale_row_to(rows->rows[row], 1);
    }
    return rows->rows != NULL;
}

/* The rows without one fold's. */
static bool leave_out(const Search *search, MlcArena *arena, const MlcMatrix *all, uint32_t fold,
                      MlcMatrix *rows, MlcExamples *examples)
{
    MlcListBuilder labels;
    *rows = (MlcMatrix){MLC_NEW(arena, MlcSparseRow, all->row_count),
                        .column_count = all->column_count};
    if (!rows->rows || !mlc_start_lists(arena, &labels))
        return false;
    for (uint32_t row = 0; row < all->row_count; row++) {
        if (row >= search->fold_starts[fold] && row < search->fold_starts[fold + 1])
            continue;
        rows->rows[rows->row_count++] = all->rows[row];
        if (!mlc_append_list(arena, &labels, mlc_list(&search->labels, row)))
            return false;
    }
    *examples = (MlcExamples){rows, search->ones, mlc_built_lists(&labels), search->label_count};
    return true;
}

/* One tree serves every trial. */
static bool build_tree(Search *search)
{
    MLC_SCRATCH(scratch, search->arena->ctx);
    MlcMatrix all, rows;
    MlcExamples examples;
    return make_rows(search, &scratch, search->weights, &all) &&
           leave_out(search, &scratch, &all, 0, &rows, &examples) &&
           mlc_build_trial_tree(search->arena, &examples, search->support, search->seed,
                                no_progress, &search->tree);
}

/* Sets trial_ranks for the weights in trial. A row that has none of those fields gets NaN. */
static bool run_trial(Search *search)
{
    MLC_SCRATCH(scratch, search->arena->ctx);
    MlcRankerOptions options = mlc_trial_ranker_options(search->seed, 0.05F);
    MlcMatrix all, rows;
    if (!make_rows(search, &scratch, search->trial, &all))
        return false;
    for (uint32_t fold = 0; fold < search->held_out_folds; fold++) {
        MlcExamples examples;
        MlcRanker ranker = {.tree = search->tree};
        MlcRankJudge judge = {.ranker = &ranker, .searcher.arena = &scratch};
        if (!leave_out(search, &scratch, &all, fold, &rows, &examples) ||
            !mlc_fit_ranker(&scratch, &examples, &options, no_progress, &ranker))
            return false;
        for (uint32_t row = search->fold_starts[fold]; row < search->fold_starts[fold + 1]; row++) {
            search->trial_ranks[row] = NAN;
            if (all.rows[row].count > 0 &&
                !mlc_reciprocal_rank(&judge, all.rows[row], NULL, mlc_list(&search->labels, row),
                                     &search->trial_ranks[row]))
                return false;
        }
    }
    return true;
}

/* Of trial_ranks over ranks, on the rows that it has. */
static bool measure_gain(const Search *search, MlcGain *gain)
{
    MLC_SCRATCH(scratch, search->arena->ctx);
    float *before = MLC_NEW(&scratch, float, 2 * (size_t)search->held_out_count);
    if (!before)
        return false;
    float *after = before + search->held_out_count;
    uint32_t count = 0;
    for (uint32_t row = 0; row < search->held_out_count; row++) {
        before[count] = search->ranks[row];
        after[count] = search->trial_ranks[row];
        count += !isnan(before[count]) && !isnan(after[count]);
    }
    *gain = count > 0 ? mlc_mean_gain(before, after, count) : (MlcGain){0};
    /* A handful of rows that happen to agree prove little. */
    gain->standard_error += 1.0 / (count + 1);
    return true;
}

/* Sets ranks to those of ranking the labels by their rows. */
static bool rank_by_support(Search *search)
{
    MLC_SCRATCH(scratch, search->arena->ctx);
    MlcSortItem *order = MLC_NEW(&scratch, MlcSortItem, search->label_count);
    for (uint32_t label = 0; order && label < search->label_count; label++)
        order[label] = (MlcSortItem){label, ~search->support[label], label};
    if (!order || !mlc_sort_items(scratch.ctx, order, search->label_count))
        return false;
    for (uint32_t row = 0; row < search->held_out_count; row++) {
        for (uint32_t place = MLC_MIN(search->label_count, MLC_RANKED_LABELS); place-- > 0;) {
            if (mlc_list_has(mlc_list(&search->labels, row), order[place].payload))
                search->ranks[row] = 1 / (float)(place + 1);
        }
    }
    return true;
}

static bool has_time(const Search *search)
{
    return search->deadline == 0 || mlc_now() < search->deadline;
}

/* The fields that have a weight, by falling weight times rows. The low half is the field. */
static size_t order_fields(const Search *search, uint64_t order[MLC_MAX_FIELDS])
{
    size_t count = 0;
    for (uint32_t i = 0; i < search->draft->schema.count; i++) {
        if (search->weights[i] > 0)
            order[count++] =
                mlc_order_key(-search->weights[i] * (float)search->draft->census[i].rows, i);
    }
    qsort(order, count, sizeof(*order), mlc_compare_u64);
    return count;
}

static void lift_light_fields(Search *search, const uint64_t *order, size_t count)
{
    float light = 0;
    for (size_t i = 0; i < count; i++)
        light += (float)(search->weights[(uint32_t)order[i]] < LIGHTEST);
    float floor = fminf(LIGHTEST, ALL_LIGHT_FIELDS / sqrtf(light));
    for (size_t i = 0; i < count; i++)
        search->weights[(uint32_t)order[i]] = fmaxf(search->weights[(uint32_t)order[i]], floor);
}

/* Where few rows leave the gains in doubt, their errors keep the weights near each other. */
static bool weigh_alone(Search *search)
{
    uint64_t order[MLC_MAX_FIELDS];
    size_t count = order_fields(search, order), tried = 0;
    float best = 0, total = 0, surest = 0;
    if (!rank_by_support(search))
        return false;
    for (; tried < MLC_MIN(count, MOST_FIELDS_ALONE) && (tried == 0 || has_time(search)); tried++) {
        uint32_t field = (uint32_t)order[tried];
        MlcGain gain;
        search->trial[field] = 1;
        if (!run_trial(search) || !measure_gain(search, &gain))
            return false;
        search->trial[field] = 0;
        search->weights[field] = (float)(fmax(gain.mean, 0) + gain.standard_error);
        if (tried == 0 || gain.mean - 2 * gain.standard_error > surest) {
            surest = (float)(gain.mean - 2 * gain.standard_error);
            best = search->weights[field];
        }
    }
    for (size_t i = 0; i < count; i++) {
        float *weight = &search->weights[(uint32_t)order[i]];
        *weight = i < tried ? powf(fminf(*weight / best, 1), GAIN_POWER) : total / (float)tried;
        total += i < tried ? *weight : 0;
    }
    lift_light_fields(search, order, count);
    return true;
}

/* So that weights compare, a field's rows have a mean length of 1 during the search. */
static void find_lengths(Search *search)
{
    float *counts = search->trial;
    for (size_t i = 0; i < search->blocks.count; i++) {
        const Block *block = &search->blocks.items[i];
        search->lengths[block->field] += mlc_row_length(block->row);
        counts[block->field] += (float)(block->row.count > 0);
    }
    for (size_t i = 0; i < search->draft->schema.count; i++) {
        search->lengths[i] = search->lengths[i] > 0 ? search->lengths[i] / counts[i] : 1;
        counts[i] = 0;
    }
}

static bool try_weight(Search *search, uint32_t field, float weight, MlcGain *gain)
{
    memcpy(search->trial, search->weights, search->draft->schema.count * sizeof(float));
    search->trial[field] = weight;
    return run_trial(search) && measure_gain(search, gain);
}

/*
 * From -1 to 1: the top of the parabola through the gains of a lower weight, the weight itself and
 * a higher one. Their error adds to its curvature, so that a doubtful step is short.
 */
static float choose_step(MlcGain lower, MlcGain higher)
{
    double error = fmax(lower.standard_error, higher.standard_error);
    double curvature = fmax(-lower.mean - higher.mean, 0) + error;
    return (float)fmin(fmax((higher.mean - lower.mean) / (2 * curvature), -1), 1);
}

static bool refine(Search *search)
{
    uint64_t order[MLC_MAX_FIELDS];
    size_t count = order_fields(search, order);
    bool has_moved = true;
    for (size_t i = 0; i < MLC_MIN(count, MOST_REFINED_FIELDS) && has_time(search); i++) {
        uint32_t field = (uint32_t)order[i];
        float weight = search->weights[field], raised = fmaxf(2 * weight, RAISED_WEIGHT);
        MlcGain lower = {0}, higher;
        if (has_moved) {
            if (!try_weight(search, field, weight, &higher))
                return false;
            memcpy(search->ranks, search->trial_ranks, search->held_out_count * sizeof(float));
        }
        if ((weight > LIGHTEST && !try_weight(search, field, weight / 2, &lower)) ||
            !try_weight(search, field, raised, &higher))
            return false;
        float step = choose_step(lower, higher);
        has_moved = fabsf(step) >= SHORTEST_STEP;
        if (has_moved)
            search->weights[field] *= powf(step > 0 ? raised / weight : 2, step);
    }
    return true;
}

static bool search_weights(Search *search)
{
    if (!draw_sample(search))
        return false;
    bool has_folds = true;
    for (uint32_t fold = 0; fold < FOLDS; fold++)
        has_folds &= search->fold_starts[fold + 1] > search->fold_starts[fold];
    if (search->count < FEWEST_ROWS || search->label_count < 2 || !has_folds)
        return true;
    search->ranks = MLC_NEW(search->arena, float, 2 * (size_t)search->held_out_count);
    if (!search->ranks || !make_blocks(search))
        return false;
    search->trial_ranks = search->ranks + search->held_out_count;
    if (search->feature_count == 0)
        return true;
    find_lengths(search);
    if (!build_tree(search) || !weigh_alone(search) || !refine(search))
        return false;
    for (size_t i = 0; i < search->draft->schema.count; i++)
        search->weights[i] /= search->lengths[i];
    return true;
}

bool mlc_weigh_fields(const MlcRowStore *store, uint8_t fold, const MlcTrainOptions *options,
                      MlcSchemaDraft *draft)
{
    MLC_SCRATCH(scratch, store->arena->ctx);
    size_t count = draft->schema.count, searched = 0;
    double seconds =
        options->max_seconds * (fold == MLC_NO_FOLD ? MOST_TIME_FRACTION : FOLD_TIME_FRACTION);
    Search search = {&scratch, store,
                     draft,    (uint64_t)options->seed,
                     fold,     .deadline = seconds > 0 ? mlc_now() + seconds : 0};
    search.weights = MLC_NEW(&scratch, float, 3 * count);
    if (!search.weights)
        return false;
    search.trial = search.weights + count;
    search.lengths = search.trial + count;
    /* Beside a field that gives the label away, every other would seem useless. */
    for (size_t i = 0; i < count; i++) {
        if (draft->fields[i].weight > 0 && !draft->census[i].gives_label_away)
            search.weights[i] = draft->fields[i].type == MLC_FIELD_TEXT ? 1 : UNTRIED_WEIGHT;
        searched += search.weights[i] > 0;
    }
    if (searched > 1 && !search_weights(&search))
        return false;
    float heaviest = 0;
    for (size_t i = 0; i < count; i++)
        heaviest = fmaxf(heaviest, search.weights[i]);
    for (size_t i = 0; i < count; i++) {
        if (search.weights[i] > 0)
            draft->fields[i].weight = fmaxf(search.weights[i] / heaviest, MLC_MIN_FIELD_WEIGHT);
    }
    return true;
}
