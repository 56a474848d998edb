/* T5's weights: their order, which is part of the format, and which of them are tuned. */
#include "nn/models/t5.h"

#include "nn/models/encoder.h"
#include "nn/ops/operations.h"

#define FRESH_HEAD_WIDTH 32

_Static_assert(sizeof(MlcT5Shape) == 68, "the stored layout is fixed");

MlcT5Shape mlc_fresh_t5_shape(uint32_t vocabulary, uint32_t width, uint32_t layers)
{
    return (MlcT5Shape){.activation = MLC_RELU,
                        .vocabulary = vocabulary,
                        .encoder_layers = layers,
                        .decoder_layers = layers,
                        .width = width,
                        .heads = width / FRESH_HEAD_WIDTH,
                        .head_width = FRESH_HEAD_WIDTH,
                        .inner_width = 4 * width,
                        .buckets = 32,
                        .farthest = 128,
                        .epsilon = 1e-6F};
}

static bool is_possible(const MlcT5Shape *shape)
{
    return shape->precision <= MLC_PRECISION_INT8 && shape->activation < MLC_ACTIVATION_COUNT &&
           shape->is_gated <= 1 && shape->rescales <= 1 &&
           mlc_is_size(shape->vocabulary, MLC_MAX_VOCABULARY) &&
           shape->outputs <= shape->vocabulary && shape->start_id < shape->vocabulary &&
           shape->end_id < shape->vocabulary &&
           mlc_is_size(shape->encoder_layers, MLC_MAX_LAYERS) &&
           mlc_is_size(shape->decoder_layers, MLC_MAX_LAYERS) &&
           mlc_is_size(shape->width, MLC_MAX_WIDTH) &&
           mlc_is_size((uint64_t)shape->heads * shape->head_width, MLC_MAX_WIDTH) &&
           mlc_is_size(shape->inner_width, MLC_MAX_INNER_WIDTH) && shape->buckets >= 4 &&
           shape->farthest > shape->buckets / 2 && shape->farthest <= MLC_MAX_POSITIONS &&
           mlc_all_within(&shape->epsilon, 1, MLC_LEAST_EPSILON, 1);
}

static bool declare_matrix(MlcT5 *t5, MlcLinear *layer, uint32_t inputs, uint32_t outputs,
                           float gain)
{
    return mlc_declare_linear(&t5->weights, layer, inputs, outputs, false,
                              gain / sqrtf((float)inputs));
}

static bool declare_norm(MlcT5 *t5, MlcNorm *norm)
{
    return mlc_declare_rms_norm(&t5->weights, norm, t5->shape.width, t5->shape.epsilon);
}

static bool declare_layer(MlcT5 *t5, MlcT5Layer *layer, bool decodes)
{
    const MlcT5Shape *shape = &t5->shape;
    uint32_t width = shape->width, all_heads = shape->heads * shape->head_width;
    /* T5 does not scale its scores, so fresh queries and keys start small. */
    float damping = 1 / sqrtf(sqrtf((float)shape->head_width));
    if (!declare_norm(t5, &layer->self_norm) ||
        !declare_matrix(t5, &layer->self_inputs, width, 3 * all_heads, damping) ||
        !declare_matrix(t5, &layer->self_output, all_heads, width, 1))
        return false;
    if (decodes &&
        !(declare_norm(t5, &layer->cross_norm) &&
          declare_matrix(t5, &layer->cross_queries, width, all_heads, damping * damping) &&
          declare_matrix(t5, &layer->cross_pairs, width, 2 * all_heads, 1) &&
          declare_matrix(t5, &layer->cross_output, all_heads, width, 1)))
        return false;
    return declare_norm(t5, &layer->feed_forward_norm) &&
           declare_matrix(t5, &layer->up, width, shape->inner_width, 1) &&
           (!shape->is_gated || declare_matrix(t5, &layer->gate, width, shape->inner_width, 1)) &&
           declare_matrix(t5, &layer->down, shape->inner_width, width, 1);
}

static bool declare_stack(MlcT5 *t5, MlcT5Stack *stack, uint32_t layers)
{
    bool decodes = stack == &t5->decoder;
    MlcWeight buckets = {.role = MLC_ROLE_PLAIN,
                         .rows = t5->shape.buckets,
                         .columns = t5->shape.heads,
                         .stddev = 1 / sqrtf((float)t5->shape.width)};
    stack->bias = (MlcRelativeBias){.farthest = t5->shape.farthest, .looks_ahead = !decodes};
    stack->layers = MLC_NEW(t5->weights.arena, MlcT5Layer, layers);
    if (!stack->layers || !mlc_declare_weight(&t5->weights, &stack->bias.buckets, buckets))
        return false;
    for (uint32_t i = 0; i < layers; i++) {
        if (!declare_layer(t5, &stack->layers[i], decodes))
            return false;
    }
    return declare_norm(t5, &stack->final_norm);
}

bool mlc_declare_t5(MlcArena *arena, MlcT5Shape shape, MlcT5 *t5)
{
    if (!is_possible(&shape))
        return MLC_FAIL(arena->ctx, MLC_UNSUPPORTED,
                        "The farthest distance must be more than half the buckets, and the start "
                        "and end tokens must be in the vocabulary.",
                        "a T5 cannot have %u heads of width %u, %u buckets up to a distance of %u, "
                        "and the tokens %u and %u among %u",
                        shape.heads, shape.head_width, shape.buckets, shape.farthest,
                        shape.start_id, shape.end_id, shape.vocabulary);
    *t5 = (MlcT5){.shape = shape, .weights = {.arena = arena}};
    MlcWeight embeddings = {.role = shape.outputs ? MLC_ROLE_TABLE : MLC_ROLE_MATRIX,
                            .rows = shape.vocabulary,
                            .columns = shape.width,
                            .stddev = 1};
    return mlc_declare_weight(&t5->weights, &t5->embeddings.matrix, embeddings) &&
           declare_stack(t5, &t5->encoder, shape.encoder_layers) &&
           declare_stack(t5, &t5->decoder, shape.decoder_layers) &&
           (!shape.outputs || declare_matrix(t5, &t5->output, shape.width, shape.outputs, 1));
}

bool mlc_open_t5(MlcArena *arena, const MlcImageReader *reader, MlcT5 *t5)
{
    const MlcT5Shape *shape = mlc_read_exact(reader, "t5", 0, sizeof(*shape), 1);
    if (!shape)
        return false;
    if (!is_possible(shape))
        return MLC_DAMAGED(reader->ctx, "t5");
    return mlc_declare_t5(arena, *shape, t5) &&
           mlc_read_weights(reader, 0, &t5->weights, shape->precision);
}

bool mlc_write_t5(MlcImageWriter *writer, const MlcT5 *t5, MlcPrecision precision)
{
    MlcT5Shape *shape = MLC_NEW(writer->arena, MlcT5Shape, 1);
    if (!shape)
        return false;
    *shape = t5->shape;
    shape->precision = precision;
    return mlc_add_section(writer, "t5", 0, shape, sizeof(*shape)) &&
           mlc_write_weights(writer, 0, &t5->weights, precision);
}

static bool is_in_dropped_layer(const MlcT5 *whole, uint32_t kept, const MlcWeight *weight)
{
    uint32_t all = whole->shape.decoder_layers;
    size_t layer = ((uintptr_t)weight - (uintptr_t)whole->decoder.layers) / sizeof(MlcT5Layer);
    bool is_dropped = layer < all;
    for (uint32_t i = 0; i < kept; i++)
        is_dropped &= layer != (size_t)i * (all - 1) / MLC_MAX(kept - 1, 1);
    return is_dropped;
}

bool mlc_thin_t5_decoder(MlcArena *arena, const MlcT5 *whole, uint32_t layers, MlcT5 *thin)
{
    MlcT5Shape shape = whole->shape;
    shape.decoder_layers = MLC_MIN(layers, shape.decoder_layers);
    if (!mlc_declare_t5(arena, shape, thin))
        return false;
    for (size_t from = 0, to = 0; from < whole->weights.list.count; from++) {
        const MlcWeight *weight = whole->weights.list.items[from];
        if (!is_in_dropped_layer(whole, shape.decoder_layers, weight))
            *thin->weights.list.items[to++] = *weight;
    }
    return true;
}

bool mlc_narrow_t5_output(MlcT5 *t5, MlcList tokens, MlcList old_tokens)
{
    MLC_SCRATCH(scratch, t5->weights.arena->ctx);
    MlcT5Shape *shape = &t5->shape;
    uint32_t *old_rows = MLC_NEW(&scratch, uint32_t, shape->vocabulary); /* by token */
    if (!old_rows)
        return false;
    for (uint32_t token = 0; token < shape->vocabulary; token++)
        old_rows[token] = old_tokens.count > 0 ? MLC_NO_ID : token;
    for (uint32_t row = 0; row < old_tokens.count; row++)
        old_rows[old_tokens.ids[row]] = row;

    MlcWeight old = shape->outputs ? t5->output.matrix : t5->embeddings.matrix;
    t5->weights.list.count -= shape->outputs > 0;
    if (!declare_matrix(t5, &t5->output, shape->width, tokens.count, 1) ||
        !mlc_make_trainable(t5->weights.arena, &t5->output.matrix))
        return false;
    /* With steps of a fixed size, the rows learn sooner with the rescaling folded in. */
    for (uint32_t i = 0; i < tokens.count; i++) {
        float *row = t5->output.matrix.trained + (size_t)i * shape->width;
        uint32_t token = tokens.ids[i];
        bool is_new = old_rows[token] == MLC_NO_ID;
        float scale = shape->rescales || is_new ? 1 / sqrtf((float)shape->width) : 1;
        mlc_copy_weight_row(is_new ? &t5->embeddings.matrix : &old,
                            is_new ? token : old_rows[token], row);
        for (uint32_t j = 0; j < shape->width; j++)
            row[j] *= scale;
    }
    shape->outputs = tokens.count;
    shape->rescales = false;
    t5->embeddings.matrix.role = MLC_ROLE_TABLE;
    return true;
}

bool mlc_list_tuned_t5(MlcT5 *t5, uint32_t top_layers, MlcWeights *tuned)
{
    uint32_t layers = t5->shape.encoder_layers;
    const MlcWeight *first = &t5->embeddings.matrix;
    if (top_layers <= layers)
        first = top_layers ? &t5->encoder.layers[layers - top_layers].self_norm.gain
                           : &t5->encoder.final_norm.gain;
    return mlc_list_weights_from(&t5->weights, first, tuned);
}
