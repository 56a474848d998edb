/* Rounding to bytes, and the portable product. */
#include "nn/int8.h"

#include <math.h>

#include "nn/twins.h"

#define MOST_WEIGHT 127
#define MOST_INPUT 255
#define MOST_SHARED (INT16_MAX / MOST_INPUT)

/* Keeps the inverse of a scale finite. */
#define LEAST_SCALE 1e-30F

/* To the nearest integer, for a size below 2^22. Unlike rintf, it vectorises on any CPU. */
MLC_INLINE float nearest(float value)
{
    return value + 0x1.8p23F - 0x1.8p23F;
}

float mlc_round_table_row(const float *values, size_t count, int8_t *bytes)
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
static float heaviest_share(MlcOperand column, size_t depth, float scale, bool rounds)
{
    float heaviest = 0;
    for (size_t group = 0; group < depth; group += MLC_GROUP_DEPTH) {
        float sizes[2] = {0}, totals[2] = {0};
        for (size_t k = group; k < MLC_MIN(depth, group + MLC_GROUP_DEPTH); k++) {
            float weight = column.values[k * column.row_step] / scale;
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
    float scale = MLC_MAX(heaviest_share(column, depth, MOST_WEIGHT, false), LEAST_SCALE);
    /* Rounding adds at most a half to each weight, so this ends within a few turns. */
    while (heaviest_share(column, depth, scale, true) > MOST_SHARED)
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
            float weight = nearest(column.values[k * column.row_step] / scale);
            panel->lines[k / MLC_LINE_DEPTH][j][k % MLC_LINE_DEPTH] = (int8_t)weight;
            total += weight;
        }
        panel->scales[j] = scale;
        panel->totals[j] = total;
    }
}

MLC_TWINS(round_row, (const float *restrict values, size_t depth, MlcInt8Row *restrict row),
          (values, depth, row))
{
    float low = 0, high = 0, poison = 0;
#pragma omp simd reduction(min : low) reduction(max : high) reduction(+ : poison)
    for (size_t k = 0; k < depth; k++) {
        low = low < values[k] ? low : values[k];
        high = high > values[k] ? high : values[k];
        poison += values[k] * 0;
    }
    if (!isfinite(high - low + poison)) {
        memset(row, 0, mlc_int8_row_bytes(depth));
        row->scale = NAN;
        return;
    }
    /* One step is spare, because the zero is rounded too. */
    row->scale = MLC_MAX((high - low) / (MOST_INPUT - 1), LEAST_SCALE);
    float inverse = 1 / row->scale, zero = nearest(0.5F - low * inverse);
    row->zero = zero;
    for (size_t k = 0; k < depth; k++)
        row->bytes[k] = (uint8_t)(int)(values[k] * inverse + (zero + 0.5F));
    memset(row->bytes + depth, 0, mlc_round_up(depth, MLC_GROUP_DEPTH) - depth);
}

void mlc_round_inputs(const MlcRun *run, const MlcProduct *product, void *rows)
{
    for (size_t i = 0; i < product->rows; i++)
        round_row(run, mlc_operand_from(product->left, i, 0).values, product->depth,
                  (MlcInt8Row *)mlc_int8_row(rows, product->depth, i));
}

static void multiply_row(const MlcInt8Row *row, const MlcInt8Panel *panel, size_t depth,
                         float *results)
{
    int32_t sums[MLC_PANEL_WIDTH] = {0};
    for (size_t line = 0; line < mlc_divide_up(depth, MLC_LINE_DEPTH); line++) {
        for (size_t j = 0; j < MLC_PANEL_WIDTH; j++) {
            for (size_t k = 0; k < MLC_LINE_DEPTH; k++)
                sums[j] += row->bytes[line * MLC_LINE_DEPTH + k] * panel->lines[line][j][k];
        }
    }
    for (size_t j = 0; j < MLC_PANEL_WIDTH; j++)
        results[j] =
            ((float)sums[j] - row->zero * panel->totals[j]) * (row->scale * panel->scales[j]);
}

void mlc_multiply_int8_portable(const MlcProduct *product, const void *rows, const void *panels,
                                const float *bias)
{
    size_t depth = product->depth;
    for (size_t column = 0; column < product->columns; column += MLC_PANEL_WIDTH) {
        for (size_t i = 0; i < product->rows; i++) {
            float results[MLC_PANEL_WIDTH];
            multiply_row(mlc_int8_row(rows, depth, i), mlc_int8_panel(panels, depth, column), depth,
                         results);
            mlc_store_sums(product, bias, i, column, results,
                           MLC_MIN(MLC_PANEL_WIDTH, product->columns - column));
        }
    }
}
