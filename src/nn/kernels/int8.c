/* Rounding to bytes, and the portable product. */
#include "nn/kernels/int8.h"

#include <math.h>

#define MOST_WEIGHT 127
#define MOST_INPUT 255
#define MOST_IN_A_SUM (INT16_MAX / MOST_INPUT)

/* Keeps the inverse of a scale finite. */
#define LEAST_SCALE 1e-30F

/* To the nearest integer, for a size below 2^22. Unlike rintf, it vectorises on any CPU. */
MLC_INLINE float nearest(float value)
{
    return value + 0x1.8p23F - 0x1.8p23F;
}

float mlc_quantise_table_row(const float *values, size_t count, int8_t *bytes)
{
    float largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = MLC_MAX(largest, fabsf(values[i]));
    float scale = MLC_MAX(largest / MOST_WEIGHT, LEAST_SCALE);
    for (size_t i = 0; i < count; i++)
        bytes[i] = (int8_t)nearest(values[i] / scale);
    return scale;
}

/* The most that one output's weights of one sign, once rounded if asked, put into a 16-bit sum. */
static float heaviest_sum(MlcOperand column, size_t depth, float scale, bool rounds)
{
    float heaviest = 0;
    for (size_t group = 0; group < depth; group += MLC_GROUP_DEPTH) {
        float sizes[2] = {0}, totals[2] = {0};
        for (size_t k = group; k < MLC_MIN(depth, group + MLC_GROUP_DEPTH); k++) {
            float weight = column.values[k * column.row_stride] / scale;
            weight = rounds ? nearest(weight) : weight;
            sizes[k / 2 % 2] += fabsf(weight);
            totals[k / 2 % 2] += weight;
        }
        for (size_t half = 0; half < 2; half++)
            heaviest = MLC_MAX(heaviest, (sizes[half] + fabsf(totals[half])) / 2);
    }
    return heaviest;
}

static float choose_scale(MlcOperand column, size_t depth)
{
    float scale = MLC_MAX(heaviest_sum(column, depth, MOST_WEIGHT, false), LEAST_SCALE);
    /* Rounding adds at most a half to each weight, so this ends within a few turns. */
    while (heaviest_sum(column, depth, scale, true) > MOST_IN_A_SUM)
        scale *= 1.01F;
    return scale;
}

void mlc_pack_int8_panel(MlcOperand right, size_t depth, size_t columns, MlcInt8Panel *panel)
{
    memset(panel, 0, mlc_int8_panel_bytes(depth));
    for (size_t j = 0; j < columns; j++) {
        MlcOperand column = mlc_operand_from(right, 0, j);
        float scale = choose_scale(column, depth), total = 0;
        for (size_t k = 0; k < depth; k++) {
            float weight = nearest(column.values[k * column.row_stride] / scale);
            panel->lines[k / MLC_LINE_DEPTH][j][k % MLC_LINE_DEPTH] = (int8_t)weight;
            total += weight;
        }
        panel->scales[j] = scale;
        panel->totals[j] = total;
    }
}

float mlc_start_int8_row(uint32_t lowest, int32_t highest, size_t depth, MlcInt8Row *row)
{
    float low, high;
    memcpy(&low, &lowest, sizeof(low));
    memcpy(&high, &highest, sizeof(high));
    if (!isfinite(high - low)) {
        memset(row, 0, mlc_int8_row_bytes(depth));
        row->scale = NAN;
        return 0;
    }
    /* One step is spare, because the zero is rounded too. */
    row->scale = MLC_MAX((high - low) / (MOST_INPUT - 1), LEAST_SCALE);
    float inverse = 1 / row->scale;
    row->zero = nearest(0.5F - low * inverse);
    return inverse;
}

MLC_INLINE void round_row(const float *restrict values, size_t depth, MlcInt8Row *restrict row)
{
    uint32_t lowest = 0x80000000U;
    int32_t highest = 0;
    for (size_t k = 0; k < depth; k++) {
        uint32_t bits = mlc_load32(values + k);
        lowest = MLC_MAX(lowest, bits);
        highest = MLC_MAX(highest, (int32_t)bits);
    }
    float inverse = mlc_start_int8_row(lowest, highest, depth, row), offset = row->zero + 0.5F;
    if (inverse == 0)
        return;
    for (size_t k = 0; k < depth; k++)
        row->bytes[k] = (uint8_t)(int)(values[k] * inverse + offset);
    for (size_t k = depth; k % MLC_GROUP_DEPTH != 0; k++)
        row->bytes[k] = 0;
}

MLC_INLINE void round_rows(const MlcGemm *gemm, void *rows)
{
    for (size_t i = 0; i < gemm->rows; i++)
        round_row(mlc_operand_from(gemm->left, i, 0).values, gemm->depth,
                  (MlcInt8Row *)mlc_int8_row(rows, gemm->depth, i));
}

static void round_rows_portable(const MlcGemm *gemm, void *rows)
{
    round_rows(gemm, rows);
}

#if MLC_HAVE_AVX2
MLC_AVX2_UNFUSED static void round_rows_avx2(const MlcGemm *gemm, void *rows)
{
    round_rows(gemm, rows);
}
#endif

void mlc_quantise_inputs(const MlcContext *ctx, const MlcGemm *gemm, void *rows)
{
    MLC_PICK_WIDEST(ctx, mlc_quantise_inputs_avx512, round_rows_avx2, round_rows_portable)
    (gemm, rows);
}

/* Four outputs' worth of a line, seen in lanes of 16 or 32 bits. The unsigned ones may wrap. */
typedef int16_t Shorts __attribute__((vector_size(16)));
typedef uint16_t UnsignedShorts __attribute__((vector_size(16), may_alias));
typedef int32_t Ints __attribute__((vector_size(16)));
typedef uint32_t UnsignedInts __attribute__((vector_size(16)));

#define VECTORS (MLC_PANEL_WIDTH / 4)

MLC_INLINE void add_group(const uint8_t *inputs, const UnsignedShorts *lines, Ints *sums)
{
    UnsignedShorts shared[VECTORS] = {0};
    for (size_t line = 0; line < MLC_GROUP_LINES; line++) {
        UnsignedShorts four =
            (UnsignedShorts)((UnsignedInts){0} + mlc_load32(inputs + line * MLC_LINE_DEPTH));
        for (size_t j = 0; j < VECTORS; j++) {
            UnsignedShorts pairs = lines[line * VECTORS + j];
            shared[j] += (four & 0xFF) * (UnsignedShorts)((Shorts)(pairs << 8) >> 8) +
                         (four >> 8) * (UnsignedShorts)((Shorts)pairs >> 8);
        }
    }
    for (size_t j = 0; j < VECTORS; j++)
        sums[j] += ((Ints)((UnsignedInts)shared[j] << 16) >> 16) + ((Ints)shared[j] >> 16);
}

static void multiply_row(const MlcInt8Row *row, const MlcInt8Panel *panel, size_t depth,
                         float *results)
{
    Ints sums[VECTORS] = {0};
    for (size_t k = 0; k < depth; k += MLC_GROUP_DEPTH)
        add_group(row->bytes + k, (const void *)panel->lines[k / MLC_LINE_DEPTH], sums);
    int32_t lanes[MLC_PANEL_WIDTH];
    memcpy(lanes, sums, sizeof(lanes));
    for (size_t j = 0; j < MLC_PANEL_WIDTH; j++)
        results[j] =
            ((float)lanes[j] - row->zero * panel->totals[j]) * (row->scale * panel->scales[j]);
}

void mlc_int8_kernel_portable(const MlcGemm *gemm, const void *rows, const void *panels,
                              const float *bias)
{
    size_t depth = gemm->depth;
    for (size_t column = 0; column < gemm->columns; column += MLC_PANEL_WIDTH) {
        for (size_t i = 0; i < gemm->rows; i++) {
            float results[MLC_PANEL_WIDTH];
            multiply_row(mlc_int8_row(rows, depth, i), mlc_int8_panel(panels, depth, column), depth,
                         results);
            mlc_store_sums(gemm, bias, i, column, results);
        }
    }
}
