/* What sets a ModernBERT folder apart from the other encoders'. */
#include "nn/models/encoder.h"

/* By is_local. Version 5 of transformers uses these names, and version 4 the older keys. */
static const char *const layer_types[] = {"full_attention", "sliding_attention"};
static const char *const older_thetas[] = {"global_rope_theta", "local_rope_theta"};

static bool read_layer_types(const MlcConfig *config, uint32_t layers, MlcRotaryShape *rotary)
{
    const json_t *types = mlc_config_value(config, "layer_types");
    uint32_t period = 3;
    if (!types && !mlc_config_count(config, "global_attn_every_n_layers", 1, UINT32_MAX, &period))
        return false;
    for (uint32_t i = 0; i < layers; i++) {
        const json_t *type = json_array_get(types, i);
        rotary->is_local[i] = types ? mlc_json_is(type, layer_types[1]) : i % period != 0;
        if (types && !mlc_json_is(type, layer_types[rotary->is_local[i]]))
            return mlc_refuse_config(config, "layer_types", "\"%s\" or \"%s\" for each layer",
                                     layer_types[0], layer_types[1]);
    }
    return true;
}

static bool read_rotary(const MlcConfig *config, uint32_t layers, MlcRotaryShape *rotary)
{
    *rotary = (MlcRotaryShape){.thetas = {160000, 10000}};
    uint32_t window = 128;
    if (!mlc_config_count(config, "local_attention", 2, MLC_MAX_POSITIONS, &window) ||
        !mlc_config_unset(config, "rope_scaling"))
        return false;
    rotary->reach = window / 2;
    MlcConfig by_type = mlc_config_part(config, "rope_parameters");
    for (size_t i = 0; i < MLC_COUNT_OF(layer_types); i++) {
        MlcConfig rope = mlc_config_part(&by_type, layer_types[i]);
        /* Version 4 reads a null local theta as the global one, and version 5 fails on it. */
        if (json_is_null(json_object_get(config->json, older_thetas[i])))
            rotary->thetas[i] = rotary->thetas[0];
        if (!mlc_config_number(config, older_thetas[i], 1, MLC_MAX_THETA, &rotary->thetas[i]) ||
            !mlc_config_number(&rope, "rope_theta", 1, MLC_MAX_THETA, &rotary->thetas[i]) ||
            !mlc_config_only(&rope, "rope_type", "default"))
            return false;
    }
    return read_layer_types(config, layers, rotary);
}

static bool load_modern_layer(MlcHfFolder *hf, MlcEncoder *encoder, uint32_t index)
{
    MlcEncoderLayer *layer = &encoder->layers[index];
    uint32_t width = encoder->shape.width, inner = encoder->shape.inner_width;
    mlc_set_scope(hf, "layers.%u.", index);
    return (index == 0 || mlc_load_norm(hf, &layer->attention_norm, "attn_norm")) &&
           mlc_load_slice(hf, &layer->queries.matrix, "attn.Wqkv.weight", 0, 3 * width) &&
           mlc_load_slice(hf, &layer->keys_and_values.matrix, "attn.Wqkv.weight", width,
                          3 * width) &&
           mlc_load_linear(hf, &layer->output, MLC_NAMES("attn.Wo")) &&
           mlc_load_norm(hf, &layer->feed_forward_norm, "mlp_norm") &&
           mlc_load_slice(hf, &layer->up.matrix, "mlp.Wi.weight", 0, 2 * inner) &&
           mlc_load_slice(hf, &layer->gate.matrix, "mlp.Wi.weight", inner, 2 * inner) &&
           mlc_load_linear(hf, &layer->down, MLC_NAMES("mlp.Wo"));
}

bool mlc_load_modernbert(MlcHfFolder *hf, MlcEncoder *encoder)
{
    const MlcConfig *config = &hf->config;
    if (!mlc_config_forbid(config, "attention_bias") || !mlc_config_forbid(config, "mlp_bias") ||
        !mlc_config_forbid(config, "norm_bias") ||
        !read_rotary(config, encoder->shape.layers, &encoder->rotary))
        return false;
    if (!mlc_load_weight(hf, &encoder->tokens, MLC_NAMES("embeddings.tok_embeddings.weight")) ||
        !mlc_load_norm(hf, &encoder->embedding_norm, "embeddings.norm") ||
        !mlc_load_norm(hf, &encoder->final_norm, "final_norm"))
        return false;
    for (uint32_t i = 0; i < encoder->shape.layers; i++) {
        if (!load_modern_layer(hf, encoder, i))
            return false;
    }
    return true;
}
