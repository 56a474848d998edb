#include "methods/hia_t5/decoder.h"

#include "nn/ops/operations.h"

/* Differences between logits of this size, and sums of those over a sequence, stay finite. */
#define LARGEST_LOGIT 1e30F

/* A longer text keeps the kernels busy by itself. */
#define SHORT_TEXT_TOKENS 64
#define TOKENS_AT_ONCE 512

static bool list_short_texts(MlcHiaDecoder *decoder, const MlcText *texts, size_t count)
{
    MLC_SCRATCH(scratch, decoder->graph.ctx);
    MlcArena *arena = decoder->graph.arena;
    MlcListBuilder all, *batch = &decoder->batch;
    batch->ids.count = batch->starts.count = 0;
    if (!MLC_RESERVE(arena, &batch->ids, 1) || !MLC_PUSH(arena, &batch->starts, 0) ||
        !mlc_start_lists(&scratch, &all) ||
        !mlc_tokenize_texts(&scratch, &decoder->hia->subwords, decoder->hia->header.max_tokens,
                            texts, count, &all))
        return false;
    MlcLists lists = mlc_built_lists(&all);
    for (size_t i = 0; i < count; i++) {
        MlcList text = mlc_list(&lists, i);
        if (text.count <= SHORT_TEXT_TOKENS && !mlc_append_list(arena, batch, text))
            return false;
    }
    return true;
}

bool mlc_encode_hia_batch(MlcHiaDecoder *decoder, const MlcText *texts, size_t count)
{
    MlcGraph *graph = &decoder->graph;
    const MlcT5 *t5 = &decoder->hia->t5;
    size_t width = t5->shape.width;
    decoder->batch_count = 0;
    if (!list_short_texts(decoder, texts, count) ||
        !MLC_RESERVE(graph->arena, &decoder->batch_states, decoder->batch.ids.count * width))
        return false;
    MlcLists lists = mlc_built_lists(&decoder->batch);
    while (decoder->batch_count < lists.count) {
        uint32_t starts[TOKENS_AT_ONCE + 1] = {0}, taken = 0;
        const size_t *ends = lists.starts + decoder->batch_count;
        while (decoder->batch_count + taken < lists.count &&
               ends[taken + 1] - ends[0] <= TOKENS_AT_ONCE) {
            taken++;
            starts[taken] = (uint32_t)(ends[taken] - ends[0]);
        }
        mlc_clear_graph(graph);
        const MlcTensor *states =
            mlc_t5_encode(graph, t5, lists.ids + ends[0], (MlcSequences){starts, taken});
        if (!states)
            return false;
        memcpy(decoder->batch_states.items + ends[0] * width, states->values,
               mlc_value_count(states) * sizeof(float));
        decoder->batch_count += taken;
    }
    return true;
}

static MlcTensor *encode(MlcHiaDecoder *decoder, MlcList text, MlcSequences alone)
{
    const MlcT5 *t5 = &decoder->hia->t5;
    for (uint32_t i = 0; i < decoder->batch_count; i++) {
        size_t start = decoder->batch.starts.items[i];
        if (decoder->batch.starts.items[i + 1] - start == text.count &&
            memcmp(decoder->batch.ids.items + start, text.ids, text.count * sizeof(uint32_t)) == 0)
            return mlc_constant(&decoder->graph,
                                decoder->batch_states.items + start * t5->shape.width, text.count,
                                t5->shape.width);
    }
    return mlc_t5_encode(&decoder->graph, t5, text.ids, alone);
}

bool mlc_start_hia_text(MlcHiaDecoder *decoder, MlcList text)
{
    MlcGraph *graph = &decoder->graph;
    const MlcT5 *t5 = &decoder->hia->t5;
    MlcSequences texts = {decoder->text_starts, 1};
    decoder->text_starts[1] = text.count;
    mlc_clear_graph(graph);
    decoder->encoded = encode(decoder, text, texts);
    if (!mlc_t5_project_memory(graph, t5, decoder->encoded, texts, &decoder->memory))
        return false;
    decoder->after_memory = graph->next;
    return true;
}

bool mlc_queue_hia_token(MlcHiaDecoder *decoder, uint32_t id, uint32_t previous, uint32_t *slot)
{
    *slot = (uint32_t)decoder->ids.count;
    return MLC_PUSH(decoder->graph.arena, &decoder->ids, id) &&
           MLC_PUSH(decoder->graph.arena, &decoder->previous, previous);
}

MlcTensor *mlc_step_hia_decoder(MlcHiaDecoder *decoder, MlcList slots)
{
    MlcGraph *graph = &decoder->graph;
    const MlcT5 *t5 = &decoder->hia->t5;
    mlc_rewind(graph, decoder->after_memory);
    uint32_t *rows = MLC_TAKE(graph, uint32_t, slots.count);
    if (!rows || !MLC_RESERVE(graph->arena, &decoder->cache,
                              decoder->ids.count * mlc_t5_cache_stride(&t5->shape)))
        return NULL;
    for (uint32_t i = 0; i < slots.count; i++)
        rows[i] = slots.ids[i] - decoder->decoded;

    const uint32_t starts[] = {0, mlc_queued_hia_tokens(decoder)};
    MlcT5Tokens tokens = {.ids = decoder->ids.items,
                          .previous = decoder->previous.items,
                          .first = decoder->decoded,
                          .count = (uint32_t)decoder->ids.count,
                          .by_text = {starts, 1},
                          .cache = decoder->cache.items};
    decoder->decoded = tokens.count;
    MlcTensor *states = mlc_t5_decode(graph, t5, &decoder->memory, &tokens);
    MlcTensor *logits = mlc_t5_logits(graph, t5, mlc_gather_rows(graph, states, rows, slots.count));
    if (!logits || !mlc_poll(graph->ctx))
        return NULL;
    if (mlc_all_within(logits->values, mlc_value_count(logits), -LARGEST_LOGIT, LARGEST_LOGIT))
        return logits;
    mlc_record_damage(graph->ctx, "weights");
    return NULL;
}
