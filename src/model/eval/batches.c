#include "model/eval/batches.h"

#include "base/bits.h"
#include "base/clock.h"
#include "base/parallel.h"
#include "text/fields.h"

/* Fewer rows say too little to calibrate a model. */
#define FEWEST_ROWS 128

typedef struct Work {
    const MlcBatches *batches;
    MlcArena *arena, *scratch;
    MlcRunner *runners;
} Work;

void *mlc_keep(MlcRunner *runner, const void *items, size_t bytes)
{
    return mlc_pool_copy(runner->arena, &runner->kept, items, bytes);
}

bool mlc_keep_ranking(MlcRunner *runner, MlcRanking *ranking)
{
    ranking->items = mlc_keep(runner, ranking->items, ranking->count * sizeof(MlcCandidate));
    return ranking->items != NULL;
}

static MlcText text_at(const MlcBatches *batches, size_t place)
{
    return batches->texts ? batches->texts[place]
                          : batches->store->rows.items[batches->rows.ids[place]].text;
}

static bool reread(const Work *work, MlcModel *model, MlcBytes *copy, MlcText *text)
{
    if (!work->batches->rereads || (mlc_is_plain(*text) && mlc_model_schema(model)->count == 0))
        return true;
    copy->count = 0;
    if (!mlc_model_stored_text(model, *text, text) || !mlc_append_text(work->scratch, copy, *text))
        return false;
    text->bytes = (const char *)copy->items;
    return true;
}

static bool run_batch(void *context, size_t batch, int worker)
{
    const Work *work = context;
    const MlcBatches *batches = work->batches;
    MlcRunner *runner = &work->runners[worker];
    if (batches->deadline > 0 && batch * MLC_BATCH_TEXTS >= FEWEST_ROWS &&
        mlc_now() > batches->deadline)
        return true;
    runner->arena = work->arena;
    if (!runner->model)
        runner->model = mlc_model_open_overlaid(work->scratch, batches->image, batches->image_bytes,
                                                batches->relabellings, batches->examples);

    MlcRange places = mlc_batch(batch, MLC_BATCH_TEXTS, batches->rows.count);
    size_t count = places.to - places.from;
    MlcText texts[MLC_BATCH_TEXTS] = {0};
    for (size_t i = 0; runner->model && i < count; i++) {
        texts[i] = text_at(batches, places.from + i);
        if (!reread(work, runner->model, &runner->texts[i], &texts[i]))
            return false;
    }
    if (!runner->model || !mlc_model_encode_batch(runner->model, texts, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!mlc_poll(work->arena->ctx) ||
            !batches->run_row(batches->context, runner, places.from + i, texts[i]))
            return false;
    }
    mlc_advance(work->arena->ctx, 1);
    return true;
}

bool mlc_run_batches(MlcArena *arena, const MlcBatches *batches)
{
    MlcContext *ctx = arena->ctx;
    MLC_SCRATCH(scratch, ctx);
    Work work = {batches, arena, &scratch, MLC_NEW(&scratch, MlcRunner, ctx->threads)};
    size_t count = mlc_divide_up(batches->rows.count, MLC_BATCH_TEXTS);
    mlc_begin_phase(ctx, batches->phase, batches->span, count);
    return work.runners && mlc_parallel(ctx, count, run_batch, &work);
}
