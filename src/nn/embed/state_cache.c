#include "nn/embed/state_cache.h"

#include "nn/kernels/cpu_variants.h"

bool mlc_start_state_cache(MlcArena *arena, const MlcLists *texts, uint32_t layer, uint32_t width,
                           size_t most_bytes, MlcStateCache *cache)
{
    size_t most_tokens = most_bytes / (width * sizeof(int16_t) + sizeof(float) + sizeof(bool));
    uint32_t count = 0;
    while (count < texts->count && texts->starts[count + 1] <= most_tokens)
        count++;
    size_t tokens = texts->starts[count];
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
static MlcTensor *run_frozen_layers(MlcGraph *graph, const MlcStateCache *cache,
                                    const MlcEncoder *encoder, const MlcLists *texts,
                                    const uint32_t *picks, uint32_t count)
{
    uint32_t *missing = MLC_TAKE(graph, uint32_t, count), missing_count = 0;
    if (!missing)
        return NULL;
    for (uint32_t i = 0; i < count; i++) {
        if (!is_kept(cache, picks[i]))
            missing[missing_count++] = picks[i];
    }
    if (missing_count == 0)
        return mlc_new_tensor(graph, 0, encoder->shape.width);
    MlcPackedLists packed = mlc_pack_lists(graph, texts, missing, missing_count);
    if (!packed.ids)
        return NULL;
    /* OpenBLAS would make a text's states depend on the others in its batch. */
    const MlcBlas *blas = graph->blas;
    graph->blas = NULL;
    MlcTensor *states = mlc_embed_tokens(graph, encoder, packed.ids, packed.sequences);
    if (states)
        states = mlc_run_layers(graph, encoder, states, packed.sequences, 0, cache->layer);
    graph->blas = blas;
    return states;
}

/* Fresh states are rounded even where there is no room for them, so that memory changes nothing. */
MlcTensor *mlc_cached_states(MlcGraph *graph, const MlcStateCache *cache, const MlcEncoder *encoder,
                             const MlcLists *texts, const uint32_t *picks, MlcSequences sequences)
{
    size_t width = encoder->shape.width, next = 0, next_fresh = 0;
    MlcTensor *states = mlc_new_tensor(graph, sequences.starts[sequences.count], width);
    int16_t *spare_units = MLC_TAKE(graph, int16_t, width);
    MlcMark mark = graph->next;
    const MlcTensor *fresh =
        run_frozen_layers(graph, cache, encoder, texts, picks, sequences.count);
    if (!states || !spare_units || !fresh)
        return NULL;
    for (const uint32_t *text = picks; text < picks + sequences.count; text++) {
        bool has_room = *text < cache->text_count, is_fresh = !is_kept(cache, *text);
        for (size_t at = texts->starts[*text]; at < texts->starts[*text + 1]; at++) {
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
