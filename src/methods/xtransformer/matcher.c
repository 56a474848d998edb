#include "methods/xtransformer/matcher.h"

#include "sparse/dense.h"
#include "sparse/search_kernels.h"

#define HEAD_STDDEV 0.02F

/* Far above what training gives, and its cube is a number. A NaN counts as the lowest. */
#define MAX_MARGIN 1e6F

bool mlc_open_xt_encoder(MlcArena *arena, const MlcImageReader *reader, MlcXtMatcher *matcher)
{
    MlcTextEncoder *text = &matcher->text;
    if (!mlc_open_text_encoder(arena, reader, &matcher->text))
        return false;
    uint32_t least = text->subwords.template_tokens;
    if (!text->encoder || least < 1 || least > text->max_tokens)
        return MLC_DAMAGED(reader->ctx, "encoder");
    text->head = NULL;
    text->width = text->encoder->shape.width;
    return true;
}

bool mlc_declare_xt_head(MlcArena *arena, uint32_t clusters, MlcXtMatcher *matcher)
{
    matcher->head_weights = (MlcWeights){.arena = arena};
    if (!mlc_declare_linear(&matcher->head_weights, &matcher->head, matcher->text.width, clusters,
                            true, HEAD_STDDEV))
        return false;
    /* Most rows are negatives for most clusters. */
    matcher->head.bias.mean = -1;
    return true;
}

bool mlc_open_xt_matcher(MlcArena *arena, const MlcImageReader *reader, uint32_t clusters,
                         MlcXtMatcher *matcher)
{
    return mlc_open_xt_encoder(arena, reader, matcher) &&
           mlc_declare_xt_head(arena, clusters, matcher) &&
           mlc_read_weights(reader, MLC_XT_HEAD_INDEX, &matcher->head_weights, MLC_PRECISION_F32);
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
