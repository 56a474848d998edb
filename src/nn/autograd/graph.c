#include "nn/autograd/graph.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(at, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(at, bytes) ((void)0)
#endif

#include "nn/kernels/cpu_variants.h"

#define SMALLEST_SLAB ((size_t)64 << 10)

struct MlcSlab {
    MlcSlab *next;
    size_t bytes;
    _Alignas(MLC_CACHE_LINE) uint8_t memory[];
};

struct MlcTapeStep {
    MlcTapeStep *previous;
    MlcBackward backward;
    const MlcTensor *result; /* or NULL */
    max_align_t record[];
};

void mlc_clear_graph(MlcGraph *graph)
{
    /* Several slabs give way to one of their joint size, which leaves no gaps. */
    if (graph->first_slab && graph->first_slab->next) {
        for (MlcSlab *slab = graph->first_slab, *next; slab; slab = next) {
            next = slab->next;
            mlc_free(graph->arena, slab);
        }
        graph->first_slab = NULL;
    }
    if (graph->first_slab)
        ASAN_POISON_MEMORY_REGION(graph->first_slab->memory, graph->first_slab->bytes);
    graph->next = (MlcMark){0};
    graph->last_step = NULL;
    graph->loss = 0;
}

/* No slab is freed here, since mlc_keep_only still reads what it has rewound over. */
static bool move_to_slab(MlcGraph *graph, size_t bytes)
{
    MlcSlab **link = graph->next.slab ? &graph->next.slab->next : &graph->first_slab;
    while (*link && (*link)->bytes < bytes)
        link = &(*link)->next;
    if (!*link) {
        bool is_first = !graph->first_slab;
        size_t usual = is_first ? graph->slab_bytes : graph->slab_bytes / 8;
        bytes = mlc_round_up(MLC_MAX(bytes, MLC_MAX(usual, SMALLEST_SLAB)), MLC_CACHE_LINE);
        *link = mlc_alloc(graph->arena, sizeof(MlcSlab) + bytes, 1);
        if (!*link)
            return false;
        (*link)->bytes = bytes;
        graph->slab_bytes = bytes + (is_first ? 0 : graph->slab_bytes);
        ASAN_POISON_MEMORY_REGION((*link)->memory, bytes);
    }
    graph->next = (MlcMark){*link, 0};
    return true;
}

/* The brackets around a name keep out the macros of test/unit/allocation_sites.h. */
void *(mlc_take)(MlcGraph *graph, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4)
        return (mlc_alloc)(graph->arena, count, size); /* which reports it */
    size_t padded = mlc_round_up(bytes, MLC_CACHE_LINE);
    MlcMark *next = &graph->next;
    if ((!next->slab || padded > next->slab->bytes - next->used) && !move_to_slab(graph, padded))
        return NULL;
    void *taken = next->slab->memory + next->used;
    next->used += padded;
    ASAN_UNPOISON_MEMORY_REGION(taken, bytes);
    return taken;
}

static MlcTensor *wrap(MlcGraph *graph, float *values, size_t rows, size_t columns)
{
    if (rows > UINT32_MAX || columns > UINT32_MAX) {
        mlc_record_error(graph->ctx, MLC_TOO_LARGE, "Use a smaller network or shorter texts.",
                         "a tensor of %zu by %zu values is too large", rows, columns);
        return NULL;
    }
    MlcTensor *tensor = values ? MLC_TAKE(graph, MlcTensor, 1) : NULL;
    if (tensor)
        *tensor = (MlcTensor){values, NULL, (uint32_t)rows, (uint32_t)columns, graph->records};
    return tensor;
}

MlcTensor *mlc_new_tensor(MlcGraph *graph, size_t rows, size_t columns)
{
    if (!mlc_poll(graph->ctx))
        return NULL;
    return wrap(graph, mlc_take(graph, rows, columns * sizeof(float)), rows, columns);
}

MlcTensor *mlc_zeros(MlcGraph *graph, size_t rows, size_t columns)
{
    MlcTensor *tensor = mlc_new_tensor(graph, rows, columns);
    if (tensor)
        memset(tensor->values, 0, mlc_value_count(tensor) * sizeof(float));
    return tensor;
}

MlcTensor *mlc_constant(MlcGraph *graph, const float *values, size_t rows, size_t columns)
{
    MlcTensor *tensor = wrap(graph, (float *)values, rows, columns);
    if (tensor)
        tensor->is_tracked = false;
    return tensor;
}

MlcTensor *mlc_keep_only(MlcGraph *graph, MlcMark mark, MlcTensor *tensor)
{
    if (!tensor || graph->records)
        return tensor;
    MlcTensor kept = *tensor;
    mlc_rewind(graph, mark);
    float *values = MLC_TAKE(graph, float, mlc_value_count(&kept));
    if (values)
        memmove(values, kept.values, mlc_value_count(&kept) * sizeof(float));
    return wrap(graph, values, kept.rows, kept.columns);
}

static bool add_step(MlcGraph *graph, const MlcTensor *result, MlcBackward backward,
                     const void *record, size_t bytes)
{
    if (!graph->records)
        return true;
    MlcTapeStep *step = mlc_take(graph, sizeof(MlcTapeStep) + bytes, 1);
    if (!step)
        return false;
    *step = (MlcTapeStep){graph->last_step, backward, result};
    memcpy(step->record, record, bytes);
    graph->last_step = step;
    return true;
}

MlcTensor *mlc_record(MlcGraph *graph, MlcTensor *result, MlcBackward backward, const void *record,
                      size_t bytes)
{
    return result && add_step(graph, result, backward, record, bytes) ? result : NULL;
}

bool mlc_record_always(MlcGraph *graph, MlcBackward backward, const void *record, size_t bytes)
{
    return add_step(graph, NULL, backward, record, bytes);
}

bool mlc_backward(MlcGraph *graph)
{
    for (const MlcTapeStep *step = graph->last_step; step; step = step->previous) {
        if (!mlc_poll(graph->ctx))
            return false;
        if (!step->result || step->result->gradients)
            step->backward(graph, step->record);
    }
    graph->last_step = NULL;
    return mlc_poll(graph->ctx);
}

float *mlc_raw_gradients_of(MlcGraph *graph, MlcTensor *tensor, bool *adds)
{
    *adds = tensor->gradients != NULL;
    if (!*adds && tensor->is_tracked)
        tensor->gradients = MLC_TAKE(graph, float, mlc_value_count(tensor));
    return tensor->gradients;
}

float *mlc_gradients_of(MlcGraph *graph, MlcTensor *tensor)
{
    bool adds;
    float *gradients = mlc_raw_gradients_of(graph, tensor, &adds);
    if (gradients && !adds)
        memset(gradients, 0, mlc_value_count(tensor) * sizeof(float));
    return gradients;
}

MLC_CPU_VARIANTS(accumulate, (float *restrict sums, const float *restrict values, size_t count),
                 (sums, values, count))
{
    for (size_t i = 0; i < count; i++)
        sums[i] += values[i];
}

void mlc_accumulate(const MlcContext *ctx, float *sums, const float *values, size_t count)
{
    accumulate(ctx, sums, values, count);
}

void mlc_hand_over_gradients(MlcGraph *graph, MlcTensor *tensor, float *values)
{
    if (tensor->gradients)
        accumulate(graph->ctx, tensor->gradients, values, mlc_value_count(tensor));
    else if (tensor->is_tracked)
        tensor->gradients = values;
}

MlcDropout mlc_draw_dropout(MlcGraph *graph, float rate)
{
    if (!graph->records || rate <= 0)
        return (MlcDropout){.scale = 1};
    return (MlcDropout){mlc_random_below(&graph->random, UINT32_MAX), (uint32_t)(rate * 0x1p24F),
                        1 / (1 - rate)};
}

MlcPackedLists mlc_pack_lists(MlcGraph *graph, const MlcLists *lists, const uint32_t *picks,
                              uint32_t count)
{
    uint32_t *starts = MLC_TAKE(graph, uint32_t, (size_t)count + 1);
    if (!starts)
        return (MlcPackedLists){0};
    starts[0] = 0;
    for (uint32_t i = 0; i < count; i++)
        starts[i + 1] = starts[i] + mlc_list(lists, picks[i]).count;
    uint32_t *ids = MLC_TAKE(graph, uint32_t, starts[count]);
    for (uint32_t i = 0; ids && i < count; i++) {
        MlcList list = mlc_list(lists, picks[i]);
        memcpy(ids + starts[i], list.ids, list.count * sizeof(*ids));
    }
    return (MlcPackedLists){ids, {starts, count}};
}

uint32_t mlc_longest_list(MlcLists lists)
{
    uint32_t longest = 0;
    for (uint32_t i = 0; i < lists.count; i++)
        longest = MLC_MAX(longest, mlc_list(&lists, i).count);
    return longest;
}
