#include "nn/ops/layers.h"

#include "nn/ops/operations.h"

bool mlc_declare_linear(MlcWeights *weights, MlcLinear *layer, uint32_t inputs, uint32_t outputs,
                        bool has_bias, float stddev)
{
    *layer = (MlcLinear){0};
    MlcWeight matrix = {.role = MLC_ROLE_MATRIX,
                        .rows = outputs,
                        .columns = inputs,
                        .stddev = stddev > 0 ? stddev : 1 / sqrtf((float)inputs)};
    MlcWeight bias = {.role = MLC_ROLE_PLAIN, .rows = 1, .columns = outputs};
    return mlc_declare_weight(weights, &layer->matrix, matrix) &&
           (!has_bias || mlc_declare_weight(weights, &layer->bias, bias));
}

bool mlc_graph_project(MlcGraph *graph, MlcProjection projection)
{
    MlcGemm product = mlc_projection_gemm(&projection);
    if (projection.matrix->form == MLC_WEIGHT_ROWS && mlc_mixes_precision(graph, &product)) {
        mlc_bf16_gemm(graph->ctx, &product, projection.bias, graph->bf16_scratch);
        return true;
    }
    MlcMark mark = graph->next;
    projection.scratch =
        mlc_take(graph, mlc_projection_scratch(projection.matrix, projection.rows), 1);
    if (!projection.scratch)
        return false;
    mlc_project(graph->ctx, graph->blas, &projection);
    mlc_rewind(graph, mark);
    return true;
}

typedef struct LinearRecord {
    const MlcLinear *layer;
    MlcTensor *inputs, *outputs;
} LinearRecord;

/* A frozen matrix may be packed, and gradients pass through it by rows. */
static const float *rows_of_matrix(MlcGraph *graph, const MlcWeight *matrix)
{
    if (matrix->form == MLC_WEIGHT_ROWS)
        return mlc_plain_values(matrix);
    float *values = MLC_TAKE(graph, float, mlc_weight_count(matrix));
    for (uint32_t row = 0; values && row < matrix->rows; row++)
        mlc_copy_weight_row(matrix, row, values + (size_t)row * matrix->columns);
    return values;
}

static void linear_backward(MlcGraph *graph, const void *record)
{
    const LinearRecord *linear = record;
    const MlcWeight *matrix = &linear->layer->matrix;
    size_t rows = linear->inputs->rows, inputs = matrix->columns, outputs = matrix->rows;
    const float *gradients = linear->outputs->gradients;

    float *to_bias = mlc_weight_gradients(graph->gradients, &linear->layer->bias);
    for (size_t row = 0; to_bias && row < rows; row++)
        mlc_accumulate(graph->ctx, to_bias, gradients + row * outputs, outputs);
    float *to_matrix = mlc_weight_gradients(graph->gradients, matrix);
    if (to_matrix)
        mlc_graph_gemm(graph, (MlcGemm){outputs, inputs, rows, mlc_transposed(gradients, outputs),
                                        mlc_row_major(linear->inputs->values, inputs), to_matrix,
                                        inputs, true});
    bool adds;
    float *to_inputs = mlc_raw_gradients_of(graph, linear->inputs, &adds);
    MlcMark mark = graph->next;
    const float *values = to_inputs ? rows_of_matrix(graph, matrix) : NULL;
    if (values)
        mlc_graph_gemm(graph, (MlcGemm){rows, inputs, outputs, mlc_row_major(gradients, outputs),
                                        mlc_row_major(values, inputs), to_inputs, inputs, adds});
    mlc_rewind(graph, mark);
}

MlcTensor *mlc_linear(MlcGraph *graph, const MlcLinear *layer, MlcTensor *inputs)
{
    MlcTensor *outputs = inputs ? mlc_new_tensor(graph, inputs->rows, layer->matrix.rows) : NULL;
    if (!outputs || !mlc_graph_project(graph, (MlcProjection){
                                                  .rows = inputs->rows,
                                                  .inputs = inputs->values,
                                                  .input_stride = inputs->columns,
                                                  .matrix = &layer->matrix,
                                                  .bias = mlc_plain_values(&layer->bias),
                                                  .result = outputs->values,
                                                  .result_stride = outputs->columns,
                                              }))
        return NULL;
    return MLC_RECORD(graph, outputs, linear_backward, LinearRecord, layer, inputs, outputs);
}

typedef struct RowsRecord {
    const MlcWeight *weight;
    const uint32_t *ids; /* NULL for all rows */
    MlcTensor *rows;
} RowsRecord;

static void rows_backward(MlcGraph *graph, const void *record)
{
    const RowsRecord *read = record;
    size_t columns = read->rows->columns;
    for (uint32_t i = 0; i < read->rows->rows; i++) {
        float *sums =
            mlc_row_gradients(graph->gradients, read->weight, read->ids ? read->ids[i] : i);
        if (!sums)
            return;
        mlc_accumulate(graph->ctx, sums, read->rows->gradients + i * columns, columns);
    }
}

static MlcTensor *record_rows(MlcGraph *graph, const MlcWeight *weight, const uint32_t *ids,
                              MlcTensor *rows)
{
    if (!rows)
        return NULL;
    rows->is_tracked = graph->records && weight->trained;
    return MLC_RECORD(graph, rows, rows_backward, RowsRecord, weight, ids, rows);
}

MlcTensor *mlc_embed(MlcGraph *graph, const MlcWeight *weight, const uint32_t *ids, uint32_t count)
{
    MlcTensor *rows = ids ? mlc_new_tensor(graph, count, weight->columns) : NULL;
    for (uint32_t i = 0; rows && i < count; i++)
        mlc_copy_weight_row(weight, ids[i], mlc_row_of(rows, i));
    return record_rows(graph, weight, ids, rows);
}

MlcTensor *mlc_weight_tensor(MlcGraph *graph, const MlcWeight *weight)
{
    return record_rows(
        graph, weight, NULL,
        mlc_constant(graph, mlc_plain_values(weight), weight->rows, weight->columns));
}

MlcTensor *mlc_add_bias(MlcGraph *graph, const MlcWeight *bias, MlcTensor *x)
{
    uint32_t *zeros = x ? MLC_TAKE(graph, uint32_t, x->rows) : NULL;
    if (!zeros)
        return NULL;
    memset(zeros, 0, x->rows * sizeof(*zeros));
    return mlc_add(graph, x, mlc_embed(graph, bias, zeros, x->rows));
}
