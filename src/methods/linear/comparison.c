#include "methods/linear/comparison.h"

#include "methods/linear/parts.h"
#include "sparse/cluster.h"

#define BEAM 4

bool mlc_build_trial_tree(MlcArena *arena, const MlcExamples *examples, const uint32_t *support,
                          uint64_t seed, MlcSpan span, MlcTree *tree)
{
    MlcMatrix embeddings = {0};
    MlcClusterOptions clustering = {
        .kind = MLC_CLUSTER_SPHERICAL, .max_rounds = MLC_CLUSTER_ROUNDS, .seed = seed};
    if (!mlc_shape_tree(arena, examples->label_count, 96, 64, tree))
        return false;
    if (tree->node_count > 1 &&
        !mlc_embed_labels(arena, examples, NULL, 1, MLC_EMBEDDING_ENTRIES, span, &embeddings))
        return false;
    return mlc_cluster_labels(arena, &embeddings, support, &clustering, span, tree);
}

MlcRankerOptions mlc_trial_ranker_options(uint64_t seed, float min_weight)
{
    return (MlcRankerOptions){
        .solver = mlc_solver_options(MLC_LOSS_SQUARED_HINGE, 0.5, 10),
        .cost = 1,
        .threshold = min_weight,
        .seed = seed,
    };
}

bool mlc_reciprocal_rank(MlcRankJudge *judge, MlcSparseRow row, const float *dense, MlcList truth,
                         float *rank)
{
    MlcSearchRequest request = {MLC_RANKED_LABELS, BEAM, judge->ranker->tree.level_count,
                                .dense = dense};
    *rank = 0;
    if (row.count == 0 && !dense)
        return true;
    if (!mlc_poll(judge->searcher.arena->ctx) ||
        !mlc_search(&judge->searcher, judge->ranker, row, &request, &judge->ranked))
        return false;
    for (size_t i = judge->ranked.count; i-- > 0;) {
        if (mlc_list_has(truth, judge->ranked.items[i].id))
            *rank = 1 / (float)(i + 1);
    }
    return true;
}

MlcGain mlc_mean_gain(const float *before, const float *after, uint32_t count)
{
    double sum = 0, squares = 0;
    for (uint32_t i = 0; i < count; i++) {
        double gain = after[i] - before[i];
        sum += gain;
        squares += gain * gain;
    }
    double mean = sum / count;
    return (MlcGain){mean, sqrt(fmax(squares / count - mean * mean, 0) / count)};
}
