#include "model/train/holdout.h"

#include <stdlib.h>

#include "base/random.h"
#include "model/eval/batches.h"
#include "model/predict/candidates.h"
#include "model/predict/open_model.h"
#include "model/predict/predict.h"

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
    runner->model->is_fold_model = true;
    if ((runner->model->generates_tags || mlc_scores_are_ranks(runner->model)) &&
        (!mlc_model_tags(runner->model, text, &defaults, &held->uncalibrated_tags) ||
         !mlc_keep_ranking(runner, &held->uncalibrated_tags)))
        return false;
    uint64_t depth = runner->model->header->candidates;
    if (!mlc_fill_shortlist(runner->model, text, (MlcDepth){depth, depth, true}, &defaults))
        return false;
    const MlcShortlist *shortlist = &runner->model->shortlist;
    MlcList labels = mlc_stored_labels(holding->store, held->row);
    uint32_t *truth = mlc_keep(runner, labels.ids, labels.count * sizeof(*truth));
    held->shortlist = *shortlist;
    held->shortlist.candidates.items = mlc_keep(runner, shortlist->candidates.items,
                                                shortlist->candidates.count * sizeof(MlcCandidate));
    held->shortlist.features.items = mlc_keep(runner, shortlist->features.items,
                                              shortlist->features.count * sizeof(MlcFeatureRow));
    held->is_answerable =
        labels.count == 0 || holding->store->rows.items[held->row].split == MLC_SPLIT_VALIDATION;
    for (uint32_t i = 0; truth && i < labels.count; i++) {
        truth[i] = holding->space->renumbered[truth[i]];
        held->is_answerable |= runner->model->dictionary.support[truth[i]] > 0;
    }
    held->truth = (MlcList){truth, labels.count};
    return truth && held->shortlist.candidates.items && held->shortlist.features.items;
}

static int compare_rows(const void *a, const void *b)
{
    uint32_t first = ((const MlcHeldOutRow *)a)->row, second = ((const MlcHeldOutRow *)b)->row;
    return (first > second) - (first < second);
}

bool mlc_hold_out(MlcArena *arena, const MlcHoldingOut *request, MlcHeldOutRows *rows,
                  bool *skipped_some)
{
    MLC_SCRATCH(scratch, arena->ctx);
    const MlcRowStore *store = request->store;
    MlcIds ids = {0};
    for (uint32_t row = 0; row < store->rows.count; row++) {
        if (store->rows.items[row].fold == request->fold && !store->rows.items[row].is_repeat &&
            !MLC_PUSH(&scratch, &ids, row))
            return false;
    }
    if (ids.count == 0)
        return true;
    if (request->deadline > 0)
        mlc_shuffle(&(MlcRandom){request->fold}, ids.items, (uint32_t)ids.count);
    size_t first = rows->count;
    for (size_t i = 0; i < ids.count; i++) {
        if (!MLC_PUSH(arena, rows, (MlcHeldOutRow){.row = ids.items[i]}))
            return false;
    }
    Holding holding = {store, request->space, rows->items + first};
    if (!mlc_run_batches(arena, &(MlcBatches){.store = store,
                                              .rows = {ids.items, (uint32_t)ids.count},
                                              .image = request->image,
                                              .image_bytes = request->image_bytes,
                                              .run_row = run_row,
                                              .context = &holding,
                                              .deadline = request->deadline,
                                              .phase = "predicting held-out rows",
                                              .span = request->span}))
        return false;
    rows->count = first;
    for (size_t i = 0; i < ids.count; i++) {
        if (holding.rows[i].truth.ids)
            rows->items[rows->count++] = holding.rows[i];
    }
    *skipped_some |= rows->count < first + ids.count;
    /* In their own order again, so that a limit that is not reached changes nothing. */
    qsort(holding.rows, rows->count - first, sizeof(MlcHeldOutRow), compare_rows);
    return true;
}
