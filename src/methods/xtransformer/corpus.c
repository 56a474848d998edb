#include "methods/xtransformer/corpus.h"

#include "base/parallel.h"
#include "nn/kernels/cpu_variants.h"

/* Far above any real encoder's values, and low enough that sums of their squares are numbers. */
#define MAX_VALUE 1e9F

static bool read_texts(MlcArena *arena, const MlcSubwords *subwords, uint32_t max_tokens,
                       const MlcText *texts, uint32_t count, MlcListBuilder *lists)
{
    MLC_SCRATCH(scratch, arena->ctx);
    MlcTokens tokens = {.arena = &scratch};
    for (uint32_t i = 0; i < count; i++) {
        if (!mlc_poll(arena->ctx) || !mlc_read_subwords(subwords, texts[i], max_tokens, &tokens) ||
            !mlc_list_token_ids(arena, &tokens, lists))
            return false;
    }
    return true;
}

bool mlc_read_xt_corpus(MlcArena *arena, const MlcFitRequest *request, const MlcSubwords *subwords,
                        uint32_t max_tokens, MlcXtCorpus *corpus)
{
    const MlcDataset *data = request->data, *held = request->held_out;
    MlcListBuilder lists;
    if (!mlc_start_lists(arena, &lists) ||
        !read_texts(arena, subwords, max_tokens, data->texts, data->row_count, &lists) ||
        (held && !read_texts(arena, subwords, max_tokens, held->texts, held->row_count, &lists)) ||
        !read_texts(arena, subwords, max_tokens, data->label_texts, data->label_count, &lists))
        return false;
    corpus->texts = mlc_built_lists(&lists);
    corpus->row_count = mlc_xt_row_count(request);
    corpus->longest = 0;
    for (uint32_t i = 0; i < corpus->texts.count; i++)
        corpus->longest = MLC_MAX(corpus->longest, mlc_list(&corpus->texts, i).count);
    return true;
}

bool mlc_start_state_cache(MlcArena *arena, MlcXtCorpus *corpus, uint32_t layer, uint32_t width,
                           size_t most_bytes)
{
    size_t most_tokens = most_bytes / (width * sizeof(int16_t) + sizeof(float) + sizeof(bool));
    uint32_t count = 0;
    while (count < corpus->row_count && corpus->texts.starts[count + 1] <= most_tokens)
        count++;
    size_t tokens = corpus->texts.starts[count];
    MlcStateCache *cache = &corpus->cache;
    *cache = (MlcStateCache){layer, count, MLC_NEW(arena, bool, count),
                             mlc_alloc(arena, tokens, width * sizeof(int16_t)),
                             MLC_NEW(arena, float, tokens)};
    return cache->is_kept && cache->units && cache->scales;
}

/* A state that is not finite gets a scale that is not, so that it does not pass unseen. */
MLC_CPU_VARIANTS(round_state, (const float *state, size_t width, int16_t *units, float *scale),
                 (state, width, units, scale))
{
    float peak = 1e-20F, poison = 0;
#pragma omp simd reduction(max : peak) reduction(+ : poison)
    for (size_t i = 0; i < width; i++) {
        peak = MLC_MAX(peak, fabsf(state[i]));
        poison += state[i] * 0;
    }
    *scale = peak / INT16_MAX + poison;
    for (size_t i = 0; poison == 0 && i < width; i++)
        units[i] = (int16_t)(state[i] * (INT16_MAX / peak) + copysignf(0.5F, state[i]));
}

MLC_CPU_VARIANTS(restore_state, (float *state, size_t width, const int16_t *units, float scale),
                 (state, width, units, scale))
{
    for (size_t i = 0; i < width; i++)
        state[i] = (float)units[i] * scale;
}

static bool is_kept(const MlcStateCache *cache, uint32_t text)
{
    return text < cache->text_count && cache->is_kept[text];
}

/* The frozen layers' output for those of the texts that are not kept. It may have no rows. */
static MlcTensor *run_frozen_layers(MlcGraph *graph, const MlcXtCorpus *corpus,
                                    const MlcEncoder *encoder, const uint32_t *picks,
                                    uint32_t count)
{
    uint32_t *missing = MLC_TAKE(graph, uint32_t, count), missing_count = 0;
    if (!missing)
        return NULL;
    for (uint32_t i = 0; i < count; i++) {
        if (!is_kept(&corpus->cache, picks[i]))
            missing[missing_count++] = picks[i];
    }
    if (missing_count == 0)
        return mlc_new_tensor(graph, 0, encoder->shape.width);
    MlcPackedTexts texts = mlc_pack_texts(graph, &corpus->texts, 0, missing, missing_count);
    if (!texts.ids)
        return NULL;
    /* OpenBLAS would make a text's states depend on its company. */
    const MlcBlas *blas = graph->blas;
    graph->blas = NULL;
    MlcTensor *states = mlc_embed_tokens(graph, encoder, texts.ids, texts.sequences);
    if (states)
        states = mlc_run_layers(graph, encoder, states, texts.sequences, 0, corpus->cache.layer);
    graph->blas = blas;
    return states;
}

/* Fresh states are rounded even where there is no room for them, so that memory changes nothing. */
static MlcTensor *lower_states(MlcGraph *graph, const MlcXtCorpus *corpus,
                               const MlcEncoder *encoder, const uint32_t *picks,
                               MlcSequences sequences)
{
    const MlcStateCache *cache = &corpus->cache;
    size_t width = encoder->shape.width, next = 0, next_fresh = 0;
    MlcTensor *states = mlc_new_tensor(graph, sequences.starts[sequences.count], width);
    int16_t *spare_units = MLC_TAKE(graph, int16_t, width);
    MlcMark mark = graph->next;
    const MlcTensor *fresh = run_frozen_layers(graph, corpus, encoder, picks, sequences.count);
    if (!states || !spare_units || !fresh)
        return NULL;
    for (const uint32_t *text = picks; text < picks + sequences.count; text++) {
        bool has_room = *text < cache->text_count, is_fresh = !is_kept(cache, *text);
        for (size_t at = corpus->texts.starts[*text]; at < corpus->texts.starts[*text + 1]; at++) {
            float spare_scale = 0, *scale = has_room ? cache->scales + at : &spare_scale;
            int16_t *units = has_room ? cache->units + at * width : spare_units;
            if (is_fresh)
                round_state(graph->ctx, mlc_row_of(fresh, next_fresh++), width, units, scale);
            restore_state(graph->ctx, mlc_row_of(states, next++), width, units, *scale);
        }
        if (has_room)
            cache->is_kept[*text] = true;
    }
    mlc_rewind(graph, mark);
    states->is_tracked = false;
    return states;
}

MlcTensor *mlc_embed_picked(MlcGraph *graph, const MlcXtCorpus *corpus, const MlcEncoder *encoder,
                            const uint32_t *picks, uint32_t count)
{
    MlcPackedTexts texts = mlc_pack_texts(graph, &corpus->texts, 0, picks, count);
    if (!texts.ids)
        return NULL;
    uint32_t layer = corpus->cache.layer;
    MlcTensor *states = layer > 0 ? lower_states(graph, corpus, encoder, picks, texts.sequences)
                                  : mlc_embed_tokens(graph, encoder, texts.ids, texts.sequences);
    return mlc_pool(graph, encoder, corpus->pooling, states, texts.sequences, layer);
}

typedef struct Worker {
    _Alignas(MLC_CACHE_LINE) MlcGraph graph;
} Worker;

typedef struct Pass {
    const MlcXtCorpus *corpus;
    const MlcEncoder *encoder;
    MlcDense embeddings;
    MlcIds group_starts;
    Worker *workers;
} Pass;

static bool embed_group(void *context, size_t group, int worker)
{
    const Pass *pass = context;
    MlcGraph *graph = &pass->workers[worker].graph;
    uint32_t from = pass->group_starts.items[group], to = pass->group_starts.items[group + 1];
    uint32_t picks[MLC_GROUP_TOKENS] = {0}; /* a text has at least one token */
    for (uint32_t text = from; text < to; text++)
        picks[text - from] = text;
    mlc_clear_graph(graph);
    const MlcTensor *pooled =
        mlc_embed_picked(graph, pass->corpus, pass->encoder, picks, to - from);
    if (!pooled || !mlc_poll(graph->ctx))
        return false;
    if (!mlc_all_within(pooled->values, mlc_value_count(pooled), -MAX_VALUE, MAX_VALUE))
        return MLC_FAIL(graph->ctx, MLC_BAD_DATA,
                        "Import the checkpoint again, or lower the option learning_rate.",
                        "the encoder's weights give an embedding that is out of range");
    memcpy(mlc_dense_row(pass->embeddings, from), pooled->values,
           mlc_value_count(pooled) * sizeof(float));
    mlc_advance(graph->ctx, pass->corpus->texts.starts[to] - pass->corpus->texts.starts[from]);
    return true;
}

bool mlc_embed_corpus(MlcContext *ctx, const MlcXtCorpus *corpus, const MlcEncoder *encoder,
                      uint32_t count, MlcSpan span, MlcDense embeddings)
{
    MLC_SCRATCH(scratch, ctx);
    Pass pass = {corpus, encoder, embeddings, {0}, MLC_NEW(&scratch, Worker, ctx->threads)};
    if (!pass.workers || !MLC_PUSH(&scratch, &pass.group_starts, 0))
        return false;
    for (int i = 0; i < ctx->threads; i++)
        pass.workers[i].graph = mlc_graph_in(&scratch);
    for (uint32_t end = 0; end < count;) {
        end = mlc_end_of_group(&corpus->texts, end, count);
        if (!MLC_PUSH(&scratch, &pass.group_starts, end))
            return false;
    }
    mlc_begin_phase(ctx, "encoding the rows", span, corpus->texts.starts[count]);
    return mlc_parallel(ctx, pass.group_starts.count - 1, embed_group, &pass);
}
