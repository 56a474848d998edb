/* Packs a matrix, and multiplies by it in whichever form it has. */
#include "nn/autograd/weights.h"
#include "nn/kernels/cpu_variants.h"
#include "nn/kernels/int8.h"

/* A block of inputs stays in the second-level cache while every panel passes over it. */
#define BLOCK_BYTES ((size_t)256 << 10)
#define MOST_BLOCK_ROWS ((size_t)132)

#define COLUMNS_PER_POLL 4096

static size_t panel_bytes(size_t depth, MlcPrecision precision)
{
    return precision == MLC_PRECISION_INT8 ? mlc_int8_panel_bytes(depth)
                                           : depth * MLC_PANEL_WIDTH * sizeof(float);
}

size_t mlc_packed_bytes(const MlcWeight *matrix, MlcPrecision precision)
{
    size_t bytes;
    return __builtin_mul_overflow(mlc_divide_up(matrix->rows, MLC_PANEL_WIDTH),
                                  panel_bytes(matrix->columns, precision), &bytes)
               ? SIZE_MAX
               : bytes;
}

void mlc_pack_matrix(MlcOperand values, uint32_t rows, uint32_t columns, MlcPrecision precision,
                     void *bytes, MlcWeight *packed)
{
    MlcOperand right = {values.values, values.column_stride, values.row_stride};
    for (size_t row = 0; row < rows; row += MLC_PANEL_WIDTH) {
        void *panel = (uint8_t *)bytes + row / MLC_PANEL_WIDTH * panel_bytes(columns, precision);
        size_t width = MLC_MIN(MLC_PANEL_WIDTH, rows - row);
        if (precision == MLC_PRECISION_INT8)
            mlc_pack_int8_panel(mlc_operand_from(right, 0, row), columns, width, panel);
        else
            mlc_pack_panel_portable(mlc_operand_from(right, 0, row), columns, width, panel);
    }
    *packed = (MlcWeight){
        .role = MLC_ROLE_MATRIX,
        .rows = rows,
        .columns = columns,
        .form = precision == MLC_PRECISION_INT8 ? MLC_WEIGHT_INT8_PANELS : MLC_WEIGHT_PANELS,
        .bytes = bytes,
    };
}

/* How many of these rows go in each block. Blocks are even, so that no thin one is left over. */
static size_t block_rows(const MlcWeight *matrix, size_t rows)
{
    if (rows <= MLC_TILE_ROWS)
        return rows;
    size_t value_bytes = matrix->form == MLC_WEIGHT_INT8_PANELS ? 1 : sizeof(float);
    size_t fitting = mlc_divide_up(BLOCK_BYTES, matrix->columns * value_bytes + 1);
    size_t blocks = mlc_divide_up(rows, MLC_MIN(fitting, MOST_BLOCK_ROWS));
    return mlc_round_up(mlc_divide_up(rows, blocks), MLC_TILE_ROWS);
}

size_t mlc_projection_scratch(const MlcWeight *matrix, size_t rows)
{
    if (matrix->form != MLC_WEIGHT_INT8_PANELS)
        return 0;
    return MLC_MIN(rows, MOST_BLOCK_ROWS) * mlc_int8_row_bytes(matrix->columns);
}

static void project_block(MlcContext *ctx, const MlcProjection *projection, const MlcGemm *block)
{
    const MlcWeight *matrix = projection->matrix;
    bool is_int8 = matrix->form == MLC_WEIGHT_INT8_PANELS;
    if (is_int8)
        mlc_quantise_inputs(ctx, block, projection->scratch);
    for (size_t column = 0; column < block->columns; column += COLUMNS_PER_POLL) {
        if (column > 0 && !mlc_poll(ctx))
            return;
        MlcGemm band = mlc_gemm_columns(*block, column, COLUMNS_PER_POLL);
        const float *bias = projection->bias ? projection->bias + column : NULL;
        if (is_int8) {
            MLC_PICK_WIDEST(ctx, mlc_int8_kernel_avx512, mlc_int8_kernel_avx2,
                            mlc_int8_kernel_portable)
            (&band, projection->scratch, mlc_int8_panel(matrix->bytes, band.depth, column), bias);
        } else {
            band.right =
                mlc_row_major(mlc_plain_values(matrix) + column * band.depth, MLC_PANEL_WIDTH);
            mlc_gemm_kernel(ctx, &band, band.depth * MLC_PANEL_WIDTH, bias);
        }
    }
}

MLC_CPU_VARIANTS(add_bias, (const MlcGemm *gemm, const float *restrict bias), (gemm, bias))
{
    for (size_t row = 0; row < gemm->rows; row++) {
        float *result = gemm->result + row * gemm->result_stride;
        for (size_t i = 0; i < gemm->columns; i++)
            result[i] += bias[i];
    }
}

MlcGemm mlc_projection_gemm(const MlcProjection *projection)
{
    const MlcWeight *matrix = projection->matrix;
    return (MlcGemm){
        .rows = projection->rows,
        .columns = matrix->rows,
        .depth = matrix->columns,
        .left = mlc_row_major(projection->inputs, projection->input_stride),
        .right = mlc_transposed(matrix->bytes, matrix->columns),
        .result = projection->result,
        .result_stride = projection->result_stride,
        .adds = projection->adds,
    };
}

void mlc_project(MlcContext *ctx, const MlcBlas *blas, const MlcProjection *projection)
{
    const MlcWeight *matrix = projection->matrix;
    MlcGemm gemm = mlc_projection_gemm(projection);
    if (matrix->form == MLC_WEIGHT_ROWS) {
        mlc_gemm(ctx, blas, &gemm);
        if (projection->bias)
            add_bias(ctx, &gemm, projection->bias);
        return;
    }
    gemm.right = (MlcOperand){.values = matrix->bytes};
    size_t rows = block_rows(matrix, gemm.rows);
    for (size_t row = 0; row < gemm.rows && (row == 0 || mlc_poll(ctx)); row += rows) {
        MlcGemm block = mlc_gemm_rows(gemm, row, rows);
        project_block(ctx, projection, &block);
    }
}
