/* An encoder's weights: their order, which is part of the format, and which of them are tuned. */
#include "nn/models/encoder.h"

#include "nn/ops/operations.h"

#define FRESH_STDDEV 0.02F
#define FRESH_HEAD_WIDTH 32

/* ModernBERT scores its queries in blocks, so only time grows with the square of this. */
#define LONGEST_MODERN_SEQUENCE 8192U

/* transformers has these fixed, whatever config.json says. */
#define MPNET_BUCKETS 32
#define MPNET_FARTHEST 128

_Static_assert(sizeof(MlcEncoderShape) == 44 && sizeof(MlcRotaryShape) == 140,
               "the stored layout is fixed");

MlcEncoderShape mlc_fresh_shape(uint32_t vocabulary, uint32_t positions, uint32_t width,
                                uint32_t layers)
{
    return (MlcEncoderShape){.family = MLC_DISTILBERT,
                             .activation = MLC_GELU,
                             .vocabulary = vocabulary,
                             .positions = positions,
                             .layers = layers,
                             .width = width,
                             .heads = width / FRESH_HEAD_WIDTH,
                             .inner_width = 4 * width,
                             .epsilon = 1e-12F};
}

uint32_t mlc_longest_sequence(const MlcEncoderShape *shape)
{
    uint32_t unused = mlc_counts_from_padding(shape) ? shape->padding_id + 1 : 0;
    uint32_t most =
        shape->family == MLC_MODERNBERT ? LONGEST_MODERN_SEQUENCE : MLC_LONGEST_SEQUENCE;
    return MLC_MIN(shape->positions - unused, most);
}

static bool is_possible(const MlcEncoderShape *shape)
{
    return shape->family < MLC_FAMILY_COUNT && shape->activation < MLC_ACTIVATION_COUNT &&
           shape->precision <= MLC_PRECISION_INT8 &&
           mlc_is_size(shape->vocabulary, MLC_MAX_VOCABULARY) &&
           mlc_is_size(shape->positions, MLC_MAX_POSITIONS) &&
           mlc_is_size(shape->layers, MLC_MAX_LAYERS) && mlc_is_size(shape->width, MLC_MAX_WIDTH) &&
           mlc_is_size(shape->inner_width, MLC_MAX_INNER_WIDTH) && shape->heads >= 1 &&
           shape->width % shape->heads == 0 &&
           mlc_all_within(&shape->epsilon, 1, MLC_LEAST_EPSILON, 1) &&
           (!mlc_counts_from_padding(shape) || shape->padding_id < shape->positions - 1) &&
           (shape->family != MLC_XLNET || shape->width % 2 == 0) &&
           (shape->family != MLC_MODERNBERT || shape->width / shape->heads % 2 == 0);
}

static bool is_possible_rotary(const MlcRotaryShape *rotary)
{
    for (size_t i = 0; i < MLC_MAX_LAYERS; i++) {
        if (rotary->is_local[i] > 1)
            return false;
    }
    return mlc_is_size(rotary->reach, MLC_MAX_POSITIONS) &&
           mlc_all_within(rotary->thetas, MLC_COUNT_OF(rotary->thetas), 1, MLC_MAX_THETA);
}

static bool declare_rows(MlcEncoder *encoder, MlcWeight *weight, MlcWeightRole role, uint32_t rows)
{
    MlcWeight shape = {
        .role = role, .rows = rows, .columns = encoder->shape.width, .stddev = FRESH_STDDEV};
    return mlc_declare_weight(&encoder->weights, weight, shape);
}

/* ModernBERT's norms have no bias. */
static bool declare_gain(MlcEncoder *encoder, MlcNorm *norm)
{
    return mlc_declare_rms_norm(&encoder->weights, norm, encoder->shape.width,
                                encoder->shape.epsilon);
}

/* All layers read it, so it is tuned only with the embeddings. */
static bool declare_bias(MlcEncoder *encoder)
{
    MlcWeight buckets = {.role = MLC_ROLE_PLAIN,
                         .rows = MPNET_BUCKETS,
                         .columns = encoder->shape.heads,
                         .stddev = FRESH_STDDEV};
    encoder->bias = (MlcRelativeBias){.farthest = MPNET_FARTHEST, .looks_ahead = true};
    return mlc_declare_weight(&encoder->weights, &encoder->bias.buckets, buckets);
}

static bool declare_embeddings(MlcEncoder *encoder)
{
    const MlcEncoderShape *shape = &encoder->shape;
    if (!declare_rows(encoder, &encoder->tokens, MLC_ROLE_TABLE, shape->vocabulary))
        return false;
    if (shape->family == MLC_XLNET)
        return true;
    if (shape->family == MLC_MODERNBERT)
        return declare_gain(encoder, &encoder->embedding_norm);
    if (shape->family == MLC_MPNET && !declare_bias(encoder))
        return false;
    /* A text is one segment, so only the first type's row is kept. */
    return declare_rows(encoder, &encoder->positions, MLC_ROLE_PLAIN, shape->positions) &&
           (shape->family == MLC_DISTILBERT || shape->family == MLC_MPNET ||
            declare_rows(encoder, &encoder->types, MLC_ROLE_PLAIN, 1)) &&
           mlc_declare_layer_norm(&encoder->weights, &encoder->embedding_norm, shape->width,
                                  shape->epsilon);
}

static bool declare_layer(MlcWeights *weights, const MlcEncoderShape *shape, MlcEncoderLayer *layer)
{
    uint32_t width = shape->width, inner = shape->inner_width;
    bool is_bert = shape->family != MLC_XLNET;
    return mlc_declare_linear(weights, &layer->queries, width, width, is_bert, FRESH_STDDEV) &&
           mlc_declare_linear(weights, &layer->keys_and_values, width, 2 * width, is_bert,
                              FRESH_STDDEV) &&
           mlc_declare_linear(weights, &layer->output, width, width, is_bert, FRESH_STDDEV) &&
           (is_bert || mlc_declare_relative(weights, &layer->relative, width, FRESH_STDDEV)) &&
           mlc_declare_layer_norm(weights, &layer->attention_norm, width, shape->epsilon) &&
           mlc_declare_linear(weights, &layer->up, width, inner, true, FRESH_STDDEV) &&
           mlc_declare_linear(weights, &layer->down, inner, width, true, FRESH_STDDEV) &&
           mlc_declare_layer_norm(weights, &layer->feed_forward_norm, width, shape->epsilon);
}

static bool declare_matrix(MlcEncoder *encoder, MlcLinear *layer, uint32_t inputs, uint32_t outputs)
{
    return mlc_declare_linear(&encoder->weights, layer, inputs, outputs, false, FRESH_STDDEV);
}

static bool declare_modern_layer(MlcEncoder *encoder, uint32_t index)
{
    MlcEncoderLayer *layer = &encoder->layers[index];
    uint32_t width = encoder->shape.width, inner = encoder->shape.inner_width;
    return declare_matrix(encoder, &layer->queries, width, width) &&
           declare_matrix(encoder, &layer->keys_and_values, width, 2 * width) &&
           declare_matrix(encoder, &layer->output, width, width) &&
           (index == 0 || declare_gain(encoder, &layer->attention_norm)) &&
           declare_matrix(encoder, &layer->up, width, inner) &&
           declare_matrix(encoder, &layer->gate, width, inner) &&
           declare_matrix(encoder, &layer->down, inner, width) &&
           declare_gain(encoder, &layer->feed_forward_norm) &&
           (index + 1 < encoder->shape.layers || declare_gain(encoder, &encoder->final_norm));
}

bool mlc_declare_encoder(MlcArena *arena, MlcEncoderShape shape, MlcEncoder *encoder)
{
    if (!is_possible(&shape))
        return MLC_FAIL(arena->ctx, MLC_UNSUPPORTED,
                        "The heads must divide the width. XLNet's width and ModernBERT's head "
                        "width must be even. RoBERTa and MPNet need positions after their padding "
                        "token's.",
                        "an encoder cannot have %u layers of width %u, %u heads and %u positions",
                        shape.layers, shape.width, shape.heads, shape.positions);
    *encoder = (MlcEncoder){.shape = shape,
                            .weights = {.arena = arena},
                            .layers = MLC_NEW(arena, MlcEncoderLayer, shape.layers)};
    if (!encoder->layers || !declare_embeddings(encoder))
        return false;
    for (uint32_t i = 0; i < shape.layers; i++) {
        if (!(shape.family == MLC_MODERNBERT
                  ? declare_modern_layer(encoder, i)
                  : declare_layer(&encoder->weights, &shape, &encoder->layers[i])))
            return false;
    }
    return mlc_declare_linear(&encoder->weights, &encoder->pooler, shape.width, shape.width, true,
                              FRESH_STDDEV);
}

static bool read_rotary(const MlcImageReader *reader, MlcEncoder *encoder)
{
    const MlcRotaryShape *rotary = mlc_read_exact(reader, "encoder.rotary", 0, sizeof(*rotary), 1);
    if (!rotary)
        return false;
    encoder->rotary = *rotary;
    return is_possible_rotary(rotary) || MLC_DAMAGED(reader->ctx, "encoder.rotary");
}

bool mlc_open_encoder(MlcArena *arena, const MlcImageReader *reader, MlcEncoder *encoder)
{
    const MlcEncoderShape *shape = mlc_read_exact(reader, "encoder", 0, sizeof(*shape), 1);
    if (!shape)
        return false;
    if (!is_possible(shape))
        return MLC_DAMAGED(reader->ctx, "encoder");
    return mlc_declare_encoder(arena, *shape, encoder) &&
           (shape->family != MLC_MODERNBERT || read_rotary(reader, encoder)) &&
           mlc_read_weights(reader, 0, &encoder->weights, shape->precision);
}

bool mlc_write_encoder(MlcImageWriter *writer, const MlcEncoder *encoder, MlcPrecision precision)
{
    MlcEncoder *copy = MLC_NEW(writer->arena, MlcEncoder, 1);
    if (!copy)
        return false;
    copy->shape = encoder->shape;
    copy->shape.precision = precision;
    copy->rotary = encoder->rotary;
    return mlc_add_section(writer, "encoder", 0, &copy->shape, sizeof(copy->shape)) &&
           (copy->shape.family != MLC_MODERNBERT ||
            mlc_add_section(writer, "encoder.rotary", 0, &copy->rotary, sizeof(copy->rotary))) &&
           mlc_write_weights(writer, 0, &encoder->weights, precision);
}

bool mlc_list_tuned(MlcEncoder *encoder, uint32_t top_layers, MlcWeights *tuned)
{
    uint32_t layers = encoder->shape.layers;
    const MlcWeight *first = &encoder->tokens;
    if (top_layers <= layers)
        first = top_layers ? &encoder->layers[layers - top_layers].queries.matrix
                           : &encoder->pooler.matrix;
    return mlc_list_weights_from(&encoder->weights, first, tuned);
}
