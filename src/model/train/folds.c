#include "model/train/folds.h"

#include <math.h>

#include "base/order.h"
#include "base/random.h"

#define MOST_TEXTS_PER_FOLD 20000
#define MOST_GIVEN_ROWS 50000
#define MOST_FOLDS 10

/*
 * A network never learns its one fold, and stops by it. So it gives up rows only for a fold of at
 * least this many texts. With few, the fold grows towards the aim, but to no more than that share.
 */
#define FEWEST_SLOW_TEXTS 200
#define AIMED_SLOW_TEXTS 250
#define LARGEST_SLOW_SHARE 0.3

/* The least that validation_rows counts as for a slow plan. */
#define FEWEST_SLOW_ROWS (2 * FEWEST_SLOW_TEXTS)

typedef struct Dealer {
    MlcArena *scratch;
    MlcRowStore *store;
    const MlcNearDuplicates *copies;
    const MlcPlan *plan;
    size_t text_count;     /* of the training rows, where repeats count once */
    uint32_t *label_texts; /* likewise, by label */
} Dealer;

/* By group: whether it has a row of a split up to this one. */
static bool *flag_groups(MlcArena *arena, const MlcRowStore *store, const MlcNearDuplicates *copies,
                         MlcSplit last)
{
    bool *flags = MLC_NEW(arena, bool, store->rows.count);
    for (size_t i = 0; flags && i < store->rows.count; i++)
        flags[copies->groups[i]] |= store->rows.items[i].split <= last;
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
 * Takes out of the fold a row for each label that has no other, since a network cannot gain
 * outputs later. Its copies go with it.
 */
static bool keep_every_label(const Dealer *dealer)
{
    MlcRowStore *store = dealer->store;
    bool *is_learnt = MLC_NEW(dealer->scratch, bool, store->label_set.labels.count);
    bool *is_kept = MLC_NEW(dealer->scratch, bool, store->rows.count);
    if (!is_learnt || !is_kept)
        return false;
    for (size_t i = 0; i < store->rows.count; i++) {
        if (mlc_is_learnt(&store->rows.items[i], 0))
            mark_labels(store, i, is_learnt);
    }
    for (size_t i = 0; i < store->rows.count; i++) {
        if (!mlc_poll_at(dealer->scratch->ctx, i))
            return false;
        if (store->rows.items[i].fold == 0 && mark_labels(store, i, is_learnt))
            is_kept[dealer->copies->groups[i]] = true;
    }
    for (size_t i = 0; i < store->rows.count; i++) {
        if (is_kept[dealer->copies->groups[i]])
            store->rows.items[i].fold = MLC_NO_FOLD;
    }
    return true;
}

/*
 * Sets is_repeat in all but one row of each text. A hash picks the row, since copies may differ in
 * their labels, and the query may be sorted by those.
 */
static bool mark_repeats(Dealer *dealer)
{
    MLC_SCRATCH(scratch, dealer->scratch->ctx);
    MlcRowStore *store = dealer->store;
    MlcKeyTable seen = {0}; /* the payload is the row picked so far, counting from 1 */
    for (size_t i = 0; i < store->rows.count; i++) {
        if (!mlc_poll_at(scratch.ctx, i) || !mlc_key_table_reserve(&scratch, &seen, 1))
            return false;
        if (store->rows.items[i].split == MLC_SPLIT_TEST)
            continue;
        uint64_t key = dealer->copies->keys[i].without_numbers;
        uint32_t *picked = &mlc_key_table_add(&seen, key)->payload;
        if (*picked && mlc_mix(key + *picked - 1) < mlc_mix(key + i)) {
            store->rows.items[i].is_repeat = true;
            continue;
        }
        if (*picked)
            store->rows.items[*picked - 1].is_repeat = true;
        *picked = (uint32_t)i + 1;
    }
    dealer->text_count = seen.count;
    for (size_t i = 0; i < store->rows.count; i++) {
        const MlcStoredRow *row = &store->rows.items[i];
        MlcList labels = mlc_stored_labels(store, i);
        for (uint32_t j = 0; row->split != MLC_SPLIT_TEST && !row->is_repeat && j < labels.count;
             j++)
            dealer->label_texts[labels.ids[j]]++;
    }
    return true;
}

/* The share of a fold, and their number. */
static double plan_folds(const Dealer *dealer, uint8_t *fold_count)
{
    const MlcTrainOptions *options = &dealer->plan->options;
    double texts = (double)dealer->text_count, wanted = (double)options->validation_rows;
    uint32_t most = 0;
    for (size_t i = 0; i < dealer->store->label_set.labels.count; i++)
        most = MLC_MAX(most, dealer->label_texts[i]);
    *fold_count = most > 1;
    if (dealer->plan->is_neural)
        return fmax(fmin(options->validation, fmax(wanted, FEWEST_SLOW_ROWS) / texts),
                    fmin(AIMED_SLOW_TEXTS / texts, LARGEST_SLOW_SHARE));
    /* With five texts a label, five folds take one of each, which leaves no label behind. */
    double share =
        fmin(fmax(options->validation, 1.0 / MLC_MAX(most, 2)), MOST_TEXTS_PER_FOLD / texts);
    double folds = fmin(ceil(wanted / (share * texts)), floor(1 / share + 1e-9));
    *fold_count *= (uint8_t)fmin(fmax(folds, 1), MOST_FOLDS);
    return share;
}

static uint32_t rarest_label(const Dealer *dealer, size_t row)
{
    MlcList labels = mlc_stored_labels(dealer->store, row);
    uint32_t rarest = MLC_NO_ID;
    for (uint32_t i = 0; i < labels.count; i++) {
        if (i == 0 || dealer->label_texts[labels.ids[i]] < dealer->label_texts[rarest])
            rarest = labels.ids[i];
    }
    return rarest;
}

/* Stratified: the groups are lined up by their rarest label, and dealt out in turn. */
static bool deal(const Dealer *dealer, double share, uint8_t fold_count)
{
    MlcRowStore *store = dealer->store;
    const uint32_t *groups = dealer->copies->groups;
    uint64_t seed = mlc_derive_seed((uint64_t)dealer->plan->options.seed, 0);
    MlcSortItem *order = MLC_NEW(dealer->scratch, MlcSortItem, store->rows.count);
    uint8_t *folds = MLC_NEW(dealer->scratch, uint8_t, store->rows.count); /* by group */
    size_t count = 0;
    if (!order || !folds)
        return false;
    for (uint32_t i = 0; i < store->rows.count; i++) {
        if (store->rows.items[i].split == MLC_SPLIT_TEST || folds[groups[i]] == MLC_NO_FOLD)
            continue;
        folds[groups[i]] = MLC_NO_FOLD;
        order[count++] = (MlcSortItem){mlc_mix(dealer->copies->keys[i].exact + seed),
                                       rarest_label(dealer, i), groups[i]};
    }
    if (!mlc_sort_items(dealer->scratch->ctx, order, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        double fold = fmod(((double)i + 0.5) * share, 1) / share;
        folds[order[i].payload] = fold < fold_count ? (uint8_t)fold : MLC_NO_FOLD;
    }
    for (size_t i = 0; i < store->rows.count; i++) {
        if (store->rows.items[i].split != MLC_SPLIT_TEST)
            store->rows.items[i].fold = folds[groups[i]];
    }
    return true;
}

static bool deal_rows(Dealer *dealer, uint8_t *fold_count)
{
    MlcRowStore *store = dealer->store;
    dealer->label_texts = MLC_NEW(dealer->scratch, uint32_t, store->label_set.labels.count);
    if (!dealer->label_texts || !mark_repeats(dealer))
        return false;
    double share = plan_folds(dealer, fold_count);
    if (!deal(dealer, share, *fold_count) ||
        (dealer->plan->needs_every_label && !keep_every_label(dealer)))
        return false;
    size_t texts = 0;
    for (size_t i = 0; i < store->rows.count; i++)
        texts += store->rows.items[i].fold == 0 && !store->rows.items[i].is_repeat;
    if (dealer->plan->is_neural && texts < FEWEST_SLOW_TEXTS)
        *fold_count = 0;
    return true;
}

/* A validation row is learnt instead if a training row is its copy, or if it is past the limit. */
static bool take_given_rows(const Dealer *dealer, uint8_t *fold_count)
{
    MlcRowStore *store = dealer->store;
    const uint32_t *groups = dealer->copies->groups;
    size_t stride = mlc_divide_up(store->split_counts[MLC_SPLIT_VALIDATION], MOST_GIVEN_ROWS);
    const bool *is_trained = flag_groups(dealer->scratch, store, dealer->copies, MLC_SPLIT_TRAIN);
    if (!is_trained)
        return false;
    for (size_t i = 0; i < store->rows.count; i++) {
        if (store->rows.items[i].split == MLC_SPLIT_VALIDATION && !is_trained[groups[i]] &&
            mlc_mix(groups[i]) % stride == 0)
            store->rows.items[i].fold = 0;
    }
    if (dealer->plan->needs_every_label && !keep_every_label(dealer))
        return false;
    *fold_count = mlc_fold_rows(store, 0) > 0;
    return true;
}

bool mlc_choose_folds(MlcRowStore *store, const MlcNearDuplicates *copies, const MlcPlan *plan,
                      uint8_t *fold_count)
{
    MLC_SCRATCH(scratch, store->arena->ctx);
    Dealer dealer = {.scratch = &scratch, .store = store, .copies = copies, .plan = plan};
    *fold_count = 0;
    if (plan->options.validation == 0)
        return true;
    if (store->split_counts[MLC_SPLIT_VALIDATION] > 0 && !take_given_rows(&dealer, fold_count))
        return false;
    return *fold_count > 0 || deal_rows(&dealer, fold_count);
}

bool mlc_mark_learnt_test_rows(MlcRowStore *store, const MlcNearDuplicates *copies, bool are_needed,
                               uint32_t *measured)
{
    MLC_SCRATCH(scratch, store->arena->ctx);
    const bool *is_learnt = flag_groups(&scratch, store, copies, MLC_SPLIT_VALIDATION);
    uint32_t tests = store->split_counts[MLC_SPLIT_TEST], learnt = 0;
    const char *hint = "Split by text, not by key, so that copies fall on one side.";
    if (!is_learnt)
        return false;
    for (size_t i = 0; i < store->rows.count; i++)
        learnt += store->rows.items[i].split == MLC_SPLIT_TEST && is_learnt[copies->groups[i]];
    *measured = tests;
    if (learnt == 0)
        return true;
    if (learnt == tests && are_needed) {
        mlc_notice(scratch.ctx, hint,
                   "every test row is a copy or near copy of a training row, so the metrics show "
                   "only how well the model remembers them");
        return true;
    }
    for (size_t i = 0; i < store->rows.count; i++) {
        if (store->rows.items[i].split == MLC_SPLIT_TEST)
            store->rows.items[i].is_repeat = is_learnt[copies->groups[i]];
    }
    *measured = tests - learnt;
    mlc_notice(
        scratch.ctx, hint,
        "the metrics leave out %u of %u test rows, as copies or near copies of training rows",
        learnt, tests);
    return true;
}
