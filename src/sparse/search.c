#include "sparse/search.h"

#include <math.h>

#include "base/cpu.h"
#include "base/top.h"
#include "sparse/dense.h"
#include "sparse/search_kernels.h"

#define KERNEL(search, name) MLC_PICK_KERNEL((search)->ctx, name##_avx2, name##_portable)

/* A node whose hits are known, and whose rows are on their way from memory. */
typedef struct Reached {
    uint32_t node, level;
    float score;
    size_t first_hit, hit_count;
} Reached;

typedef struct Search {
    MlcSearcher *searcher;
    MlcContext *ctx;
    const MlcRanker *ranker;
    const MlcTree *tree;
    const MlcSearchRequest *request;
    uint64_t beam;
    uint32_t opened[MLC_MAX_LEVELS];

    /*
     * Most of a search is spent waiting for memory. So a node that yields results is not scored
     * until the next node has been reached, which changes nothing but when the floor rises.
     */
    Reached delayed;
    bool has_delayed;
} Search;

static MlcHits hits_at(const Search *search, uint32_t node, size_t first_hit, size_t count)
{
    return (MlcHits){search->ranker->records, search->searcher->hits.items + first_hit, count,
                     mlc_tree_width(search->tree, node)};
}

static void prefetch_node(const Search *search, const Reached *reached)
{
    const MlcTree *tree = search->tree;
    MlcHits hits = hits_at(search, reached->node, reached->first_hit, reached->hit_count);
    bool is_leaf = reached->node >= mlc_first_leaf(tree);
    mlc_prefetch_hits(&hits, is_leaf);
    uint32_t first = tree->first_output[reached->node];
    for (uint32_t i = 0; i < hits.width; i += MLC_CACHE_LINE / sizeof(float)) {
        __builtin_prefetch(search->ranker->scales + first + i);
        __builtin_prefetch(search->ranker->intercepts + first + i);
    }
    __builtin_prefetch(is_leaf ? mlc_leaf_labels(tree, reached->node) : tree->first_output + first);
}

/* The intercepts of a node's outputs, each plus what the query's dense part adds to its margin. */
static const float *add_dense_margins(const Search *search, uint32_t first, uint32_t width)
{
    const MlcRanker *ranker = search->ranker;
    MlcSearcher *searcher = search->searcher;
    KERNEL(search, mlc_sum_dense)
    (ranker->dense_weights + (size_t)first * ranker->dense_width, searcher->dense.items,
     ranker->dense_width, width, searcher->sums);
    for (uint32_t i = 0; i < width; i++)
        searcher->offsets[i] = ranker->intercepts[first + i] + (float)searcher->sums[i] *
                                                                   (1.0F / MLC_HIT_ONE) *
                                                                   ranker->dense_scales[first + i];
    return searcher->offsets;
}

static void score_outputs(const Search *search, const Reached *reached, float *scores)
{
    const MlcRanker *ranker = search->ranker;
    MlcHits hits = hits_at(search, reached->node, reached->first_hit, reached->hit_count);
    uint32_t first = search->tree->first_output[reached->node];
    const float *offsets = ranker->dense_width > 0 ? add_dense_margins(search, first, hits.width)
                                                   : ranker->intercepts + first;
    KERNEL(search, mlc_sum_hits)(&hits, search->searcher->sums);
    MlcNodeSums sums = {search->searcher->sums, ranker->scales + first, offsets, hits.width,
                        ranker->loss,           reached->score};
    KERNEL(search, mlc_score_outputs)(&sums, scores);
}

/* A node without an eligible label is neither opened nor ranked, so it uses none of the beam. */
static bool is_ruled_out(const Search *search, uint32_t node)
{
    const MlcSearchRequest *request = search->request;
    if (!request->eligible || request->eligible_hash == 0)
        return request->eligible && !mlc_has_eligible_label(search->tree, node, request->eligible);

    /* The lowest bit is the answer, and the next tells it from an entry that was never set. */
    uint64_t stamp = request->eligible_hash << 2 | 2, *cached = &request->eligibility_cache[node];
    if ((*cached & ~(uint64_t)1) != stamp)
        *cached = stamp | !mlc_has_eligible_label(search->tree, node, request->eligible);
    return *cached & 1;
}

static void offer_outputs(const Search *search, const Reached *reached)
{
    const MlcTree *tree = search->tree;
    MlcTop *top = &search->searcher->top;
    float scores[MLC_MAX_LEAF_SIZE];
    score_outputs(search, reached, scores);

    uint32_t node = reached->node, width = mlc_tree_width(tree, node);
    const uint32_t *labels = node >= mlc_first_leaf(tree) ? mlc_leaf_labels(tree, node) : NULL;
    const bool *eligible = search->request->eligible;
    /* A short first stretch gives the floor a chance to rise before the rest is scanned. */
    for (uint32_t from = 0, count; from < width; from += count) {
        count = MLC_MIN(width - from, mlc_top_is_full(top) ? 64 : MLC_SCORE_STEP);
        uint64_t reaching = KERNEL(search, mlc_scores_reaching)(scores + from, count, top->floor);
        for (; reaching; reaching &= reaching - 1) {
            uint32_t output = from + (uint32_t)__builtin_ctzll(reaching);
            uint32_t id = labels ? labels[output] : tree->first_output[node] + output;
            if (!eligible || (labels ? eligible[id] : !is_ruled_out(search, id)))
                mlc_top_offer(top, (MlcCandidate){id, scores[output]});
        }
    }
}

static void score_delayed(Search *search)
{
    if (search->has_delayed && search->delayed.score >= search->searcher->top.floor)
        offer_outputs(search, &search->delayed);
    search->has_delayed = false;
}

/* Puts an open node on the frontier, unless all its children are taken. */
static void await_children(const Search *search, uint32_t index)
{
    MlcOpenNode *open = &search->searcher->open.items[index];
    open->next_child = KERNEL(search, mlc_best_score)(open->child_scores,
                                                      mlc_tree_width(search->tree, open->node));
    float score = open->child_scores[open->next_child];
    if (score > -INFINITY)
        mlc_heap_push(&search->searcher->frontier, (MlcCandidate){index, score});
}

static bool open_node(Search *search, Reached reached)
{
    MlcSearcher *searcher = search->searcher;
    search->opened[reached.level]++;
    searcher->hits.count += reached.hit_count;
    prefetch_node(search, &reached);
    score_delayed(search);
    if (reached.level + 1 == search->request->level) {
        search->delayed = reached;
        search->has_delayed = true;
        return true;
    }

    size_t index = searcher->open.count;
    if (!MLC_RESERVE(searcher->arena, &searcher->open, index + 1) ||
        !MLC_RESERVE(searcher->arena, &searcher->frontier, index + 1))
        return false;
    MlcOpenNode *open = &searcher->open.items[searcher->open.count++];
    open->node = reached.node;
    open->level = reached.level;
    open->first_hit = reached.first_hit;
    open->hit_count = reached.hit_count;
    score_outputs(search, &reached, open->child_scores);
    await_children(search, (uint32_t)index);
    return true;
}

static inline int16_t to_fixed_point(float value)
{
    value *= MLC_HIT_ONE;
    return (int16_t)(value + copysignf(0.5F, value));
}

/* Lists the root's hits first in searcher->hits, without counting them there. */
MLC_INLINE bool reach_root(const Search *search, MlcSparseRow query, Reached *root)
{
    MlcSearcher *searcher = search->searcher;
    uint32_t dense_width = search->ranker->dense_width;
    if (!MLC_RESERVE(searcher->arena, &searcher->hits, (size_t)query.count + 1) ||
        (dense_width > 0 && !MLC_RESERVE(searcher->arena, &searcher->dense, dense_width)))
        return false;
    for (uint32_t i = 0; i < dense_width; i++)
        searcher->dense.items[i] = to_fixed_point(search->request->dense[i]);

    const uint64_t *roots = search->ranker->roots;
    MlcHit *hits = searcher->hits.items;
    size_t count = 0;
    for (uint32_t i = 0; i < query.count; i++) {
        uint64_t place = roots[query.entries[i].column];
        hits[count] = mlc_make_hit(place, to_fixed_point(query.entries[i].value));
        count += place != 0;
    }
    *root = (Reached){.hit_count = count};
    return true;
}

static bool open_next_child(Search *search, MlcCandidate waiting)
{
    MlcSearcher *searcher = search->searcher;
    MlcOpenNode *parent = &searcher->open.items[waiting.id];
    uint32_t child = parent->next_child;
    Reached reached = {search->tree->first_output[parent->node] + child, parent->level + 1,
                       waiting.log_score, searcher->hits.count, 0};
    parent->child_scores[child] = -INFINITY;
    if (is_ruled_out(search, reached.node)) {
        await_children(search, waiting.id);
        return true;
    }
    if (!MLC_RESERVE(searcher->arena, &searcher->hits, searcher->hits.count + parent->hit_count))
        return false;
    MlcHits hits = hits_at(search, parent->node, parent->first_hit, parent->hit_count);
    reached.hit_count =
        KERNEL(search, mlc_descend)(&hits, child, searcher->hits.items + reached.first_hit);
    await_children(search, waiting.id);
    return open_node(search, reached);
}

static bool drain_frontier(Search *search)
{
    MlcSearcher *searcher = search->searcher;
    MlcCandidates *frontier = &searcher->frontier;
    for (size_t step = 0;
         frontier->count > 0 && frontier->items[0].log_score >= searcher->top.floor; step++) {
        if (!mlc_poll_at(search->ctx, step))
            return false;
        MlcCandidate waiting = mlc_heap_pop(frontier);
        bool has_room = search->opened[searcher->open.items[waiting.id].level + 1] < search->beam;
        if (has_room ? !open_next_child(search, waiting)
                     : !MLC_PUSH(searcher->arena, &searcher->parked, waiting))
            return false;
    }
    score_delayed(search);
    return true;
}

static Search start_search(MlcSearcher *searcher, const MlcRanker *ranker,
                           const MlcSearchRequest *request)
{
    searcher->hits.count = searcher->open.count = 0;
    searcher->frontier.count = searcher->parked.count = 0;
    return (Search){
        .searcher = searcher,
        .ctx = searcher->arena->ctx,
        .ranker = ranker,
        .tree = &ranker->tree,
        .request = request,
        .beam = request->beam,
    };
}

bool mlc_search(MlcSearcher *searcher, const MlcRanker *ranker, MlcSparseRow query,
                const MlcSearchRequest *request, MlcCandidates *results)
{
    Search search = start_search(searcher, ranker, request);
    Reached root;
    results->count = 0;
    if (request->k == 0)
        return true;
    if (request->level == 0)
        return is_ruled_out(&search, 0) || MLC_PUSH(searcher->arena, results, (MlcCandidate){0, 0});
    if (!mlc_top_start(searcher->arena, &searcher->top,
                       MLC_MIN(request->k, ranker->tree.label_count)))
        return false;
    if (!reach_root(&search, query, &root) || !open_node(&search, root) || !drain_frontier(&search))
        return false;

    while (!mlc_top_is_full(&searcher->top) && searcher->parked.count > 0) {
        search.beam *= 2;
        while (searcher->parked.count > 0)
            mlc_heap_push(&searcher->frontier, searcher->parked.items[--searcher->parked.count]);
        if (!drain_frontier(&search))
            return false;
    }
    return mlc_top_finish(searcher->arena, &searcher->top, results);
}

/* Follows the hits down to a leaf. Each level's are listed after those of the level above. */
static bool reach_leaf(const Search *search, uint32_t leaf, Reached *reached)
{
    MlcSearcher *searcher = search->searcher;
    const MlcTree *tree = search->tree;
    uint32_t slot = mlc_first_slot(tree, leaf);
    while (reached->node != leaf) {
        uint32_t first = tree->first_output[reached->node], child = 0;
        while (mlc_end_slot(tree, first + child) <= slot)
            child++;
        size_t next = reached->first_hit + reached->hit_count;
        if (!MLC_RESERVE(searcher->arena, &searcher->hits, next + reached->hit_count))
            return false;
        MlcHits hits = hits_at(search, reached->node, reached->first_hit, reached->hit_count);
        reached->hit_count = KERNEL(search, mlc_descend)(&hits, child, searcher->hits.items + next);
        reached->first_hit = next;
        reached->node = first + child;
    }
    return true;
}

bool mlc_search_clusters(MlcSearcher *searcher, const MlcRanker *ranker, MlcSparseRow query,
                         MlcRanking clusters, const MlcSearchRequest *request,
                         MlcCandidates *labels)
{
    Search search = start_search(searcher, ranker, request);
    MlcTop *top = &searcher->top;
    Reached root;
    labels->count = 0;
    if (request->k == 0)
        return true;
    if (!mlc_top_start(searcher->arena, top, MLC_MIN(request->k, ranker->tree.label_count)) ||
        !reach_root(&search, query, &root))
        return false;

    for (size_t i = 0, opened = 0; i < clusters.count; i++) {
        if (opened == search.beam && !mlc_top_is_full(top))
            search.beam *= 2;
        if (opened == search.beam || clusters.items[i].log_score < top->floor)
            break;
        uint32_t leaf = mlc_first_leaf(search.tree) + clusters.items[i].id;
        if (is_ruled_out(&search, leaf))
            continue;
        Reached reached = root;
        reached.score = clusters.items[i].log_score;
        if (!mlc_poll_at(search.ctx, opened++) || !reach_leaf(&search, leaf, &reached))
            return false;
        offer_outputs(&search, &reached);
    }
    return mlc_top_finish(searcher->arena, top, labels);
}
