/* A loss works out its gradients on the way forward, and hands them over on the way back. */
#include "nn/ops/losses.h"

#include "nn/kernels/cpu_variants.h"

typedef struct LossRecord {
    MlcTensor *inputs;
    float *gradients;
} LossRecord;

static void loss_backward(MlcGraph *graph, const void *record)
{
    const LossRecord *loss = record;
    mlc_hand_over_gradients(graph, loss->inputs, loss->gradients);
}

static bool record_loss(MlcGraph *graph, MlcTensor *inputs, const MlcTensor *gradients)
{
    LossRecord record = {inputs, gradients->values};
    return mlc_record_always(graph, loss_backward, &record, sizeof(record));
}

MLC_CPU_VARIANTS(cross_entropy,
                 (float *gradients, const float *logits, size_t count, uint32_t target, float scale,
                  double *loss),
                 (gradients, logits, count, target, scale, loss))
{
    memcpy(gradients, logits, count * sizeof(float));
    *loss += scale * (mlc_softmax_of(gradients, count) - logits[target]);
    gradients[target] -= 1;
    for (size_t i = 0; i < count; i++)
        gradients[i] *= scale;
}

bool mlc_add_cross_entropy(MlcGraph *graph, MlcTensor *logits, const uint32_t *targets,
                           const float *scales)
{
    MlcTensor *gradients = logits ? mlc_new_tensor(graph, logits->rows, logits->columns) : NULL;
    for (size_t row = 0; gradients && row < logits->rows; row++)
        cross_entropy(graph->ctx, mlc_row_of(gradients, row), mlc_row_of(logits, row),
                      logits->columns, targets[row], scales[row], &graph->loss);
    return gradients && record_loss(graph, logits, gradients);
}

MLC_CPU_VARIANTS(squared_hinge,
                 (float *gradients, const float *margins, size_t count, MlcList positives,
                  float scale, double *loss),
                 (gradients, margins, count, positives, scale, loss))
{
    /* First the distance past the target of -1 or +1, on the wrong side. */
    for (size_t i = 0; i < count; i++)
        gradients[i] = 0 > margins[i] + 1 ? 0 : margins[i] + 1;
    for (uint32_t i = 0; i < positives.count; i++) {
        float shortfall = margins[positives.ids[i]] - 1;
        gradients[positives.ids[i]] = 0 < shortfall ? 0 : shortfall;
    }
    *loss += scale * mlc_dot(gradients, gradients, count);
    for (size_t i = 0; i < count; i++)
        gradients[i] *= 2 * scale;
}

bool mlc_add_squared_hinge(MlcGraph *graph, MlcTensor *margins, const MlcList *positives,
                           const float *scales)
{
    MlcTensor *gradients = margins ? mlc_new_tensor(graph, margins->rows, margins->columns) : NULL;
    for (size_t row = 0; gradients && row < margins->rows; row++)
        squared_hinge(graph->ctx, mlc_row_of(gradients, row), mlc_row_of(margins, row),
                      margins->columns, positives[row], scales[row], &graph->loss);
    return gradients && record_loss(graph, margins, gradients);
}
