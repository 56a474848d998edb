#include "sparse/cluster.h"

#include <math.h>

#include "base/order.h"
#include "base/parallel.h"
#include "base/random.h"
#include "sparse/dense.h"

/* Without leaves_self_out, a split is settled once no more than one label in this many moves. */
#define SETTLED_ONE_IN 50

enum {
    LEFT,
    RIGHT
};

/* One column of the two halves' sums. Side by side, one load serves both dot products. */
typedef float Pair __attribute__((vector_size(2 * sizeof(float))));

/* Sibling nodes, in [from, to), whose labels are not yet divided among them. */
typedef struct Group {
    uint32_t from, to;
} Group;

typedef MLC_VECTOR(Group) Groups;

/*
 * A thread's copy of one split's embeddings, end to end and with their columns renumbered. Every
 * round reads them, and in the whole matrix they and their sums would be too scattered for a cache.
 */
typedef struct Copy {
    _Alignas(MLC_CACHE_LINE) uint32_t *numbers; /* [columns]: 1 + the new one; 0 between splits */
    uint32_t *columns;                          /* by new number */
    MLC_VECTOR(MlcSparseRow) rows;
    MLC_VECTOR(MlcEntry) entries;
    MLC_VECTOR(Pair) sums;
} Copy;

typedef struct Clusterer {
    MlcArena *scratch;
    const MlcMatrix *embeddings;
    const MlcClusterOptions *options;
    const MlcTree *tree;
    const Group *wave;
    Copy *copies;        /* [workers] */
    MlcDense dense_sums; /* [workers][2 halves]; all zero between splits */
    float *own_dots;     /* [labels]: each embedding's with itself, or 0 unless leaves_self_out */

    /* By slot. A split uses only its own stretch of each. */
    uint32_t *labels;
    uint8_t *sides;
    Pair *dots;
    uint64_t *order;
} Clusterer;

typedef struct Split {
    MlcContext *ctx;
    const MlcSparseRow *rows; /* by member */
    Pair *sums;
    MlcDense dense, dense_sums; /* by label, and by half */
    uint32_t count, left_count;
    uint32_t *labels;
    uint8_t *sides;
    Pair *dots;
    uint64_t *order;
} Split;

static bool copy_members(MlcArena *scratch, const MlcMatrix *embeddings, Copy *copy, Split *split)
{
    if (!copy->numbers) {
        copy->numbers = MLC_NEW(scratch, uint32_t, embeddings->column_count);
        copy->columns = MLC_NEW(scratch, uint32_t, (size_t)embeddings->column_count + 1);
    }
    size_t entry_count = 0;
    if (!copy->numbers || !copy->columns || !MLC_RESERVE(scratch, &copy->rows, split->count))
        return false;
    for (uint32_t i = 0; i < split->count; i++)
        entry_count += copy->rows.items[i].count = embeddings->rows[split->labels[i]].count;
    if (!MLC_RESERVE(scratch, &copy->entries, entry_count + MLC_LOOK_AHEAD) ||
        !mlc_copy_rows(split->ctx, embeddings, (MlcList){split->labels, split->count},
                       copy->entries.items))
        return false;

    uint32_t *numbers = copy->numbers, *columns = copy->columns, used = 0;
    MlcEntry *next = copy->entries.items;
    for (uint32_t i = 0; i < split->count; i++) {
        if (!mlc_poll_at(split->ctx, i))
            return false;
        copy->rows.items[i].entries = next;
        for (const MlcEntry *end = next + copy->rows.items[i].count; next < end; next++) {
            __builtin_prefetch(&numbers[next[MLC_LOOK_AHEAD].column]);
            uint32_t number = numbers[next->column], is_new = number == 0;
            columns[used] = next->column;
            used += is_new;
            numbers[next->column] = number |= used & (0U - is_new);
            next->column = number - 1;
        }
    }
    for (uint32_t i = 0; i < used; i++)
        numbers[columns[i]] = 0;
    if (!MLC_RESERVE(scratch, &copy->sums, used))
        return false;
    split->rows = copy->rows.items;
    split->sums = memset(copy->sums.items, 0, used * sizeof(Pair));
    return true;
}

static void add_to_sums(const Split *split, uint32_t member, Pair factors)
{
    MlcSparseRow row = split->rows[member];
    Pair *sums = split->sums;
    for (uint32_t i = 0; i < row.count; i++)
        sums[row.entries[i].column] += factors * row.entries[i].value;
    for (int side = LEFT; split->dense.width > 0 && side <= RIGHT; side++)
        mlc_dense_add(mlc_dense_row(split->dense_sums, side),
                      mlc_dense_row(split->dense, split->labels[member]), factors[side],
                      split->dense.width);
}

static void clear_sums(const Split *split, uint32_t member)
{
    MlcSparseRow row = split->rows[member];
    Pair *sums = split->sums;
    for (uint32_t i = 0; i < row.count; i++)
        sums[row.entries[i].column] = (Pair){0};
}

static void clear_dense_sums(const Split *split)
{
    memset(split->dense_sums.values, 0, 2 * sizeof(float) * split->dense.width);
}

static Pair dot_dense_sums(const Split *split, uint32_t member)
{
    const float *row = mlc_dense_row(split->dense, split->labels[member]);
    return (Pair){mlc_dense_dot(row, mlc_dense_row(split->dense_sums, LEFT), split->dense.width),
                  mlc_dense_dot(row, mlc_dense_row(split->dense_sums, RIGHT), split->dense.width)};
}

static Pair dot_sums(const Pair *sums, MlcSparseRow row)
{
    /* Four running totals, so that no addition waits for the one before. */
    Pair totals[4] = {0};
    const MlcEntry *entry = row.entries;
    uint32_t left = row.count;
    for (; left >= 4; left -= 4, entry += 4) {
        for (int i = 0; i < 4; i++)
            totals[i] += sums[entry[i].column] * entry[i].value;
    }
    for (; left > 0; left--, entry++)
        totals[0] += sums[entry->column] * entry->value;
    return (totals[0] + totals[1]) + (totals[2] + totals[3]);
}

static bool take_dots(const Split *split)
{
    for (uint32_t i = 0; i < split->count; i++) {
        if (!mlc_poll_at(split->ctx, i))
            return false;
        split->dots[i] = dot_sums(split->sums, split->rows[i]);
        if (split->dense.width > 0)
            split->dots[i] += dot_dense_sums(split, i);
    }
    return true;
}

/* What turns each half's sum into its centre. */
static Pair centre_scales(const Split *split, MlcClustering kind)
{
    if (kind == MLC_CLUSTER_PLAIN)
        return 1 / (Pair){(float)split->left_count, (float)(split->count - split->left_count)};
    /* A sum's squared length is the total of its members' dot products with it. */
    double squares[2] = {0};
    for (uint32_t i = 0; i < split->count; i++)
        squares[split->sides[i]] += split->dots[i][split->sides[i]];
    return (Pair){(float)(1 / sqrt(fmax(squares[LEFT], 1e-12))),
                  (float)(1 / sqrt(fmax(squares[RIGHT], 1e-12)))};
}

/* This follows centre_scales, which needs the whole dot products. */
static void subtract_own_dots(const Split *split, const float *own_dots)
{
    for (uint32_t i = 0; i < split->count; i++)
        split->dots[i][split->sides[i]] -= own_dots[split->labels[i]];
}

/* Puts the members most like the left centre, against the right, at the front of split->order. */
static void order_by_similarity(const Split *split, Pair scales)
{
    for (uint32_t i = 0; i < split->count; i++) {
        Pair similarity = split->dots[i] * scales;
        split->order[i] = mlc_order_key(similarity[RIGHT] - similarity[LEFT], i);
    }
    mlc_select_smallest(split->order, split->count, split->left_count);
}

/* The first round, whose centres are two members. */
static bool seed_halves(const Split *split, uint64_t seed)
{
    MlcRandom random = {seed};
    uint32_t left = mlc_random_below(&random, split->count);
    uint32_t right = (left + 1 + mlc_random_below(&random, split->count - 1)) % split->count;
    add_to_sums(split, left, (Pair){1, 0});
    add_to_sums(split, right, (Pair){0, 1});
    if (!take_dots(split))
        return false;
    clear_sums(split, left);
    clear_sums(split, right);
    clear_dense_sums(split);

    order_by_similarity(split, (Pair){1, 1});
    for (uint32_t rank = 0; rank < split->count; rank++)
        split->sides[(uint32_t)split->order[rank]] = rank >= split->left_count;
    for (uint32_t i = 0; i < split->count; i++) {
        if (!mlc_poll_at(split->ctx, i))
            return false;
        add_to_sums(split, i, split->sides[i] == LEFT ? (Pair){1, 0} : (Pair){0, 1});
    }
    return true;
}

/* Follows split->order, and returns how many members changed side. */
static uint32_t move_members(const Split *split)
{
    uint32_t moved = 0;
    for (uint32_t rank = 0; rank < split->count; rank++) {
        uint32_t member = (uint32_t)split->order[rank];
        uint8_t side = rank >= split->left_count;
        if (split->sides[member] != side) {
            split->sides[member] = side;
            add_to_sums(split, member, side == LEFT ? (Pair){1, -1} : (Pair){-1, 1});
            moved++;
        }
    }
    return moved;
}

/* Gathers each half's labels in the order they had, which is that of their rows in memory. */
static void finish_split(const Split *split)
{
    uint32_t next[2] = {0, split->left_count};
    clear_dense_sums(split);
    for (uint32_t i = 0; i < split->count; i++)
        split->order[next[split->sides[i]]++] = split->labels[i];
    for (uint32_t i = 0; i < split->count; i++)
        split->labels[i] = (uint32_t)split->order[i];
}

/*
 * A split is settled once a round moves no more labels than this. With leaves_self_out, a few keep
 * trading sides in a small split, and a large one goes on improving while a tiny fraction moves.
 */
static uint32_t most_settled_moves(const MlcClusterOptions *options, uint32_t count)
{
    return options->leaves_self_out ? (uint32_t)(sqrt(count) / 2) : count / SETTLED_ONE_IN;
}

static uint32_t middle_of(Group group)
{
    return group.from + (group.to - group.from) / 2;
}

static bool split_group(void *context, size_t task, int worker)
{
    const Clusterer *clusterer = context;
    const MlcClusterOptions *options = clusterer->options;
    Group group = clusterer->wave[task];
    uint32_t start = mlc_first_slot(clusterer->tree, group.from);
    uint32_t middle = mlc_first_slot(clusterer->tree, middle_of(group));
    Split split = {
        .ctx = clusterer->scratch->ctx,
        .dense = clusterer->embeddings->dense,
        .dense_sums = {mlc_dense_row(clusterer->dense_sums, 2 * (size_t)worker),
                       clusterer->dense_sums.width},
        .count = mlc_end_slot(clusterer->tree, group.to - 1) - start,
        .left_count = middle - start,
        .labels = clusterer->labels + start,
        .sides = clusterer->sides + start,
        .dots = clusterer->dots + start,
        .order = clusterer->order + start,
    };
    if (!copy_members(clusterer->scratch, clusterer->embeddings, &clusterer->copies[worker],
                      &split))
        return false;
    /* No two splits share a middle, so it names this one's random stream. */
    if (!seed_halves(&split, mlc_derive_seed(options->seed, middle)))
        return false;
    for (uint32_t round = 1; round < options->max_rounds; round++) {
        if (!take_dots(&split))
            return false;
        Pair scales = centre_scales(&split, options->kind);
        subtract_own_dots(&split, clusterer->own_dots);
        order_by_similarity(&split, scales);
        if (move_members(&split) <= most_settled_moves(options, split.count))
            break;
    }
    mlc_advance(split.ctx, split.count);
    finish_split(&split);
    return true;
}

/* A group of one inner node stands for that node's children. A group of one leaf is finished. */
static bool queue_group(MlcArena *scratch, const MlcTree *tree, Groups *wave, Group group)
{
    while (group.to - group.from == 1) {
        if (group.from >= mlc_first_leaf(tree))
            return true;
        group = (Group){tree->first_output[group.from], tree->first_output[group.to]};
    }
    return MLC_PUSH(scratch, wave, group);
}

static bool split_in_waves(Clusterer *clusterer)
{
    MlcArena *scratch = clusterer->scratch;
    Groups groups = {0};
    if (!queue_group(scratch, clusterer->tree, &groups, (Group){0, 1}))
        return false;
    for (size_t done = 0, end; done < (end = groups.count);) {
        clusterer->wave = groups.items + done;
        if (!mlc_parallel(scratch->ctx, end - done, split_group, clusterer))
            return false;
        for (; done < end; done++) {
            Group group = groups.items[done];
            uint32_t middle = middle_of(group);
            if (!queue_group(scratch, clusterer->tree, &groups, (Group){group.from, middle}) ||
                !queue_group(scratch, clusterer->tree, &groups, (Group){middle, group.to}))
                return false;
        }
    }
    return true;
}

/* Common labels then share solver blocks, and a search meets its best candidates first. */
static bool sort_leaves(MlcArena *scratch, const MlcTree *tree, const uint32_t *support,
                        uint32_t *labels)
{
    MlcSortItem *items = MLC_NEW(scratch, MlcSortItem, tree->label_count);
    if (!items)
        return false;
    for (uint32_t leaf = mlc_first_leaf(tree); leaf < tree->node_count; leaf++) {
        for (uint32_t slot = mlc_first_slot(tree, leaf); slot < mlc_end_slot(tree, leaf); slot++)
            items[slot] = (MlcSortItem){~support[labels[slot]], leaf, labels[slot]};
    }
    if (!mlc_sort_items(scratch->ctx, items, tree->label_count))
        return false;
    for (uint32_t slot = 0; slot < tree->label_count; slot++)
        labels[slot] = items[slot].payload;
    return true;
}

static bool take_own_dots(MlcContext *ctx, const MlcMatrix *embeddings, float *own_dots)
{
    for (uint32_t label = 0; label < embeddings->row_count; label++) {
        if (!mlc_poll_at(ctx, label))
            return false;
        MlcSparseRow row = embeddings->rows[label];
        for (uint32_t i = 0; i < row.count; i++)
            own_dots[label] += row.entries[i].value * row.entries[i].value;
        if (embeddings->dense.width > 0) {
            const float *dense = mlc_dense_row(embeddings->dense, label);
            own_dots[label] += mlc_dense_dot(dense, dense, embeddings->dense.width);
        }
    }
    return true;
}

bool mlc_cluster_labels(MlcArena *arena, const MlcMatrix *embeddings, const uint32_t *support,
                        const MlcClusterOptions *options, MlcSpan span, MlcTree *tree)
{
    MLC_SCRATCH(scratch, arena->ctx);
    uint32_t count = tree->label_count, width = embeddings->dense.width;
    Clusterer clusterer = {
        .scratch = &scratch,
        .embeddings = embeddings,
        .options = options,
        .tree = tree,
        .copies = MLC_NEW(&scratch, Copy, arena->ctx->threads),
        .dense_sums = {mlc_alloc(&scratch, 2 * (size_t)arena->ctx->threads, width * sizeof(float)),
                       width},
        .own_dots = MLC_NEW(&scratch, float, count),
        .labels = MLC_NEW(arena, uint32_t, count),
        .sides = MLC_NEW(&scratch, uint8_t, count),
        .dots = MLC_NEW(&scratch, Pair, count),
        .order = MLC_NEW(&scratch, uint64_t, count),
    };
    if (!clusterer.copies || !clusterer.dense_sums.values || !clusterer.own_dots ||
        !clusterer.labels || !clusterer.sides || !clusterer.dots || !clusterer.order ||
        (options->leaves_self_out && !take_own_dots(arena->ctx, embeddings, clusterer.own_dots)))
        return false;
    for (uint32_t label = 0; label < count; label++)
        clusterer.labels[label] = label;
    tree->labels = clusterer.labels;

    double splits_per_label = log2(mlc_cluster_count(tree));
    mlc_begin_phase(arena->ctx, "clustering the labels", span,
                    (uint64_t)(count * splits_per_label));
    return split_in_waves(&clusterer) && sort_leaves(&scratch, tree, support, clusterer.labels);
}
