#include "methods/xtransformer/matcher.h"

#include "nn/ops/operations.h"
#include "sparse/search_kernels.h"

#define HEAD_INDEX 1 /* of its section "weights" */
#define HEAD_SPREAD 0.02F

/* Far above what training gives, and its cube is a number. A NaN counts as the lowest. */
#define MAX_MARGIN 1e6F

bool mlc_open_xt_encoder(MlcArena *arena, const MlcImageReader *reader, MlcXtMatcher *matcher)
{
    if (!mlc_open_subwords(reader, &matcher->subwords) ||
        !mlc_open_encoder(arena, reader, &matcher->encoder))
        return false;
    const MlcSubwords *subwords = &matcher->subwords;
    const MlcEncoderShape *shape = &matcher->encoder.shape;
    return (subwords->size <= shape->vocabulary && subwords->template_tokens >= 1 &&
            subwords->template_tokens <= mlc_longest_sequence(shape)) ||
           MLC_DAMAGED(reader->ctx, "encoder");
}

bool mlc_declare_xt_head(MlcArena *arena, uint32_t clusters, MlcXtMatcher *matcher)
{
    matcher->head_weights = (MlcWeights){.arena = arena};
    if (!mlc_declare_linear(&matcher->head_weights, &matcher->head, matcher->encoder.shape.width,
                            clusters, true, HEAD_SPREAD))
        return false;
    /* Most rows are negatives for most clusters. */
    matcher->head.bias.centre = -1;
    return true;
}

bool mlc_open_xt_matcher(MlcArena *arena, const MlcImageReader *reader, uint32_t clusters,
                         MlcXtMatcher *matcher)
{
    return mlc_open_xt_encoder(arena, reader, matcher) &&
           mlc_declare_xt_head(arena, clusters, matcher) &&
           mlc_read_weights(reader, HEAD_INDEX, &matcher->head_weights, MLC_PRECISION_F32);
}

bool mlc_write_xt_weights(MlcImageWriter *writer, const MlcXtMatcher *matcher,
                          MlcPrecision precision)
{
    return mlc_write_encoder(writer, &matcher->encoder, precision) &&
           mlc_write_weights(writer, HEAD_INDEX, &matcher->head_weights, MLC_PRECISION_F32);
}

bool mlc_list_token_ids(MlcArena *arena, const MlcTokens *tokens, MlcListBuilder *texts)
{
    if (!MLC_RESERVE(arena, &texts->ids, texts->ids.count + tokens->list.count))
        return false;
    for (size_t i = 0; i < tokens->list.count; i++)
        texts->ids.items[texts->ids.count++] = (uint32_t)tokens->list.items[i].id;
    return mlc_end_list(arena, texts);
}

uint32_t mlc_end_of_group(const MlcLists *texts, uint32_t from, uint32_t limit)
{
    uint32_t to = from + 1;
    while (to < limit && texts->starts[to + 1] - texts->starts[from] <= MLC_GROUP_TOKENS)
        to++;
    return to;
}

MlcPackedTexts mlc_pack_texts(MlcGraph *graph, const MlcLists *texts, uint32_t first,
                              const uint32_t *picks, uint32_t count)
{
    uint32_t *starts = MLC_TAKE(graph, uint32_t, (size_t)count + 1);
    if (!starts)
        return (MlcPackedTexts){0};
    starts[0] = 0;
    for (uint32_t i = 0; i < count; i++)
        starts[i + 1] = starts[i] + mlc_list(texts, first + (picks ? picks[i] : i)).count;
    uint32_t *ids = MLC_TAKE(graph, uint32_t, starts[count]);
    for (uint32_t i = 0; ids && i < count; i++) {
        MlcList text = mlc_list(texts, first + (picks ? picks[i] : i));
        memcpy(ids + starts[i], text.ids, text.count * sizeof(*ids));
    }
    return (MlcPackedTexts){ids, {starts, count}};
}

MlcTensor *mlc_pool(MlcGraph *graph, const MlcEncoder *encoder, MlcPooling pooling,
                    MlcTensor *states, MlcSequences sequences, uint32_t from)
{
    if (!states)
        return NULL;
    if (pooling == MLC_POOL_SUMMARY)
        return mlc_summarise(graph, encoder, states, sequences, from);
    states = mlc_run_layers(graph, encoder, states, sequences, from, encoder->shape.layers);
    return mlc_mean_rows(graph, states, sequences);
}

bool mlc_pick_clusters(MlcClusterPicker *picker, const MlcLinear *head, const float *embedding,
                       size_t k)
{
    MlcGraph *graph = &picker->graph;
    mlc_clear_graph(graph);
    const MlcTensor *margins =
        mlc_linear(graph, head, mlc_constant(graph, embedding, 1, head->matrix.columns));
    if (!margins || !mlc_top_start(graph->arena, &picker->top, k))
        return false;
    for (uint32_t cluster = 0; cluster < margins->columns; cluster++) {
        float margin = fminf(fmaxf(margins->values[cluster], -MAX_MARGIN), MAX_MARGIN);
        float log_score = mlc_hinge_log_score(margin);
        if (log_score >= picker->top.floor)
            mlc_top_offer(&picker->top, (MlcCandidate){cluster, log_score});
    }
    return mlc_top_finish(graph->arena, &picker->top, &picker->best);
}
