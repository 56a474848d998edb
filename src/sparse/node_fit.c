#include "sparse/node_fit.h"

#include "base/cpu.h"
#include "base/parallel.h"
#include "sparse/dense.h"
#include "sparse/ranker.h"

/* In MlcNodeFitter.numbers: the feature is in one row only, and the rest is its local number. */
#define SINGLE 0x80000000U

#define ENTRIES_BETWEEN_POLLS 65536

/*
 * A node with more entries than this is gathered and solved in windows, which can be spilled. They
 * take turns at runs of rows, since the rows may be sorted by label.
 */
#define WINDOW_ENTRIES ((size_t)2 << 20)
#define RUN_ROWS 32

struct MlcNodeFitter {
    MlcArena *scratch;
    uint32_t *numbers;    /* [matrix columns]: a count, then a number; all zero between nodes */
    uint64_t *present;    /* a bit for each matrix column; likewise */
    uint64_t *used_words; /* a bit for each word of present; likewise */
    uint32_t *positions;  /* [matrix rows]: the row's place in this node */

    MlcIds features; /* the node's, ascending; an index into it is a local number */
    MLC_VECTOR(MlcWeightSource) sources; /* by local number */
    uint32_t shared_count;               /* features in more than one row: the solver's */
    MlcIds row_ids;
    MLC_VECTOR(MlcSolverRow) rows;
    uint32_t window_rows;
    MLC_VECTOR(MlcEntry) entries; /* of one window */
    MLC_VECTOR(const float *) dense_rows;

    MLC_VECTOR(MlcTargets) targets;
    MlcIds order;
    MLC_VECTOR(MlcLanes) lanes; /* the solver's weights, its duals, and its dense weights */

    MLC_VECTOR(int8_t) quantized; /* [blocks][local features][lanes] */
    MLC_VECTOR(uint16_t) nonzero; /* [blocks][local features] */
    MLC_VECTOR(uint16_t) totals;  /* [local features]: the weights that are not zero */
    MlcPool results;
};

/* Like MLC_RESERVE, but the contents are dropped: nothing is copied, and no room is spare. */
#define RENEW(fitter, vector, wanted)                                                              \
    ((vector)->capacity = (size_t)(wanted) < (vector)->capacity ? (vector)->capacity : 0,          \
     MLC_RESERVE((fitter)->scratch, vector, (size_t)(wanted) + 1))

MlcNodeFitter *mlc_node_fitter_create(MlcArena *scratch, const MlcMatrix *matrix)
{
    MlcNodeFitter *fitter = MLC_NEW(scratch, MlcNodeFitter, 1);
    if (!fitter)
        return NULL;
    fitter->scratch = scratch;
    fitter->numbers = MLC_NEW(scratch, uint32_t, matrix->column_count);
    fitter->present = MLC_NEW(scratch, uint64_t, mlc_divide_up(matrix->column_count, 64));
    fitter->used_words = MLC_NEW(scratch, uint64_t, matrix->column_count / (64 * 64) + 1);
    fitter->positions = MLC_NEW(scratch, uint32_t, matrix->row_count);
    return fitter->numbers && fitter->present && fitter->used_words && fitter->positions ? fitter
                                                                                         : NULL;
}

static void add_row(MlcNodeFitter *fitter, const MlcNodeProblem *problem, uint32_t row)
{
    uint32_t position = (uint32_t)fitter->row_ids.count++;
    fitter->row_ids.items[position] = row;
    fitter->positions[row] = position;
    fitter->rows.items[position] =
        (MlcSolverRow){.count = problem->matrix->rows[row].count,
                       .cost = problem->cost * problem->row_weights[row]};
}

static bool list_rows(MlcNodeFitter *fitter, const MlcNodeProblem *problem)
{
    MlcList rows = problem->rows;
    size_t count = (size_t)rows.count + problem->positive_rows.count, entry_count = 0;
    for (uint32_t i = 0; i < rows.count; i++)
        entry_count += problem->matrix->rows[rows.ids[i]].count;
    size_t windows = entry_count / WINDOW_ENTRIES + 1;
    if (!RENEW(fitter, &fitter->row_ids, count) || !RENEW(fitter, &fitter->rows, count) ||
        !RENEW(fitter, &fitter->targets, count) || !RENEW(fitter, &fitter->order, count))
        return false;
    fitter->window_rows = (uint32_t)MLC_MAX(mlc_divide_up(count, windows), 1);
    fitter->row_ids.count = 0;
    for (size_t window = 0; window < windows; window++) {
        for (size_t run = window * RUN_ROWS; run < rows.count; run += windows * RUN_ROWS) {
            for (size_t i = run; i < MLC_MIN(run + RUN_ROWS, rows.count); i++)
                add_row(fitter, problem, rows.ids[i]);
        }
    }
    for (uint32_t i = 0; i < problem->positive_rows.count; i++)
        add_row(fitter, problem, problem->positive_rows.ids[i]);
    return true;
}

static size_t window_count(const MlcNodeFitter *fitter)
{
    return mlc_divide_up(fitter->row_ids.count, fitter->window_rows);
}

static MlcRange rows_of(const MlcNodeFitter *fitter, size_t window)
{
    return mlc_batch(window, fitter->window_rows, fitter->row_ids.count);
}

/* Lays the rows' entries end to end, so that the passes over them can look ahead. */
static bool copy_window(MlcNodeFitter *fitter, const MlcMatrix *matrix, size_t window)
{
    MlcRange rows = rows_of(fitter, window);
    size_t count = 0;
    for (size_t at = rows.from; at < rows.to; at++)
        count += fitter->rows.items[at].count;
    if (!RENEW(fitter, &fitter->entries, count + MLC_LOOK_AHEAD))
        return false;
    fitter->entries.count = count;
    MlcList ids = {fitter->row_ids.items + rows.from, (uint32_t)(rows.to - rows.from)};
    return mlc_copy_rows(fitter->scratch->ctx, matrix, ids, fitter->entries.items);
}

static bool count_window(MlcNodeFitter *fitter, uint32_t column_count)
{
    size_t entry_count = fitter->entries.count, feature_count = fitter->features.count;
    if (!MLC_RESERVE(fitter->scratch, &fitter->features,
                     MLC_MIN(feature_count + entry_count, column_count) + MLC_LOOK_AHEAD))
        return false;
    uint32_t *numbers = fitter->numbers, *features = fitter->features.items;
    const MlcEntry *entries = fitter->entries.items;
    for (size_t from = 0; from < entry_count; from += ENTRIES_BETWEEN_POLLS) {
        if (!mlc_poll(fitter->scratch->ctx))
            return false;
        for (size_t i = from; i < MLC_MIN(from + ENTRIES_BETWEEN_POLLS, entry_count); i++) {
            __builtin_prefetch(&numbers[entries[i + MLC_LOOK_AHEAD].column]);
            features[feature_count] = entries[i].column;
            feature_count += numbers[entries[i].column]++ == 0;
        }
    }
    memset(features + feature_count, 0, MLC_LOOK_AHEAD * sizeof(*features));
    fitter->features.count = feature_count;
    return true;
}

static bool count_features(MlcNodeFitter *fitter, const MlcMatrix *matrix)
{
    fitter->features.count = 0;
    for (size_t window = 0; window < window_count(fitter); window++) {
        if (!copy_window(fitter, matrix, window) || !count_window(fitter, matrix->column_count))
            return false;
    }
    return true;
}

/*
 * Common features then sit together in the solver, and the result is in order. The bitmap has two
 * levels, so that a small node does not pay for the whole vocabulary.
 */
static void sort_features(MlcNodeFitter *fitter)
{
    uint32_t *features = fitter->features.items;
    uint64_t *present = fitter->present, *used_words = fitter->used_words;
    for (size_t i = 0; i < fitter->features.count; i++) {
        uint32_t word = features[i] / 64;
        present[word] |= (uint64_t)1 << features[i] % 64;
        used_words[word / 64] |= (uint64_t)1 << word % 64;
    }
    for (uint32_t group = 0, sorted = 0; sorted < fitter->features.count; group++) {
        for (uint64_t words = used_words[group]; words; words &= words - 1) {
            uint32_t word = group * 64 + (uint32_t)__builtin_ctzll(words);
            for (uint64_t bits = present[word]; bits; bits &= bits - 1)
                features[sorted++] = word * 64 + (uint32_t)__builtin_ctzll(bits);
            present[word] = 0;
        }
        used_words[group] = 0;
    }
}

static bool number_features(MlcNodeFitter *fitter)
{
    /* One spare source takes the writes that gather_row makes for shared features. */
    if (!RENEW(fitter, &fitter->sources, fitter->features.count + 1))
        return false;
    uint32_t shared = 0;
    for (uint32_t local = 0; local < fitter->features.count; local++) {
        __builtin_prefetch(&fitter->numbers[fitter->features.items[local + MLC_LOOK_AHEAD]]);
        uint32_t *number = &fitter->numbers[fitter->features.items[local]];
        bool is_shared = *number > 1;
        fitter->sources.items[local] = (MlcWeightSource){shared, 1};
        *number = is_shared ? shared : local | SINGLE;
        shared += is_shared;
    }
    fitter->shared_count = shared;
    return true;
}

/* Moves the shared features down to entries, and points each single one at this row's duals. */
static MlcSolverRow gather_row(const MlcNodeFitter *fitter, MlcSparseRow row, uint32_t position,
                               MlcEntry *entries)
{
    const uint32_t *numbers = fitter->numbers;
    MlcWeightSource *sources = fitter->sources.items;
    uint32_t spare = (uint32_t)fitter->features.count, duals = fitter->shared_count + position;
    MlcSolverRow gathered = {.entries = entries};
    for (uint32_t i = 0; i < row.count; i++) {
        __builtin_prefetch(&numbers[row.entries[i + MLC_LOOK_AHEAD].column]);
        uint32_t number = numbers[row.entries[i].column], is_single = number >> 31;
        float value = row.entries[i].value;
        entries[gathered.count] = (MlcEntry){number, value};
        gathered.count += !is_single;
        sources[spare ^ ((spare ^ (number & ~SINGLE)) & (0U - is_single))] =
            (MlcWeightSource){duals, value};
        gathered.squares += value * value;
        gathered.own_squares += value * value * (float)is_single;
    }
    return gathered;
}

/* From fitter->entries to entries, which may be the same. */
static bool gather_window(MlcNodeFitter *fitter, const MlcNodeProblem *problem, size_t window,
                          MlcEntry *entries)
{
    MlcRange rows = rows_of(fitter, window);
    MlcSparseRow copied = {fitter->entries.items, 0};
    for (size_t at = rows.from; at < rows.to; at++) {
        if (!mlc_poll_at(fitter->scratch->ctx, at))
            return false;
        copied = (MlcSparseRow){copied.entries + copied.count, fitter->rows.items[at].count};
        float cost = fitter->rows.items[at].cost;
        MlcSolverRow row = gather_row(fitter, copied, (uint32_t)at, entries);
        row.squares += problem->solver.bias * problem->solver.bias;
        row.cost = cost;
        fitter->rows.items[at] = row;
        entries += row.count;
    }
    return true;
}

/* The last window stays in place, and the others go to arena. A single one is copied already. */
static bool gather_rows(MlcNodeFitter *fitter, const MlcNodeProblem *problem, MlcArena *arena)
{
    size_t windows = window_count(fitter);
    for (size_t window = 0; window < windows; window++) {
        if (windows > 1 && !copy_window(fitter, problem->matrix, window))
            return false;
        bool is_last = window + 1 == windows;
        MlcEntry *entries =
            is_last ? fitter->entries.items : MLC_NEW(arena, MlcEntry, fitter->entries.count + 1);
        if (!entries || !gather_window(fitter, problem, window, entries))
            return false;
        if (!is_last)
            mlc_seal(arena, entries);
    }
    for (size_t local = 0; local < fitter->features.count; local++) {
        __builtin_prefetch(&fitter->numbers[fitter->features.items[local + MLC_LOOK_AHEAD]]);
        fitter->numbers[fitter->features.items[local]] = 0;
    }
    return true;
}

static bool gather_dense_rows(MlcNodeFitter *fitter, MlcDense dense)
{
    if (!RENEW(fitter, &fitter->dense_rows, fitter->row_ids.count))
        return false;
    for (size_t at = 0; at < fitter->row_ids.count; at++) {
        if (!mlc_poll_at(fitter->scratch->ctx, at))
            return false;
        const float *values = mlc_dense_row(dense, fitter->row_ids.items[at]);
        fitter->dense_rows.items[at] = values;
        fitter->rows.items[at].squares += mlc_dense_dot(values, values, dense.width);
    }
    return true;
}

static void set_targets(MlcNodeFitter *fitter, const MlcNodeProblem *problem, uint32_t first_output,
                        uint32_t lanes)
{
    MlcTargets *targets = fitter->targets.items;
    uint16_t all_lanes = (uint16_t)((1U << lanes) - 1);
    for (size_t at = 0; at < fitter->row_ids.count; at++)
        targets[at] = (MlcTargets){0, at < problem->rows.count ? all_lanes : 0};
    for (uint32_t lane = 0; lane < lanes; lane++) {
        MlcList positives = mlc_list(problem->positives, first_output + lane);
        for (uint32_t i = 0; i < positives.count; i++) {
            MlcTargets *target = &targets[fitter->positions[positives.ids[i]]];
            target->positive |= (uint16_t)(1U << lane);
            target->trained |= (uint16_t)(1U << lane);
        }
    }
}

static bool fit_block(MlcNodeFitter *fitter, const MlcNodeProblem *problem, uint32_t block,
                      const MlcOutputWeights *outputs)
{
    MlcContext *ctx = fitter->scratch->ctx;
    uint32_t first_output = problem->first_output + block * MLC_LANES;
    uint32_t lanes = MLC_MIN(MLC_LANES, problem->width - block * MLC_LANES);
    set_targets(fitter, problem, first_output, lanes);
    MlcBlockProblem solving = {
        .options = problem->solver,
        .rows = fitter->rows.items,
        .targets = fitter->targets.items,
        .row_count = (uint32_t)fitter->row_ids.count,
        .window_rows = fitter->window_rows,
        .feature_count = fitter->shared_count,
        .weights = fitter->lanes.items,
        .duals = fitter->lanes.items + fitter->shared_count,
        .dense_rows = fitter->dense_rows.items,
        .dense_width = problem->matrix->dense.width,
        .dense_weights = fitter->lanes.items + fitter->shared_count + fitter->row_ids.count,
    };
    if (!mlc_solve_block(ctx, &solving, mlc_derive_seed(problem->seed, first_output),
                         fitter->order.items))
        return false;

    size_t count = fitter->features.count;
    MlcQuantizing quantizing = {
        .lanes = fitter->lanes.items,
        .sources = fitter->sources.items,
        .count = count,
        .threshold = problem->threshold,
        .weights = (int8_t(*)[MLC_LANES])fitter->quantized.items + block * count,
        .nonzero = fitter->nonzero.items + block * count,
    };
    MLC_PICK_KERNEL(ctx, mlc_quantize_avx2, mlc_quantize_portable)(&quantizing);
    memcpy(outputs->scales + first_output, quantizing.scales.of, lanes * sizeof(float));
    memcpy(outputs->intercepts + first_output, solving.intercept.of, lanes * sizeof(float));
    for (size_t lane = 0, width = solving.dense_width; width > 0 && lane < lanes; lane++)
        outputs->dense_scales[first_output + lane] =
            mlc_quantize_dense(solving.dense_weights, width, (int)lane,
                               outputs->dense + (first_output + lane) * width);
    return true;
}

/* Written so that the compiler can vectorise it on any CPU. */
static inline uint16_t count_bits(uint16_t bits)
{
    bits = (uint16_t)(bits - (bits >> 1 & 0x5555));
    bits = (uint16_t)((bits & 0x3333) + (bits >> 2 & 0x3333));
    bits = (uint16_t)((bits + (bits >> 4)) & 0x0F0F);
    return (uint16_t)((bits + (bits >> 8)) & 0x1F);
}

/* A dense row is quicker to add, so it is chosen even where it is up to twice the size. */
static inline uint32_t form_for(uint32_t weights, uint32_t width)
{
    return weights > MLC_MIN(MLC_MAX_THIN_WEIGHTS, width / 4) ? MLC_DENSE_FORM : weights;
}

/* A dense row may overrun its end by less than a block. */
static void write_row(const MlcNodeFitter *fitter, size_t local, uint32_t blocks, uint32_t form,
                      uint8_t *bytes)
{
    size_t stride = fitter->features.count;
    const int8_t *weights = fitter->quantized.items + local * MLC_LANES;
    if (form == MLC_DENSE_FORM) {
        for (size_t block = 0; block < blocks; block++)
            memcpy(bytes + block * MLC_LANES, weights + block * stride * MLC_LANES, MLC_LANES);
        return;
    }
    for (size_t first = 0; first < blocks; first += 4) {
        uint64_t outputs = 0;
        for (size_t block = first; block < MLC_MIN(blocks, first + 4); block++)
            outputs |= (uint64_t)fitter->nonzero.items[block * stride + local]
                       << (block - first) * MLC_LANES;
        for (; outputs; outputs &= outputs - 1) {
            size_t output = first * MLC_LANES + (size_t)__builtin_ctzll(outputs);
            *bytes++ = (uint8_t)output;
            *bytes++ =
                (uint8_t)weights[output / MLC_LANES * stride * MLC_LANES + output % MLC_LANES];
        }
    }
}

static bool collect_weights(MlcNodeFitter *fitter, uint32_t width, uint32_t blocks, MlcArena *arena,
                            MlcNodeWeights *weights)
{
    size_t count = fitter->features.count, row_count = 0, byte_count = 0;
    uint16_t *totals = fitter->totals.items;
    memset(totals, 0, count * sizeof(*totals));
    for (size_t block = 0; block < blocks; block++) {
        const uint16_t *nonzero = fitter->nonzero.items + block * count;
        for (size_t local = 0; local < count; local++)
            totals[local] += count_bits(nonzero[local]);
    }
    for (size_t local = 0; local < count; local++) {
        row_count += totals[local] > 0;
        byte_count += mlc_row_bytes(form_for(totals[local], width), width);
    }
    byte_count += row_count;
    if (byte_count > UINT32_MAX)
        return MLC_FAIL(arena->ctx, MLC_TOO_LARGE, "Raise min_weight or min_word_rows.",
                        "one node of the label tree has over 4 GB of weights");
    MlcWeightRow *rows = mlc_pool_take(arena, &fitter->results, (row_count + 1) * sizeof(*rows));
    uint8_t *bytes = mlc_pool_take(arena, &fitter->results, byte_count + MLC_LANES);
    if (!rows || !bytes)
        return false;

    /* Lists the local numbers first, so that no branch asks whether a feature has a weight. */
    for (uint32_t local = 0, listed = 0; local < count; local++) {
        rows[listed].feature = local;
        listed += totals[local] > 0;
    }
    for (size_t i = 0, offset = 0; i < row_count; i++) {
        if (!mlc_poll_at(arena->ctx, i))
            return false;
        uint32_t local = rows[i].feature, form = form_for(totals[local], width);
        rows[i] = (MlcWeightRow){fitter->features.items[local], (uint32_t)offset};
        bytes[offset++] = (uint8_t)form;
        write_row(fitter, local, blocks, form, bytes + offset);
        offset += mlc_row_bytes(form, width);
    }
    *weights = (MlcNodeWeights){rows, row_count, bytes};
    return true;
}

bool mlc_fit_node(MlcNodeFitter *fitter, const MlcNodeProblem *problem, MlcArena *arena,
                  MlcNodeWeights *weights, const MlcOutputWeights *outputs)
{
    MLC_SCRATCH(windows, arena->ctx);
    if (!list_rows(fitter, problem) || !count_features(fitter, problem->matrix))
        return false;
    sort_features(fitter);
    MlcDense dense = problem->matrix->dense;
    if (!number_features(fitter) || !gather_rows(fitter, problem, &windows) ||
        (dense.width > 0 && !gather_dense_rows(fitter, dense)))
        return false;

    uint32_t blocks = (uint32_t)mlc_divide_up(problem->width, MLC_LANES);
    size_t count = fitter->features.count;
    if (!RENEW(fitter, &fitter->lanes,
               fitter->shared_count + fitter->row_ids.count + dense.width) ||
        !RENEW(fitter, &fitter->quantized, count * blocks * MLC_LANES) ||
        !RENEW(fitter, &fitter->nonzero, count * blocks) || !RENEW(fitter, &fitter->totals, count))
        return false;
    for (uint32_t block = 0; block < blocks; block++) {
        if (!fit_block(fitter, problem, block, outputs))
            return false;
    }
    return collect_weights(fitter, problem->width, blocks, arena, weights);
}
