#include "methods/hia_t5/decoder.h"

#include "nn/ops/operations.h"

/* Differences between logits of this size, and sums of those over a sequence, stay finite. */
#define LARGEST_LOGIT 1e30F

bool mlc_start_hia_text(MlcHiaDecoder *decoder, MlcList text)
{
    MlcGraph *graph = &decoder->graph;
    const MlcT5 *t5 = &decoder->hia->t5;
    MlcSequences texts = {decoder->text_starts, 1};
    decoder->text_starts[1] = text.count;
    mlc_clear_graph(graph);
    decoder->encoded = mlc_t5_encode(graph, t5, text.ids, texts);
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
