/* Loads an encoder from a Hugging Face folder. */
#include "nn/models/encoder.h"

#include "nn/ops/operations.h"

#define MAX_TYPES 1024

/* Importing a folder twice gives the same bytes. */
#define POOLER_SEED 1

/* What a family calls its settings and its tensors. */
typedef struct Dialect {
    const char *layers, *width, *heads, *inner_width, *activation;
    const char *prefix, *stack;
    const char *queries, *keys, *values, *output, *attention_norm;
    const char *up, *down, *feed_forward_norm;
} Dialect;

#define BERT_DIALECT(model_prefix)                                                                 \
    {                                                                                              \
        .layers = "num_hidden_layers", .width = "hidden_size", .heads = "num_attention_heads",     \
        .inner_width = "intermediate_size", .activation = "hidden_act", .prefix = (model_prefix),  \
        .stack = "encoder.layer", .queries = "attention.self.query", .keys = "attention.self.key", \
        .values = "attention.self.value", .output = "attention.output.dense",                      \
        .attention_norm = "attention.output.LayerNorm", .up = "intermediate.dense",                \
        .down = "output.dense", .feed_forward_norm = "output.LayerNorm",                           \
    }

static const Dialect dialects[MLC_FAMILY_COUNT] = {
    [MLC_BERT] = BERT_DIALECT("bert."),
    [MLC_ROBERTA] = BERT_DIALECT("roberta."),
    [MLC_DISTILBERT] = {.layers = "n_layers",
                        .width = "dim",
                        .heads = "n_heads",
                        .inner_width = "hidden_dim",
                        .activation = "activation",
                        .prefix = "distilbert.",
                        .stack = "transformer.layer",
                        .queries = "attention.q_lin",
                        .keys = "attention.k_lin",
                        .values = "attention.v_lin",
                        .output = "attention.out_lin",
                        .attention_norm = "sa_layer_norm",
                        .up = "ffn.lin1",
                        .down = "ffn.lin2",
                        .feed_forward_norm = "output_layer_norm"},
    [MLC_XLNET] = {.layers = "n_layer",
                   .width = "d_model",
                   .heads = "n_head",
                   .inner_width = "d_inner",
                   .activation = "ff_activation",
                   .prefix = "transformer.",
                   .stack = "layer",
                   .attention_norm = "rel_attn.layer_norm",
                   .up = "ff.layer_1",
                   .down = "ff.layer_2",
                   .feed_forward_norm = "ff.layer_norm"},
    [MLC_MPNET] = {.layers = "num_hidden_layers",
                   .width = "hidden_size",
                   .heads = "num_attention_heads",
                   .inner_width = "intermediate_size",
                   .activation = "hidden_act",
                   .prefix = "mpnet.",
                   .stack = "encoder.layer",
                   .queries = "attention.attn.q",
                   .keys = "attention.attn.k",
                   .values = "attention.attn.v",
                   .output = "attention.attn.o",
                   .attention_norm = "attention.LayerNorm",
                   .up = "intermediate.dense",
                   .down = "output.dense",
                   .feed_forward_norm = "output.LayerNorm"},
    [MLC_MODERNBERT] = {.layers = "num_hidden_layers",
                        .width = "hidden_size",
                        .heads = "num_attention_heads",
                        .inner_width = "intermediate_size",
                        .activation = "hidden_activation",
                        .prefix = "model."},
};

static bool read_activation(MlcHfFolder *hf, const char *key, uint32_t *activation)
{
    static const char *const names[] = {"gelu", "gelu_new", "gelu_pytorch_tanh", "relu", NULL};
    static const MlcActivation meanings[] = {MLC_GELU, MLC_GELU_TANH, MLC_GELU_TANH, MLC_RELU};
    uint32_t choice = 0;
    if (!mlc_config_choice(&hf->config, key, names, &choice))
        return false;
    *activation = meanings[choice];
    return true;
}

static bool read_positions(MlcHfFolder *hf, MlcEncoderShape *shape)
{
    uint32_t choice = 0;
    if (shape->family == MLC_XLNET) {
        /* It has no table of positions, so it keeps the length that it was pretrained on. */
        float clamp = -1;
        return mlc_config_choice(&hf->config, "attn_type", MLC_NAMES("bi"), &choice) &&
               mlc_config_number(&hf->config, "clamp_len", -1, 0, &clamp) &&
               mlc_config_forbid(&hf->config, "bi_data");
    }
    if (shape->family == MLC_MODERNBERT) {
        shape->positions = 8192;
        return mlc_config_count(&hf->config, "max_position_embeddings", 1, MLC_MAX_POSITIONS,
                                &shape->positions);
    }
    /* MPNet's is 1 whatever its pad_token_id. */
    shape->padding_id = mlc_counts_from_padding(shape);
    return mlc_config_choice(&hf->config, "position_embedding_type", MLC_NAMES("absolute"),
                             &choice) &&
           mlc_config_count(&hf->config, "max_position_embeddings", 1, MLC_MAX_POSITIONS,
                            &shape->positions) &&
           (shape->family != MLC_ROBERTA ||
            mlc_config_count(&hf->config, "pad_token_id", 0, MLC_MAX_POSITIONS,
                             &shape->padding_id));
}

static bool read_shape(MlcHfFolder *hf, MlcFamily family, MlcEncoderShape *shape)
{
    const Dialect *keys = &dialects[family];
    bool is_modern = family == MLC_MODERNBERT;
    *shape = (MlcEncoderShape){
        .family = family, .positions = 512, .epsilon = is_modern ? 1e-5F : 1e-12F};
    return mlc_config_count(&hf->config, "vocab_size", 1, MLC_MAX_VOCABULARY, &shape->vocabulary) &&
           mlc_config_count(&hf->config, keys->layers, 1, MLC_MAX_LAYERS, &shape->layers) &&
           mlc_config_count(&hf->config, keys->width, 1, MLC_MAX_WIDTH, &shape->width) &&
           mlc_config_count(&hf->config, keys->heads, 1, MLC_MAX_WIDTH, &shape->heads) &&
           mlc_config_count(&hf->config, keys->inner_width, 1, MLC_MAX_INNER_WIDTH,
                            &shape->inner_width) &&
           mlc_config_number(&hf->config, is_modern ? "norm_eps" : "layer_norm_eps",
                             MLC_LEAST_EPSILON, 1, &shape->epsilon) &&
           mlc_config_forbid(&hf->config, "is_decoder") &&
           read_activation(hf, keys->activation, &shape->activation) && read_positions(hf, shape);
}

static bool load_first_type(MlcHfFolder *hf, MlcWeight *first)
{
    uint32_t types = 2;
    return mlc_config_count(&hf->config, "type_vocab_size", 1, MAX_TYPES, &types) &&
           mlc_load_slice(hf, first, "token_type_embeddings.weight", 0, types);
}

static bool load_embeddings(MlcHfFolder *hf, MlcEncoder *encoder)
{
    if (encoder->shape.family == MLC_XLNET)
        return mlc_load_weight(hf, &encoder->tokens, MLC_NAMES("word_embedding.weight"));
    if (encoder->shape.family == MLC_MPNET &&
        !mlc_load_weight(hf, &encoder->bias.buckets,
                         MLC_NAMES("encoder.relative_attention_bias.weight")))
        return false;
    mlc_set_scope(hf, "embeddings.");
    return mlc_load_weight(hf, &encoder->tokens, MLC_NAMES("word_embeddings.weight")) &&
           mlc_load_weight(hf, &encoder->positions, MLC_NAMES("position_embeddings.weight")) &&
           (!encoder->types.rows || load_first_type(hf, &encoder->types)) &&
           mlc_load_norm(hf, &encoder->embedding_norm, "LayerNorm");
}

static bool load_attention(MlcHfFolder *hf, const Dialect *names, MlcEncoderLayer *layer)
{
    return mlc_load_linear(hf, &layer->queries, MLC_NAMES(names->queries)) &&
           mlc_load_linear(hf, &layer->keys_and_values, MLC_NAMES(names->keys, names->values)) &&
           mlc_load_linear(hf, &layer->output, MLC_NAMES(names->output));
}

/* Each projection is stored as [width, heads, head width], which only the output's reads as is. */
static bool load_relative_attention(MlcHfFolder *hf, MlcEncoderLayer *layer)
{
    MlcRelativeWeights *relative = &layer->relative;
    return mlc_load_transposed(hf, &layer->queries.matrix, MLC_NAMES("rel_attn.q")) &&
           mlc_load_transposed(hf, &layer->keys_and_values.matrix,
                               MLC_NAMES("rel_attn.k", "rel_attn.v")) &&
           mlc_load_weight(hf, &layer->output.matrix, MLC_NAMES("rel_attn.o")) &&
           mlc_load_transposed(hf, &relative->positions.matrix, MLC_NAMES("rel_attn.r")) &&
           mlc_load_weight(hf, &relative->content_bias, MLC_NAMES("rel_attn.r_w_bias")) &&
           mlc_load_weight(hf, &relative->position_bias, MLC_NAMES("rel_attn.r_r_bias")) &&
           mlc_load_weight(hf, &relative->segment_bias, MLC_NAMES("rel_attn.r_s_bias")) &&
           mlc_load_weight(hf, &relative->segments, MLC_NAMES("rel_attn.seg_embed"));
}

static bool load_layer(MlcHfFolder *hf, MlcFamily family, uint32_t index, MlcEncoderLayer *layer)
{
    const Dialect *names = &dialects[family];
    mlc_set_scope(hf, "%s.%u.", names->stack, index);
    return (family == MLC_XLNET ? load_relative_attention(hf, layer)
                                : load_attention(hf, names, layer)) &&
           mlc_load_norm(hf, &layer->attention_norm, names->attention_norm) &&
           mlc_load_linear(hf, &layer->up, MLC_NAMES(names->up)) &&
           mlc_load_linear(hf, &layer->down, MLC_NAMES(names->down)) &&
           mlc_load_norm(hf, &layer->feed_forward_norm, names->feed_forward_norm);
}

static bool load_pooler(MlcHfFolder *hf, MlcEncoder *encoder)
{
    bool is_xlnet = encoder->shape.family == MLC_XLNET;
    mlc_set_scope(hf, "%s", is_xlnet ? "sequence_summary.summary" : "pooler.dense");
    return mlc_folder_has_weight(hf, ".weight")
               ? mlc_load_linear(hf, &encoder->pooler, MLC_NAMES(""))
               : mlc_initialise_weights(&encoder->weights, POOLER_SEED);
}

bool mlc_load_encoder(MlcArena *arena, MlcHfFolder *hf, MlcFamily family, MlcEncoder *encoder)
{
    MlcEncoderShape shape;
    mlc_set_model_prefix(hf, dialects[family].prefix);
    if (!read_shape(hf, family, &shape) || !mlc_declare_encoder(arena, shape, encoder) ||
        !mlc_expect_weights(&encoder->weights))
        return false;
    if (family == MLC_MODERNBERT)
        return mlc_load_modernbert(hf, encoder) && load_pooler(hf, encoder);
    if (!load_embeddings(hf, encoder))
        return false;
    for (uint32_t i = 0; i < shape.layers; i++) {
        if (!load_layer(hf, family, i, &encoder->layers[i]))
            return false;
    }
    return load_pooler(hf, encoder);
}
