#include "tiny_pretrained.h"

#include <errno.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/random.h"

#define HEADS 2
#define INNER_WIDTH 24
#define VOCABULARY 80
#define T5_HEAD_WIDTH 6 /* T5's heads need not add up to its width */
#define T5_BUCKETS 8
#define NAME_BYTES 128
#define SYMBOLS "abcdefghijklmnopqrstuvwxyz0123456789"

const char *const tiny_model_types[] = {"bert",  "distilbert", "roberta", "xlnet",
                                        "mpnet", "modernbert", NULL};
const char *const tiny_t5_types[] = {"t5", "flan-t5", NULL};

typedef struct Shard {
    json_t *header;
    MlcBytes data;
} Shard;

typedef struct Maker {
    MlcArena *arena;
    TinyPretrained tiny;
    MLC_VECTOR(MlcMemoryFile) files;

    const char *prefix;
    char scope[NAME_BYTES / 2];
    uint32_t tensor_count;
    Shard shards[2];
    json_t *weight_map;
} Maker;

static const char *const shard_names[] = {"model-00001-of-00002.safetensors",
                                          "model-00002-of-00002.safetensors"};

static void need(bool condition)
{
    if (!condition)
        abort();
}

static void append(Maker *maker, MlcBytes *bytes, const void *more, size_t length)
{
    need(MLC_RESERVE(maker->arena, bytes, bytes->count + length));
    memcpy(bytes->items + bytes->count, more, length);
    bytes->count += length;
}

static void add_file(Maker *maker, const char *name, MlcBytes bytes)
{
    MlcMemoryFile file = {name, {(const char *)bytes.items, bytes.count}};
    need(MLC_PUSH(maker->arena, &maker->files, file));
}

/* It takes the value over. */
static MlcBytes dump(Maker *maker, json_t *value)
{
    MlcBytes bytes = {0};
    char *text = json_dumps(value, JSON_COMPACT);
    need(text);
    append(maker, &bytes, text, strlen(text));
    free(text);
    json_decref(value);
    return bytes;
}

static void add_config(Maker *maker, json_t *config)
{
    json_object_update_missing_new(config, json_pack("{ss}", "model_type", maker->tiny.model_type));
    json_object_set_new(config, "vocab_size", json_integer(VOCABULARY));
    if (maker->tiny.settings)
        need(json_object_update_new(config, json_loads(maker->tiny.settings, 0, NULL)) == 0);
    add_file(maker, "config.json", dump(maker, config));
}

/* The value has at most 8 significant bits, and is 0 or at least 2^-8. */
static void append_value(Maker *maker, MlcBytes *data, float value)
{
    uint32_t bits = mlc_load32(&value);
    if (strcmp(maker->tiny.storage, "F32") == 0) {
        append(maker, data, &bits, sizeof(bits));
        return;
    }
    uint16_t half = (uint16_t)(bits >> 16);
    if (strcmp(maker->tiny.storage, "F16") == 0 && value != 0)
        half = (uint16_t)((half & 0x8000) | (((bits & 0x7FFFFFFF) >> 13) - ((127 - 15) << 10)));
    append(maker, data, &half, sizeof(half));
}

/* The sizes end with 0. */
static void add_tensor(Maker *maker, const char *name, const char *suffix, float centre,
                       const uint32_t *sizes)
{
    char spelling[NAME_BYTES];
    (void)snprintf(spelling, sizeof(spelling), "%s%s%s%s",
                   maker->tiny.has_prefix ? maker->prefix : "", maker->scope, name, suffix);
    MlcRandom random = {mlc_derive_seed(maker->tiny.seed, maker->tensor_count++)};
    if (maker->tiny.leave_out && strstr(spelling, maker->tiny.leave_out))
        return;

    json_t *shape = json_array();
    size_t count = 1, place = maker->tiny.is_sharded ? maker->tensor_count % 2 : 0;
    for (; *sizes; count *= *sizes++)
        json_array_append_new(shape, json_integer(*sizes));
    Shard *shard = &maker->shards[place];
    json_int_t start = (json_int_t)shard->data.count;
    for (size_t i = 0; i < count; i++)
        append_value(maker, &shard->data,
                     centre + ((float)mlc_random_below(&random, 129) - 64) / 128);
    json_object_set_new(shard->header, spelling,
                        json_pack("{ss so s[II]}", "dtype", maker->tiny.storage, "shape", shape,
                                  "data_offsets", start, (json_int_t)shard->data.count));
    json_object_set_new(maker->weight_map, spelling, json_string(shard_names[place]));
}

#define SIZES(...) ((const uint32_t[]){__VA_ARGS__, 0})

static void add_table(Maker *maker, const char *name, uint32_t rows)
{
    add_tensor(maker, name, ".weight", 0, SIZES(rows, TINY_WIDTH));
}

static void add_linear(Maker *maker, const char *name, uint32_t inputs, uint32_t outputs)
{
    add_tensor(maker, name, ".weight", 0, SIZES(outputs, inputs));
    add_tensor(maker, name, ".bias", 0, SIZES(outputs));
}

static void add_norm(Maker *maker, const char *name)
{
    bool is_greek = maker->tiny.has_greek_norms;
    add_tensor(maker, name, is_greek ? ".gamma" : ".weight", 1, SIZES(TINY_WIDTH));
    add_tensor(maker, name, is_greek ? ".beta" : ".bias", 0, SIZES(TINY_WIDTH));
}

static MLC_PRINTF(2, 3) void set_scope(Maker *maker, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(maker->scope, sizeof(maker->scope), format, arguments);
    va_end(arguments);
}

/* The names are of four projections, a norm, two feed-forward layers and a norm. */
static void add_bert_stack(Maker *maker, const char *stack, const char *const names[8])
{
    set_scope(maker, "embeddings.");
    add_table(maker, "word_embeddings", VOCABULARY);
    add_table(maker, "position_embeddings", TINY_POSITIONS);
    add_norm(maker, "LayerNorm");
    for (int layer = 0; layer < TINY_LAYERS; layer++) {
        set_scope(maker, "%s.layer.%d.", stack, layer);
        for (int i = 0; i < 4; i++)
            add_linear(maker, names[i], TINY_WIDTH, TINY_WIDTH);
        add_norm(maker, names[4]);
        add_linear(maker, names[5], TINY_WIDTH, INNER_WIDTH);
        add_linear(maker, names[6], INNER_WIDTH, TINY_WIDTH);
        add_norm(maker, names[7]);
    }
    set_scope(maker, "%s", "");
}

static void add_bert(Maker *maker, bool is_roberta)
{
    int types = is_roberta ? 1 : 2;
    add_config(maker, json_pack("{si si si si si si si sf}", "hidden_size", TINY_WIDTH,
                                "num_hidden_layers", TINY_LAYERS, "num_attention_heads", HEADS,
                                "intermediate_size", INNER_WIDTH, "max_position_embeddings",
                                TINY_POSITIONS, "type_vocab_size", types, "pad_token_id",
                                is_roberta, "layer_norm_eps", is_roberta ? 1e-2 : 1e-12));
    maker->prefix = is_roberta ? "roberta." : "bert.";
    add_bert_stack(maker, "encoder",
                   (const char *[]){"attention.self.query", "attention.self.key",
                                    "attention.self.value", "attention.output.dense",
                                    "attention.output.LayerNorm", "intermediate.dense",
                                    "output.dense", "output.LayerNorm"});
    add_table(maker, "embeddings.token_type_embeddings", (uint32_t)types);
    add_linear(maker, "pooler.dense", TINY_WIDTH, TINY_WIDTH);
}

static void add_distilbert(Maker *maker)
{
    add_config(maker,
               json_pack("{si si si si si ss}", "dim", TINY_WIDTH, "n_layers", TINY_LAYERS,
                         "n_heads", HEADS, "hidden_dim", INNER_WIDTH, "max_position_embeddings",
                         TINY_POSITIONS, "activation", "gelu_new"));
    maker->prefix = "distilbert.";
    add_bert_stack(maker, "transformer",
                   (const char *[]){"attention.q_lin", "attention.k_lin", "attention.v_lin",
                                    "attention.out_lin", "sa_layer_norm", "ffn.lin1", "ffn.lin2",
                                    "output_layer_norm"});
}

static void add_mpnet(Maker *maker)
{
    add_config(maker, json_pack("{si si si si si}", "hidden_size", TINY_WIDTH, "num_hidden_layers",
                                TINY_LAYERS, "num_attention_heads", HEADS, "intermediate_size",
                                INNER_WIDTH, "max_position_embeddings", TINY_POSITIONS));
    maker->prefix = "mpnet.";
    add_bert_stack(maker, "encoder",
                   (const char *[]){"attention.attn.q", "attention.attn.k", "attention.attn.v",
                                    "attention.attn.o", "attention.LayerNorm", "intermediate.dense",
                                    "output.dense", "output.LayerNorm"});
    add_tensor(maker, "encoder.relative_attention_bias", ".weight", 0, SIZES(32, HEADS));
    add_linear(maker, "pooler.dense", TINY_WIDTH, TINY_WIDTH);
}

/* Its first layer is global, and its second sees two tokens to either side. */
static void add_modernbert(Maker *maker)
{
    add_config(maker, json_pack("{si si si si si si si sf sf}", "hidden_size", TINY_WIDTH,
                                "num_hidden_layers", TINY_LAYERS, "num_attention_heads", HEADS,
                                "intermediate_size", INNER_WIDTH, "max_position_embeddings",
                                TINY_POSITIONS, "pad_token_id", 1, "local_attention", 4,
                                "global_rope_theta", 100.0, "local_rope_theta", 10.0));
    maker->prefix = "model.";
    add_table(maker, "embeddings.tok_embeddings", VOCABULARY);
    add_tensor(maker, "embeddings.norm", ".weight", 1, SIZES(TINY_WIDTH));
    add_tensor(maker, "final_norm", ".weight", 1, SIZES(TINY_WIDTH));
    for (int layer = 0; layer < TINY_LAYERS; layer++) {
        set_scope(maker, "layers.%d.", layer);
        if (layer > 0)
            add_tensor(maker, "attn_norm", ".weight", 1, SIZES(TINY_WIDTH));
        add_table(maker, "attn.Wqkv", 3 * TINY_WIDTH);
        add_table(maker, "attn.Wo", TINY_WIDTH);
        add_tensor(maker, "mlp_norm", ".weight", 1, SIZES(TINY_WIDTH));
        add_table(maker, "mlp.Wi", 2 * INNER_WIDTH);
        add_tensor(maker, "mlp.Wo", ".weight", 0, SIZES(TINY_WIDTH, INNER_WIDTH));
    }
}

static void add_xlnet(Maker *maker)
{
    static const char *const projections[] = {"q", "k", "v", "o", "r"};
    static const char *const biases[] = {"r_w_bias", "r_r_bias", "r_s_bias"};
    uint32_t head_width = TINY_WIDTH / HEADS;
    add_config(maker, json_pack("{si si si si}", "d_model", TINY_WIDTH, "n_layer", TINY_LAYERS,
                                "n_head", HEADS, "d_inner", INNER_WIDTH));
    maker->prefix = "transformer.";
    add_table(maker, "word_embedding", VOCABULARY);
    for (int layer = 0; layer < TINY_LAYERS; layer++) {
        set_scope(maker, "layer.%d.", layer);
        for (size_t i = 0; i < MLC_COUNT_OF(projections); i++)
            add_tensor(maker, "rel_attn.", projections[i], 0, SIZES(TINY_WIDTH, HEADS, head_width));
        for (size_t i = 0; i < MLC_COUNT_OF(biases); i++)
            add_tensor(maker, "rel_attn.", biases[i], 0, SIZES(HEADS, head_width));
        add_tensor(maker, "rel_attn.", "seg_embed", 0, SIZES(2, HEADS, head_width));
        add_norm(maker, "rel_attn.layer_norm");
        add_linear(maker, "ff.layer_1", TINY_WIDTH, INNER_WIDTH);
        add_linear(maker, "ff.layer_2", INNER_WIDTH, TINY_WIDTH);
        add_norm(maker, "ff.layer_norm");
    }
    maker->prefix = "";
    set_scope(maker, "sequence_summary.");
    add_linear(maker, "summary", TINY_WIDTH, TINY_WIDTH);
}

static void add_t5_matrix(Maker *maker, const char *name, uint32_t inputs, uint32_t outputs)
{
    add_tensor(maker, name, ".weight", 0, SIZES(outputs, inputs));
}

/* Starts one of a block's parts, with its norm. */
static void start_t5_part(Maker *maker, const char *stack, int layer, int part, const char *name)
{
    set_scope(maker, "%s.block.%d.layer.%d.", stack, layer, part);
    add_tensor(maker, "layer_norm", ".weight", 1, SIZES(TINY_WIDTH));
    set_scope(maker, "%s.block.%d.layer.%d.%s.", stack, layer, part, name);
}

static void add_t5_stack(Maker *maker, const char *stack, int attentions, bool is_gated)
{
    for (int layer = 0; layer < TINY_LAYERS; layer++) {
        for (int part = 0; part < attentions; part++) {
            start_t5_part(maker, stack, layer, part, part ? "EncDecAttention" : "SelfAttention");
            add_t5_matrix(maker, "q", TINY_WIDTH, HEADS * T5_HEAD_WIDTH);
            add_t5_matrix(maker, "k", TINY_WIDTH, HEADS * T5_HEAD_WIDTH);
            add_t5_matrix(maker, "v", TINY_WIDTH, HEADS * T5_HEAD_WIDTH);
            add_t5_matrix(maker, "o", HEADS * T5_HEAD_WIDTH, TINY_WIDTH);
            if (layer == 0 && part == 0)
                add_t5_matrix(maker, "relative_attention_bias", HEADS, T5_BUCKETS);
        }
        start_t5_part(maker, stack, layer, attentions, "DenseReluDense");
        add_t5_matrix(maker, is_gated ? "wi_0" : "wi", TINY_WIDTH, INNER_WIDTH);
        if (is_gated)
            add_t5_matrix(maker, "wi_1", TINY_WIDTH, INNER_WIDTH);
        add_t5_matrix(maker, "wo", INNER_WIDTH, TINY_WIDTH);
    }
    set_scope(maker, "%s.", stack);
    add_tensor(maker, "final_layer_norm", ".weight", 1, SIZES(TINY_WIDTH));
}

static void add_t5(Maker *maker, bool is_gated)
{
    add_config(maker,
               json_pack("{ss si si si si si si si si ss sb}", "model_type", "t5", "d_model",
                         TINY_WIDTH, "num_layers", TINY_LAYERS, "num_heads", HEADS, "d_kv",
                         T5_HEAD_WIDTH, "d_ff", INNER_WIDTH, "relative_attention_num_buckets",
                         T5_BUCKETS, "relative_attention_max_distance", 10,
                         "decoder_start_token_id", 0, "feed_forward_proj",
                         is_gated ? "gated-gelu" : "relu", "tie_word_embeddings", !is_gated));
    maker->prefix = "";
    add_table(maker, "shared", VOCABULARY);
    if (is_gated)
        add_table(maker, "lm_head", VOCABULARY);
    add_t5_stack(maker, "encoder", 1, is_gated);
    add_t5_stack(maker, "decoder", 2, is_gated);
}

/* The special tokens, each symbol, and each symbol after the marker. */
static json_t *list_tokens(json_t *specials, const char *marker)
{
    for (int is_marked = 0; is_marked < 2; is_marked++) {
        for (const char *symbol = SYMBOLS; *symbol; symbol++)
            json_array_append_new(specials, json_sprintf("%s%c", is_marked ? marker : "", *symbol));
    }
    return specials;
}

static void add_wordpiece(Maker *maker)
{
    json_auto_t *tokens =
        list_tokens(json_pack("[sssss]", "[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"), "##");
    MlcBytes lines = {0};
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        const json_t *token = json_array_get(tokens, i);
        append(maker, &lines, json_string_value(token), json_string_length(token));
        append(maker, &lines, "\n", 1);
    }
    add_file(maker, "vocab.txt", lines);
}

/* steps is a JSON object that lacks only the model. */
static void add_tokenizer(Maker *maker, const char *steps, json_t *model)
{
    json_t *tokenizer = json_loads(steps, 0, NULL);
    need(json_object_set_new(tokenizer, "model", model) == 0);
    add_file(maker, "tokenizer.json", dump(maker, tokenizer));
}

static void add_bpe(Maker *maker)
{
    json_auto_t *tokens =
        list_tokens(json_pack("[sssss]", "<s>", "<pad>", "</s>", "<unk>", "Ġ"), "Ġ");
    json_t *ids = json_object(), *merges = json_array();
    for (size_t i = 0; i < json_array_size(tokens); i++)
        json_object_set_new(ids, json_string_value(json_array_get(tokens, i)),
                            json_integer((json_int_t)i));
    for (const char *symbol = SYMBOLS; *symbol; symbol++)
        json_array_append_new(merges, json_sprintf("Ġ %c", *symbol));
    add_tokenizer(maker,
                  "{\"pre_tokenizer\": {\"type\": \"ByteLevel\", \"add_prefix_space\": false,"
                  "                     \"trim_offsets\": true},"
                  " \"post_processor\": {\"type\": \"RobertaProcessing\", \"sep\": [\"</s>\", 2],"
                  "                      \"cls\": [\"<s>\", 0]}}",
                  json_pack("{ss ss so so}", "type", "BPE", "unk_token", "<unk>", "vocab", ids,
                            "merges", merges));
}

static json_t *unigram_model(json_t *specials, int unknown_id)
{
    json_auto_t *tokens = list_tokens(specials, "▁");
    json_t *scored = json_array();
    for (size_t i = 0; i < json_array_size(tokens); i++)
        json_array_append_new(scored, json_pack("[Of]", json_array_get(tokens, i), -1.0));
    return json_pack("{ss si so}", "type", "Unigram", "unk_id", unknown_id, "vocab", scored);
}

static void add_t5_unigram(Maker *maker)
{
    add_tokenizer(
        maker,
        "{\"pre_tokenizer\": {\"type\": \"Metaspace\", \"replacement\": \"▁\"},"
        " \"post_processor\": {\"type\": \"TemplateProcessing\", \"pair\": [], \"single\": ["
        "     {\"Sequence\": {\"id\": \"A\", \"type_id\": 0}},"
        "     {\"SpecialToken\": {\"id\": \"</s>\", \"type_id\": 0}}], \"special_tokens\": {"
        "     \"</s>\": {\"id\": \"</s>\", \"ids\": [1], \"tokens\": [\"</s>\"]}}}}",
        unigram_model(
            json_pack("[ssssssss]", "<pad>", "</s>", "<unk>", "▁", "_", "/", "-", "▁itself"), 2));
}

static void add_unigram(Maker *maker)
{
    add_tokenizer(
        maker,
        "{\"pre_tokenizer\": {\"type\": \"Metaspace\", \"replacement\": \"▁\"},"
        " \"post_processor\": {\"type\": \"TemplateProcessing\", \"pair\": [], \"single\": ["
        "     {\"Sequence\": {\"id\": \"A\", \"type_id\": 0}},"
        "     {\"SpecialToken\": {\"id\": \"<sep>\", \"type_id\": 0}},"
        "     {\"SpecialToken\": {\"id\": \"<cls>\", \"type_id\": 2}}], \"special_tokens\": {"
        "     \"<sep>\": {\"id\": \"<sep>\", \"ids\": [1], \"tokens\": [\"<sep>\"]},"
        "     \"<cls>\": {\"id\": \"<cls>\", \"ids\": [2], \"tokens\": [\"<cls>\"]}}}}",
        unigram_model(json_pack("[ssss]", "<unk>", "<sep>", "<cls>", "▁"), 0));
}

static void add_shard(Maker *maker, const char *name, Shard *shard)
{
    json_object_set_new(shard->header, "__metadata__", json_pack("{ss}", "format", "pt"));
    MlcBytes header = dump(maker, json_incref(shard->header)), file = {0};
    uint64_t length = header.count;
    append(maker, &file, &length, sizeof(length));
    append(maker, &file, header.items, header.count);
    append(maker, &file, shard->data.items, shard->data.count);
    add_file(maker, name, file);
}

static json_t *module(int place, const char *class)
{
    return json_pack("{si so so so}", "idx", place, "name", json_sprintf("%d", place), "path",
                     place ? json_sprintf("%d_%s", place, class) : json_string(""), "type",
                     json_sprintf("sentence_transformers.models.%s", class));
}

/* It comes last, since it uses the first shard again. */
static void add_modules(Maker *maker)
{
    add_file(maker, "modules.json",
             dump(maker, json_pack("[oooo]", module(0, "Transformer"), module(1, "Pooling"),
                                   module(2, "Dense"), module(3, "Normalize"))));
    add_file(maker, "sentence_bert_config.json",
             dump(maker, json_pack("{si}", "max_seq_length", TINY_LIMIT)));
    add_file(maker, "config_sentence_transformers.json",
             dump(maker, json_pack("{s{ss} ss}", "prompts", "query", "q1 ", "default_prompt_name",
                                   "query")));
    add_file(maker, "1_Pooling/config.json",
             dump(maker, json_pack("{si sb}", "word_embedding_dimension", TINY_WIDTH,
                                   "pooling_mode_max_tokens", true)));
    add_file(maker, "2_Dense/config.json",
             dump(maker, json_pack("{si si}", "in_features", TINY_WIDTH, "out_features",
                                   TINY_DENSE_WIDTH)));
    json_object_clear(maker->shards[0].header);
    maker->shards[0].data.count = 0;
    maker->tiny.has_prefix = maker->tiny.is_sharded = false;
    add_linear(maker, "linear", TINY_WIDTH, TINY_DENSE_WIDTH);
    add_shard(maker, "2_Dense/model.safetensors", &maker->shards[0]);
}

MlcFolder make_tiny_pretrained(MlcArena *arena, TinyPretrained tiny)
{
    json_auto_t *first = json_object(), *second = json_object(), *weight_map = json_object();
    tiny.storage = tiny.storage ? tiny.storage : "F32";
    bool has_modules = strcmp(tiny.model_type, TINY_SENTENCE_TYPE) == 0;
    tiny.model_type = has_modules ? "bert" : tiny.model_type;
    Maker maker = {arena, tiny, .shards = {{.header = first}, {.header = second}},
                   .weight_map = weight_map};

    if (strcmp(tiny.model_type, "bert") == 0) {
        add_bert(&maker, false);
        add_wordpiece(&maker);
    } else if (strcmp(tiny.model_type, "distilbert") == 0) {
        add_distilbert(&maker);
        add_wordpiece(&maker);
    } else if (strcmp(tiny.model_type, "roberta") == 0) {
        add_bert(&maker, true);
        add_bpe(&maker);
    } else if (strcmp(tiny.model_type, "mpnet") == 0) {
        add_mpnet(&maker);
        add_wordpiece(&maker);
    } else if (strcmp(tiny.model_type, "modernbert") == 0) {
        add_modernbert(&maker);
        add_bpe(&maker);
    } else if (strstr(tiny.model_type, "t5")) {
        add_t5(&maker, strcmp(tiny.model_type, "flan-t5") == 0);
        add_t5_unigram(&maker);
    } else {
        need(strcmp(tiny.model_type, "xlnet") == 0);
        add_xlnet(&maker);
        add_unigram(&maker);
    }

    add_shard(&maker, tiny.is_sharded ? shard_names[0] : "model.safetensors", &maker.shards[0]);
    if (tiny.is_sharded) {
        add_shard(&maker, shard_names[1], &maker.shards[1]);
        add_file(&maker, "model.safetensors.index.json",
                 dump(&maker, json_pack("{s{} sO}", "metadata", "weight_map", weight_map)));
    }
    if (has_modules)
        add_modules(&maker);
    return (MlcFolder){tiny.model_type, maker.files.items, maker.files.count};
}

MlcFolder with_file(MlcArena *arena, MlcFolder folder, const char *name, const char *contents)
{
    Maker maker = {.arena = arena};
    for (size_t i = 0; i < folder.file_count; i++)
        need(strcmp(folder.files[i].name, name) == 0 ||
             MLC_PUSH(arena, &maker.files, folder.files[i]));
    if (contents) {
        MlcBytes bytes = {0};
        append(&maker, &bytes, contents, strlen(contents));
        for (size_t i = 0; i < bytes.count; i++)
            bytes.items[i] = bytes.items[i] == '\'' ? '"' : bytes.items[i];
        add_file(&maker, name, bytes);
    }
    return (MlcFolder){folder.path, maker.files.items, maker.files.count};
}

bool save_folder(const MlcFolder *folder, const char *path)
{
    if (mkdir(path, 0755) != 0 && errno != EEXIST)
        return false;
    for (size_t i = 0; i < folder->file_count; i++) {
        char name[4096];
        (void)snprintf(name, sizeof(name), "%s/%s", path, folder->files[i].name);
        char *slash = strrchr(name, '/');
        *slash = '\0';
        if (mkdir(name, 0755) != 0 && errno != EEXIST)
            return false;
        *slash = '/';
        MlcText contents = folder->files[i].contents;
        FILE *file = fopen(name, "wb");
        if (!file)
            return false;
        bool is_whole = fwrite(contents.bytes, 1, contents.length, file) == contents.length;
        if (fclose(file) != 0 || !is_whole)
            return false;
    }
    return true;
}
