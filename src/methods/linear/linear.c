/* Opens a linear model and predicts with it. */
#include "methods/linear/linear.h"

#include "base/candidate.h"
#include "sparse/search.h"
#include "sparse/tfidf.h"
#include "text/words.h"

typedef struct Linear {
    const MlcLinearHeader *header;
    MlcTfidf tfidf;
    MlcRanker *rankers;

    uint64_t *verdicts[MLC_MAX_TREES]; /* see MlcSearchRequest */
    MlcVectorizer vectorizer;
    MlcSearcher searcher;
    MlcCandidates votes;
    MlcTally tally;
} Linear;

static MlcView *open_linear(MlcArena *arena, const MlcImageReader *reader, uint32_t label_count)
{
    const MlcLinearHeader *header = mlc_read_exact(reader, "linear", 0, sizeof(*header), 1);
    if (!header)
        return NULL;
    if (header->tree_count < 1 || header->tree_count > MLC_MAX_TREES ||
        header->loss > MLC_LOSS_LOGISTIC || header->beam < 1 || header->beam > MLC_MAX_BEAM) {
        mlc_record_damage(reader->ctx, "linear");
        return NULL;
    }
    Linear *linear = MLC_NEW(arena, Linear, 1);
    MlcRanker *rankers = MLC_NEW(arena, MlcRanker, header->tree_count);
    if (!linear || !rankers || !mlc_read_tfidf(reader, &linear->tfidf))
        return NULL;
    for (uint32_t i = 0; i < header->tree_count; i++) {
        rankers[i].loss = header->loss;
        rankers[i].feature_count = linear->tfidf.feature_count;
        if (!mlc_read_ranker(reader, i, label_count, &rankers[i]))
            return NULL;
        linear->verdicts[i] = MLC_NEW(arena, uint64_t, rankers[i].tree.node_count);
        if (!linear->verdicts[i])
            return NULL;
    }
    linear->tally.arena = linear->vectorizer.arena = linear->searcher.arena = arena;
    linear->vectorizer.needed_next = rankers[0].roots;
    linear->header = header;
    linear->rankers = rankers;
    return linear;
}

static bool read_words(MlcView *view, MlcText text, MlcTokens *tokens)
{
    (void)view;
    return mlc_read_words(tokens, text);
}

static MlcSearchRequest search_for(const Linear *linear, const MlcScoreRequest *request)
{
    return (MlcSearchRequest){.k = request->k,
                              .beam = request->beam ? request->beam : linear->header->beam,
                              .eligible = request->eligible,
                              .eligible_hash = request->eligible_hash,
                              .eligibility_cache = linear->verdicts[0]};
}

static bool average_trees(Linear *linear, MlcSparseRow query, MlcSearchRequest search,
                          MlcCandidates *labels)
{
    uint64_t k = search.k;
    search.k = MLC_MAX(k, MLC_FEWEST_VOTES);
    if (!mlc_tally_start(&linear->tally, linear->rankers[0].tree.label_count))
        return false;
    for (uint32_t i = 0; i < linear->header->tree_count; i++) {
        search.level = linear->rankers[i].tree.level_count;
        search.eligibility_cache = linear->verdicts[i];
        if (!mlc_search(&linear->searcher, &linear->rankers[i], query, &search, &linear->votes) ||
            !mlc_tally_add(&linear->tally, &linear->votes))
            return false;
    }
    return mlc_tally_finish(&linear->tally, k, labels);
}

static bool score_labels(MlcView *view, const MlcScoreRequest *request, MlcCandidates *labels)
{
    Linear *linear = view;
    MlcSparseRow query;
    labels->count = 0;
    if (!mlc_vectorize(&linear->vectorizer, &linear->tfidf, request->tokens, &query))
        return false;
    if (query.count == 0)
        return true;
    MlcSearchRequest search = search_for(linear, request);
    if (linear->header->tree_count > 1)
        return average_trees(linear, query, search, labels);
    const MlcTree *tree = &linear->rankers[0].tree;
    search.level = tree->level_count;
    /* Leaves are evenly filled. Where the beam holds k labels, it widens for neither count. */
    uint64_t reach = (uint64_t)search.beam * (tree->label_count / mlc_cluster_count(tree));
    if (request->used > 0 && !request->eligible && reach >= MLC_MIN(search.k, tree->label_count))
        search.k = request->used;
    return mlc_search(&linear->searcher, &linear->rankers[0], query, &search, labels);
}

/* The clusters are the first tree's leaves. */
static bool rank_clusters(MlcView *view, const MlcScoreRequest *request, MlcCandidates *clusters)
{
    Linear *linear = view;
    const MlcRanker *ranker = &linear->rankers[0];
    MlcSparseRow query;
    clusters->count = 0;
    if (!mlc_vectorize(&linear->vectorizer, &linear->tfidf, request->tokens, &query))
        return false;
    MlcSearchRequest search = search_for(linear, request);
    search.level = ranker->tree.level_count - 1;
    if (query.count > 0 && !mlc_search(&linear->searcher, ranker, query, &search, clusters))
        return false;
    for (size_t i = 0; i < clusters->count; i++)
        clusters->items[i].id -= mlc_first_leaf(&ranker->tree);
    return true;
}

static MlcList cluster_labels(const MlcView *view, uint32_t cluster)
{
    return mlc_cluster_members(&((const Linear *)view)->rankers[0].tree, cluster);
}

const MlcMethod mlc_linear_method = {
    .name = "linear",
    .abilities = MLC_READS_WORDS | MLC_CAN_RANK_CLUSTERS,
    .options = mlc_linear_options,
    .options_bytes = sizeof(MlcLinearOptions),
    .preset = mlc_linear_preset,
    .paper = mlc_linear_paper,
    .fit = mlc_fit_linear,
    .open = open_linear,
    .read = read_words,
    .score = score_labels,
    .rank_clusters = rank_clusters,
    .cluster_labels = cluster_labels,
};
