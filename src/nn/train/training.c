#include "nn/train/training.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/order.h"
#include "base/parallel.h"
#include "nn/kernels/blas.h"
#include "nn/train/checkpoint.h"
#include "nn/train/optimiser.h"

#define MOST_EPOCHS_FACTOR 10
#define PROGRESS_UNITS 1000000

/* Saves are spaced out until they take no more than this fraction of the time. */
#define SAVING_FRACTION 0.05

/* The time to validate a row, against that to learn it once. */
#define VALIDATION_TIME 0.5

/* Whatever the later steps need, learning keeps this much of a limit on time. */
#define LEAST_LEARNING_FRACTION 0.6

const char *const mlc_schedule_names[] = {"linear", "cosine", "halving", "constant", NULL};

/* With the weights, their moments and the epochs, this is all that a resumed run needs. */
typedef struct Position {
    uint32_t epoch, batch;
    uint32_t best_epoch;
    uint32_t idle_epochs; /* since the validation score or loss last improved */
    double lowest_loss;
    double loss_sum; /* over this epoch's batches */
    double seconds;
    uint64_t has_ended;
} Position;

/* One thread's part of a batch. Rows are assigned by cost alone, so timing changes no sum. */
typedef struct Shard {
    _Alignas(MLC_CACHE_LINE) MlcGraph graph;
    MlcIds rows;
    uint64_t cost;
    bool learns;
    double loss;
    MlcF1Sums f1;
} Shard;

typedef struct Trainer {
    MlcArena *arena;
    const MlcTrainingTask *task;
    uint32_t epoch_count, batch_count;
    uint32_t *order; /* the training rows as this epoch has them, and then the held-out rows */
    MlcOptimiser optimiser;
    Shard *shards; /* as many as the optimiser's */
    MLC_VECTOR(MlcSortItem) by_cost;
    float scale; /* of this batch's losses */

    Position position;
    MlcEpoch *epochs;
    float **best; /* by slot, where rows are held out */

    MlcCheckpoint file;
    double started, next_save;
    bool has_warned;
    uint64_t progress_reported;
} Trainer;

static size_t bytes_of(const MlcWeight *weight)
{
    return mlc_weight_count(weight) * sizeof(float);
}

size_t mlc_training_bytes(const MlcWeights *weights, int threads, size_t graph_bytes)
{
    /* The values, two moments and the best epoch's values, and gradients for each thread. */
    size_t bytes = (size_t)threads * (graph_bytes + MLC_BF16_SCRATCH_BYTES);
    for (size_t i = 0; i < weights->list.count; i++) {
        const MlcWeight *weight = weights->list.items[i];
        bytes += bytes_of(weight) * (4 + (weight->role == MLC_ROLE_TABLE ? 0 : (size_t)threads));
    }
    return bytes;
}

uint32_t mlc_epoch_count(const MlcTrainingOptions *options, uint32_t row_count)
{
    size_t batches = mlc_divide_up(row_count, (size_t)options->batch_size);
    size_t epochs = mlc_divide_up((size_t)options->min_steps, batches);
    epochs = MLC_MIN(epochs, (size_t)options->epochs * MOST_EPOCHS_FACTOR);
    return (uint32_t)MLC_MAX(epochs, (size_t)options->epochs);
}

static bool add_block(Trainer *trainer, void *bytes, size_t length)
{
    return bytes && MLC_PUSH(trainer->arena, &trainer->file.blocks, (MlcStateBlock){bytes, length});
}

static bool gather_state(Trainer *trainer)
{
    const MlcTrainingTask *task = trainer->task;
    size_t count = task->weights->list.count;
    trainer->epochs = MLC_NEW(trainer->arena, MlcEpoch, trainer->epoch_count);
    trainer->best = MLC_NEW(trainer->arena, float *, count);
    if (!trainer->best || !add_block(trainer, &trainer->position, sizeof(Position)) ||
        !add_block(trainer, &trainer->optimiser.steps, sizeof(uint64_t)) ||
        !add_block(trainer, trainer->epochs, trainer->epoch_count * sizeof(MlcEpoch)))
        return false;
    for (size_t slot = 0; slot < count; slot++) {
        const MlcWeight *weight = task->weights->list.items[slot];
        if (!add_block(trainer, weight->trained, bytes_of(weight)) ||
            !add_block(trainer, trainer->optimiser.moments[slot], 2 * bytes_of(weight)))
            return false;
        if (task->held_out_count == 0)
            continue;
        trainer->best[slot] = mlc_alloc(trainer->arena, bytes_of(weight), 1);
        if (!add_block(trainer, trainer->best[slot], bytes_of(weight)))
            return false;
    }
    return true;
}

static bool set_up(Trainer *trainer, const MlcBlas *blas)
{
    const MlcTrainingTask *task = trainer->task;
    const MlcTrainingOptions *options = task->options;
    trainer->epoch_count = mlc_epoch_count(options, task->row_count);
    trainer->batch_count = (uint32_t)mlc_divide_up(task->row_count, (size_t)options->batch_size);
    trainer->position.lowest_loss = INFINITY;
    trainer->order =
        MLC_NEW(trainer->arena, uint32_t, (size_t)task->row_count + task->held_out_count);

    uint32_t shards = (uint32_t)MLC_MIN(trainer->arena->ctx->threads, options->batch_size);
    trainer->file.path = task->budget->checkpoint_path;
    trainer->file.fingerprint = mlc_derive_seed(task->fingerprint, task->seed);
    trainer->shards = MLC_NEW(trainer->arena, Shard, shards);
    if (!trainer->order || !trainer->shards ||
        !mlc_start_optimiser(trainer->arena, task->weights, shards, &trainer->optimiser))
        return false;
    if (options->relative_steps && !mlc_make_steps_relative(&trainer->optimiser))
        return false;
    bool mixes = options->mixed_precision && mlc_has_fast_bf16(trainer->arena->ctx);
    uint8_t *scratch = mlc_alloc(trainer->arena, mixes ? shards : 0, MLC_BF16_SCRATCH_BYTES);
    if (!scratch)
        return false;
    for (uint32_t i = 0; i < shards; i++) {
        MlcGraph *graph = &trainer->shards[i].graph;
        *graph = mlc_graph_in(trainer->arena);
        graph->gradients = &trainer->optimiser.shards[i];
        graph->blas = blas;
        graph->bf16_scratch = mixes ? scratch + i * MLC_BF16_SCRATCH_BYTES : NULL;
    }
    return gather_state(trainer);
}

/* The checksum shows only that the file is whole. Another release may have written it. */
static bool is_sound_position(const Trainer *trainer)
{
    const Position *position = &trainer->position;
    if (position->best_epoch >= MLC_MAX(position->epoch, 1) || !isfinite(position->seconds) ||
        position->seconds < 0)
        return false;
    if (position->has_ended)
        return position->epoch >= 1 && position->epoch <= trainer->epoch_count;
    return position->epoch < trainer->epoch_count && position->batch < trainer->batch_count &&
           trainer->optimiser.steps ==
               (uint64_t)position->epoch * trainer->batch_count + position->batch;
}

static bool resume(Trainer *trainer)
{
    MlcContext *ctx = trainer->arena->ctx;
    bool found = false;
    if (trainer->file.path && !mlc_load_checkpoint(ctx, &trainer->file, &found))
        return false;
    if (found && !is_sound_position(trainer))
        return MLC_FAIL(ctx, MLC_BAD_IMAGE, "Train again.",
                        "the checkpoint \"%s\" does not fit this training", trainer->file.path);
    if (found)
        mlc_notice(ctx, NULL, "resuming from the checkpoint saved after step %" PRIu64,
                   trainer->optimiser.steps);
    trainer->started = mlc_now() - trainer->position.seconds;
    trainer->next_save = mlc_now() + trainer->task->budget->checkpoint_interval;
    return true;
}

static bool save_if_due(Trainer *trainer)
{
    MlcContext *ctx = trainer->arena->ctx;
    double before = mlc_now();
    if (!trainer->file.path || (before < trainer->next_save && !trainer->position.has_ended))
        return true;
    int problem;
    if (!mlc_save_checkpoint(ctx, &trainer->file, &problem))
        return false;
    if (problem && !trainer->has_warned) {
        errno = problem;
        mlc_notice(ctx, "Training goes on, but after a crash it would lose this progress.",
                   "could not save a checkpoint to \"%s\": %m", trainer->file.path);
        trainer->has_warned = true;
    }
    double after = mlc_now();
    trainer->next_save = after + fmax(trainer->task->budget->checkpoint_interval,
                                      (after - before) / SAVING_FRACTION);
    return true;
}

static double step_count(const Trainer *trainer)
{
    return (double)trainer->epoch_count * trainer->batch_count;
}

/* The limit on time, less that for the last validation and the later predictions, at this speed. */
static double seconds_to_learn(const Trainer *trainer)
{
    const MlcTrainingTask *task = trainer->task;
    const Position *position = &trainer->position;
    double limit = task->budget->max_seconds;
    double learnt = (double)trainer->optimiser.steps * task->row_count / trainer->batch_count;
    double later =
        VALIDATION_TIME * task->held_out_count + task->prediction_time * task->budget->later_rows;
    return fmax(limit - position->seconds * later / fmax(learnt, 1),
                limit * LEAST_LEARNING_FRACTION);
}

/* From 0 to 1. Under a limit on time, the schedule hurries so that it still runs to its end. */
static double progress(const Trainer *trainer)
{
    double limit = seconds_to_learn(trainer);
    double by_time = limit > 0 ? trainer->position.seconds / limit : 0;
    return fmin(fmax((double)trainer->optimiser.steps / step_count(trainer), by_time), 1);
}

static double schedule_factor(const Trainer *trainer)
{
    const MlcTrainingOptions *options = trainer->task->options;
    double done = progress(trainer);
    if (done < options->warmup)
        return fmin((done + 1 / step_count(trainer)) / options->warmup, 1);
    double fallen = (done - options->warmup) / (1 - options->warmup);
    switch (options->schedule) {
    case MLC_SCHEDULE_LINEAR:
        return 1 - fallen;
    case MLC_SCHEDULE_COSINE:
        return (1 + cos(M_PI * fallen)) / 2;
    case MLC_SCHEDULE_HALVING:
        /* By the epochs that were asked for, which min_steps stretches and max_seconds squeezes. */
        return ldexp(1, -(int)(done * (double)options->epochs + 1e-9));
    default:
        return 1;
    }
}

static bool refuse_divergence(const Trainer *trainer)
{
    const MlcTrainingOptions *options = trainer->task->options;
    bool is_relative = options->relative_steps;
    return MLC_FAIL(
        trainer->arena->ctx, MLC_BAD_OPTION,
        is_relative ? "Lower the option relative_rate." : "Lower the option learning_rate.",
        "training diverged in epoch %" PRIu32 ", with a %s of %g", trainer->position.epoch + 1,
        is_relative ? "relative_rate" : "learning_rate", options->learning_rate);
}

/* The costliest row goes to the shard with the least so far, and so on. */
static bool assign_rows(Trainer *trainer, MlcList rows)
{
    const MlcTrainingTask *task = trainer->task;
    if (!MLC_RESERVE(trainer->arena, &trainer->by_cost, rows.count))
        return false;
    MlcSortItem *by_cost = trainer->by_cost.items;
    double loss_weights = 0;
    for (uint32_t i = 0; i < rows.count; i++) {
        by_cost[i] = (MlcSortItem){.major = ~task->costs[rows.ids[i]], .payload = rows.ids[i]};
        loss_weights += task->loss_weights[rows.ids[i]];
    }
    trainer->scale = loss_weights > 0 ? (float)(1 / loss_weights) : 0;
    if (!mlc_sort_items(trainer->arena->ctx, by_cost, rows.count))
        return false;
    for (uint32_t i = 0; i < rows.count; i++) {
        Shard *lightest = trainer->shards;
        for (Shard *shard = lightest; shard < trainer->shards + trainer->optimiser.shard_count;
             shard++)
            lightest = shard->cost < lightest->cost ? shard : lightest;
        lightest->cost += task->costs[by_cost[i].payload];
        if (!MLC_PUSH(trainer->arena, &lightest->rows, by_cost[i].payload))
            return false;
    }
    return true;
}

/* Micro-batches of about one size, since a small remainder would run slowly. */
static uint32_t next_micro_batch(const MlcTrainingTask *task, const uint32_t *rows, size_t count,
                                 uint64_t *cost_left)
{
    uint64_t limit = MLC_MAX(task->micro_batch_cost, 1), cost = task->costs[rows[0]];
    uint64_t even = *cost_left / MLC_MAX(mlc_divide_up(*cost_left, limit), 1);
    uint32_t taken = 1;
    for (; taken < count && cost <= even && cost + task->costs[rows[taken]] <= limit; taken++)
        cost += task->costs[rows[taken]];
    *cost_left -= cost;
    return taken;
}

static bool run_shard(void *context, size_t index, int worker)
{
    (void)worker;
    const Trainer *trainer = context;
    const MlcTrainingTask *task = trainer->task;
    Shard *shard = &trainer->shards[index];
    MlcGraph *graph = &shard->graph;
    MlcMicroBatch micro = {.scale = trainer->scale, .f1 = shard->learns ? NULL : &shard->f1};
    MlcFloatMode mode = mlc_flush_tiny_floats();
    bool ran = true;
    for (size_t done = 0; ran && done < shard->rows.count; done += micro.count) {
        micro.rows = shard->rows.items + done;
        micro.count = next_micro_batch(task, micro.rows, shard->rows.count - done, &shard->cost);
        mlc_clear_graph(graph);
        graph->records = shard->learns;
        ran = task->add_loss(task->context, graph, &micro) && mlc_backward(graph);
        shard->loss += graph->loss;
    }
    mlc_restore_float_mode(mode);
    return ran;
}

/* Gives the rows' mean loss. Held-out rows add to f1, and without it rows add to the gradients. */
static bool run_batch(Trainer *trainer, MlcList rows, MlcF1Sums *f1, double *loss)
{
    uint32_t count = trainer->optimiser.shard_count;
    uint64_t seed = f1 ? 0 : mlc_derive_seed(~trainer->task->seed, trainer->optimiser.steps);
    for (uint32_t i = 0; i < count; i++) {
        Shard *shard = &trainer->shards[i];
        *shard = (Shard){.graph = shard->graph, .rows = shard->rows, .learns = !f1};
        shard->rows.count = 0;
        shard->graph.random.state = mlc_derive_seed(seed, i);
    }
    if (!assign_rows(trainer, rows) ||
        !mlc_parallel(trainer->arena->ctx, count, run_shard, trainer))
        return false;
    *loss = 0;
    for (const Shard *shard = trainer->shards; shard < trainer->shards + count; shard++) {
        *loss += shard->loss;
        if (f1) {
            f1->true_positives += shard->f1.true_positives;
            f1->predicted += shard->f1.predicted;
            f1->actual += shard->f1.actual;
        }
    }
    return true;
}

static bool take_step(Trainer *trainer)
{
    const MlcTrainingTask *task = trainer->task;
    const MlcTrainingOptions *options = task->options;
    MlcRange batch =
        mlc_batch(trainer->position.batch, (size_t)options->batch_size, task->row_count);
    MlcList rows = {trainer->order + batch.from, (uint32_t)(batch.to - batch.from)};
    double rate = options->learning_rate * schedule_factor(trainer), loss, norm;
    MlcUpdate update = {(float)rate, (float)(rate * options->embedding_rate_factor),
                        (float)options->weight_decay, (float)options->clip_norm};
    if (!run_batch(trainer, rows, NULL, &loss) || !mlc_optimise(&trainer->optimiser, update, &norm))
        return false;
    trainer->position.batch++;
    trainer->position.seconds = mlc_now() - trainer->started;
    trainer->position.loss_sum += loss;
    return (isfinite(loss) && isfinite(norm)) || refuse_divergence(trainer);
}

static void copy_best(const Trainer *trainer, bool restores)
{
    const MlcWeights *weights = trainer->task->weights;
    for (size_t slot = 0; slot < weights->list.count; slot++) {
        float *current = weights->list.items[slot]->trained, *best = trainer->best[slot];
        memcpy(restores ? current : best, restores ? best : current,
               bytes_of(weights->list.items[slot]));
    }
}

static bool validate(Trainer *trainer, MlcEpoch *epoch)
{
    const MlcTrainingTask *task = trainer->task;
    Position *position = &trainer->position;
    MlcList rows = {trainer->order + task->row_count, task->held_out_count};
    MlcF1Sums f1 = {0};
    if (!run_batch(trainer, rows, &f1, &epoch->validation_loss))
        return false;
    if (!isfinite(epoch->validation_loss))
        return refuse_divergence(trainer);
    epoch->validation_score =
        2.0 * (double)f1.true_positives / (double)MLC_MAX(f1.predicted + f1.actual, 1);

    const MlcEpoch *best = &trainer->epochs[position->best_epoch];
    bool is_best = epoch == best || epoch->validation_score > best->validation_score ||
                   (epoch->validation_score == best->validation_score &&
                    epoch->validation_loss < best->validation_loss);
    if (is_best) {
        position->best_epoch = position->epoch;
        copy_best(trainer, false);
    }
    bool improves = is_best || epoch->validation_loss < position->lowest_loss;
    position->idle_epochs = improves ? 0 : position->idle_epochs + 1;
    position->lowest_loss = fmin(position->lowest_loss, epoch->validation_loss);
    return true;
}

static bool end_epoch(Trainer *trainer)
{
    Position *position = &trainer->position;
    MlcEpoch *epoch = &trainer->epochs[position->epoch];
    epoch->loss = position->loss_sum / position->batch;
    epoch->validation_loss = epoch->validation_score = NAN;
    if (trainer->task->held_out_count == 0)
        position->best_epoch = position->epoch;
    else if (!validate(trainer, epoch))
        return false;
    position->seconds = epoch->seconds = mlc_now() - trainer->started;
    int64_t patience = trainer->task->options->patience;
    position->has_ended =
        progress(trainer) >= 1 || (patience > 0 && position->idle_epochs >= patience);
    position->epoch++;
    position->batch = 0;
    position->loss_sum = 0;
    return true;
}

static bool run_epoch(Trainer *trainer)
{
    const MlcTrainingTask *task = trainer->task;
    Position *position = &trainer->position;
    for (uint32_t row = 0; row < task->row_count + task->held_out_count; row++)
        trainer->order[row] = row;
    MlcRandom random = {mlc_derive_seed(task->seed, position->epoch)};
    mlc_shuffle(&random, trainer->order, task->row_count);
    for (uint32_t epoch = position->epoch; position->epoch == epoch;) {
        if (!take_step(trainer))
            return false;
        uint64_t done = (uint64_t)(progress(trainer) * PROGRESS_UNITS);
        done = MLC_MAX(done, trainer->progress_reported);
        mlc_advance(trainer->arena->ctx, done - trainer->progress_reported);
        trainer->progress_reported = done;
        bool is_over = position->batch == trainer->batch_count || progress(trainer) >= 1;
        if ((is_over && !end_epoch(trainer)) || !save_if_due(trainer))
            return false;
    }
    return true;
}

static bool finish(Trainer *trainer)
{
    MlcHistory *history = trainer->task->history;
    const Position *position = &trainer->position;
    if (trainer->task->held_out_count > 0)
        copy_best(trainer, true);
    trainer->task->budget->was_hurried |=
        progress(trainer) >= 1 && (double)trainer->optimiser.steps < step_count(trainer);
    for (uint32_t i = 0; i < position->epoch; i++) {
        trainer->epochs[i].is_kept = i == position->best_epoch;
        if (!MLC_PUSH(history->arena, &history->epochs, trainer->epochs[i]))
            return false;
    }
    return true;
}

bool mlc_train_network(MlcContext *ctx, const MlcTrainingTask *task)
{
    MLC_SCRATCH(scratch, ctx);
    Trainer trainer = {.arena = &scratch, .task = task};
    mlc_begin_phase(ctx, task->phase, task->span, PROGRESS_UNITS);
    MlcBlas *blas = mlc_open_blas(&scratch);
    if (!blas)
        return false;
    bool trained = set_up(&trainer, blas) && resume(&trainer);
    while (trained && !trainer.position.has_ended)
        trained = run_epoch(&trainer);
    mlc_close_blas(blas);
    return trained && finish(&trainer);
}
