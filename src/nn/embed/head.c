#include "nn/embed/head.h"

#include "nn/models/encoder.h"
#include "nn/ops/pooling.h"

#define SECTION "embedding.head"
#define WEIGHTS_INDEX 2

_Static_assert(sizeof(MlcHeadShape) == 56, "the stored layout is fixed");

bool mlc_add_dense_layer(MlcEmbeddingHead *head, MlcDenseShape shape)
{
    uint32_t index = head->shape.layer_count++, inputs = head->width;
    head->shape.layers[index] = shape;
    head->width = shape.outputs;
    return mlc_declare_linear(&head->weights, &head->layers[index], inputs, shape.outputs,
                              shape.has_bias, 0);
}

static bool is_possible_layer(MlcDenseShape shape)
{
    return mlc_is_size(shape.outputs, MLC_MAX_WIDTH) && shape.has_bias <= 1 &&
           (shape.activation < MLC_ACTIVATION_COUNT || shape.activation == MLC_NO_ACTIVATION);
}

bool mlc_open_embedding_head(const MlcImageReader *reader, MlcEmbeddingHead *head)
{
    const MlcHeadShape *shape = mlc_read_exact(reader, SECTION, 0, sizeof(*shape), 1);
    if (!shape)
        return false;
    if (shape->layer_count > MLC_MAX_DENSE_LAYERS || shape->normalises > 1)
        return MLC_DAMAGED(reader->ctx, SECTION);
    head->shape.normalises = shape->normalises;
    for (uint32_t i = 0; i < shape->layer_count; i++) {
        if (!is_possible_layer(shape->layers[i]))
            return MLC_DAMAGED(reader->ctx, SECTION);
        if (!mlc_add_dense_layer(head, shape->layers[i]))
            return false;
    }
    return shape->layer_count == 0 ||
           mlc_read_weights(reader, WEIGHTS_INDEX, &head->weights, MLC_PRECISION_F32);
}

bool mlc_write_embedding_head(MlcImageWriter *writer, const MlcEmbeddingHead *head)
{
    MlcHeadShape *shape = MLC_NEW(writer->arena, MlcHeadShape, 1);
    if (!shape)
        return false;
    *shape = head->shape;
    return mlc_add_section(writer, SECTION, 0, shape, sizeof(*shape)) &&
           (shape->layer_count == 0 ||
            mlc_write_weights(writer, WEIGHTS_INDEX, &head->weights, MLC_PRECISION_F32));
}

MlcTensor *mlc_run_embedding_head(MlcGraph *graph, const MlcEmbeddingHead *head, MlcTensor *pooled)
{
    MlcTensor *x = pooled;
    for (uint32_t i = 0; i < head->shape.layer_count; i++) {
        x = mlc_linear(graph, &head->layers[i], x);
        if (head->shape.layers[i].activation != MLC_NO_ACTIVATION)
            x = mlc_activate(graph, head->shape.layers[i].activation, x);
    }
    return head->shape.normalises ? mlc_unit_rows(graph, x) : x;
}
