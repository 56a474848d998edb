#include "methods/pretrained/modules.h"

#include <stdio.h>

#include "base/unicode.h"

#define MODULES_FILE "modules.json"
#define MAX_PATH_BYTES 100
#define NAME_BYTES 128

/* Early releases of the library named this file for the architecture. */
static bool open_transformer_config(MlcArena *arena, const MlcFolder *folder, MlcConfig *config)
{
    static const char *const names[] = {"sentence_bert_config.json", "sentence_roberta_config.json",
                                        "sentence_distilbert_config.json",
                                        "sentence_xlm-roberta_config.json",
                                        "sentence_xlnet_config.json"};
    *config = (MlcConfig){.ctx = arena->ctx};
    for (size_t i = 0; mlc_has_file(folder, MODULES_FILE) && i < MLC_COUNT_OF(names); i++) {
        if (mlc_has_file(folder, names[i]))
            return mlc_open_config(arena, folder, names[i], config);
    }
    return true;
}

static bool check_transformer(const MlcConfig *config)
{
    static const char *const overrides[] = {
        "model_args",     "model_kwargs",  "tokenizer_args",    "processor_kwargs",
        "config_args",    "config_kwargs", "processing_kwargs", "tokenizer_name_or_path",
        "query_expansion"};
    for (size_t i = 0; i < MLC_COUNT_OF(overrides); i++) {
        if (!mlc_config_unset(config, overrides[i]))
            return false;
    }
    MlcConfig modalities = mlc_config_part(config, "modality_config");
    MlcConfig text = mlc_config_part(&modalities, "text");
    return mlc_config_only(config, "transformer_task", "feature-extraction") &&
           mlc_config_only(config, "module_output_name", "token_embeddings") &&
           mlc_config_unset(&modalities, "message") &&
           mlc_config_only(&text, "method", "forward") &&
           mlc_config_only(&text, "method_output_name", "last_hidden_state");
}

static bool read_prompt(MlcArena *arena, const MlcConfig *model, MlcText *prompt)
{
    const json_t *name = mlc_config_value(model, "default_prompt_name");
    if (!name)
        return true;
    const json_t *value =
        json_object_get(mlc_config_value(model, "prompts"), mlc_json_text(name).bytes);
    MlcText text = mlc_json_text(value);
    if (!json_is_string(value) || text.length > MLC_MAX_PROMPT_BYTES || !mlc_is_valid_text(text))
        return mlc_refuse_config(model, "default_prompt_name",
                                 "the name of a prompt of at most %d bytes", MLC_MAX_PROMPT_BYTES);
    MlcBytes kept = {0};
    if (!mlc_append_text(arena, &kept, text))
        return false;
    *prompt = (MlcText){(const char *)kept.items, kept.count};
    return true;
}

bool mlc_read_text_preparation(MlcArena *arena, const MlcFolder *folder,
                               MlcTextPreparation *preparation)
{
    *preparation = (MlcTextPreparation){0};
    if (!mlc_has_file(folder, MODULES_FILE))
        return true;
    MLC_CONFIG(transformer);
    MLC_CONFIG(model);
    if (!open_transformer_config(arena, folder, &transformer) || !check_transformer(&transformer) ||
        !mlc_config_flag(&transformer, "do_lower_case", &preparation->lowercases))
        return false;
    return mlc_open_optional_config(arena, folder, "config_sentence_transformers.json", &model) &&
           mlc_config_only(&model, "model_type", "SentenceTransformer") &&
           mlc_config_unset(&model, "truncate_dim") &&
           read_prompt(arena, &model, &preparation->prompt);
}

/* Whether the library too can read no further than mlc_most_encoder_tokens. */
static bool is_bound_by_positions(const MlcTextEncoder *text)
{
    if (text->t5 || text->encoder->shape.family == MLC_XLNET)
        return false;
    const MlcEncoderShape *shape = &text->encoder->shape;
    uint32_t unused = mlc_counts_from_padding(shape) ? shape->padding_id + 1 : 0;
    return shape->positions - unused == mlc_longest_sequence(shape);
}

bool mlc_read_token_limit(MlcArena *scratch, const MlcFolder *folder, MlcTextEncoder *text)
{
    MLC_CONFIG(config);
    const char *key = "max_seq_length";
    if (!open_transformer_config(scratch, folder, &config))
        return false;
    if (!mlc_config_value(&config, key)) {
        key = "model_max_length";
        mlc_close_config(&config);
        if (!mlc_open_optional_config(scratch, folder, "tokenizer_config.json", &config))
            return false;
    }
    uint32_t least = text->subwords.template_tokens + 1, most = mlc_most_encoder_tokens(text);
    /* A tokenizer without a limit is saved with one of 1e30. */
    const json_t *stated = mlc_config_value(&config, key);
    if (!stated || json_number_value(stated) > UINT32_MAX) {
        text->max_tokens = text->t5 ? MLC_USUAL_MAX_TOKENS : most;
        return true;
    }
    uint32_t limit = 0;
    if (!mlc_config_count(&config, key, least, UINT32_MAX, &limit))
        return false;
    /* A folder without modules promises no embeddings, and may be meant only for fine-tuning. */
    if (limit > most && !is_bound_by_positions(text) && mlc_has_file(folder, MODULES_FILE))
        return mlc_refuse_config(&config, key, "at most %u", most);
    text->max_tokens = MLC_MIN(limit, most);
    return true;
}

/* Version 6 of the library names one mode, and earlier ones have a flag for each. */
static bool read_pooling_mode(const MlcConfig *config, MlcPooling *pooling)
{
    static const char *const names[] = {"mean", "cls", "lasttoken", "max", NULL};
    static const char *const flags[] = {"pooling_mode_mean_tokens", "pooling_mode_cls_token",
                                        "pooling_mode_lasttoken", "pooling_mode_max_tokens"};
    static const MlcPooling meanings[] = {MLC_POOL_MEAN, MLC_POOL_FIRST, MLC_POOL_LAST,
                                          MLC_POOL_MAX};
    uint32_t choice = 0;
    if (mlc_config_value(config, "pooling_mode")) {
        bool is_known = mlc_config_choice(config, "pooling_mode", names, &choice);
        *pooling = meanings[choice];
        return is_known;
    }
    for (uint32_t i = 0, count = 0; i < MLC_COUNT_OF(flags); i++) {
        bool is_set = false;
        if (!mlc_config_flag(config, flags[i], &is_set))
            return false;
        if (is_set && count++ > 0)
            return mlc_refuse_config(config, flags[i], "not joined with %s", flags[choice]);
        choice = is_set ? i : choice;
    }
    *pooling = meanings[choice];
    return mlc_config_forbid(config, "pooling_mode_mean_sqrt_len_tokens") &&
           mlc_config_forbid(config, "pooling_mode_weightedmean_tokens");
}

static bool read_pooling(const MlcConfig *config, MlcTextEncoder *text)
{
    bool includes_prompt = true;
    if (!read_pooling_mode(config, &text->pooling) ||
        !mlc_config_flag(config, "include_prompt", &includes_prompt))
        return false;
    return includes_prompt || text->subwords.prompt.length == 0 ||
           mlc_refuse_config(config, "include_prompt", "true, or that has no default prompt");
}

/* A module can be made to work on the tokens' states instead. */
static bool check_module_input(const MlcConfig *config)
{
    return mlc_config_only(config, "module_input_name", "sentence_embedding") &&
           mlc_config_only(config, "module_output_name", "sentence_embedding");
}

static bool load_dense(MlcHfFolder *hf, MlcEmbeddingHead *head)
{
    static const char *const names[] = {
        "torch.nn.modules.activation.Tanh", "torch.nn.modules.activation.ReLU",
        "torch.nn.modules.activation.GELU", "torch.nn.modules.linear.Identity", NULL};
    static const uint32_t activations[] = {MLC_TANH, MLC_RELU, MLC_GELU, MLC_NO_ACTIVATION};
    const MlcConfig *config = &hf->config;
    uint32_t outputs = 0, choice = 0;
    bool has_bias = true;
    if (!mlc_config_count(config, "out_features", 1, MLC_MAX_WIDTH, &outputs) ||
        !mlc_config_flag(config, "bias", &has_bias) ||
        !mlc_config_choice(config, "activation_function", names, &choice) ||
        !mlc_config_forbid(config, "use_residual") || !check_module_input(config))
        return false;
    MlcLinear *layer = &head->layers[head->shape.layer_count];
    return mlc_add_dense_layer(head, (MlcDenseShape){outputs, has_bias, activations[choice]}) &&
           mlc_load_linear(hf, layer, MLC_NAMES("linear"));
}

/* The file holds an array, which is read as the value of the key "modules". */
static bool open_module_list(MlcArena *arena, const MlcFolder *folder, MlcConfig *list)
{
    MLC_SCRATCH(scratch, arena->ctx);
    MlcText array;
    MlcBytes object = {0};
    *list = (MlcConfig){.ctx = arena->ctx};
    if (!mlc_find_file(arena, folder, MODULES_FILE, &list->file) ||
        !mlc_read_whole_file(&scratch, &list->file, MLC_MAX_CONFIG_BYTES, &array))
        return false;
    if (!mlc_append_text(&scratch, &object, mlc_text("{\"modules\":")) ||
        !mlc_append_text(&scratch, &object, array) ||
        !mlc_append_text(&scratch, &object, mlc_text("}")))
        return false;
    list->json = mlc_parse_json(arena->ctx, &list->file,
                                (MlcText){(const char *)object.items, object.count});
    return list->json != NULL;
}

/* The library's classes have moved between its packages, but kept their names. */
static bool is_module(const MlcConfig *module, const char *class)
{
    static const char library[] = "sentence_transformers.";
    const char *type = mlc_json_text(mlc_config_value(module, "type")).bytes;
    return strncmp(type, library, strlen(library)) == 0 &&
           strcmp(strrchr(type, '.') + 1, class) == 0;
}

static bool refuse_module(const MlcConfig *module)
{
    return MLC_FAIL(module->ctx, MLC_UNSUPPORTED,
                    "Use a pretrained model whose modules are a Transformer, a Pooling, up to four "
                    "Dense and perhaps a Normalize, in that order.",
                    "module \"%.100s\" in file \"%.300s\" is not supported in its place",
                    mlc_json_text(mlc_config_value(module, "type")).bytes, module->file.path);
}

/* One of the modules after the Transformer. Its path cannot lead out of the folder. */
static bool load_module(const MlcFolder *folder, const MlcConfig *module, size_t place,
                        MlcTextEncoder *text, MlcEmbeddingHead *head)
{
    MlcArena *arena = head->weights.arena;
    bool is_dense = is_module(module, "Dense") && head->shape.layer_count < MLC_MAX_DENSE_LAYERS;
    bool fits =
        place == 1 ? is_module(module, "Pooling") : is_dense || is_module(module, "Normalize");
    if (!fits || head->shape.normalises)
        return refuse_module(module);
    MlcText path = mlc_json_text(mlc_config_value(module, "path"));
    if (!mlc_is_size(path.length, MAX_PATH_BYTES) || strcspn(path.bytes, "/") != path.length ||
        path.bytes[0] == '.')
        return mlc_refuse_config(module, "path", "the name of a subfolder");

    if (is_dense) {
        MlcHfFolder *hf = mlc_open_hf_subfolder(arena, folder, path.bytes);
        if (!hf)
            return false;
        bool is_loaded = load_dense(hf, head);
        mlc_close_hf_folder(hf);
        return is_loaded;
    }
    char name[NAME_BYTES];
    (void)snprintf(name, sizeof(name), "%s/config.json", path.bytes);
    MLC_CONFIG(config);
    if (place == 1)
        return mlc_open_config(arena, folder, name, &config) && read_pooling(&config, text);
    head->shape.normalises = true;
    return mlc_open_optional_config(arena, folder, name, &config) && check_module_input(&config);
}

bool mlc_load_modules(MlcArena *arena, const MlcFolder *folder, MlcTextEncoder *text)
{
    if (!mlc_has_file(folder, MODULES_FILE))
        return true;
    MLC_CONFIG(list);
    MlcEmbeddingHead *head = MLC_NEW(arena, MlcEmbeddingHead, 1);
    if (!head || !open_module_list(arena, folder, &list))
        return false;
    *head = (MlcEmbeddingHead){.weights.arena = arena, .width = text->width};
    const json_t *modules = mlc_config_value(&list, "modules");
    MlcConfig module = {list.ctx, list.file, json_array_get(modules, 0)};
    if (module.json && !is_module(&module, "Transformer"))
        return refuse_module(&module);
    if (json_array_size(modules) < 2)
        return MLC_BAD_FILE(list.ctx, &list.file, "it lists no Pooling module");
    if (!mlc_config_only(&module, "path", ""))
        return false;
    for (size_t place = 1; place < json_array_size(modules); place++) {
        module.json = json_array_get(modules, place);
        if (!load_module(folder, &module, place, text, head))
            return false;
    }
    text->head = json_array_size(modules) > 2 ? head : NULL;
    text->width = head->width;
    return true;
}
