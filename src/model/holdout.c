#include "model/holdout.h"

#include <math.h>

#include "base/parallel.h"
#include "model/copies.h"
#include "model/open_model.h"

/* With fewer different texts than this, held-out rows say too little. */
#define FEWEST_TEXTS 200
#define MOST_ROWS_PER_FOLD 20000
#define MOST_GIVEN_ROWS 50000
#define MOST_FOLDS 10

#define BATCH_ROWS 64

static bool deal_rows(MlcRowStore *store, const MlcTrainOptions *options, uint8_t *fold_count)
{
    MLC_SCRATCH(scratch, store->arena->run);
    double rows = store->split_counts[MLC_SPLIT_TRAIN];
    double share = fmin(options->validation, MOST_ROWS_PER_FOLD / rows);
    double folds = fmin(ceil((double)options->validation_rows / (share * rows)), floor(1 / share));
    folds = fmin(fmax(folds, 1), MOST_FOLDS);

    MlcKeyTable held_out = {0};
    const uint64_t *keys = mlc_group_copies(&scratch, store, (uint64_t)options->seed);
    if (!keys || !mlc_key_table_reserve(&scratch, &held_out, FEWEST_TEXTS))
        return false;
    for (size_t i = 0; i < store->rows.count; i++) {
        MlcStoredRow *row = &store->rows.items[i];
        uint64_t print = keys[i];
        double fold = (double)print * 0x1p-64 / share;
        if (row->split == MLC_SPLIT_TRAIN && fold < folds) {
            row->fold = (uint8_t)fold;
            if (held_out.count < FEWEST_TEXTS)
                mlc_key_table_add(&held_out, print);
        }
    }
    *fold_count = held_out.count < FEWEST_TEXTS ? 0 : (uint8_t)folds;
    return true;
}

bool mlc_choose_folds(MlcRowStore *store, const MlcTrainOptions *options, uint8_t *fold_count)
{
    *fold_count = 0;
    if (options->validation == 0)
        return true;
    if (store->split_counts[MLC_SPLIT_VALIDATION] == 0)
        return deal_rows(store, options, fold_count);
    /* Rows past the limit are learnt from instead. */
    size_t stride = mlc_divide_up(store->split_counts[MLC_SPLIT_VALIDATION], MOST_GIVEN_ROWS);
    for (size_t i = 0, seen = 0; i < store->rows.count; i++) {
        if (store->rows.items[i].split == MLC_SPLIT_VALIDATION && seen++ % stride == 0)
            store->rows.items[i].fold = 0;
    }
    *fold_count = 1;
    return true;
}

typedef struct Runner {
    _Alignas(MLC_CACHE_LINE) MlcModel *model;
    MlcPool kept;
} Runner;

typedef struct Holding {
    MlcArena *arena, *scratch;
    const MlcRowStore *store;
    const MlcLabelSpace *space;
    const void *image;
    size_t image_bytes;
    MlcHeldOutRow *rows;
    size_t count;
    Runner *runners;
} Holding;

static void *keep(const Holding *holding, Runner *runner, const void *items, size_t bytes)
{
    void *copy = mlc_pool_take(holding->arena, &runner->kept, bytes);
    return copy && bytes > 0 ? memcpy(copy, items, bytes) : copy;
}

static bool run_row(const Holding *holding, Runner *runner, MlcHeldOutRow *held)
{
    if (!mlc_fill_slate(runner->model, holding->store->rows.items[held->row].text, 0,
                        &(MlcCallOptions){0}))
        return false;
    const MlcSlate *slate = &runner->model->slate;
    MlcList labels = mlc_stored_labels(holding->store, held->row);
    uint32_t *truth = keep(holding, runner, labels.ids, labels.count * sizeof(*truth));
    held->slate = *slate;
    held->slate.candidates.items = keep(holding, runner, slate->candidates.items,
                                        slate->candidates.count * sizeof(MlcCandidate));
    held->slate.clues.items =
        keep(holding, runner, slate->clues.items, slate->clues.count * sizeof(MlcClues));
    for (uint32_t i = 0; truth && i < labels.count; i++)
        truth[i] = holding->space->renumbered[truth[i]];
    held->truth = (MlcList){truth, labels.count};
    return truth && held->slate.candidates.items && held->slate.clues.items;
}

static bool run_batch(void *context, size_t batch, int worker)
{
    const Holding *holding = context;
    Runner *runner = &holding->runners[worker];
    if (!runner->model)
        runner->model = mlc_model_open(holding->scratch, holding->image, holding->image_bytes);
    MlcRange rows = mlc_batch(batch, BATCH_ROWS, holding->count);
    for (size_t i = rows.from; i < rows.to; i++) {
        if (!runner->model || !mlc_poll(holding->arena->run) ||
            !run_row(holding, runner, &holding->rows[i]))
            return false;
    }
    mlc_advance(holding->arena->run, 1);
    return true;
}

bool mlc_hold_out(MlcArena *arena, const MlcRowStore *store, const MlcLabelSpace *space,
                  uint8_t fold, const void *image, size_t image_bytes, MlcSpan span,
                  MlcHeldOutRows *rows)
{
    MLC_SCRATCH(scratch, arena->run);
    size_t earlier = rows->count;
    for (uint32_t row = 0; row < store->rows.count; row++) {
        if (store->rows.items[row].fold == fold &&
            !MLC_PUSH(arena, rows, (MlcHeldOutRow){.row = row}))
            return false;
    }
    if (rows->count == earlier)
        return true;
    Holding holding = {
        .arena = arena,
        .scratch = &scratch,
        .store = store,
        .space = space,
        .image = image,
        .image_bytes = image_bytes,
        .rows = rows->items + earlier,
        .count = rows->count - earlier,
        .runners = MLC_NEW(&scratch, Runner, arena->run->threads),
    };
    size_t batches = mlc_divide_up(holding.count, BATCH_ROWS);
    mlc_begin_phase(arena->run, "predicting held-out rows", span, batches);
    return holding.runners && mlc_parallel(arena->run, batches, run_batch, &holding);
}
