#include "sparse/ranker_fit.h"

#include <math.h>

#include "base/order.h"
#include "base/parallel.h"
#include "sparse/ranker_pack.h"
#include "sparse/search.h"

#define BATCH_ROWS 64

/* The fraction of a level's time that goes to matching its rows, and of all time to packing. */
#define MATCHING_FRACTION 0.2
#define PACKING_FRACTION 0.1

typedef struct Worker {
    _Alignas(MLC_CACHE_LINE) MlcNodeFitter *fitter;
    MlcIds rows, positive_rows;
    MlcSearcher searcher;
    MlcCandidates matches;
} Worker;

typedef struct Fitting {
    MlcArena *scratch; /* lasts as long as the nodes' weights */
    const MlcExamples *examples;
    const MlcRankerOptions *options;
    MlcRanker *ranker;
    MlcOutputWeights outputs;
    const MlcLists *given_matches; /* by row, or NULL where the levels above are the matcher */
    MlcLists rows_under; /* by output: the rows with a label at or under it; all, for the root */
    MlcNodeWeights *nodes;

    /* For the nodes that are being trained. */
    MlcArena *stage;
    Worker *workers;
    MlcSortItem *schedule;
    const MlcLists *matched; /* by node of the level, or NULL under teacher forcing */
    uint32_t level, matches_per_row;
    uint32_t *matches; /* [rows][matches_per_row] */
} Fitting;

static bool list_outputs(MlcArena *scratch, const Fitting *fitting, MlcListBuilder *row_outputs)
{
    const MlcTree *tree = &fitting->ranker->tree;
    const uint32_t *parents = mlc_tree_parents(scratch, tree);
    uint32_t *outputs = MLC_NEW(scratch, uint32_t, tree->label_count);
    uint32_t *last_rows = MLC_NEW(scratch, uint32_t, tree->node_count); /* plus one */
    if (!parents || !outputs || !last_rows || !mlc_start_lists(scratch, row_outputs))
        return false;
    for (uint32_t slot = 0; slot < tree->label_count; slot++)
        outputs[tree->labels[slot]] = tree->node_count + slot;

    MlcIds *ids = &row_outputs->ids;
    for (uint32_t row = 0; row < fitting->examples->labels.count; row++) {
        MlcList labels = mlc_list(&fitting->examples->labels, row);
        size_t most = ids->count + 1 + (size_t)labels.count * (tree->level_count + 1);
        if (!mlc_poll_at(scratch->ctx, row) || !MLC_RESERVE(scratch, ids, most))
            return false;
        ids->items[ids->count++] = 0;
        last_rows[0] = row + 1;
        for (uint32_t i = 0; i < labels.count; i++) {
            uint32_t output = outputs[labels.ids[i]];
            ids->items[ids->count++] = output;
            for (uint32_t node = parents[output]; last_rows[node] != row + 1;
                 node = parents[node]) {
                last_rows[node] = row + 1;
                ids->items[ids->count++] = node;
            }
        }
        if (!mlc_end_list(scratch, row_outputs))
            return false;
    }
    return true;
}

static bool find_rows_under(Fitting *fitting)
{
    MLC_SCRATCH(scratch, fitting->scratch->ctx);
    MlcListBuilder builder;
    if (!list_outputs(&scratch, fitting, &builder))
        return false;
    MlcLists row_outputs = mlc_built_lists(&builder);
    return mlc_invert_lists(fitting->scratch, &row_outputs,
                            (uint32_t)mlc_output_count(&fitting->ranker->tree),
                            &fitting->rows_under);
}

/* Adds the matched rows. A row that only teacher forcing sends is a negative only under "both". */
static bool merge_matches(const Fitting *fitting, Worker *worker, MlcList matched,
                          MlcNodeProblem *problem)
{
    MlcList forced = problem->rows;
    MlcIds *rows = &worker->rows, *positive_rows = &worker->positive_rows;
    if (!MLC_RESERVE(fitting->stage, rows, (size_t)forced.count + matched.count) ||
        !MLC_RESERVE(fitting->stage, positive_rows, forced.count))
        return false;
    rows->count = positive_rows->count = 0;
    MlcIds *unmatched = fitting->options->negatives == MLC_NEGATIVES_BOTH ? rows : positive_rows;
    for (uint32_t t = 0, m = 0; t < forced.count || m < matched.count;) {
        if (m == matched.count || (t < forced.count && forced.ids[t] < matched.ids[m])) {
            unmatched->items[unmatched->count++] = forced.ids[t++];
        } else {
            t += t < forced.count && forced.ids[t] == matched.ids[m];
            rows->items[rows->count++] = matched.ids[m++];
        }
    }
    problem->rows = (MlcList){rows->items, (uint32_t)rows->count};
    problem->positive_rows = (MlcList){positive_rows->items, (uint32_t)positive_rows->count};
    return true;
}

static MlcList rows_matched(const Fitting *fitting, uint32_t node)
{
    return mlc_list(fitting->matched, node - fitting->ranker->tree.level_starts[fitting->level]);
}

/* Rows times blocks, and one block's worth for gathering them. */
static uint64_t work_of(const Fitting *fitting, uint32_t node)
{
    uint64_t rows = mlc_list(&fitting->rows_under, node).count;
    if (fitting->matched)
        rows += rows_matched(fitting, node).count;
    return rows * (1 + mlc_divide_up(mlc_tree_width(&fitting->ranker->tree, node), MLC_LANES));
}

static bool fit_scheduled_node(void *context, size_t task, int worker_index)
{
    const Fitting *fitting = context;
    const MlcTree *tree = &fitting->ranker->tree;
    Worker *worker = &fitting->workers[worker_index];
    uint32_t node = fitting->schedule[task].payload;
    MlcNodeProblem problem = {
        .matrix = fitting->examples->rows,
        .row_weights = fitting->examples->weights,
        .rows = mlc_list(&fitting->rows_under, node),
        .positives = &fitting->rows_under,
        .first_output = tree->first_output[node],
        .width = mlc_tree_width(tree, node),
        .solver = fitting->options->solver,
        .cost = fitting->options->cost,
        .threshold = fitting->options->threshold,
        .seed = fitting->options->seed,
    };
    if (fitting->matched && !merge_matches(fitting, worker, rows_matched(fitting, node), &problem))
        return false;
    if (!worker->fitter)
        worker->fitter = mlc_node_fitter_create(fitting->stage, problem.matrix);
    if (!worker->fitter || !mlc_fit_node(worker->fitter, &problem, fitting->scratch,
                                         &fitting->nodes[node], &fitting->outputs))
        return false;
    mlc_advance(fitting->stage->ctx, work_of(fitting, node));
    return true;
}

/* The largest nodes go first, so that the threads finish together. */
static bool fit_nodes(Fitting *fitting, uint32_t from, uint32_t to, MlcSpan span)
{
    MlcContext *ctx = fitting->stage->ctx;
    fitting->schedule = MLC_NEW(fitting->stage, MlcSortItem, to - from);
    if (!fitting->schedule)
        return false;
    uint64_t total_work = 0;
    for (uint32_t node = from; node < to; node++) {
        fitting->schedule[node - from] = (MlcSortItem){~work_of(fitting, node), 0, node};
        total_work += work_of(fitting, node);
    }
    mlc_begin_phase(ctx, "training the rankers", span, total_work);
    return mlc_sort_items(ctx, fitting->schedule, to - from) &&
           mlc_parallel(ctx, to - from, fit_scheduled_node, fitting);
}

static bool match_batch(void *context, size_t batch, int worker_index)
{
    const Fitting *fitting = context;
    const MlcMatrix *matrix = fitting->examples->rows;
    Worker *worker = &fitting->workers[worker_index];
    worker->searcher.arena = fitting->stage;
    MlcSearchRequest request = {.k = fitting->matches_per_row,
                                .beam = fitting->options->matcher_beam,
                                .level = fitting->level};
    MlcRange rows = mlc_batch(batch, BATCH_ROWS, matrix->row_count);
    for (size_t row = rows.from; row < rows.to; row++) {
        request.dense = matrix->dense.width ? mlc_dense_row(matrix->dense, row) : NULL;
        if (!mlc_search(&worker->searcher, fitting->ranker, matrix->rows[row], &request,
                        &worker->matches))
            return false;
        for (size_t i = 0; i < worker->matches.count; i++)
            fitting->matches[row * fitting->matches_per_row + i] =
                worker->matches.items[i].id - fitting->ranker->tree.level_starts[fitting->level];
    }
    mlc_advance(fitting->stage->ctx, 1);
    return true;
}

/* Packs the levels trained so far, and lists the rows that they send to each node of level. */
static bool match_rows(Fitting *fitting, uint32_t level, MlcSpan span, MlcLists *matched)
{
    MLC_SCRATCH(scratch, fitting->stage->ctx);
    const MlcTree *tree = &fitting->ranker->tree;
    uint32_t rows = fitting->examples->rows->row_count;
    uint32_t level_size = tree->level_starts[level + 1] - tree->level_starts[level];
    fitting->level = level;
    if (fitting->given_matches)
        return mlc_invert_lists(fitting->stage, fitting->given_matches, level_size, matched);
    fitting->matches_per_row = MLC_MIN(fitting->options->matcher_beam, level_size);
    fitting->matches = MLC_NEW(&scratch, uint32_t, (size_t)rows * fitting->matches_per_row);
    size_t *starts = MLC_NEW(&scratch, size_t, (size_t)rows + 1);
    if (!fitting->matches || !starts)
        return false;
    for (size_t row = 0; row <= rows; row++)
        starts[row] = row * fitting->matches_per_row;

    size_t batches = mlc_divide_up(rows, BATCH_ROWS);
    mlc_begin_phase(scratch.ctx, "matching rows to clusters", span, batches);
    MlcLists row_nodes = {starts, fitting->matches, rows};
    return mlc_pack_ranker(&scratch, fitting->nodes, NULL, fitting->ranker) &&
           mlc_parallel(scratch.ctx, batches, match_batch, fitting) &&
           mlc_invert_lists(fitting->stage, &row_nodes, level_size, matched);
}

/* Trains the levels in [from, to) at once. Only a single level can use the matcher. */
static bool fit_levels(Fitting *fitting, uint32_t from, uint32_t to, MlcSpan span)
{
    MLC_SCRATCH(stage, fitting->scratch->ctx);
    Fitting staged = *fitting;
    staged.stage = &stage;
    staged.workers = MLC_NEW(&stage, Worker, stage.ctx->threads);
    if (!staged.workers)
        return false;
    MlcLists matched;
    if (from > 0 && fitting->options->negatives != MLC_NEGATIVES_TEACHER) {
        if (!match_rows(&staged, from, mlc_subspan(span, 0, MATCHING_FRACTION), &matched))
            return false;
        staged.matched = &matched;
        span = mlc_subspan(span, MATCHING_FRACTION, 1);
    }
    const uint32_t *starts = fitting->ranker->tree.level_starts;
    return fit_nodes(&staged, starts[from], starts[to], span);
}

static bool fit_all_levels(Fitting *fitting, MlcSpan span)
{
    uint32_t levels = fitting->ranker->tree.level_count;
    if (fitting->given_matches)
        return fit_levels(fitting, levels - 1, levels, span);
    if (fitting->options->negatives == MLC_NEGATIVES_TEACHER)
        return fit_levels(fitting, 0, levels, span);
    /* Each level takes several times as long as the one above. */
    double from = 0;
    for (uint32_t level = 0; level < levels; level++) {
        double to = ldexp(1, -2 * (int)(levels - 1 - level));
        if (!fit_levels(fitting, level, level + 1, mlc_subspan(span, from, to)))
            return false;
        from = to;
    }
    return true;
}

static bool start_outputs(MlcArena *arena, const MlcMatrix *rows, MlcRanker *ranker,
                          MlcOutputWeights *outputs)
{
    size_t count = mlc_output_count(&ranker->tree),
           padded = count + MLC_IMAGE_SLACK / sizeof(float);
    ranker->feature_count = rows->column_count;
    ranker->dense_width = rows->dense.width;
    ranker->scales = outputs->scales = MLC_NEW(arena, float, padded);
    ranker->intercepts = outputs->intercepts = MLC_NEW(arena, float, padded);
    if (ranker->dense_width > 0) {
        ranker->dense_scales = outputs->dense_scales = MLC_NEW(arena, float, count);
        ranker->dense_weights = outputs->dense = mlc_alloc(arena, count, ranker->dense_width);
        if (!outputs->dense_scales || !outputs->dense)
            return false;
    }
    return outputs->scales && outputs->intercepts;
}

/* With NULL matches, it trains every level. */
bool mlc_fit_cluster_rankers(MlcArena *arena, const MlcExamples *examples, const MlcLists *matches,
                             const MlcRankerOptions *options, MlcSpan span, MlcRanker *ranker)
{
    MLC_SCRATCH(scratch, arena->ctx);
    Fitting fitting = {
        .scratch = &scratch,
        .examples = examples,
        .options = options,
        .ranker = ranker,
        .given_matches = matches,
        .nodes = MLC_NEW(&scratch, MlcNodeWeights, ranker->tree.node_count),
    };
    ranker->loss = options->solver.loss;
    if (!fitting.nodes || !start_outputs(arena, examples->rows, ranker, &fitting.outputs))
        return false;
    if (!find_rows_under(&fitting))
        return false;
    if (!fit_all_levels(&fitting, mlc_subspan(span, 0, 1 - PACKING_FRACTION)))
        return false;
    return mlc_pack_ranker(arena, fitting.nodes, &scratch, ranker);
}

bool mlc_fit_ranker(MlcArena *arena, const MlcExamples *examples, const MlcRankerOptions *options,
                    MlcSpan span, MlcRanker *ranker)
{
    return mlc_fit_cluster_rankers(arena, examples, NULL, options, span, ranker);
}
