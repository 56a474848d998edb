/* Opens a pretrained model, to read and embed texts. Its view is an MlcEmbeddingCache. */
#include "methods/pretrained/pretrained.h"

#include "nn/embed/text_encoder.h"

static MlcView *open_pretrained(MlcArena *arena, const MlcImageReader *reader, uint32_t label_count)
{
    (void)label_count;
    MlcEmbeddingCache *cache = MLC_NEW(arena, MlcEmbeddingCache, 1);
    if (!cache || !mlc_open_text_encoder(arena, reader, &cache->text))
        return NULL;
    /* Release 1.0.0 stored no limit, and read no further than this. */
    if (!mlc_has_section(reader, "embedding"))
        cache->text.max_tokens = MLC_MIN(cache->text.max_tokens, MLC_USUAL_MAX_TOKENS);
    cache->graph = mlc_graph_in(arena);
    return cache;
}

static bool read_subwords(MlcView *view, MlcText text, MlcTokens *tokens)
{
    const MlcEmbeddingCache *cache = view;
    return mlc_read_encoder_tokens(&cache->text, text, tokens);
}

static bool embed(MlcView *view, const MlcTokens *tokens, const float **values, size_t *width)
{
    MlcEmbeddingCache *cache = view;
    *values = mlc_cached_embedding(cache, tokens);
    *width = cache->text.width;
    return *values != NULL;
}

const MlcMethod mlc_pretrained_method = {
    .name = "pretrained",
    .abilities = MLC_IS_NEURAL | MLC_RUNS_TRANSFORMER | MLC_CAN_EMBED,
    .open = open_pretrained,
    .read = read_subwords,
    .embed = embed,
};
