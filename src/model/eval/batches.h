/* Runs a model over some stored rows or other texts, in batches, on all threads. */
#ifndef MLC_MODEL_EVAL_BATCHES_H
#define MLC_MODEL_EVAL_BATCHES_H

#include "model/data/row_store.h"
#include "model/predict/abilities.h"
#include "model/predict/overlay.h"

/* One thread's model. */
typedef struct MlcRunner {
    _Alignas(MLC_CACHE_LINE) MlcModel *model;
    MlcArena *arena;
    MlcPool kept;
    MlcBytes texts[MLC_BATCH_TEXTS];
} MlcRunner;

/* A copy that outlives the runner. */
void *mlc_keep(MlcRunner *runner, const void *items, size_t bytes);
bool mlc_keep_ranking(MlcRunner *runner, MlcRanking *ranking);

typedef struct MlcBatches {
    const MlcRowStore *store;
    MlcList rows;
    const MlcText *texts; /* [rows.count], or NULL; they take the place of store and rows.ids */
    const void *image;    /* verified */
    size_t image_bytes;
    MlcRelabellings relabellings;
    MlcLearntExamples examples;
    bool rereads; /* the texts were not read for this model, whose fields may be others */

    /* Called once for each place in rows, on any thread. */
    bool (*run_row)(void *context, MlcRunner *runner, size_t place, MlcText text);
    void *context;

    double deadline; /* by mlc_now, or 0. After it, only the first few batches are run. */

    const char *phase;
    MlcSpan span;
} MlcBatches;

/* What the runners keep lives in arena. */
bool mlc_run_batches(MlcArena *arena, const MlcBatches *batches);

#endif
