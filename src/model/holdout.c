#include "model/holdout.h"

#include <math.h>

#include "model/batches.h"
#include "model/copies.h"
#include "model/open_model.h"

/* With fewer different texts than this, held-out rows say too little. */
#define FEWEST_TEXTS 200
#define MOST_ROWS_PER_FOLD 20000
#define MOST_GIVEN_ROWS 50000
#define MOST_FOLDS 10

/* The least that validation_rows counts as for a slow plan, whose one fold must reach the above. */
#define FEWEST_SLOW_ROWS (2 * FEWEST_TEXTS)

/* With few texts, that fold grows towards this many, but to no more than this share. */
#define AIMED_TEXTS (1.25 * FEWEST_TEXTS)
#define LARGEST_SLOW_SHARE 0.3

static void mark_labels(const MlcRowStore *store, size_t row, bool *is_learnt, bool *was_new)
{
    MlcList labels = mlc_stored_labels(store, row);
    *was_new = false;
    for (uint32_t i = 0; i < labels.count; i++) {
        *was_new |= !is_learnt[labels.ids[i]];
        is_learnt[labels.ids[i]] = true;
    }
}

/*
 * Takes out of the fold a row for each label that has no other, since a network cannot gain
 * outputs later. Its copies go with it, if there are keys.
 */
static bool keep_every_label(MlcRowStore *store, const uint64_t *keys)
{
    MLC_SCRATCH(scratch, store->arena->run);
    bool *is_learnt = MLC_NEW(&scratch, bool, store->label_set.labels.count), was_new;
    MlcKeyTable kept = {0};
    if (!is_learnt)
        return false;
    for (size_t i = 0; i < store->rows.count; i++) {
        if (mlc_is_learnt(&store->rows.items[i], 0))
            mark_labels(store, i, is_learnt, &was_new);
    }
    for (size_t i = 0; i < store->rows.count; i++) {
        if (!mlc_poll_at(scratch.run, i) || !mlc_key_table_reserve(&scratch, &kept, 1))
            return false;
        if (store->rows.items[i].fold != 0)
            continue;
        mark_labels(store, i, is_learnt, &was_new);
        if (was_new)
            mlc_key_table_add(&kept, keys ? keys[i] : i);
    }
    for (size_t i = 0; kept.count > 0 && i < store->rows.count; i++) {
        if (mlc_key_table_probe(&kept, keys ? keys[i] : i)->id_plus_one)
            store->rows.items[i].fold = MLC_NO_FOLD;
    }
    return true;
}

/* Holds out about wanted of some count of rows or texts. A key's rows go to one fold. */
static bool deal(MlcRowStore *store, const MlcPlan *plan, const uint64_t *keys, double count,
                 double wanted, uint8_t *fold_count)
{
    MLC_SCRATCH(scratch, store->arena->run);
    double most = plan->is_slow ? fmax(wanted, FEWEST_SLOW_ROWS) : MOST_ROWS_PER_FOLD;
    double share = fmin(plan->options.validation, most / count);
    if (plan->is_slow)
        share = fmax(share, fmin(AIMED_TEXTS / count, LARGEST_SLOW_SHARE));
    double folds = fmin(ceil(wanted / (share * count)), floor(1 / share));
    folds = fmin(fmax(folds, 1), plan->is_slow ? 1 : MOST_FOLDS);

    MlcKeyTable held_out = {0};
    if (!mlc_key_table_reserve(&scratch, &held_out, FEWEST_TEXTS))
        return false;
    for (size_t i = 0; i < store->rows.count; i++) {
        MlcStoredRow *row = &store->rows.items[i];
        double fold = (double)keys[i] * 0x1p-64 / share;
        row->fold = row->split == MLC_SPLIT_TRAIN && fold < folds ? (uint8_t)fold : MLC_NO_FOLD;
    }
    if (plan->needs_every_label && !keep_every_label(store, keys))
        return false;
    for (size_t i = 0; i < store->rows.count && held_out.count < FEWEST_TEXTS; i++) {
        if (store->rows.items[i].fold != MLC_NO_FOLD)
            mlc_key_table_add(&held_out, keys[i]);
    }
    *fold_count = held_out.count < FEWEST_TEXTS ? 0 : (uint8_t)folds;
    return true;
}

/*
 * Sets is_repeat in all but one training row of each key, and counts those. A hash picks the row,
 * since copies may differ in their labels, and the query may be sorted by those.
 */
static bool mark_repeats(MlcRowStore *store, const uint64_t *keys, size_t *texts)
{
    MLC_SCRATCH(scratch, store->arena->run);
    MlcKeyTable seen = {0}; /* the payload is the row picked so far, counting from 1 */
    for (size_t i = 0; i < store->rows.count; i++) {
        if (!mlc_poll_at(scratch.run, i) || !mlc_key_table_reserve(&scratch, &seen, 1))
            return false;
        if (store->rows.items[i].split != MLC_SPLIT_TRAIN)
            continue;
        uint32_t *picked = &mlc_key_table_add(&seen, keys[i])->payload;
        if (*picked && mlc_mix(keys[i] + *picked - 1) < mlc_mix(keys[i] + i)) {
            store->rows.items[i].is_repeat = true;
            continue;
        }
        if (*picked)
            store->rows.items[*picked - 1].is_repeat = true;
        *picked = (uint32_t)i + 1;
    }
    *texts = seen.count;
    return true;
}

/* Where repeats leave too few texts in the usual share of rows, it goes by texts instead. */
static bool deal_rows(MlcRowStore *store, const MlcPlan *plan, uint8_t *fold_count)
{
    MLC_SCRATCH(scratch, store->arena->run);
    size_t rows = store->split_counts[MLC_SPLIT_TRAIN], texts;
    double wanted = (double)plan->options.validation_rows;
    const uint64_t *keys = mlc_group_copies(&scratch, store, (uint64_t)plan->options.seed);
    if (!keys || !deal(store, plan, keys, (double)rows, wanted, fold_count))
        return false;
    return *fold_count > 0 ||
           (mark_repeats(store, keys, &texts) &&
            deal(store, plan, keys, (double)texts, fmin(wanted, AIMED_TEXTS), fold_count));
}

static bool take_given_rows(MlcRowStore *store, const MlcPlan *plan, uint8_t *fold_count)
{
    /* Rows past the limit are learnt from instead. */
    size_t stride = mlc_divide_up(store->split_counts[MLC_SPLIT_VALIDATION], MOST_GIVEN_ROWS);
    for (size_t i = 0, seen = 0; i < store->rows.count; i++) {
        if (store->rows.items[i].split == MLC_SPLIT_VALIDATION && seen++ % stride == 0)
            store->rows.items[i].fold = 0;
    }
    if (plan->needs_every_label && !keep_every_label(store, NULL))
        return false;
    *fold_count = mlc_fold_rows(store, 0) > 0;
    return true;
}

bool mlc_choose_folds(MlcRowStore *store, const MlcPlan *plan, uint8_t *fold_count)
{
    *fold_count = 0;
    if (plan->options.validation == 0)
        return true;
    return store->split_counts[MLC_SPLIT_VALIDATION] == 0
               ? deal_rows(store, plan, fold_count)
               : take_given_rows(store, plan, fold_count);
}

typedef struct Holding {
    const MlcRowStore *store;
    const MlcLabelSpace *space;
    MlcHeldOutRow *rows;
} Holding;

static bool run_row(void *context, MlcRunner *runner, size_t place, MlcText text)
{
    const Holding *holding = context;
    const MlcCallOptions defaults = {0};
    MlcHeldOutRow *held = &holding->rows[place];
    runner->model->is_on_trial = true;
    if ((runner->model->generates_tags || mlc_scores_are_ranks(runner->model)) &&
        (!mlc_model_tags(runner->model, text, &defaults, &held->uncalibrated_tags) ||
         !mlc_keep_ranking(runner, &held->uncalibrated_tags)))
        return false;
    if (!mlc_fill_slate(runner->model, text, 0, &defaults))
        return false;
    const MlcSlate *slate = &runner->model->slate;
    MlcList labels = mlc_stored_labels(holding->store, held->row);
    uint32_t *truth = mlc_keep(runner, labels.ids, labels.count * sizeof(*truth));
    held->slate = *slate;
    held->slate.candidates.items =
        mlc_keep(runner, slate->candidates.items, slate->candidates.count * sizeof(MlcCandidate));
    held->slate.clues.items =
        mlc_keep(runner, slate->clues.items, slate->clues.count * sizeof(MlcClues));
    for (uint32_t i = 0; truth && i < labels.count; i++)
        truth[i] = holding->space->renumbered[truth[i]];
    held->truth = (MlcList){truth, labels.count};
    return truth && held->slate.candidates.items && held->slate.clues.items;
}

bool mlc_hold_out(MlcArena *arena, const MlcRowStore *store, const MlcLabelSpace *space,
                  uint8_t fold, const void *image, size_t image_bytes, MlcSpan span,
                  MlcHeldOutRows *rows)
{
    MLC_SCRATCH(scratch, arena->run);
    MlcIds ids = {0};
    for (uint32_t row = 0; row < store->rows.count; row++) {
        if (store->rows.items[row].fold == fold && !store->rows.items[row].is_repeat &&
            (!MLC_PUSH(arena, rows, (MlcHeldOutRow){.row = row}) || !MLC_PUSH(&scratch, &ids, row)))
            return false;
    }
    if (ids.count == 0)
        return true;
    Holding holding = {store, space, rows->items + rows->count - ids.count};
    return mlc_run_batches(arena, &(MlcBatches){.store = store,
                                                .rows = {ids.items, (uint32_t)ids.count},
                                                .image = image,
                                                .image_bytes = image_bytes,
                                                .run_row = run_row,
                                                .context = &holding,
                                                .phase = "predicting held-out rows",
                                                .span = span});
}
