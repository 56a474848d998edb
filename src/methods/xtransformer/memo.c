#include "methods/xtransformer/memo.h"

#include <float.h>

static bool keep_first(MlcMemo *memo, uint32_t count)
{
    if (memo->texts.starts.count == 0 && !mlc_start_lists(memo->graph.arena, &memo->texts))
        return false;
    memo->announced = memo->encoded = count;
    memo->texts.starts.count = (size_t)count + 1;
    memo->texts.ids.count = memo->texts.starts.items[count];
    return true;
}

bool mlc_clear_memo(MlcMemo *memo)
{
    return keep_first(memo, 0);
}

static bool encode_rest(MlcMemo *memo)
{
    MlcGraph *graph = &memo->graph;
    MlcLists texts = mlc_built_lists(&memo->texts);
    size_t width = memo->encoder->shape.width;
    if (!MLC_RESERVE(graph->arena, &memo->embeddings, texts.count * width))
        return false;
    while (memo->encoded < texts.count) {
        uint32_t count = mlc_end_of_group(&texts, memo->encoded, texts.count) - memo->encoded;
        mlc_clear_graph(graph);
        MlcPackedTexts group = mlc_pack_texts(graph, &texts, memo->encoded, NULL, count);
        if (!group.ids)
            return false;
        MlcTensor *states = mlc_embed_tokens(graph, memo->encoder, group.ids, group.sequences);
        MlcTensor *pooled =
            mlc_pool(graph, memo->encoder, memo->pooling, states, group.sequences, 0);
        /* An interrupted product leaves its result unfinished. */
        if (!pooled || !mlc_poll(graph->ctx))
            return false;
        memcpy(memo->embeddings.items + memo->encoded * width, pooled->values,
               count * width * sizeof(float));
        memo->encoded += count;
    }
    return true;
}

bool mlc_encode_announced(MlcMemo *memo)
{
    bool is_encoded = encode_rest(memo);
    memo->announced = memo->encoded;
    return is_encoded;
}

static bool has_ids(const MlcTokens *tokens, MlcList ids)
{
    bool is_same = tokens->list.count == ids.count;
    for (uint32_t i = 0; is_same && i < ids.count; i++)
        is_same = tokens->list.items[i].id == ids.ids[i];
    return is_same;
}

/* A look at every text costs next to nothing beside encoding one. */
const float *mlc_embedding_of(MlcMemo *memo, const MlcTokens *tokens)
{
    MlcLists texts = mlc_built_lists(&memo->texts);
    uint32_t place = 0;
    while (place < memo->encoded && !has_ids(tokens, mlc_list(&texts, place)))
        place++;
    if (place == memo->encoded) {
        place = memo->announced;
        if (!keep_first(memo, place) ||
            !mlc_list_token_ids(memo->graph.arena, tokens, &memo->texts) || !encode_rest(memo))
            return NULL;
    }
    size_t width = memo->encoder->shape.width;
    const float *embedding = memo->embeddings.items + place * width;
    if (mlc_all_within(embedding, width, -FLT_MAX, FLT_MAX))
        return embedding;
    mlc_record_damage(memo->graph.ctx, "weights");
    return NULL;
}
