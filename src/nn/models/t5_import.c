/* Reads a T5 from a Hugging Face folder. */
#include "nn/models/t5.h"

#include "nn/models/encoder.h"
#include "nn/ops/operations.h"

static bool read_feed_forward(MlcHfFolder *hf, MlcT5Shape *shape)
{
    /* transformers reads "gated-gelu" as the approximation, and "gelu" as the function itself. */
    static const char *const names[] = {"relu", "gelu", "gated-gelu", "gated-relu", NULL};
    static const MlcActivation activations[] = {MLC_RELU, MLC_GELU, MLC_GELU_TANH, MLC_RELU};
    uint32_t choice = 0;
    if (!mlc_config_choice(&hf->config, "feed_forward_proj", names, &choice))
        return false;
    shape->activation = activations[choice];
    shape->is_gated = strncmp(names[choice], "gated-", strlen("gated-")) == 0;
    return true;
}

/* Version 5 of transformers calls every T5 tied, and has a key of its own for the rescaling. */
static bool read_output(MlcHfFolder *hf, MlcT5Shape *shape)
{
    bool is_tied = true;
    if (!mlc_config_flag(&hf->config, "tie_word_embeddings", &is_tied))
        return false;
    bool rescales = is_tied;
    if (!mlc_config_flag(&hf->config, "scale_decoder_outputs", &rescales))
        return false;
    shape->rescales = rescales;
    shape->outputs =
        !is_tied || mlc_folder_has_weight(hf, "lm_head.weight") ? shape->vocabulary : 0;
    return true;
}

static bool read_shape(MlcHfFolder *hf, MlcT5Shape *shape)
{
    *shape = (MlcT5Shape){.end_id = 1, .buckets = 32, .farthest = 128, .epsilon = 1e-6F};
    if (!mlc_config_count(&hf->config, "num_layers", 1, MLC_MAX_LAYERS, &shape->encoder_layers))
        return false;
    shape->decoder_layers = shape->encoder_layers;
    return mlc_config_count(&hf->config, "num_decoder_layers", 1, MLC_MAX_LAYERS,
                            &shape->decoder_layers) &&
           mlc_config_count(&hf->config, "vocab_size", 1, MLC_MAX_VOCABULARY, &shape->vocabulary) &&
           mlc_config_count(&hf->config, "d_model", 1, MLC_MAX_WIDTH, &shape->width) &&
           mlc_config_count(&hf->config, "num_heads", 1, MLC_MAX_WIDTH, &shape->heads) &&
           mlc_config_count(&hf->config, "d_kv", 1, MLC_MAX_WIDTH, &shape->head_width) &&
           mlc_config_count(&hf->config, "d_ff", 1, MLC_MAX_INNER_WIDTH, &shape->inner_width) &&
           mlc_config_count(&hf->config, "relative_attention_num_buckets", 4, MLC_MAX_POSITIONS,
                            &shape->buckets) &&
           mlc_config_count(&hf->config, "relative_attention_max_distance", 3, MLC_MAX_POSITIONS,
                            &shape->farthest) &&
           mlc_config_count(&hf->config, "decoder_start_token_id", 0, MLC_MAX_VOCABULARY,
                            &shape->start_id) &&
           mlc_config_count(&hf->config, "eos_token_id", 0, MLC_MAX_VOCABULARY, &shape->end_id) &&
           mlc_config_number(&hf->config, "layer_norm_epsilon", MLC_LEAST_EPSILON, 1,
                             &shape->epsilon) &&
           read_feed_forward(hf, shape) && read_output(hf, shape);
}

/* A file keeps one of the tensors that are tied together, and which depends on its writer. */
static bool load_embeddings(MlcHfFolder *hf, MlcT5 *t5)
{
    const char *name = "shared.weight";
    if (!mlc_folder_has_weight(hf, name)) {
        if (mlc_folder_has_weight(hf, "encoder.embed_tokens.weight"))
            name = "encoder.embed_tokens.weight";
        else if (mlc_folder_has_weight(hf, "decoder.embed_tokens.weight"))
            name = "decoder.embed_tokens.weight";
    }
    return mlc_load_weight(hf, &t5->embeddings.matrix, MLC_NAMES(name)) &&
           (!t5->shape.outputs || mlc_load_linear(hf, &t5->output, MLC_NAMES("lm_head")));
}

static bool load_self_attention(MlcHfFolder *hf, MlcT5Layer *layer)
{
    return mlc_load_norm(hf, &layer->self_norm, "layer_norm") &&
           mlc_load_linear(hf, &layer->self_inputs,
                           MLC_NAMES("SelfAttention.q", "SelfAttention.k", "SelfAttention.v")) &&
           mlc_load_linear(hf, &layer->self_output, MLC_NAMES("SelfAttention.o"));
}

static bool load_cross_attention(MlcHfFolder *hf, MlcT5Layer *layer)
{
    return mlc_load_norm(hf, &layer->cross_norm, "layer_norm") &&
           mlc_load_linear(hf, &layer->cross_queries, MLC_NAMES("EncDecAttention.q")) &&
           mlc_load_linear(hf, &layer->cross_pairs,
                           MLC_NAMES("EncDecAttention.k", "EncDecAttention.v")) &&
           mlc_load_linear(hf, &layer->cross_output, MLC_NAMES("EncDecAttention.o"));
}

static bool load_feed_forward(MlcHfFolder *hf, bool is_gated, MlcT5Layer *layer)
{
    return mlc_load_norm(hf, &layer->feed_forward_norm, "layer_norm") &&
           mlc_load_linear(hf, &layer->up,
                           MLC_NAMES(is_gated ? "DenseReluDense.wi_0" : "DenseReluDense.wi")) &&
           (!is_gated || mlc_load_linear(hf, &layer->gate, MLC_NAMES("DenseReluDense.wi_1"))) &&
           mlc_load_linear(hf, &layer->down, MLC_NAMES("DenseReluDense.wo"));
}

static bool load_stack(MlcHfFolder *hf, MlcT5 *t5, MlcT5Stack *stack, uint32_t layers)
{
    bool decodes = stack == &t5->decoder;
    const char *name = decodes ? "decoder" : "encoder";
    for (uint32_t i = 0; i < layers; i++) {
        mlc_set_scope(hf, "%s.block.%u.layer.0.", name, i);
        if (!load_self_attention(hf, &stack->layers[i]))
            return false;
        mlc_set_scope(hf, "%s.block.%u.layer.1.", name, i);
        if (decodes && !load_cross_attention(hf, &stack->layers[i]))
            return false;
        mlc_set_scope(hf, "%s.block.%u.layer.%d.", name, i, decodes ? 2 : 1);
        if (!load_feed_forward(hf, t5->shape.is_gated, &stack->layers[i]))
            return false;
    }
    mlc_set_scope(hf, "%s.", name);
    return mlc_load_weight(
               hf, &stack->bias.buckets,
               MLC_NAMES("block.0.layer.0.SelfAttention.relative_attention_bias.weight")) &&
           mlc_load_norm(hf, &stack->final_norm, "final_layer_norm");
}

bool mlc_load_t5(MlcArena *arena, MlcHfFolder *hf, MlcT5 *t5)
{
    MlcT5Shape shape;
    return read_shape(hf, &shape) && mlc_declare_t5(arena, shape, t5) &&
           mlc_expect_weights(&t5->weights) && load_embeddings(hf, t5) &&
           load_stack(hf, t5, &t5->encoder, shape.encoder_layers) &&
           load_stack(hf, t5, &t5->decoder, shape.decoder_layers);
}
