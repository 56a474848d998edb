#include "model/train/folds.h"

#include <math.h>

#include "base/order.h"
#include "base/random.h"

#define MOST_TEXTS_PER_FOLD 20000
#define MOST_GIVEN_ROWS 50000
#define MOST_FOLDS 10

/*
 * A neural model never learns its one fold, and stops by it. So it gives up rows only for a fold of
 * at least this many texts. With few, the fold grows towards the second number of texts, up to
 * LARGEST_NEURAL_FRACTION.
 */
#define FEWEST_NEURAL_TEXTS 200
#define AIMED_NEURAL_TEXTS 250
#define LARGEST_NEURAL_FRACTION 0.3

/* The least that validation_rows counts as for a neural plan. */
#define FEWEST_NEURAL_ROWS (2 * FEWEST_NEURAL_TEXTS)

/* Held-out rows that the teacher has learnt are not measured, if this many others are. */
#define FEWEST_ROWS_NEW_TO_TEACHER 100

typedef struct Splitter {
    MlcArena *scratch;
    MlcRowStore *store;
    const MlcNearDuplicates *duplicates;
    const MlcPlan *plan;
    size_t text_count;     /* of the training rows, where repeats count once */
    uint32_t *label_texts; /* likewise, by label */
} Splitter;

/* By group: whether it has a given row of a split up to this one. */
static bool *flag_groups(MlcArena *arena, const MlcRowStore *store,
                         const MlcNearDuplicates *duplicates, MlcSplit last)
{
    bool *flags = MLC_NEW(arena, bool, store->rows.count);
    for (size_t i = 0; flags && i < mlc_given_rows(store); i++)
        flags[duplicates->groups[i]] |= store->rows.items[i].split <= last;
    return flags;
}

/* Returns whether the row has a label that was not learnt before. */
static bool mark_labels(const MlcRowStore *store, size_t row, bool *is_learnt)
{
    MlcList labels = mlc_stored_labels(store, row);
    bool was_new = false;
    for (uint32_t i = 0; i < labels.count; i++) {
        was_new |= !is_learnt[labels.ids[i]];
        is_learnt[labels.ids[i]] = true;
    }
    return was_new;
}

/*
 * Takes out of the fold a row for each label that has no other, since a neural model cannot gain
 * outputs later. Its duplicates go with it.
 */
static bool keep_every_label(const Splitter *splitter)
{
    MlcRowStore *store = splitter->store;
    bool *is_learnt = MLC_NEW(splitter->scratch, bool, store->label_set.labels.count);
    bool *is_kept = MLC_NEW(splitter->scratch, bool, store->rows.count);
    if (!is_learnt || !is_kept)
        return false;
    for (size_t i = 0; i < store->rows.count; i++) {
        if (mlc_is_learnt(&store->rows.items[i], 0))
            mark_labels(store, i, is_learnt);
    }
    for (size_t i = 0; i < store->rows.count; i++) {
        if (!mlc_poll_at(splitter->scratch->ctx, i))
            return false;
        if (store->rows.items[i].fold == 0 && mark_labels(store, i, is_learnt))
            is_kept[splitter->duplicates->groups[i]] = true;
    }
    for (size_t i = 0; i < store->rows.count; i++) {
        if (is_kept[splitter->duplicates->groups[i]])
            store->rows.items[i].fold = MLC_NO_FOLD;
    }
    return true;
}

/* Once the given rows have their folds. A derived row goes with its duplicates among those. */
static bool complete_folds(const Splitter *splitter)
{
    MlcRowStore *store = splitter->store;
    const uint32_t *groups = splitter->duplicates->groups;
    if (store->derived_count == 0)
        return !splitter->plan->needs_every_label || keep_every_label(splitter);
    uint8_t *folds = MLC_NEW(splitter->scratch, uint8_t, store->rows.count); /* by group */
    if (!folds)
        return false;
    memset(folds, MLC_NO_FOLD, store->rows.count);
    for (size_t i = 0; i < mlc_given_rows(store); i++)
        folds[groups[i]] = MLC_MIN(folds[groups[i]], store->rows.items[i].fold);
    for (size_t i = mlc_given_rows(store); i < store->rows.count; i++)
        store->rows.items[i].fold = folds[groups[i]];
    /* A neural fit sees nothing of its fold's derived rows, so one might hide a label from it. */
    return !splitter->plan->is_neural || keep_every_label(splitter);
}

/*
 * Sets is_repeat in all but one row of each text. A hash picks the row, since duplicates may differ
 * in their labels, and the query may be sorted by those.
 */
static bool mark_repeats(Splitter *splitter)
{
    MLC_SCRATCH(scratch, splitter->scratch->ctx);
    MlcRowStore *store = splitter->store;
    MlcKeyTable seen = {0}; /* the payload is the row picked so far, counting from 1 */
    for (size_t i = 0; i < mlc_given_rows(store); i++) {
        if (!mlc_poll_at(scratch.ctx, i) || !mlc_key_table_reserve(&scratch, &seen, 1))
            return false;
        if (store->rows.items[i].split == MLC_SPLIT_TEST)
            continue;
        uint64_t key = splitter->duplicates->keys[i].without_numbers;
        uint32_t *picked = &mlc_key_table_add(&seen, key)->payload;
        if (*picked && mlc_mix(key + *picked - 1) < mlc_mix(key + i)) {
            store->rows.items[i].is_repeat = true;
            continue;
        }
        if (*picked)
            store->rows.items[*picked - 1].is_repeat = true;
        *picked = (uint32_t)i + 1;
    }
    splitter->text_count = seen.count;
    for (size_t i = 0; i < store->rows.count; i++) {
        const MlcStoredRow *row = &store->rows.items[i];
        MlcList labels = mlc_stored_labels(store, i);
        for (uint32_t j = 0; row->split != MLC_SPLIT_TEST && !row->is_repeat && j < labels.count;
             j++)
            splitter->label_texts[labels.ids[j]]++;
    }
    return true;
}

/* The fraction of the texts in a fold, and the number of folds. */
static double plan_folds(const Splitter *splitter, uint8_t *fold_count)
{
    const MlcTrainOptions *options = &splitter->plan->options;
    double texts = (double)splitter->text_count, wanted = (double)options->validation_rows;
    uint32_t most = 0;
    for (size_t i = 0; i < splitter->store->label_set.labels.count; i++)
        most = MLC_MAX(most, splitter->label_texts[i]);
    *fold_count = most > 1;
    if (splitter->plan->is_neural)
        return fmax(fmin(options->validation, fmax(wanted, FEWEST_NEURAL_ROWS) / texts),
                    fmin(AIMED_NEURAL_TEXTS / texts, LARGEST_NEURAL_FRACTION));
    /* With five texts a label, five folds take one of each, which leaves no label behind. */
    double fraction =
        fmin(fmax(options->validation, 1.0 / MLC_MAX(most, 2)), MOST_TEXTS_PER_FOLD / texts);
    double folds = fmin(ceil(wanted / (fraction * texts)), floor(1 / fraction + 1e-9));
    *fold_count *= (uint8_t)fmin(fmax(folds, 1), MOST_FOLDS);
    return fraction;
}

static uint32_t rarest_label(const Splitter *splitter, size_t row)
{
    MlcList labels = mlc_stored_labels(splitter->store, row);
    uint32_t rarest = MLC_NO_ID;
    for (uint32_t i = 0; i < labels.count; i++) {
        if (i == 0 || splitter->label_texts[labels.ids[i]] < splitter->label_texts[rarest])
            rarest = labels.ids[i];
    }
    return rarest;
}

/* Stratified: the groups are lined up by their rarest label, and take turns. */
static bool assign_folds(const Splitter *splitter, double fraction, uint8_t fold_count)
{
    MlcRowStore *store = splitter->store;
    const uint32_t *groups = splitter->duplicates->groups;
    uint64_t seed = mlc_derive_seed((uint64_t)splitter->plan->options.seed, 0);
    MlcSortItem *order = MLC_NEW(splitter->scratch, MlcSortItem, store->rows.count);
    uint8_t *folds = MLC_NEW(splitter->scratch, uint8_t, store->rows.count); /* by group */
    size_t count = 0;
    if (!order || !folds)
        return false;
    for (uint32_t i = 0; i < mlc_given_rows(store); i++) {
        if (store->rows.items[i].split == MLC_SPLIT_TEST || folds[groups[i]] == MLC_NO_FOLD)
            continue;
        folds[groups[i]] = MLC_NO_FOLD;
        order[count++] = (MlcSortItem){mlc_mix(splitter->duplicates->keys[i].exact + seed),
                                       rarest_label(splitter, i), groups[i]};
    }
    if (!mlc_sort_items(splitter->scratch->ctx, order, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        double fold = fmod(((double)i + 0.5) * fraction, 1) / fraction;
        folds[order[i].payload] = fold < fold_count ? (uint8_t)fold : MLC_NO_FOLD;
    }
    for (size_t i = 0; i < mlc_given_rows(store); i++) {
        if (store->rows.items[i].split != MLC_SPLIT_TEST)
            store->rows.items[i].fold = folds[groups[i]];
    }
    return true;
}

static bool split_rows(Splitter *splitter, uint8_t *fold_count)
{
    MlcRowStore *store = splitter->store;
    splitter->label_texts = MLC_NEW(splitter->scratch, uint32_t, store->label_set.labels.count);
    if (!splitter->label_texts || !mark_repeats(splitter))
        return false;
    double fraction = plan_folds(splitter, fold_count);
    if (!assign_folds(splitter, fraction, *fold_count) || !complete_folds(splitter))
        return false;
    size_t texts = 0;
    for (size_t i = 0; i < store->rows.count; i++)
        texts += store->rows.items[i].fold == 0 && !store->rows.items[i].is_repeat;
    if (splitter->plan->is_neural && texts < FEWEST_NEURAL_TEXTS)
        *fold_count = 0;
    return true;
}

/* A validation row is learnt instead if a training row is its copy, or if it is past the limit. */
static bool take_given_rows(const Splitter *splitter, uint8_t *fold_count)
{
    MlcRowStore *store = splitter->store;
    const uint32_t *groups = splitter->duplicates->groups;
    size_t stride = mlc_divide_up(store->split_counts[MLC_SPLIT_VALIDATION], MOST_GIVEN_ROWS);
    const bool *is_trained =
        flag_groups(splitter->scratch, store, splitter->duplicates, MLC_SPLIT_TRAIN);
    if (!is_trained)
        return false;
    for (size_t i = 0; i < store->rows.count; i++) {
        if (store->rows.items[i].split == MLC_SPLIT_VALIDATION && !is_trained[groups[i]] &&
            mlc_mix(groups[i]) % stride == 0)
            store->rows.items[i].fold = 0;
    }
    if (!complete_folds(splitter))
        return false;
    *fold_count = mlc_fold_rows(store, 0) > 0;
    return true;
}

bool mlc_choose_folds(MlcRowStore *store, const MlcNearDuplicates *duplicates, const MlcPlan *plan,
                      uint8_t *fold_count)
{
    MLC_SCRATCH(scratch, store->arena->ctx);
    Splitter splitter = {
        .scratch = &scratch, .store = store, .duplicates = duplicates, .plan = plan};
    *fold_count = 0;
    if (plan->options.validation == 0 ||
        mlc_given_rows(store) == store->split_counts[MLC_SPLIT_TEST])
        return true;
    if (store->split_counts[MLC_SPLIT_VALIDATION] > 0 && !take_given_rows(&splitter, fold_count))
        return false;
    return *fold_count > 0 || split_rows(&splitter, fold_count);
}

bool mlc_fold_every_row(MlcRowStore *store, const MlcNearDuplicates *duplicates,
                        const MlcPlan *plan, uint8_t fold_count)
{
    MLC_SCRATCH(scratch, store->arena->ctx);
    Splitter splitter = {&scratch, store, duplicates, plan,
                         .label_texts = MLC_NEW(&scratch, uint32_t, store->label_set.labels.count)};
    if (!splitter.label_texts)
        return false;
    for (size_t i = 0; i < store->labels.ids.count; i++)
        splitter.label_texts[store->labels.ids.items[i]]++;
    return assign_folds(&splitter, 1.0 / fold_count, fold_count) && complete_folds(&splitter);
}

bool mlc_measure_apart_from_teacher(MlcRowStore *store, uint8_t fold_count)
{
    size_t known = 0, unknown = 0;
    for (size_t i = 0; i < store->rows.count; i++) {
        const MlcStoredRow *row = &store->rows.items[i];
        if (row->fold < fold_count && !row->is_repeat) {
            known += row->is_known_to_teacher;
            unknown += !row->is_known_to_teacher;
        }
    }
    if (unknown < MLC_MIN(known, FEWEST_ROWS_NEW_TO_TEACHER))
        return false;
    for (size_t i = 0; i < store->rows.count; i++) {
        MlcStoredRow *row = &store->rows.items[i];
        row->is_repeat |= row->fold < fold_count && row->is_known_to_teacher;
    }
    return true;
}

bool mlc_mark_learnt_test_rows(MlcRowStore *store, const MlcNearDuplicates *duplicates,
                               bool are_needed, uint32_t *measured)
{
    MLC_SCRATCH(scratch, store->arena->ctx);
    bool *is_learnt = flag_groups(&scratch, store, duplicates, MLC_SPLIT_VALIDATION);
    uint32_t tests = store->split_counts[MLC_SPLIT_TEST], learnt = 0;
    const char *hint = "Split by text, not by key, so that duplicates fall on one side.";
    if (!is_learnt)
        return false;
    for (size_t i = 0; i < store->rows.count; i++) {
        if (store->rows.items[i].is_known_to_teacher && !is_learnt[duplicates->groups[i]]) {
            is_learnt[duplicates->groups[i]] = true;
            hint = "The teacher's training rows count too. Keep the test rows out of those.";
        }
    }
    for (size_t i = 0; i < store->rows.count; i++)
        learnt += store->rows.items[i].split == MLC_SPLIT_TEST && is_learnt[duplicates->groups[i]];
    *measured = tests;
    if (learnt == 0)
        return true;
    if (learnt == tests && are_needed) {
        mlc_notice(scratch.ctx, hint,
                   "every test row is a duplicate or near-duplicate of a training row, so the "
                   "metrics show "
                   "only how well the model remembers them");
        return true;
    }
    for (size_t i = 0; i < store->rows.count; i++) {
        if (store->rows.items[i].split == MLC_SPLIT_TEST)
            store->rows.items[i].is_repeat = is_learnt[duplicates->groups[i]];
    }
    *measured = tests - learnt;
    mlc_notice(scratch.ctx, hint,
               "the metrics leave out %u of %u test rows, as near-duplicates of training rows",
               learnt, tests);
    return true;
}
