/*
 * A task takes a range of features, sorts their rows by feature, and writes each feature's records
 * from the last node to the first. Children then come before their parents, which link back.
 */
#include "sparse/ranker_pack.h"

#include <math.h>

#include "base/parallel.h"

#define COPY_BYTES 16
#define NODES_AHEAD 8

typedef struct NodeRow {
    uint32_t node;
    const uint8_t *bytes; /* its form first */
} NodeRow;

/* A record that waits for its parent's. */
typedef struct Written {
    uint32_t node, parent;
    uint64_t place;
} Written;

typedef struct Packer {
    _Alignas(MLC_CACHE_LINE) MLC_VECTOR(size_t) starts;
    MLC_VECTOR(NodeRow) rows;
    MlcRange *node_ranges; /* [nodes]: which of a node's rows are in the task */
    Written *queue;        /* [nodes] */
    MlcBytes records;
    MlcPool pieces;
} Packer;

typedef struct Piece {
    uint8_t *bytes;
    size_t length, offset;
} Piece;

typedef struct Packing {
    MlcArena *scratch;
    const MlcTree *tree;
    const uint32_t *parents;
    const MlcNodeWeights *nodes;
    uint32_t feature_count;
    Packer *packers;
    Piece *pieces; /* by task */
    uint64_t
        *roots; /* until the pieces are joined: within the piece, plus MLC_EMPTY_RECORD_BYTES */
    uint8_t *records;
} Packing;

/* Common features come first and have the most rows, so the ranges grow. */
#define RANGE_GROWTH 64

static MlcRange features_of(const Packing *packing, size_t task)
{
    return (MlcRange){MLC_MIN(task * task * RANGE_GROWTH, packing->feature_count),
                      MLC_MIN((task + 1) * (task + 1) * RANGE_GROWTH, packing->feature_count)};
}

/* It gallops from low, since the row is seldom far on and each probe is a cache miss. */
static size_t first_row_from(const MlcNodeWeights *node, size_t low, size_t feature)
{
    size_t high = low;
    for (size_t step = 1; high < node->count && node->rows[high].feature < feature; step *= 4) {
        low = high + 1;
        high = MLC_MIN(high + step, node->count);
    }
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (node->rows[middle].feature < feature)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static inline void prefetch_node_rows(const MlcNodeWeights *node, size_t from)
{
    for (size_t line = 0; line < 4; line++)
        __builtin_prefetch((const void *)((uintptr_t)node->rows + from * sizeof(MlcWeightRow) +
                                          line * MLC_CACHE_LINE));
}

/* Leaves the rows of feature features.from + i at starts[i] up to starts[i + 1], last node first.
 */
static bool sort_rows(const Packing *packing, Packer *packer, MlcRange features)
{
    size_t count = features.to - features.from;
    if (!MLC_RESERVE(packing->scratch, &packer->starts, count + 2))
        return false;
    size_t *starts = memset(packer->starts.items, 0, (count + 2) * sizeof(size_t));
    for (uint32_t node = 0; node < packing->tree->node_count; node++) {
        const MlcNodeWeights *weights = &packing->nodes[node];
        if (node + NODES_AHEAD < packing->tree->node_count)
            prefetch_node_rows(&weights[NODES_AHEAD], packer->node_ranges[node + NODES_AHEAD].to);
        /* A worker gets its tasks in ascending order. */
        size_t from = first_row_from(weights, packer->node_ranges[node].to, features.from);
        size_t to = from;
        for (; to < weights->count && weights->rows[to].feature < features.to; to++)
            starts[weights->rows[to].feature - features.from + 2]++;
        packer->node_ranges[node] = (MlcRange){from, to};
    }
    for (size_t i = 0; i < count; i++)
        starts[i + 2] += starts[i + 1];

    if (!MLC_RESERVE(packing->scratch, &packer->rows, starts[count + 1] + 1 + MLC_LOOK_AHEAD))
        return false;
    for (uint32_t node = packing->tree->node_count; node-- > 0;) {
        if (node >= NODES_AHEAD)
            prefetch_node_rows(&packing->nodes[node - NODES_AHEAD],
                               packer->node_ranges[node - NODES_AHEAD].from);
        for (size_t i = packer->node_ranges[node].from; i < packer->node_ranges[node].to; i++) {
            MlcWeightRow row = packing->nodes[node].rows[i];
            packer->rows.items[starts[row.feature - features.from + 1]++] =
                (NodeRow){node, packing->nodes[node].bytes + row.offset};
        }
    }
    return true;
}

/* children run from the last to the first. Returns the end of what it wrote. */
static uint8_t *write_links(const MlcTree *tree, uint32_t node, uint64_t offset,
                            const Written *children, size_t count, uint8_t *at)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < count; i++)
        mask |= (uint64_t)1 << (children[i].node - tree->first_output[node]);
    memcpy(at, &mask, sizeof(mask));
    at += mlc_mask_bytes(mlc_tree_width(tree, node));
    for (size_t i = count; i-- > 0; at += sizeof(uint32_t)) {
        /* The limit on labels keeps one feature's records within a link's reach. */
        uint64_t distance = offset - (children[i].place >> MLC_FORM_BITS);
        uint32_t link = (uint32_t)(distance << MLC_FORM_BITS | (children[i].place & MLC_FORM_MASK));
        memcpy(at, &link, sizeof(link));
    }
    return at;
}

/* Appends a record, and gives its place. */
static inline bool write_record(const Packing *packing, MlcBytes *records, NodeRow row,
                                const Written *children, size_t child_count, uint64_t *place)
{
    enum {
        MOST_BYTES = MLC_MAX_LEAF_SIZE + (MLC_MAX_BRANCHING + 2) * sizeof(uint32_t)
    };
    if (!MLC_RESERVE(packing->scratch, records, records->count + MOST_BYTES))
        return false;
    size_t offset = records->count;
    uint32_t form = *row.bytes++;
    size_t row_bytes = mlc_row_bytes(form, mlc_tree_width(packing->tree, row.node));
    uint8_t *at = records->items + offset;
    for (size_t copied = 0; copied < row_bytes; copied += COPY_BYTES)
        memcpy(at + copied, row.bytes + copied, COPY_BYTES);
    at += row_bytes;
    if (row.node < mlc_first_leaf(packing->tree))
        at = write_links(packing->tree, row.node, offset, children, child_count, at);
    records->count = (size_t)(at - records->items);
    *place = offset << MLC_FORM_BITS | form;
    return true;
}

/* Merges the feature's own rows with the parents of what is written, both last node first. */
static bool write_feature(const Packing *packing, Packer *packer, const NodeRow *row,
                          const NodeRow *end, uint64_t *root)
{
    static const uint8_t no_weights[1];
    Written *head = packer->queue, *tail = head;
    for (uint32_t node = UINT32_MAX; node > 0;) {
        node = MLC_MAX(row < end ? row->node : 0, head < tail ? head->parent : 0);
        __builtin_prefetch(row[MLC_LOOK_AHEAD].bytes);
        NodeRow own = row < end && row->node == node ? *row++ : (NodeRow){node, no_weights};
        const Written *children = head;
        while (head < tail && head->parent == node)
            head++;
        if (!write_record(packing, &packer->records, own, children, (size_t)(head - children),
                          root))
            return false;
        *tail++ = (Written){node, packing->parents[node], *root};
    }
    return true;
}

static bool pack_range(void *context, size_t task, int worker)
{
    const Packing *packing = context;
    Packer *packer = &packing->packers[worker];
    if (!packer->queue) {
        packer->queue = MLC_NEW(packing->scratch, Written, packing->tree->node_count);
        packer->node_ranges = MLC_NEW(packing->scratch, MlcRange, packing->tree->node_count);
    }
    MlcRange features = features_of(packing, task);
    if (!packer->queue || !packer->node_ranges || !sort_rows(packing, packer, features) ||
        !MLC_RESERVE(packing->scratch, &packer->records, MLC_EMPTY_RECORD_BYTES))
        return false;

    /* Starting past 0 keeps that place for the features that have no record. */
    packer->records.count = MLC_EMPTY_RECORD_BYTES;
    const size_t *start = packer->starts.items;
    for (size_t feature = features.from; feature < features.to; feature++, start++) {
        const NodeRow *rows = packer->rows.items;
        if (start[0] < start[1] && !write_feature(packing, packer, rows + start[0], rows + start[1],
                                                  &packing->roots[feature]))
            return false;
    }
    Piece *piece = &packing->pieces[task];
    piece->length = packer->records.count - MLC_EMPTY_RECORD_BYTES;
    piece->bytes = mlc_pool_take(packing->scratch, &packer->pieces, piece->length);
    if (piece->bytes)
        memcpy(piece->bytes, packer->records.items + MLC_EMPTY_RECORD_BYTES, piece->length);
    return piece->bytes != NULL;
}

static bool join_piece(void *context, size_t task, int worker)
{
    (void)worker;
    const Packing *packing = context;
    const Piece *piece = &packing->pieces[task];
    memcpy(packing->records + piece->offset, piece->bytes, piece->length);
    uint64_t shift = (uint64_t)(piece->offset - MLC_EMPTY_RECORD_BYTES) << MLC_FORM_BITS;
    MlcRange features = features_of(packing, task);
    for (size_t feature = features.from; feature < features.to; feature++)
        packing->roots[feature] += packing->roots[feature] ? shift : 0;
    return true;
}

bool mlc_pack_ranker(MlcArena *arena, const MlcNodeWeights *nodes, MlcArena *spent,
                     MlcRanker *ranker)
{
    MlcContext *ctx = arena->ctx;
    MLC_SCRATCH(scratch, ctx);
    size_t tasks = (size_t)sqrt((double)ranker->feature_count / RANGE_GROWTH) + 1;
    Packing packing = {
        .scratch = &scratch,
        .tree = &ranker->tree,
        .parents = mlc_tree_parents(&scratch, &ranker->tree),
        .nodes = nodes,
        .feature_count = ranker->feature_count,
        .packers = MLC_NEW(&scratch, Packer, ctx->threads),
        .pieces = MLC_NEW(&scratch, Piece, tasks),
        .roots = MLC_NEW(arena, uint64_t, ranker->feature_count),
    };
    if (!packing.parents || !packing.packers || !packing.pieces || !packing.roots ||
        !mlc_parallel(ctx, tasks, pack_range, &packing))
        return false;
    if (spent)
        mlc_arena_release(spent);

    size_t total = MLC_EMPTY_RECORD_BYTES;
    for (size_t task = 0; task < tasks; task++) {
        packing.pieces[task].offset = total;
        total += packing.pieces[task].length;
    }
    packing.records = mlc_alloc(arena, total + MLC_IMAGE_SLACK, 1);
    ranker->roots = packing.roots;
    ranker->records = packing.records;
    ranker->record_bytes = total;
    if (!packing.records || !mlc_parallel(ctx, tasks, join_piece, &packing))
        return false;
    mlc_seal(arena, packing.records);
    return true;
}
