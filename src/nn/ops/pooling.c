#include "nn/ops/pooling.h"

#define LEAST_LENGTH 1e-12 /* as in PyTorch */

typedef struct Selected {
    MlcTensor *result, *x;
    MlcSequences sequences;
    MlcSelection selection;
} Selected;

/* Its place in x. The sequence is not empty. */
static size_t selected_value(const Selected *selected, uint32_t sequence, size_t column)
{
    const uint32_t *starts = selected->sequences.starts;
    size_t columns = selected->x->columns, first = starts[sequence] * columns + column;
    size_t last = (starts[sequence + 1] - 1) * columns + column, best = first;
    if (selected->selection != MLC_SELECT_LARGEST)
        return selected->selection == MLC_SELECT_FIRST ? first : last;
    for (size_t at = first; at <= last; at += columns)
        best = selected->x->values[at] > selected->x->values[best] ? at : best;
    return best;
}

static void select_backward(MlcGraph *graph, const void *record)
{
    const Selected *selected = record;
    size_t columns = selected->x->columns;
    float *gradients = mlc_gradients_of(graph, selected->x);
    for (uint32_t i = 0; gradients && i < selected->sequences.count; i++) {
        for (size_t j = 0; mlc_sequence_length(selected->sequences, i) > 0 && j < columns; j++)
            gradients[selected_value(selected, i, j)] +=
                selected->result->gradients[i * columns + j];
    }
}

MlcTensor *mlc_select_in_columns(MlcGraph *graph, MlcTensor *x, MlcSequences sequences,
                                 MlcSelection selection)
{
    MlcTensor *result = x ? mlc_zeros(graph, sequences.count, x->columns) : NULL;
    Selected selected = {result, x, sequences, selection};
    for (uint32_t i = 0; result && i < sequences.count; i++) {
        for (size_t j = 0; mlc_sequence_length(sequences, i) > 0 && j < x->columns; j++)
            mlc_row_of(result, i)[j] = x->values[selected_value(&selected, i, j)];
    }
    return mlc_record(graph, result, select_backward, &selected, sizeof(selected));
}

typedef struct UnitRecord {
    MlcTensor *units, *x;
} UnitRecord;

static float inverse_length(const MlcTensor *x, size_t row)
{
    const float *values = mlc_row_of(x, row);
    double sum = 0;
    for (size_t i = 0; i < x->columns; i++)
        sum += (double)values[i] * values[i];
    return (float)(1 / fmax(sqrt(sum), LEAST_LENGTH));
}

static void unit_backward(MlcGraph *graph, const void *record)
{
    const UnitRecord *unit = record;
    size_t columns = unit->x->columns;
    for (size_t row = 0; row < unit->x->rows; row++) {
        float *gradients = unit->units->gradients + row * columns;
        const float *direction = mlc_row_of(unit->units, row);
        float along = mlc_dot(gradients, direction, columns), scale = inverse_length(unit->x, row);
        for (size_t i = 0; i < columns; i++)
            gradients[i] = scale * (gradients[i] - along * direction[i]);
    }
    mlc_hand_over_gradients(graph, unit->x, unit->units->gradients);
}

MlcTensor *mlc_unit_rows(MlcGraph *graph, MlcTensor *x)
{
    MlcTensor *units = x ? mlc_new_tensor(graph, x->rows, x->columns) : NULL;
    for (size_t row = 0; units && row < x->rows; row++) {
        float scale = inverse_length(x, row);
        for (size_t i = 0; i < x->columns; i++)
            mlc_row_of(units, row)[i] = scale * mlc_row_of(x, row)[i];
    }
    return MLC_RECORD(graph, units, unit_backward, UnitRecord, units, x);
}
