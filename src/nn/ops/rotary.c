#include "nn/ops/rotary.h"

#include "nn/kernels/cpu_variants.h"

/* The angles are rounded to f32 as transformers rounds them, which shows at far positions. */
MlcTensor *mlc_rotary_angles(MlcGraph *graph, uint32_t longest, uint32_t head_width, float theta)
{
    MlcTensor *angles = mlc_new_tensor(graph, longest, head_width);
    uint32_t half = head_width / 2;
    for (uint32_t i = 0; angles && i < half; i++) {
        if (!mlc_poll(graph->ctx))
            return NULL;
        float frequency = 1 / powf(theta, (float)i / (float)half);
        for (uint32_t position = 0; position < longest; position++) {
            float *row = mlc_row_of(angles, position);
            row[i] = cosf((float)position * frequency);
            row[half + i] = sinf((float)position * frequency);
        }
    }
    return angles;
}

typedef struct Rotation {
    MlcTensor *x;
    uint32_t heads;
    const MlcTensor *angles;
    MlcSequences sequences;
} Rotation;

/* values is shaped like x. A direction of -1 turns them back. */
MLC_CPU_VARIANTS(turn_rows, (const Rotation *rotation, float *values, float direction),
                 (rotation, values, direction))
{
    size_t half = rotation->angles->columns / 2;
    const uint32_t *starts = rotation->sequences.starts;
    for (uint32_t sequence = 0; sequence < rotation->sequences.count; sequence++) {
        for (size_t row = starts[sequence]; row < starts[sequence + 1]; row++) {
            const float *angles = mlc_row_of(rotation->angles, row - starts[sequence]);
            float *head = values + row * rotation->x->columns;
            for (uint32_t h = 0; h < rotation->heads; h++, head += 2 * half) {
#pragma omp simd
                for (size_t i = 0; i < half; i++) {
                    float a = head[i], b = head[half + i], sine = direction * angles[half + i];
                    head[i] = a * angles[i] - b * sine;
                    head[half + i] = b * angles[i] + a * sine;
                }
            }
        }
    }
}

static void rotate_backward(MlcGraph *graph, const void *record)
{
    const Rotation *rotation = record;
    turn_rows(graph->ctx, rotation, rotation->x->gradients, -1);
}

MlcTensor *mlc_rotate(MlcGraph *graph, MlcTensor *x, uint32_t heads, const MlcTensor *angles,
                      MlcSequences sequences)
{
    if (!x || !angles)
        return NULL;
    Rotation rotation = {x, heads, angles, sequences};
    turn_rows(graph->ctx, &rotation, x->values, 1);
    return mlc_record(graph, x, rotate_backward, &rotation, sizeof(rotation));
}
