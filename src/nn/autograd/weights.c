/* The life of a weight: declared, initialised, written to an image and read from one. */
#include "nn/autograd/weights.h"

#include <inttypes.h>
#include <math.h>

#include "base/random.h"
#include "nn/kernels/int8.h"

#define SECTION "weights"

/* Far above any trained weight, and low enough that a layer's sums stay finite. */
#define MOST_VALUE 1e6F

#define VALUES_PER_POLL ((size_t)1 << 20)

const char *const mlc_precision_names[] = {"f32", "int8", NULL};

bool mlc_declare_weight(MlcWeights *weights, MlcWeight *weight, MlcWeight shape)
{
    *weight = (MlcWeight){
        .role = shape.role,
        .rows = shape.rows,
        .columns = shape.columns,
        .mean = shape.mean,
        .stddev = shape.stddev,
    };
    return mlc_list_weight(weights, weight);
}

bool mlc_list_weight(MlcWeights *weights, MlcWeight *weight)
{
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
    return MLC_PUSH(weights->arena, &weights->list, weight);
}

/* A table in int8 is a scale for each row, and then the rows. */
static size_t int8_row_offset(const MlcWeight *table, size_t row)
{
    return table->rows * sizeof(float) + row * table->columns;
}

void mlc_copy_weight_row(const MlcWeight *weight, uint32_t row, float *values)
{
    size_t columns = weight->columns, lane = row % MLC_PANEL_WIDTH;
    const float *floats = weight->bytes;
    switch (weight->form) {
    case MLC_WEIGHT_ROWS:
        memcpy(values, floats + row * columns, columns * sizeof(float));
        break;
    case MLC_WEIGHT_PANELS:
        for (size_t k = 0; k < columns; k++)
            values[k] = floats[(row - lane) * columns + k * MLC_PANEL_WIDTH + lane];
        break;
    case MLC_WEIGHT_INT8_ROWS: {
        const int8_t *bytes = (const int8_t *)weight->bytes + int8_row_offset(weight, row);
        float scale = floats[row];
        for (size_t k = 0; k < columns; k++)
            values[k] = scale * (float)bytes[k];
        break;
    }
    case MLC_WEIGHT_INT8_PANELS: {
        const MlcInt8Panel *panel = mlc_int8_panel(weight->bytes, columns, row);
        for (size_t k = 0; k < columns; k++) {
            const int8_t *four = panel->lines[k / MLC_LINE_DEPTH][lane];
            values[k] = panel->scales[lane] * (float)four[k % MLC_LINE_DEPTH];
        }
        break;
    }
    }
}

bool mlc_make_trainable(MlcArena *arena, MlcWeight *weight)
{
    float *values = MLC_NEW(arena, float, mlc_weight_count(weight));
    if (!values)
        return false;
    for (uint32_t row = 0; weight->bytes && row < weight->rows; row++) {
        if (!mlc_poll_at(arena->ctx, row))
            return false;
        mlc_copy_weight_row(weight, row, values + (size_t)row * weight->columns);
    }
    weight->form = MLC_WEIGHT_ROWS;
    weight->bytes = weight->trained = values;
    return true;
}

bool mlc_fetch_weight(MlcArena *arena, MlcWeight *weight)
{
    const MlcWeightOrigin *source = weight->source;
    float *values = MLC_NEW(arena, float, mlc_weight_count(weight));
    weight->form = MLC_WEIGHT_ROWS;
    weight->bytes = values;
    weight->source = NULL;
    return values && source->read(arena->ctx, source, values);
}

static bool draw_values(MlcContext *ctx, MlcWeight *weight, MlcRandom random)
{
    const uint32_t levels = 1U << 24;
    float width = sqrtf(12) * weight->stddev;
    for (size_t i = 0; i < mlc_weight_count(weight); i++) {
        if (i % VALUES_PER_POLL == 0 && !mlc_poll(ctx))
            return false;
        float fraction = (float)mlc_random_below(&random, levels) / (float)levels;
        weight->trained[i] = weight->mean + width * (fraction - 0.5F);
    }
    return true;
}

bool mlc_initialise_weights(MlcWeights *weights, uint64_t seed)
{
    for (size_t i = 0; i < weights->list.count; i++) {
        MlcWeight *weight = weights->list.items[i];
        if (!weight->bytes && !weight->source &&
            !(mlc_make_trainable(weights->arena, weight) &&
              draw_values(weights->arena->ctx, weight, (MlcRandom){mlc_derive_seed(seed, i)})))
            return false;
    }
    return true;
}

static MlcWeightForm stored_form(const MlcWeight *weight, MlcPrecision precision)
{
    bool is_int8 = precision == MLC_PRECISION_INT8;
    if (weight->role == MLC_ROLE_MATRIX)
        return is_int8 && weight->columns <= MLC_INT8_MOST_DEPTH ? MLC_WEIGHT_INT8_PANELS
                                                                 : MLC_WEIGHT_PANELS;
    return weight->role == MLC_ROLE_TABLE && is_int8 ? MLC_WEIGHT_INT8_ROWS : MLC_WEIGHT_ROWS;
}

static MlcPrecision precision_of(MlcWeightForm form)
{
    return form == MLC_WEIGHT_INT8_ROWS || form == MLC_WEIGHT_INT8_PANELS ? MLC_PRECISION_INT8
                                                                          : MLC_PRECISION_F32;
}

/* With the padding to a cache line. The weight's count must be far from overflow. */
static size_t stored_bytes(const MlcWeight *weight, MlcWeightForm form)
{
    size_t bytes = form == MLC_WEIGHT_ROWS        ? mlc_weight_count(weight) * sizeof(float)
                   : form == MLC_WEIGHT_INT8_ROWS ? int8_row_offset(weight, weight->rows)
                                                  : mlc_packed_bytes(weight, precision_of(form));
    return mlc_round_up(bytes, MLC_CACHE_LINE);
}

/* SIZE_MAX, which no section has and no allocator gives, where the shapes are absurd. */
static size_t section_bytes(const MlcWeights *weights, MlcPrecision precision)
{
    size_t total = 0;
    for (size_t i = 0; i < weights->list.count; i++) {
        const MlcWeight *weight = weights->list.items[i];
        if (mlc_weight_count(weight) > SIZE_MAX / 1024 ||
            __builtin_add_overflow(total, stored_bytes(weight, stored_form(weight, precision)),
                                   &total))
            return SIZE_MAX;
    }
    return total;
}

static bool are_bounded(const float *values, size_t count)
{
    return mlc_all_within(values, count, -MOST_VALUE, MOST_VALUE);
}

/* Puts values [count, columns] into target as the rows from first, which starts a panel. */
static void store_rows(const MlcWeight *weight, MlcWeightForm form, uint32_t first, uint32_t count,
                       const float *values, void *target)
{
    size_t columns = weight->columns;
    if (form == MLC_WEIGHT_ROWS) {
        memcpy((float *)target + first * columns, values, count * columns * sizeof(float));
    } else if (form == MLC_WEIGHT_INT8_ROWS) {
        for (size_t i = 0; i < count; i++)
            ((float *)target)[first + i] =
                mlc_quantise_table_row(values + i * columns, columns,
                                       (int8_t *)target + int8_row_offset(weight, first + i));
    } else {
        MlcWeight before = {.rows = first, .columns = weight->columns}, packed;
        mlc_pack_matrix(mlc_row_major(values, columns), count, weight->columns, precision_of(form),
                        (uint8_t *)target + mlc_packed_bytes(&before, precision_of(form)), &packed);
    }
}

static bool convert_weight(MlcContext *ctx, const MlcWeight *weight, MlcWeightForm form,
                           void *target)
{
    MLC_SCRATCH(scratch, ctx);
    size_t columns = weight->columns;
    float *values = MLC_NEW(&scratch, float, MLC_MIN(MLC_PANEL_WIDTH, weight->rows) * columns);
    if (!values)
        return false;
    for (uint32_t first = 0, count; first < weight->rows; first += count) {
        if (!mlc_poll(ctx))
            return false;
        count = (uint32_t)MLC_MIN(MLC_PANEL_WIDTH, weight->rows - first);
        for (uint32_t i = 0; i < count; i++)
            mlc_copy_weight_row(weight, first + i, values + i * columns);
        if (!are_bounded(values, count * columns))
            return MLC_FAIL(ctx, MLC_BAD_DATA,
                            "If training diverged, lower \"learning_rate\". If the weights were "
                            "imported, check their file.",
                            "a weight of shape [%" PRIu32 ", %" PRIu32
                            "] holds a value that is not finite, or is beyond %.0f",
                            weight->rows, weight->columns, MOST_VALUE);
        store_rows(weight, form, first, count, values, target);
    }
    return true;
}

/* A table of tokens may be most of a model, so rows go straight to their place. */
static bool write_from_source(MlcContext *ctx, MlcWeight weight, MlcWeightForm form, void *target)
{
    MLC_SCRATCH(scratch, ctx);
    if (form != MLC_WEIGHT_ROWS)
        return mlc_fetch_weight(&scratch, &weight) && convert_weight(ctx, &weight, form, target);
    weight.form = MLC_WEIGHT_ROWS;
    weight.bytes = target;
    /* Converting them onto themselves checks their bounds. */
    return weight.source->read(ctx, weight.source, target) &&
           convert_weight(ctx, &weight, form, target);
}

static bool write_weight(MlcContext *ctx, const MlcWeight *weight, MlcWeightForm form, void *target)
{
    if (weight->source)
        return write_from_source(ctx, *weight, form, target);
    if (weight->form != form || precision_of(form) != MLC_PRECISION_INT8)
        return convert_weight(ctx, weight, form, target);
    /* Rounding a second time would add to the error. */
    memcpy(target, weight->bytes, stored_bytes(weight, form));
    return mlc_poll(ctx);
}

bool mlc_round_frozen_weights(MlcArena *arena, const MlcWeights *weights, MlcPrecision precision)
{
    for (size_t i = 0; i < weights->list.count; i++) {
        MlcWeight *weight = weights->list.items[i];
        MlcWeightForm form = stored_form(weight, precision);
        if (weight->trained || weight->form == form)
            continue;
        void *bytes = mlc_alloc(arena, stored_bytes(weight, form), 1);
        if (!bytes || !convert_weight(arena->ctx, weight, form, bytes))
            return false;
        weight->form = form;
        weight->bytes = bytes;
    }
    return true;
}

typedef struct Section {
    MlcWeights weights;
    MlcPrecision precision;
} Section;

static bool fill_section(MlcContext *ctx, const void *source, void *target)
{
    const Section *section = source;
    uint8_t *next = target;
    for (size_t i = 0; i < section->weights.list.count; i++) {
        const MlcWeight *weight = section->weights.list.items[i];
        MlcWeightForm form = stored_form(weight, section->precision);
        if (!write_weight(ctx, weight, form, next))
            return false;
        next += stored_bytes(weight, form);
    }
    return true;
}

bool mlc_write_weights(MlcImageWriter *writer, uint32_t index, const MlcWeights *weights,
                       MlcPrecision precision)
{
    size_t bytes = section_bytes(weights, precision);
    Section section = {*weights, precision};
    /* An absurd size is left for the allocator to refuse. */
    if (weights->list.count > 0 && weights->list.items[0]->source && bytes <= SIZE_MAX / 4) {
        Section *kept = MLC_NEW(writer->arena, Section, 1);
        if (!kept)
            return false;
        *kept = section;
        return mlc_defer_section(writer, SECTION, index, fill_section, kept, bytes);
    }
    void *filled = mlc_alloc(writer->arena, bytes, 1);
    return filled && fill_section(writer->arena->ctx, &section, filled) &&
           mlc_add_section(writer, SECTION, index, filled, bytes);
}

static bool verify_floats(MlcContext *ctx, const float *values, size_t count)
{
    for (size_t at = 0; at < count; at += VALUES_PER_POLL) {
        if (!mlc_poll(ctx))
            return false;
        if (!are_bounded(values + at, MLC_MIN(VALUES_PER_POLL, count - at)))
            return MLC_DAMAGED(ctx, SECTION);
    }
    return true;
}

/* Only floats need a look: whatever the bytes are, their sums are finite. */
static bool verify_weight(MlcContext *ctx, const MlcWeight *weight)
{
    if (weight->form == MLC_WEIGHT_INT8_ROWS)
        return verify_floats(ctx, weight->bytes, weight->rows);
    if (weight->form != MLC_WEIGHT_INT8_PANELS)
        return verify_floats(ctx, weight->bytes,
                             stored_bytes(weight, weight->form) / sizeof(float));

    const float most_total = (float)weight->columns * INT8_MAX;
    for (size_t row = 0; row < weight->rows; row += MLC_PANEL_WIDTH) {
        const MlcInt8Panel *panel = mlc_int8_panel(weight->bytes, weight->columns, row);
        if (!verify_floats(ctx, panel->scales, MLC_PANEL_WIDTH))
            return false;
        if (!mlc_all_within(panel->totals, MLC_PANEL_WIDTH, -most_total, most_total))
            return MLC_DAMAGED(ctx, SECTION);
    }
    return true;
}

bool mlc_read_weights(const MlcImageReader *reader, uint32_t index, MlcWeights *weights,
                      MlcPrecision precision)
{
    const uint8_t *next =
        mlc_read_exact(reader, SECTION, index, 1, section_bytes(weights, precision));
    if (!next)
        return false;
    for (size_t i = 0; i < weights->list.count; i++) {
        MlcWeight *weight = weights->list.items[i];
        weight->form = stored_form(weight, precision);
        weight->bytes = next;
        weight->trained = NULL;
        if (reader->untrusted && !verify_weight(reader->ctx, weight))
            return false;
        next += stored_bytes(weight, weight->form);
    }
    return true;
}

size_t mlc_weights_bytes(const MlcWeights *weights, MlcPrecision precision)
{
    size_t bytes = 0;
    for (size_t i = 0; i < weights->list.count; i++) {
        const MlcWeight *weight = weights->list.items[i];
        bool is_int8 = precision == MLC_PRECISION_INT8 && weight->role != MLC_ROLE_PLAIN;
        bytes += mlc_weight_count(weight) * (is_int8 ? 1 : sizeof(float));
    }
    return bytes;
}

bool mlc_list_weights_from(const MlcWeights *all, const MlcWeight *first, MlcWeights *tuned)
{
    bool has_begun = false;
    for (size_t i = 0; i < all->list.count; i++) {
        has_begun |= all->list.items[i] == first;
        if (has_begun && !mlc_list_weight(tuned, all->list.items[i]))
            return false;
    }
    return true;
}

bool mlc_make_all_trainable(MlcArena *arena, const MlcWeights *weights)
{
    for (size_t i = 0; i < weights->list.count; i++) {
        if (!weights->list.items[i]->trained && !mlc_make_trainable(arena, weights->list.items[i]))
            return false;
    }
    return true;
}
