#include "methods/xtransformer/indexing.h"

bool mlc_shape_xt_tree(MlcArena *arena, const MlcXtOptions *options, uint32_t label_count,
                       MlcTree *tree)
{
    int64_t leaf_size = MLC_MIN(options->leaf_size, label_count / options->min_clusters);
    return mlc_shape_tree(arena, label_count, (uint32_t)MLC_MAX(leaf_size, 1), MLC_MAX_BRANCHING,
                          tree);
}

/* A held-out row counts only for labels that have no other, or it would make itself easy. */
static bool gather_examples(MlcArena *arena, const MlcFitRequest *request, MlcExamples *examples,
                            const MlcText **texts)
{
    uint32_t count = mlc_xt_row_count(request);
    float *weights = MLC_NEW(arena, float, count);
    MlcText *row_texts = MLC_NEW(arena, MlcText, count);
    MlcListBuilder lists;
    if (!weights || !row_texts || !mlc_start_lists(arena, &lists))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        MlcXtRow row = mlc_xt_row(request, i);
        weights[i] = row.weight;
        row_texts[i] = row.text;
        for (const uint32_t *id = row.labels.ids; id < row.labels.ids + row.labels.count; id++) {
            bool counts = i < request->data->row_count || request->data->support[*id] == 0;
            if (counts && !MLC_PUSH(arena, &lists.ids, *id))
                return false;
        }
        if (!mlc_poll_at(arena->ctx, i) || !mlc_end_list(arena, &lists))
            return false;
    }
    *examples = (MlcExamples){NULL, weights, mlc_built_lists(&lists), request->data->label_count};
    *texts = row_texts;
    return true;
}

static bool embed_labels(MlcArena *arena, const MlcFitRequest *request, MlcDense directions,
                         MlcSpan span, MlcMatrix *embeddings)
{
    MLC_SCRATCH(scratch, arena->ctx);
    const MlcXtOptions *options = request->options;
    MlcExamples examples;
    const MlcText *texts;
    if (!gather_examples(&scratch, request, &examples, &texts))
        return false;
    uint32_t count = examples.labels.count, labels = examples.label_count;
    MlcMatrix rows, label_texts = {0};
    if (options->label_embedding == MLC_XT_PIFA) {
        MlcTfidf tfidf;
        if (!mlc_fit_features(texts, count, &options->features, mlc_span_part(span, 0, 2), &scratch,
                              &tfidf, &scratch, &rows))
            return false;
    } else {
        MlcSparseRow *empty = MLC_NEW(&scratch, MlcSparseRow, MLC_MAX(count, labels));
        if (!empty)
            return false;
        rows = (MlcMatrix){empty, count, 0, directions};
        label_texts =
            (MlcMatrix){empty, labels, 0, {mlc_dense_row(directions, count), directions.width}};
    }
    const float alphas[] = {[MLC_XT_PIFA] = 1,
                            [MLC_XT_PIFA_NEURAL] = 1,
                            [MLC_XT_TEXT] = 0,
                            [MLC_XT_BLEND] = (float)options->alpha};
    examples.rows = &rows;
    return mlc_embed_labels(arena, &examples, &label_texts, alphas[options->label_embedding],
                            MLC_EMBEDDING_ENTRIES, mlc_span_part(span, 1, 2), embeddings);
}

bool mlc_index_labels(MlcArena *arena, const MlcFitRequest *request, MlcDense directions,
                      MlcSpan span, MlcTree *tree)
{
    MLC_SCRATCH(scratch, arena->ctx);
    const MlcXtOptions *options = request->options;
    MlcClusterOptions clustering = {
        .kind = options->clustering, .max_rounds = MLC_CLUSTER_ROUNDS, .seed = request->seed};
    MlcMatrix embeddings;
    return embed_labels(&scratch, request, directions, mlc_span_part(span, 0, 2), &embeddings) &&
           mlc_cluster_labels(arena, &embeddings, request->data->support, &clustering,
                              mlc_span_part(span, 1, 2), tree);
}

bool mlc_list_clusters(MlcArena *arena, const MlcFitRequest *request, const MlcTree *tree,
                       MlcLists *clusters)
{
    MLC_SCRATCH(scratch, arena->ctx);
    uint32_t *cluster_of = MLC_NEW(&scratch, uint32_t, tree->label_count);
    uint32_t *last_rows = MLC_NEW(&scratch, uint32_t, mlc_cluster_count(tree)); /* plus one */
    MlcListBuilder lists;
    if (!cluster_of || !last_rows || !mlc_start_lists(arena, &lists))
        return false;
    for (uint32_t cluster = 0; cluster < mlc_cluster_count(tree); cluster++) {
        MlcList members = mlc_cluster_members(tree, cluster);
        for (uint32_t i = 0; i < members.count; i++)
            cluster_of[members.ids[i]] = cluster;
    }
    for (uint32_t row = 0; row < mlc_xt_row_count(request); row++) {
        MlcList labels = mlc_xt_row(request, row).labels;
        for (uint32_t i = 0; i < labels.count; i++) {
            uint32_t cluster = cluster_of[labels.ids[i]];
            if (last_rows[cluster] != row + 1 && !MLC_PUSH(arena, &lists.ids, cluster))
                return false;
            last_rows[cluster] = row + 1;
        }
        if (!mlc_poll_at(arena->ctx, row) || !mlc_end_list(arena, &lists))
            return false;
    }
    *clusters = mlc_built_lists(&lists);
    return true;
}
