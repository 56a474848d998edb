/*
 *     i, f, g, o = W x + b + R h        c' = sigmoid(f) c + sigmoid(i) tanh(g)
 *                                       h' = sigmoid(o) tanh(c')
 *
 * W x is one product for all tokens, as are the gradients of W and R. Only R h goes step by step,
 * for all the sequences at once. They are put longest first, so those still running are a prefix.
 */
#include "nn/ops/lstm.h"

#include "nn/kernels/cpu_variants.h"
#include "nn/ops/operations.h"

#define GATES 4

/* A matrix that training changes is packed if it then serves more steps than this. */
#define STEPS_TO_REPAY_PACKING 3

typedef struct Sweep {
    const MlcLstm *lstm;
    size_t width;
    MlcSequences sequences;
    bool reverses;
    uint32_t *order; /* the sequences, longest first */

    MlcTensor *gates; /* [tokens, 4 width]: W x + b, then the gates, then their gradients */
    MlcTensor *outputs;
    MlcLstmState first, last;
    float *earlier_hidden, *earlier_cell; /* [tokens, width], in training: what each token met */
} Sweep;

/* The running values or gradients, by place in the order. */
typedef struct Running {
    float *hidden, *cell; /* [sequences, width] */
    float *gates;         /* [sequences, 4 width] */
} Running;

bool mlc_declare_lstm(MlcWeights *weights, MlcLstm *lstm, uint32_t inputs, uint32_t width)
{
    MlcWeight recurrent = {.role = MLC_ROLE_MATRIX,
                           .rows = GATES * width,
                           .columns = width,
                           .stddev = 0.5F / sqrtf((float)width)};
    return mlc_declare_linear(weights, &lstm->input, inputs, GATES * width, true, 0) &&
           mlc_declare_weight(weights, &lstm->recurrent, recurrent);
}

MLC_CPU_VARIANTS(advance_cell,
                 (float *restrict gates, const float *restrict recurrent, float *restrict hidden,
                  float *restrict cell, size_t width),
                 (gates, recurrent, hidden, cell, width))
{
    /* tanh(g) is 2 sigmoid(2 g) - 1. Short loops let the CPU overlap their long chains. */
    for (size_t gate = 0; gate < GATES; gate++) {
        float scale = gate == 2 ? 2 : 1;
        for (size_t j = gate * width; j < (gate + 1) * width; j++)
            gates[j] = scale * mlc_sigmoid(scale * (gates[j] + recurrent[j])) + (1 - scale);
    }
    for (size_t j = 0; j < width; j++) {
        cell[j] = gates[width + j] * cell[j] + gates[j] * gates[2 * width + j];
        hidden[j] = gates[3 * width + j] * mlc_tanh(cell[j]);
    }
}

/* to_cell goes in for c' and comes out for c. */
MLC_CPU_VARIANTS(cell_backward,
                 (const float *restrict gates, const float *restrict earlier_cell,
                  const float *restrict to_hidden, float *restrict to_cell,
                  float *restrict to_gates, size_t width),
                 (gates, earlier_cell, to_hidden, to_cell, to_gates, width))
{
#pragma omp simd
    for (size_t j = 0; j < width; j++) {
        float i = gates[j], f = gates[width + j], g = gates[2 * width + j];
        float o = gates[3 * width + j], squashed = mlc_tanh(f * earlier_cell[j] + i * g);
        float through = to_cell[j] + to_hidden[j] * o * (1 - squashed * squashed);
        to_gates[j] = through * g * i * (1 - i);
        to_gates[width + j] = through * earlier_cell[j] * f * (1 - f);
        to_gates[2 * width + j] = through * i * (1 - g * g);
        to_gates[3 * width + j] = to_hidden[j] * squashed * o * (1 - o);
        to_cell[j] = through * f;
    }
}

static uint32_t length_at(const Sweep *sweep, size_t place)
{
    return place < sweep->sequences.count
               ? mlc_sequence_length(sweep->sequences, sweep->order[place])
               : 0;
}

static size_t token_at(const Sweep *sweep, size_t place, uint32_t step)
{
    const uint32_t *start = &sweep->sequences.starts[sweep->order[place]];
    return sweep->reverses ? start[1] - 1 - step : start[0] + step;
}

/* Batches come nearly in order, which suits an insertion sort. */
static uint32_t *order_by_length(MlcGraph *graph, MlcSequences sequences)
{
    uint32_t *order = MLC_TAKE(graph, uint32_t, sequences.count);
    for (uint32_t next = 0; order && next < sequences.count; next++) {
        uint32_t at = next, length = mlc_sequence_length(sequences, next);
        for (; at > 0 && mlc_sequence_length(sequences, order[at - 1]) < length; at--)
            order[at] = order[at - 1];
        order[at] = next;
    }
    return order;
}

static void copy_row(float *target, size_t to, const float *source, size_t from, size_t width)
{
    memcpy(target + to * width, source + from * width, width * sizeof(float));
}

/* hidden and cell go by sequence, and may be NULL for zeros. */
static bool start_running(MlcGraph *graph, const Sweep *sweep, const float *hidden,
                          const float *cell, Running *running)
{
    size_t count = sweep->sequences.count, width = sweep->width;
    MlcTensor *all = mlc_zeros(graph, count, (2 + GATES) * width);
    if (!all)
        return false;
    *running = (Running){all->values, all->values + count * width, all->values + 2 * count * width};
    for (size_t place = 0; place < count; place++) {
        if (hidden)
            copy_row(running->hidden, place, hidden, sweep->order[place], width);
        if (cell)
            copy_row(running->cell, place, cell, sweep->order[place], width);
    }
    return true;
}

/* R, or its transpose, in the form that is quickest for this sweep. */
static bool prepare_matrix(MlcGraph *graph, const Sweep *sweep, bool transposes, MlcWeight *matrix)
{
    *matrix = sweep->lstm->recurrent;
    if (!matrix->trained || length_at(sweep, 0) <= STEPS_TO_REPAY_PACKING)
        return true;
    MlcOperand values = mlc_row_major(matrix->trained, sweep->width);
    if (transposes) {
        values = mlc_transposed(matrix->trained, sweep->width);
        *matrix = (MlcWeight){.rows = matrix->columns, .columns = matrix->rows};
    }
    void *bytes = mlc_take(graph, mlc_packed_bytes(matrix, MLC_PRECISION_F32), 1);
    if (bytes)
        mlc_pack_matrix(values, matrix->rows, matrix->columns, MLC_PRECISION_F32, bytes, matrix);
    return bytes != NULL;
}

static bool project(MlcGraph *graph, const MlcWeight *matrix, size_t rows, const float *inputs,
                    float *result)
{
    return mlc_graph_project(graph, (MlcProjection){.rows = rows,
                                                    .inputs = inputs,
                                                    .input_stride = matrix->columns,
                                                    .matrix = matrix,
                                                    .result = result,
                                                    .result_stride = matrix->rows});
}

static bool sweep_forwards(MlcGraph *graph, const Sweep *sweep, const Running *running)
{
    size_t width = sweep->width, live = sweep->sequences.count;
    MlcWeight matrix;
    if (!prepare_matrix(graph, sweep, false, &matrix))
        return false;
    for (uint32_t step = 0; step < length_at(sweep, 0); step++) {
        while (length_at(sweep, live - 1) <= step)
            live--;
        if ((step % 16 == 15 && !mlc_poll(graph->ctx)) ||
            !project(graph, &matrix, live, running->hidden, running->gates))
            return false;
        for (size_t place = 0; place < live; place++) {
            size_t token = token_at(sweep, place, step);
            if (graph->records) {
                copy_row(sweep->earlier_hidden, token, running->hidden, place, width);
                copy_row(sweep->earlier_cell, token, running->cell, place, width);
            }
            advance_cell(graph->ctx, mlc_row_of(sweep->gates, token),
                         running->gates + place * GATES * width, running->hidden + place * width,
                         running->cell + place * width, width);
            copy_row(sweep->outputs->values, token, running->hidden, place, width);
        }
    }
    return true;
}

static bool sweep_backwards(MlcGraph *graph, const Sweep *sweep, const Running *running)
{
    size_t width = sweep->width, live = 0;
    MlcWeight matrix;
    if (!prepare_matrix(graph, sweep, true, &matrix))
        return false;
    for (uint32_t step = length_at(sweep, 0); step-- > 0;) {
        while (length_at(sweep, live) > step)
            live++;
        for (size_t place = 0; place < live; place++) {
            size_t token = token_at(sweep, place, step);
            float *to_hidden = running->hidden + place * width;
            if (sweep->outputs->gradients)
                mlc_accumulate(graph->ctx, to_hidden, sweep->outputs->gradients + token * width,
                               width);
            cell_backward(graph->ctx, mlc_row_of(sweep->gates, token),
                          sweep->earlier_cell + token * width, to_hidden,
                          running->cell + place * width, running->gates + place * GATES * width,
                          width);
            copy_row(sweep->gates->values, token, running->gates, place, GATES * width);
        }
        if (matrix.form == MLC_WEIGHT_ROWS)
            mlc_graph_gemm(graph, (MlcGemm){live, width, GATES * width,
                                            mlc_row_major(running->gates, GATES * width),
                                            mlc_row_major(matrix.trained, width), running->hidden,
                                            width, false});
        else if (!project(graph, &matrix, live, running->gates, running->hidden))
            return false;
        if (step % 16 == 15 && !mlc_poll(graph->ctx))
            return false;
    }
    return true;
}

static void add_to_first(MlcGraph *graph, const Sweep *sweep, MlcTensor *first, const float *source)
{
    float *gradients = first ? mlc_gradients_of(graph, first) : NULL;
    for (size_t place = 0; gradients && place < sweep->sequences.count; place++)
        mlc_accumulate(graph->ctx, gradients + sweep->order[place] * sweep->width,
                       source + place * sweep->width, sweep->width);
}

static void lstm_backward(MlcGraph *graph, const void *record)
{
    const Sweep *sweep = record;
    Running running;
    if (!start_running(graph, sweep, sweep->last.hidden->gradients, sweep->last.cell->gradients,
                       &running) ||
        !sweep_backwards(graph, sweep, &running))
        return;
    add_to_first(graph, sweep, sweep->first.hidden, running.hidden);
    add_to_first(graph, sweep, sweep->first.cell, running.cell);
    MlcTensor *gates = sweep->gates;
    gates->gradients = gates->values;
    mlc_graph_gemm(graph, (MlcGemm){gates->columns, sweep->width, gates->rows,
                                    mlc_transposed(gates->gradients, gates->columns),
                                    mlc_row_major(sweep->earlier_hidden, sweep->width),
                                    mlc_weight_gradients(graph->gradients, &sweep->lstm->recurrent),
                                    sweep->width, true});
}

MlcTensor *mlc_run_lstm(MlcGraph *graph, const MlcLstm *lstm, MlcTensor *inputs,
                        MlcSequences sequences, bool reverses, MlcLstmState *state)
{
    return mlc_run_lstm_on_picks(graph, lstm, inputs, NULL, sequences, reverses, state);
}

MlcTensor *mlc_run_lstm_on_picks(MlcGraph *graph, const MlcLstm *lstm, MlcTensor *inputs,
                                 const uint32_t *picks, MlcSequences sequences, bool reverses,
                                 MlcLstmState *state)
{
    if (!inputs)
        return NULL;
    uint32_t tokens = sequences.starts[sequences.count];
    size_t width = lstm->recurrent.columns, kept = graph->records ? tokens * width : 0;
    Sweep sweep = {lstm, width, sequences, reverses, .first = *state};
    sweep.outputs = mlc_new_tensor(graph, tokens, width);
    sweep.last.hidden = mlc_new_tensor(graph, sequences.count, width);
    sweep.last.cell = mlc_new_tensor(graph, sequences.count, width);
    MlcMark mark = graph->next;
    sweep.order = order_by_length(graph, sequences);
    sweep.earlier_hidden = MLC_TAKE(graph, float, kept);
    sweep.earlier_cell = MLC_TAKE(graph, float, kept);
    sweep.gates = mlc_linear(graph, &lstm->input, inputs);
    if (picks)
        sweep.gates = mlc_gather_rows(graph, sweep.gates, picks, tokens);
    if (graph->records)
        mark = graph->next;
    Running running;
    if (!sweep.outputs || !sweep.last.hidden || !sweep.last.cell || !sweep.order ||
        !sweep.earlier_hidden || !sweep.earlier_cell || !sweep.gates ||
        !start_running(graph, &sweep, state->hidden ? state->hidden->values : NULL,
                       state->cell ? state->cell->values : NULL, &running) ||
        !sweep_forwards(graph, &sweep, &running))
        return NULL;
    for (size_t place = 0; place < sequences.count; place++) {
        copy_row(sweep.last.hidden->values, sweep.order[place], running.hidden, place, width);
        copy_row(sweep.last.cell->values, sweep.order[place], running.cell, place, width);
    }
    mlc_rewind(graph, mark);
    *state = sweep.last;
    return mlc_record_always(graph, lstm_backward, &sweep, sizeof(sweep)) ? sweep.outputs : NULL;
}
