#include "sparse/search.h"

#include <math.h>

#include "base/cpu.h"
#include "base/heap.h"

typedef struct Search {
    MlcSearcher *searcher;
    MlcRun *run;
    const MlcRanker *ranker;
    const MlcSearchRequest *request;
    MlcCandidates *results; /* a heap with the worst on top, until the end */
    size_t k;
    float floor; /* the score that a result must reach */
    uint64_t beam;
    uint32_t opened[MLC_MAX_LEVELS];
} Search;

/*
 * PECOS's cubed hinge. It is flat above a margin of 1, so a small term that keeps shrinking is
 * added, and sure labels are still ranked by their margins.
 */
static inline float hinge_score(float margin)
{
    float shortfall = (1 - margin + fabsf(1 - margin)) / 2;
    float excess = (margin + fabsf(margin)) / 2;
    return -shortfall * shortfall * shortfall - 0.02 / (1 + excess);
}

float mlc_margin_score(MlcLoss loss, float margin)
{
    if (loss == MLC_LOSS_SQUARED_HINGE)
        return hinge_score(margin);
    return MLC_MIN(margin, 0) - log1pf(expf(-fabsf(margin)));
}

static void score_outputs(const Search *search, uint32_t node, float node_score,
                          const MlcHits *hits, float *restrict scores)
{
    const MlcRanker *ranker = search->ranker;
    int32_t *sums = search->searcher->sums;
    const float *scales = ranker->scales + ranker->tree.first_output[node];
    const float *intercepts = ranker->intercepts + ranker->tree.first_output[node];
    uint32_t width = hits->width;
    for (uint32_t i = 0; i < width; i += MLC_CACHE_LINE / sizeof(float)) {
        __builtin_prefetch(scales + i);
        __builtin_prefetch(intercepts + i);
    }
    MLC_PICK_KERNEL(search->run, mlc_sum_hits_avx2, mlc_sum_hits_portable)(hits, sums);

    for (uint32_t i = 0; i < width; i++)
        scores[i] = (float)sums[i] * (1.0F / MLC_HIT_ONE) * scales[i] + intercepts[i];
    if (ranker->loss == MLC_LOSS_SQUARED_HINGE) {
        for (uint32_t i = 0; i < width; i++)
            scores[i] = node_score + hinge_score(scores[i]);
    } else {
        for (uint32_t i = 0; i < width; i++)
            scores[i] = node_score + mlc_margin_score(ranker->loss, scores[i]);
    }
}

/* A leaf without an eligible label is neither opened nor ranked. */
static bool is_ruled_out(const Search *search, uint32_t node)
{
    const MlcTree *tree = &search->ranker->tree;
    if (!search->request->eligible || node < mlc_first_leaf(tree))
        return false;
    for (uint32_t i = 0; i < mlc_tree_width(tree, node); i++) {
        if (search->request->eligible[mlc_leaf_labels(tree, node)[i]])
            return false;
    }
    return true;
}

static void offer(Search *search, MlcCandidate candidate)
{
    MlcCandidates *results = search->results;
    if (results->count < search->k)
        mlc_heap_push(results, candidate, MLC_WORST_ON_TOP);
    else if (mlc_outranks(candidate, results->items[0]))
        mlc_heap_replace_top(results, candidate, MLC_WORST_ON_TOP);
    if (results->count == search->k)
        search->floor = results->items[0].log_score;
}

static void offer_outputs(Search *search, uint32_t node, const float *scores)
{
    const MlcTree *tree = &search->ranker->tree;
    const uint32_t *labels = node >= mlc_first_leaf(tree) ? mlc_leaf_labels(tree, node) : NULL;
    const bool *eligible = search->request->eligible;
    for (uint32_t i = 0, width = mlc_tree_width(tree, node); i < width; i++) {
        if (scores[i] < search->floor)
            continue;
        uint32_t id = labels ? labels[i] : tree->first_output[node] + i;
        if (!eligible || (labels ? eligible[id] : !is_ruled_out(search, id)))
            offer(search, (MlcCandidate){id, scores[i]});
    }
}

static uint32_t best_child(const float *scores, uint32_t width)
{
    uint32_t best = 0;
    float best_score = scores[0];
    for (uint32_t i = 1; i < width; i++) {
        best = scores[i] > best_score ? i : best;
        best_score = MLC_MAX(scores[i], best_score);
    }
    return best;
}

/* Puts an open node on the frontier, unless all its children are taken. */
static void await_children(MlcSearcher *searcher, const MlcTree *tree, uint32_t index)
{
    MlcOpenNode *open = &searcher->open.items[index];
    open->next_child = best_child(open->child_scores, mlc_tree_width(tree, open->node));
    float score = open->child_scores[open->next_child];
    if (score > -INFINITY)
        mlc_heap_push(&searcher->frontier, (MlcCandidate){index, score}, MLC_BEST_ON_TOP);
}

/* The node's hit_count hits lie just past the end of searcher->hits. */
static bool open_node(Search *search, uint32_t node, uint32_t level, float score, size_t hit_count)
{
    MlcSearcher *searcher = search->searcher;
    const MlcTree *tree = &search->ranker->tree;
    MlcHits hits = {search->ranker->records, searcher->hits.items + searcher->hits.count, hit_count,
                    mlc_tree_width(tree, node)};
    search->opened[level]++;
    if (level + 1 == search->request->level) {
        float scores[MLC_MAX_LEAF_SIZE];
        score_outputs(search, node, score, &hits, scores);
        offer_outputs(search, node, scores);
        return true;
    }

    size_t index = searcher->open.count;
    if (!MLC_RESERVE(searcher->arena, &searcher->open, index + 1) ||
        !MLC_RESERVE(searcher->arena, &searcher->frontier, index + 1))
        return false;
    MlcOpenNode *open = &searcher->open.items[searcher->open.count++];
    open->node = node;
    open->level = level;
    open->first_hit = searcher->hits.count;
    open->hit_count = hit_count;
    searcher->hits.count += hit_count;
    score_outputs(search, node, score, &hits, open->child_scores);
    await_children(searcher, tree, (uint32_t)index);
    return true;
}

static bool open_root(Search *search, MlcSparseRow query)
{
    MlcSearcher *searcher = search->searcher;
    if (!MLC_RESERVE(searcher->arena, &searcher->hits, (size_t)query.count + 1))
        return false;
    const uint64_t *roots = search->ranker->roots;
    MlcHit *hits = searcher->hits.items;
    size_t count = 0;
    for (uint32_t i = 0; i < query.count; i++) {
        MlcEntry entry = query.entries[i];
        float value = entry.value * MLC_HIT_ONE;
        hits[count] = mlc_make_hit(roots[entry.column], (int16_t)(value + copysignf(0.5F, value)));
        count += roots[entry.column] != 0;
    }
    return open_node(search, 0, 0, 0, count);
}

static bool open_next_child(Search *search, MlcCandidate waiting)
{
    MlcSearcher *searcher = search->searcher;
    const MlcTree *tree = &search->ranker->tree;
    MlcOpenNode *parent = &searcher->open.items[waiting.id];
    uint32_t child = parent->next_child, node = tree->first_output[parent->node] + child;
    parent->child_scores[child] = -INFINITY;
    await_children(searcher, tree, waiting.id);
    if (is_ruled_out(search, node))
        return true;

    if (!MLC_RESERVE(searcher->arena, &searcher->hits, searcher->hits.count + parent->hit_count))
        return false;
    MlcHits hits = {search->ranker->records, searcher->hits.items + parent->first_hit,
                    parent->hit_count, mlc_tree_width(tree, parent->node)};
    size_t hit_count = MLC_PICK_KERNEL(search->run, mlc_descend_avx2, mlc_descend_portable)(
        &hits, child, searcher->hits.items + searcher->hits.count);
    return open_node(search, node, parent->level + 1, waiting.log_score, hit_count);
}

static bool drain_frontier(Search *search)
{
    MlcSearcher *searcher = search->searcher;
    for (size_t step = 0;
         searcher->frontier.count > 0 && searcher->frontier.items[0].log_score >= search->floor;
         step++) {
        if (!mlc_poll_at(search->run, step))
            return false;
        MlcCandidate waiting = mlc_heap_pop(&searcher->frontier, MLC_BEST_ON_TOP);
        uint32_t level = searcher->open.items[waiting.id].level + 1;
        if (search->opened[level] < search->beam
                ? !open_next_child(search, waiting)
                : !MLC_PUSH(searcher->arena, &searcher->parked, waiting))
            return false;
    }
    return true;
}

bool mlc_search(MlcSearcher *searcher, const MlcRanker *ranker, MlcSparseRow query,
                const MlcSearchRequest *request, MlcCandidates *results)
{
    Search search = {
        .searcher = searcher,
        .run = searcher->arena->run,
        .ranker = ranker,
        .request = request,
        .results = results,
        .k = MLC_MIN(request->k, ranker->tree.label_count),
        .floor = -INFINITY,
        .beam = request->beam,
    };
    searcher->hits.count = searcher->open.count = 0;
    searcher->frontier.count = searcher->parked.count = results->count = 0;
    if (search.k == 0)
        return true;
    if (request->level == 0)
        return is_ruled_out(&search, 0) || MLC_PUSH(searcher->arena, results, (MlcCandidate){0, 0});
    if (!MLC_RESERVE(searcher->arena, results, search.k) || !open_root(&search, query) ||
        !drain_frontier(&search))
        return false;

    while (results->count < search.k && searcher->parked.count > 0) {
        search.beam *= 2;
        while (searcher->parked.count > 0)
            mlc_heap_push(&searcher->frontier, searcher->parked.items[--searcher->parked.count],
                          MLC_BEST_ON_TOP);
        if (!drain_frontier(&search))
            return false;
    }
    mlc_sort_candidates(results->items, results->count);
    return true;
}
