#include "nn/train/batches.h"

#include "base/parallel.h"

/* One thread's part of a batch. Rows are assigned by cost alone, so timing changes no sum. */
struct MlcShard {
    _Alignas(MLC_CACHE_LINE) MlcGraph graph;
    MlcIds rows;
    uint64_t cost;
    bool learns;
    double loss;
    MlcF1Sums f1;
};

bool mlc_start_batcher(MlcArena *arena, const MlcTrainingTask *task, MlcOptimiser *optimiser,
                       const MlcBlas *blas, MlcBatcher *batcher)
{
    *batcher = (MlcBatcher){.arena = arena,
                            .task = task,
                            .shards = MLC_NEW(arena, MlcShard, optimiser->shard_count),
                            .shard_count = optimiser->shard_count};
    for (uint32_t i = 0; batcher->shards && i < batcher->shard_count; i++) {
        MlcGraph *graph = &batcher->shards[i].graph;
        *graph = mlc_graph_in(arena);
        graph->gradients = &optimiser->shards[i];
        graph->blas = blas;
    }
    return batcher->shards != NULL;
}

/* The costliest row goes to the shard with the least so far, and so on. */
static bool assign_rows(MlcBatcher *batcher, MlcList rows)
{
    const MlcTrainingTask *task = batcher->task;
    if (!MLC_RESERVE(batcher->arena, &batcher->by_cost, rows.count))
        return false;
    MlcSortItem *by_cost = batcher->by_cost.items;
    double loss_weights = 0;
    for (uint32_t i = 0; i < rows.count; i++) {
        by_cost[i] = (MlcSortItem){.major = ~task->costs[rows.ids[i]], .payload = rows.ids[i]};
        loss_weights += task->loss_weights[rows.ids[i]];
    }
    batcher->scale = loss_weights > 0 ? (float)(1 / loss_weights) : 0;
    if (!mlc_sort_items(batcher->arena->ctx, by_cost, rows.count))
        return false;
    for (uint32_t i = 0; i < rows.count; i++) {
        MlcShard *lightest = batcher->shards;
        for (MlcShard *shard = lightest; shard < batcher->shards + batcher->shard_count; shard++)
            lightest = shard->cost < lightest->cost ? shard : lightest;
        lightest->cost += task->costs[by_cost[i].payload];
        if (!MLC_PUSH(batcher->arena, &lightest->rows, by_cost[i].payload))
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
    const MlcBatcher *batcher = context;
    const MlcTrainingTask *task = batcher->task;
    MlcShard *shard = &batcher->shards[index];
    MlcGraph *graph = &shard->graph;
    MlcMicroBatch micro = {
        .scale = batcher->scale, .f1 = shard->learns ? NULL : &shard->f1, .worker = (int)index};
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

static bool run_batch(MlcBatcher *batcher, MlcList rows, bool learns, uint64_t seed, double *loss)
{
    for (uint32_t i = 0; i < batcher->shard_count; i++) {
        MlcShard *shard = &batcher->shards[i];
        shard->rows.count = shard->cost = 0;
        shard->learns = learns;
        shard->loss = 0;
        shard->f1 = (MlcF1Sums){0};
        shard->graph.random.state = mlc_derive_seed(seed, i);
    }
    if (!assign_rows(batcher, rows) ||
        !mlc_parallel(batcher->arena->ctx, batcher->shard_count, run_shard, batcher))
        return false;
    *loss = 0;
    for (uint32_t i = 0; i < batcher->shard_count; i++)
        *loss += batcher->shards[i].loss;
    return true;
}

bool mlc_train_batch(MlcBatcher *batcher, MlcList rows, uint64_t seed, double *loss)
{
    return run_batch(batcher, rows, true, seed, loss);
}

bool mlc_validate_batch(MlcBatcher *batcher, MlcList rows, double *loss, MlcF1Sums *f1)
{
    if (!run_batch(batcher, rows, false, 0, loss))
        return false;
    *f1 = (MlcF1Sums){0};
    for (uint32_t i = 0; i < batcher->shard_count; i++) {
        f1->true_positives += batcher->shards[i].f1.true_positives;
        f1->predicted += batcher->shards[i].f1.predicted;
        f1->actual += batcher->shards[i].f1.actual;
    }
    return true;
}
