#include "nn/embed/text_encoder.h"

#include <float.h>

#include "base/parallel.h"
#include "nn/ops/operations.h"
#include "nn/ops/pooling.h"

/* Texts are encoded together up to this many tokens, whose states then stay in the CPU's cache. */
#define BATCH_TOKENS 384

/* A batch's further texts are encoded when their turn comes. */
#define MOST_CACHED 1024

/* Far above any real encoder's values, and low enough that sums of their squares are numbers. */
#define MAX_VALUE 1e9F

/* The section "embedding". */
typedef struct StoredEmbedding {
    uint32_t max_tokens, pooling;
} StoredEmbedding;

uint32_t mlc_most_encoder_tokens(const MlcTextEncoder *text)
{
    return text->t5 ? MLC_LONGEST_SEQUENCE : mlc_longest_sequence(&text->encoder->shape);
}

static bool open_t5(MlcArena *arena, const MlcImageReader *reader, MlcT5 *t5, MlcTextEncoder *text)
{
    if (!mlc_open_t5(arena, reader, t5))
        return false;
    text->t5 = t5;
    text->width = t5->shape.width;
    text->max_tokens = MLC_USUAL_MAX_TOKENS;
    return text->subwords.size <= t5->shape.vocabulary || MLC_DAMAGED(reader->ctx, "t5");
}

static bool open_transformer(MlcArena *arena, const MlcImageReader *reader, MlcTextEncoder *text)
{
    *text = (MlcTextEncoder){0};
    void *network = mlc_alloc(arena, 1, MLC_MAX(sizeof(MlcT5), sizeof(MlcEncoder)));
    if (!network || !mlc_open_subwords(reader, &text->subwords))
        return false;
    if (mlc_has_section(reader, "t5") && !mlc_has_section(reader, "encoder"))
        return open_t5(arena, reader, network, text);
    text->encoder = network;
    if (!mlc_open_encoder(arena, reader, text->encoder))
        return false;
    text->width = text->encoder->shape.width;
    text->max_tokens = mlc_longest_sequence(&text->encoder->shape);
    return text->subwords.size <= text->encoder->shape.vocabulary ||
           MLC_DAMAGED(reader->ctx, "encoder");
}

static bool read_embedding(const MlcImageReader *reader, MlcTextEncoder *text)
{
    const StoredEmbedding *stored = mlc_read_exact(reader, "embedding", 0, sizeof(*stored), 1);
    if (!stored)
        return false;
    if (!mlc_is_size(stored->max_tokens, mlc_most_encoder_tokens(text)) ||
        stored->pooling >= MLC_POOLING_COUNT || (text->t5 && stored->pooling == MLC_POOL_SUMMARY))
        return MLC_DAMAGED(reader->ctx, "embedding");
    text->max_tokens = stored->max_tokens;
    text->pooling = stored->pooling;
    return true;
}

static bool open_head(MlcArena *arena, const MlcImageReader *reader, MlcTextEncoder *text)
{
    MlcEmbeddingHead *head = MLC_NEW(arena, MlcEmbeddingHead, 1);
    if (!head)
        return false;
    *head = (MlcEmbeddingHead){.weights.arena = arena, .width = text->width};
    if (!mlc_open_embedding_head(reader, head))
        return false;
    text->head = head;
    text->width = head->width;
    return true;
}

bool mlc_open_text_encoder(MlcArena *arena, const MlcImageReader *reader, MlcTextEncoder *text)
{
    if (!open_transformer(arena, reader, text))
        return false;
    if (mlc_has_section(reader, "embedding") && !read_embedding(reader, text))
        return false;
    return !mlc_has_section(reader, "embedding.head") || open_head(arena, reader, text);
}

bool mlc_write_text_encoder(MlcImageWriter *writer, const MlcImageReader *source,
                            const MlcTextEncoder *text, MlcPrecision precision)
{
    StoredEmbedding *stored = MLC_NEW(writer->arena, StoredEmbedding, 1);
    if (!stored || !mlc_copy_subwords(source, writer))
        return false;
    *stored = (StoredEmbedding){text->max_tokens, text->pooling};
    if (!mlc_add_section(writer, "embedding", 0, stored, sizeof(*stored)) ||
        (text->head && !mlc_write_embedding_head(writer, text->head)))
        return false;
    return text->t5 ? mlc_write_t5(writer, text->t5, precision)
                    : mlc_write_encoder(writer, text->encoder, precision);
}

bool mlc_read_encoder_tokens(const MlcTextEncoder *text, MlcText body, MlcTokens *tokens)
{
    return mlc_read_subwords(&text->subwords, body, text->max_tokens, tokens);
}

bool mlc_declare_text_encoder(MlcArena *arena, const MlcWordpieceCorpus *vocabulary, uint32_t width,
                              uint32_t layers, MlcImageReader *tokenizer, MlcTextEncoder *text)
{
    *text = (MlcTextEncoder){.encoder = MLC_NEW(arena, MlcEncoder, 1),
                             .width = (uint32_t)mlc_round_up(width, 32),
                             .max_tokens = (uint32_t)vocabulary->max_tokens};
    if (!text->encoder || !mlc_train_wordpiece(arena, vocabulary, tokenizer, &text->subwords))
        return false;
    MlcEncoderShape shape =
        mlc_fresh_shape(text->subwords.size, text->max_tokens, text->width, layers);
    return mlc_declare_encoder(arena, shape, text->encoder);
}

bool mlc_append_token_ids(MlcArena *arena, const MlcTokens *tokens, MlcIds *ids)
{
    if (!MLC_RESERVE(arena, ids, ids->count + tokens->list.count))
        return false;
    for (size_t i = 0; i < tokens->list.count; i++)
        ids->items[ids->count++] = (uint32_t)tokens->list.items[i].id;
    return true;
}

bool mlc_tokenize_texts(MlcArena *arena, const MlcSubwords *subwords, uint32_t max_tokens,
                        const MlcText *texts, size_t count, MlcListBuilder *lists)
{
    MLC_SCRATCH(scratch, arena->ctx);
    MlcTokens tokens = {.arena = &scratch};
    for (size_t i = 0; i < count; i++) {
        if (!mlc_poll(arena->ctx) || !mlc_read_subwords(subwords, texts[i], max_tokens, &tokens))
            return false;
        if (!mlc_append_token_ids(arena, &tokens, &lists->ids) || !mlc_end_list(arena, lists))
            return false;
    }
    return true;
}

static MlcTensor *pool(MlcGraph *graph, MlcPooling pooling, MlcTensor *states,
                       MlcSequences sequences)
{
    static const MlcSelection selections[MLC_POOLING_COUNT] = {[MLC_POOL_FIRST] = MLC_SELECT_FIRST,
                                                               [MLC_POOL_LAST] = MLC_SELECT_LAST,
                                                               [MLC_POOL_MAX] = MLC_SELECT_LARGEST};
    return pooling == MLC_POOL_MEAN
               ? mlc_mean_rows(graph, states, sequences)
               : mlc_select_in_columns(graph, states, sequences, selections[pooling]);
}

static MlcTensor *encode_and_pool(MlcGraph *graph, const MlcTextEncoder *text,
                                  const MlcEncoderRows *corpus, const uint32_t *picks,
                                  uint32_t count)
{
    MlcPackedLists packed = mlc_pack_lists(graph, &corpus->texts, picks, count);
    MlcSequences sequences = packed.sequences;
    if (!packed.ids)
        return NULL;
    if (text->t5)
        return pool(graph, text->pooling, mlc_t5_encode(graph, text->t5, packed.ids, sequences),
                    sequences);

    const MlcEncoder *encoder = text->encoder;
    uint32_t from = corpus->states.layer;
    MlcTensor *states = from > 0 ? mlc_cached_states(graph, &corpus->states, encoder,
                                                     &corpus->texts, picks, sequences)
                                 : mlc_embed_tokens(graph, encoder, packed.ids, sequences);
    if (!states)
        return NULL;
    if (text->pooling == MLC_POOL_SUMMARY)
        return mlc_summarise(graph, encoder, states, sequences, from);
    states = mlc_run_layers(graph, encoder, states, sequences, from, encoder->shape.layers);
    return pool(graph, text->pooling, states, sequences);
}

MlcTensor *mlc_encode_picked(MlcGraph *graph, const MlcTextEncoder *text,
                             const MlcEncoderRows *corpus, const uint32_t *picks, uint32_t count)
{
    MlcTensor *pooled = encode_and_pool(graph, text, corpus, picks, count);
    return text->head ? mlc_run_embedding_head(graph, text->head, pooled) : pooled;
}

/* A batch has at least one text. */
static uint32_t end_of_batch(const MlcLists *texts, uint32_t from, uint32_t limit)
{
    uint32_t to = from + 1;
    limit = MLC_MIN(limit, from + BATCH_TOKENS);
    while (to < limit && texts->starts[to + 1] - texts->starts[from] <= BATCH_TOKENS)
        to++;
    return to;
}

/* Sets the rows of embeddings from and up to, but not including, to. */
static bool encode_batch(MlcGraph *graph, const MlcTextEncoder *text, const MlcEncoderRows *corpus,
                         uint32_t from, uint32_t to, float *embeddings)
{
    uint32_t picks[BATCH_TOKENS] = {0};
    for (uint32_t i = from; i < to; i++)
        picks[i - from] = i;
    mlc_clear_graph(graph);
    const MlcTensor *pooled = mlc_encode_picked(graph, text, corpus, picks, to - from);
    /* An interrupted GEMM leaves its result unfinished. */
    if (!pooled || !mlc_poll(graph->ctx))
        return false;
    memcpy(embeddings + (size_t)from * text->width, pooled->values,
           mlc_value_count(pooled) * sizeof(float));
    return true;
}

typedef struct Worker {
    _Alignas(MLC_CACHE_LINE) MlcGraph graph;
} Worker;

typedef struct Pass {
    const MlcTextEncoder *text;
    const MlcEncoderRows *corpus;
    float *embeddings;
    MlcIds batch_starts;
    Worker *workers;
} Pass;

static bool encode_on_worker(void *context, size_t batch, int worker)
{
    const Pass *pass = context;
    MlcGraph *graph = &pass->workers[worker].graph;
    uint32_t from = pass->batch_starts.items[batch], to = pass->batch_starts.items[batch + 1];
    size_t width = pass->text->width;
    if (!encode_batch(graph, pass->text, pass->corpus, from, to, pass->embeddings))
        return false;
    if (!mlc_all_within(pass->embeddings + from * width, (to - from) * width, -MAX_VALUE,
                        MAX_VALUE))
        return MLC_FAIL(graph->ctx, MLC_BAD_DATA,
                        "Import the pretrained model again, or lower the option learning_rate.",
                        "the encoder's weights give an embedding that is out of range");
    mlc_advance(graph->ctx, pass->corpus->texts.starts[to] - pass->corpus->texts.starts[from]);
    return true;
}

bool mlc_encode_corpus(MlcContext *ctx, const MlcTextEncoder *text, const MlcEncoderRows *corpus,
                       uint32_t count, MlcSpan span, float *embeddings)
{
    MLC_SCRATCH(scratch, ctx);
    Pass pass = {text, corpus, .workers = MLC_NEW(&scratch, Worker, ctx->threads)};
    pass.embeddings = embeddings;
    if (!pass.workers || !MLC_PUSH(&scratch, &pass.batch_starts, 0))
        return false;
    for (int i = 0; i < ctx->threads; i++)
        pass.workers[i].graph = mlc_graph_in(&scratch);
    for (uint32_t end = 0; end < count;) {
        end = end_of_batch(&corpus->texts, end, count);
        if (!MLC_PUSH(&scratch, &pass.batch_starts, end))
            return false;
    }
    mlc_begin_phase(ctx, "encoding the rows", span, corpus->texts.starts[count]);
    return mlc_parallel(ctx, pass.batch_starts.count - 1, encode_on_worker, &pass);
}

static bool keep_first(MlcEmbeddingCache *cache, uint32_t count)
{
    if (cache->ids.starts.count == 0 && !mlc_start_lists(cache->graph.arena, &cache->ids))
        return false;
    cache->batched = cache->encoded = count;
    cache->ids.starts.count = (size_t)count + 1;
    cache->ids.ids.count = cache->ids.starts.items[count];
    return true;
}

static bool encode_rest(MlcEmbeddingCache *cache)
{
    MlcEncoderRows corpus = {.texts = mlc_built_lists(&cache->ids)};
    size_t values = (size_t)corpus.texts.count * cache->text.width;
    if (!MLC_RESERVE(cache->graph.arena, &cache->embeddings, values))
        return false;
    while (cache->encoded < corpus.texts.count) {
        uint32_t to = end_of_batch(&corpus.texts, cache->encoded, corpus.texts.count);
        if (!encode_batch(&cache->graph, &cache->text, &corpus, cache->encoded, to,
                          cache->embeddings.items))
            return false;
        cache->encoded = to;
    }
    return true;
}

bool mlc_cache_batch(MlcEmbeddingCache *cache, const MlcText *texts, size_t count)
{
    if (!keep_first(cache, 0) ||
        !mlc_tokenize_texts(cache->graph.arena, &cache->text.subwords, cache->text.max_tokens,
                            texts, MLC_MIN(count, MOST_CACHED), &cache->ids))
        return false;
    bool is_encoded = encode_rest(cache);
    cache->batched = cache->encoded;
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
const float *mlc_cached_embedding(MlcEmbeddingCache *cache, const MlcTokens *tokens)
{
    MlcArena *arena = cache->graph.arena;
    MlcLists texts = mlc_built_lists(&cache->ids);
    uint32_t place = 0;
    while (place < cache->encoded && !has_ids(tokens, mlc_list(&texts, place)))
        place++;
    if (place == cache->encoded) {
        place = cache->batched;
        if (!keep_first(cache, place) || !mlc_append_token_ids(arena, tokens, &cache->ids.ids))
            return NULL;
        if (!mlc_end_list(arena, &cache->ids) || !encode_rest(cache))
            return NULL;
    }
    const float *embedding = cache->embeddings.items + (size_t)place * cache->text.width;
    if (mlc_all_within(embedding, cache->text.width, -FLT_MAX, FLT_MAX))
        return embedding;
    mlc_record_damage(arena->ctx, "weights");
    return NULL;
}
